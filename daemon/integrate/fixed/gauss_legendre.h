/* The nodes and weights of the Gauss-Legendre rules. */
#ifndef GPUQ_INTEGRATE_FIXED_GAUSS_LEGENDRE_H
#define GPUQ_INTEGRATE_FIXED_GAUSS_LEGENDRE_H

#include "daemon/integrate/fixed/fixed_rule_args.cuh"

/* On [0, 1], ascending. The time grows as the square of `count`. */
void gauss_legendre(unsigned count, struct gauss_node *nodes);

#endif
