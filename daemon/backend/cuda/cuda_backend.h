/* The CUDA back end: kernels are cubins, run on one stream of one GPU through the driver API. */
#ifndef GPUQ_BACKEND_CUDA_CUDA_BACKEND_H
#define GPUQ_BACKEND_CUDA_CUDA_BACKEND_H

#include "daemon/backend/backend.h"

gpuq_status cuda_open(const struct backend_options *options, struct backend **out, gpuq_error *err);
gpuq_status cuda_count_gpus(unsigned *count, gpuq_error *err);

#endif
