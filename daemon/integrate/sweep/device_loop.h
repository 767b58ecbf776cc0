/* The host's side of sweep.cu, which runs the adaptive loop of many items at once. */
#ifndef GPUQ_INTEGRATE_SWEEP_DEVICE_LOOP_H
#define GPUQ_INTEGRATE_SWEEP_DEVICE_LOOP_H

#include "daemon/integrate/sweep/tier.h"

extern const struct tier plain_loop_tier;

#endif
