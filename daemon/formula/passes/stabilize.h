/* Rewriting a formula so that doubles keep more of its digits: 1 - erf(x) becomes erfc(x), and
 * 1 - 2r cos(x) + r^2 becomes (1 - r)^2 + 4r sin(x/2)^2. Only where constants cancel is anything
 * changed, so the structure depends on the parameters' values only that far. */
#ifndef GPUQ_FORMULA_PASSES_STABILIZE_H
#define GPUQ_FORMULA_PASSES_STABILIZE_H

#include "daemon/formula/passes/linear.h"
#include "daemon/formula/passes/precompute.h"

/* A constant that is no further off than this is left as doubles give it. A difference of two that
 * is no larger is what their rounding left of zero. */
#define ROUNDED_SHARE (4 * DBL_EPSILON)

struct stabilizer {
    struct algebra algebra;
    add_parameter_fn *add_parameter;
    void *context;
    /* For each variable, a lower and an upper limit. Those that are no constants are ignored. */
    const expr_id *limits;
};

/* A failure is left in the builder. */
expr_id expr_stabilize(struct stabilizer *stabilizer, expr_id root);

#endif
