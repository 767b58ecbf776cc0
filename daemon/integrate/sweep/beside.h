/* Formulas of an offset from an origin, which keep their digits however small the offset is: there
 * 1 - x^2 is 2e-300 at 1 - 1e-300. This is eval/wide.h as a pass, for kernels. A node that may
 * vanish at the origin becomes its base there and a change, and a base that is zero but for
 * rounding is snapped to zero. At the origin 0 each formula is what it was. */
#ifndef GPUQ_INTEGRATE_SWEEP_BESIDE_H
#define GPUQ_INTEGRATE_SWEEP_BESIDE_H

#include "daemon/formula/passes/features.h"
#include "daemon/integrate/problem/integral.h"
#include "daemon/integrate/sweep/sweep_args.cuh"

enum {
    BESIDE_MOST_ROOTS = 4
};

/* Its variables are those of enum sweep_variable. */
struct beside {
    expr_id roots[BESIDE_MOST_ROOTS]; /* the integrand first; any other may be EXPR_NONE */
    struct expr_features features;    /* of that */
    /* Holds if snapping may hide something at this origin, on the side of the offset: a base has
     * cancelled whose change is not known well, or a limit is a zero for this item alone. */
    expr_id is_doubtful;
    expr_id limit_rates[2]; /* how fast the limits move with the swept parameters */
};

/* Whether the pass can take it. */
bool beside_suits(const struct integral *integral);

/* Takes the roots as formulas of the integral's variable. A failure is left in the builder. */
void beside_rewrite(struct builder *builder, const struct integral *integral,
                    struct beside *beside);

#endif
