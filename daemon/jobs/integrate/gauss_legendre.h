/* The nodes and weights of the Gauss-Legendre rules. */
#ifndef GPUQ_JOBS_INTEGRATE_GAUSS_LEGENDRE_H
#define GPUQ_JOBS_INTEGRATE_GAUSS_LEGENDRE_H

#include "daemon/kernels/fixed_rule_args.h"

/* On [0, 1], ascending. The time grows as the square of `count`. */
void gauss_legendre(unsigned count, struct gauss_node *nodes);

#endif
