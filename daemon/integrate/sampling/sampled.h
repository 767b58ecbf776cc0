/* The sampling methods as `auto` sees them. */
#ifndef GPUQ_INTEGRATE_SAMPLING_SAMPLED_H
#define GPUQ_INTEGRATE_SAMPLING_SAMPLED_H

#include "daemon/integrate/methods.h"

/* The better of qmc and vegas, by a pilot run. estimate->method says which. */
method_fn sampled_integrate;

#endif
