/* The GPUs of this host, before any is opened. */
#ifndef GPUQ_BACKEND_GPUS_H
#define GPUQ_BACKEND_GPUS_H

#include "proto/common/error.h"

/* The count is 0 where there is no CUDA driver, or it sees no GPU. A driver that fails is an error,
 * after two seconds of further tries if the failure is of a kind that passes. */
gpuq_status gpus_count(unsigned *count, gpuq_error *err);

/* From now on this process chooses only among the GPUs whose bits are set; 0: among all. */
void gpus_restrict(uint64_t usable);

#endif
