/* Integrating a product of integrals over separate variables, factor by factor. The one-variable
 * method can then follow what no other can, such as an endless oscillation. */
#ifndef GPUQ_INTEGRATE_SEPARATE_H
#define GPUQ_INTEGRATE_SEPARATE_H

#include "daemon/integrate/method/method.h"

/* Takes no more than the goal's evaluations, less those `spent`. *product counts its own, and has
 * no ending if the integral is no such product, or the factors' results decide nothing. */
gpuq_status separate_factors(const struct run *run, uint64_t spent, struct estimate *product,
                             gpuq_error *err);

#endif
