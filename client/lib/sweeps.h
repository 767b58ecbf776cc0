/* The swept values of a request, paired or as a grid. */
#ifndef GPUQ_LIB_SWEEPS_H
#define GPUQ_LIB_SWEEPS_H

#include "client/lib/wire.h"

/* Checks the sweeps, and sets `items` for a grid. The calls below need that. */
gpuq_status sweeps_count_items(gpuq_integrate_options *options, gpuq_error *err);

/* How many values one of them has. */
size_t sweeps_length(const gpuq_integrate_options *options, size_t sweep);

Gpuq__Wire__Sweep **sweeps_build(void *scratch, const gpuq_integrate_options *options);

#endif
