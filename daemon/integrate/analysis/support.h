/* An integrand that is zero outside a ball, an ellipsoid or a simplex has a jump along a surface.
 * With that surface for its limits it has none, and no part of its region is spent on zeros. */
#ifndef GPUQ_INTEGRATE_ANALYSIS_SUPPORT_H
#define GPUQ_INTEGRATE_ANALYSIS_SUPPORT_H

#include "daemon/integrate/problem/integral.h"

/* For an integral that has not been stabilised. Leaves most as they are. */
gpuq_status support_become_limits(struct integral *integral, gpuq_error *err);

#endif
