/* Every tier of a sweep, in the order in which they are tried: see sweep/tier.h. */
#ifndef GPUQ_INTEGRATE_TIERS_H
#define GPUQ_INTEGRATE_TIERS_H

#include "daemon/integrate/sweep/tier.h"

extern const struct tier *const sweep_tiers[];
extern const size_t sweep_tier_count;

#endif
