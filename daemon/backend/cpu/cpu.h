/* The CPU back end: kernels are shared objects, run on all of a worker's threads. */
#ifndef GPUQ_BACKEND_CPU_CPU_H
#define GPUQ_BACKEND_CPU_CPU_H

#include "daemon/backend/backend.h"

gpuq_status cpu_open(const struct backend_options *options, struct backend **out, gpuq_error *err);

#endif
