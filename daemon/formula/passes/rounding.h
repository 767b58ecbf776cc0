/* A running bound on what rounding does to a formula's value, as a formula itself.
 *
 * It is for the error that stays when values are averaged. Plain rounding in the argument of a
 * wave or an exponential only moves the point by a bit or two, differently at each point, and the
 * methods measure that scatter themselves. So it is left out, unless cancellation magnifies it. */
#ifndef GPUQ_FORMULA_PASSES_ROUNDING_H
#define GPUQ_FORMULA_PASSES_ROUNDING_H

#include "daemon/formula/eval/evaluate.h"
#include "daemon/formula/functions/functions.h"
#include "daemon/formula/graph/build.h"

enum {
    MOST_LISTED_LOSSES = 32
};

/* A subtraction, a loop, an inner integral or a constant that may lose digits. */
struct loss {
    expr_id node, error;
};

/* The error is at most relative * |value| + absolute. Where `absolute` is NaN, some step has
 * overflowed or is undefined, and it says nothing. */
struct rounding_bound {
    double relative;
    expr_id absolute;       /* EXPR_NONE if nothing can cancel */
    bool has_lost_constant; /* or an inner integral: more digits at each point would not help */
    unsigned loss_count;
    struct loss losses[MOST_LISTED_LOSSES];
};

/* A failure is left in the builder. */
void expr_bound_rounding(struct builder *builder, expr_id root, enum maths_library library,
                         struct rounding_bound *out);

/* The listed node that has lost the most digits at `x`; EXPR_NONE if none has lost many. */
expr_id rounding_worst_loss(struct evaluator *evaluator, const struct rounding_bound *bound,
                            const double *x);

#endif
