/* Cauchy's principal value, as the plain integral of another formula. */
#ifndef GPUQ_INTEGRATE_CALCULUS_PRINCIPAL_VALUE_H
#define GPUQ_INTEGRATE_CALCULUS_PRINCIPAL_VALUE_H

#include "daemon/formula/passes/derivative_fronts.h"
#include "daemon/integrate/problem/integral.h"

/* Rewrites the integrand about its axes' poles, which it takes off their lists. `numerators`, or
 * NULL, lists parts of it that vanish at a pole as its denominators do. A failure is left in the
 * builder. */
void principal_value_fold(struct integral *integral, struct builder *builder,
                          const struct fronts *numerators);

#endif
