/* Integrands as one common factor times a cofactor each. Their sum is then a single product, which
 * the analysis searches once, and not term by term. */
#ifndef GPUQ_INTEGRATE_OUTPUTS_COFACTORS_H
#define GPUQ_INTEGRATE_OUTPUTS_COFACTORS_H

#include "daemon/formula/passes/linear.h"
#include "daemon/integrate/problem/integral.h"

/* Replaces each of the integrands by its cofactor, and returns the common factor, which may be 1.
 * With `parts_exponentials`, exp(a + b) and exp(a + c) have exp(a) in common. */
expr_id cofactors_find(struct algebra *algebra, expr_id *integrands, unsigned count,
                       bool parts_exponentials);

#endif
