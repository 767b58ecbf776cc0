/* Parts that cubature or sampling integrates in one pass: see method/summands.h. Whatever that does
 * not settle is then integrated alone, which also finds out which part is at fault. */
#ifndef GPUQ_INTEGRATE_OUTPUTS_JOINT_H
#define GPUQ_INTEGRATE_OUTPUTS_JOINT_H

#include "daemon/integrate/outputs/parts.h"

/* Lists in bundle->joints those of its parts for which that would pay. */
gpuq_status joints_find(const struct outputs *outputs, struct bundle *bundle, gpuq_error *err);
void joints_free(struct joint *joints);

/* For the item in hand, where `goal` is that of each part. Ends the estimates of the parts that it
 * settles. With --log, it sets their scales. */
gpuq_status joints_solve(const struct outputs *outputs, struct bundle *bundle,
                         const struct goal *goal, gpuq_error *err);

#endif
