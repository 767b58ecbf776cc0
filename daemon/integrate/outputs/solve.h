/* Integrating a request's parts for one item. */
#ifndef GPUQ_INTEGRATE_OUTPUTS_SOLVE_H
#define GPUQ_INTEGRATE_OUTPUTS_SOLVE_H

#include "daemon/integrate/outputs/parts.h"

/* What a part is asked for first. */
struct goal outputs_goal_of_part(const struct outputs *outputs);

/* Once the parameters are those of an item and of the members in the lanes. If a limit is no
 * number, that ends every part. */
gpuq_status bundle_begin_item(const struct outputs *outputs, struct bundle *bundle,
                              gpuq_error *err);

/* Runs each of a lane's parts whose estimate has no ending yet. Then the estimate of each output's
 * first part is that of the output, but for the imaginary part's value. */
gpuq_status bundle_solve_lane(const struct outputs *outputs, struct bundle *bundle, size_t lane,
                              gpuq_error *err);

#endif
