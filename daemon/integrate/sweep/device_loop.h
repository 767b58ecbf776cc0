/* The host's side of sweep.cu, which runs the adaptive loop of many items at once. */
#ifndef GPUQ_INTEGRATE_SWEEP_DEVICE_LOOP_H
#define GPUQ_INTEGRATE_SWEEP_DEVICE_LOOP_H

#include "daemon/integrate/method/method.h"
#include "daemon/integrate/sweep/values.h"

/* Whether the kernel can vouch for this formula, whose features have been found. */
bool device_loop_suits(const struct analysis *analysis);

/* It never ends: each advance settles what it can of the batch as it then is, and sets the
 * estimate's evaluations to those that this took. A failure leaves the batch as it was. */
extern const struct method device_loop_method;

#endif
