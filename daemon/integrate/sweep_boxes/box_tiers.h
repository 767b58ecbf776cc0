/* Sweeps by cubature, as docs/integration-cubature.md describes them. */
#ifndef GPUQ_INTEGRATE_SWEEP_BOXES_BOX_TIERS_H
#define GPUQ_INTEGRATE_SWEEP_BOXES_BOX_TIERS_H

#include "daemon/integrate/sweep/tier.h"

/* The first gives each item one team. The second shares out the box of one that needs more. */
extern const struct tier whole_box_tier, shared_box_tier;

#endif
