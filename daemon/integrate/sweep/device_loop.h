/* The tiers of a sweep in one variable, whose kernels run the adaptive loop of many items at once.
 */
#ifndef GPUQ_INTEGRATE_SWEEP_DEVICE_LOOP_H
#define GPUQ_INTEGRATE_SWEEP_DEVICE_LOOP_H

#include "daemon/integrate/sweep/tier.h"

/* The loop alone. */
extern const struct tier plain_loop_tier;

/* With windows for oscillating tails, smooth tables, a watch on long loops, and caps for slow tails
 * and for poles at zero. */
extern const struct tier wide_loop_tier;

/* The same, and singular points anywhere, for which its formulas cost more. */
extern const struct tier singular_loop_tier;

#endif
