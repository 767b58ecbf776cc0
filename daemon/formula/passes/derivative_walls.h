/* A *wall* is a part of a jump that runs parallel to an axis, as x = c does in max(x, y) < c, and
 * in x + a y < c when a is 0. Solving the jump for that axis's variable misses it, and an integral
 * along the axis does not smooth it. So it is a front of its own, in the other variables. */
#ifndef GPUQ_FORMULA_PASSES_DERIVATIVE_WALLS_H
#define GPUQ_FORMULA_PASSES_DERIVATIVE_WALLS_H

#include "daemon/formula/passes/derivative_fronts.h"

enum {
    MOST_WALL_BRANCHES = 32
};

struct walls {
    unsigned count;
    struct front items[2 * MOST_WALL_BRANCHES];
};

/* Those along a variable, or an inner integral's index. One that needs certain values of the
 * parameters has a `clear_side` that is positive for all others. A failure is left in the builder.
 */
void walls_find(struct builder *builder, const struct expr_table *tables, const struct front *front,
                expr_id leaf, struct walls *out);

#endif
