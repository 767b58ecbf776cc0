/* The derivative of an integral whose limits or fronts move, as one integral over the same region
 * (Reynolds' transport theorem). Each variable is given a velocity V that runs smoothly between the
 * limits and the fronts, and is theirs where it meets them. The integrand is then the derivative
 * along that flow, plus f div V. Seen from the flow nothing moves, so that a jump adds no term and
 * a singular point grows no worse. */
#ifndef GPUQ_FORMULA_PASSES_DERIVATIVE_FLOW_H
#define GPUQ_FORMULA_PASSES_DERIVATIVE_FLOW_H

#include "daemon/formula/passes/derivative.h"
#include "daemon/formula/passes/derivative_fronts.h"

struct flow_axis {
    expr_id variable, lower, upper; /* a variable or an inner integral's index, and its limits */
    bool has_poles;                 /* about which a principal value will be taken */
};

/* `still` differentiates with the variables held. The fronts are the body's; those that may be
 * jumps and move, but could not be solved for, are put first, and counted in *unfollowed. */
expr_id flow_derivative(struct derivation *still, expr_id body, const struct flow_axis *axes,
                        unsigned count, struct fronts *fronts, size_t *unfollowed);

/* Leibniz's rule, for an inner integral. Refuses what it cannot vouch for. */
expr_id flow_inner_integral(struct derivation *still, const struct expr_node *integral);

#endif
