/* The order in which the full method takes a window's open items, and how long each may take. */
#ifndef GPUQ_INTEGRATE_ROUNDS_H
#define GPUQ_INTEGRATE_ROUNDS_H

#include "daemon/integrate/batcher.h"

/* Leaves none open. */
gpuq_status rounds_solve(struct batcher *b, gpuq_error *err);

#endif
