/* The nodes and weights of the Gauss-Legendre rules. */
#ifndef GPUQ_INTEGRATE_FIXED_GAUSS_LEGENDRE_H
#define GPUQ_INTEGRATE_FIXED_GAUSS_LEGENDRE_H

#include "daemon/integrate/fixed/fixed_rule_args.cuh"

/* On [0, 1], ascending. For one thread only. The time grows as the square of `count`, but rules of
 * up to 256 nodes are worked out only once. */
void gauss_legendre(unsigned count, struct gauss_node *nodes);

#endif
