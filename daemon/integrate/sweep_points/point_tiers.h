/* Sweeps by sampling, as docs/integration-sampling.md describes them. */
#ifndef GPUQ_INTEGRATE_SWEEP_POINTS_POINT_TIERS_H
#define GPUQ_INTEGRATE_SWEEP_POINTS_POINT_TIERS_H

#include "daemon/integrate/sweep/tier.h"

extern const struct tier even_points_tier, mapped_points_tier;

#endif
