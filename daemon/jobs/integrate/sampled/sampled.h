/* The sampling methods as `auto` sees them. */
#ifndef GPUQ_JOBS_INTEGRATE_SAMPLED_SAMPLED_H
#define GPUQ_JOBS_INTEGRATE_SAMPLED_SAMPLED_H

#include "daemon/jobs/integrate/methods.h"

/* The better of qmc and vegas, by a pilot run. estimate->method says which. */
method_fn sampled_integrate;

#endif
