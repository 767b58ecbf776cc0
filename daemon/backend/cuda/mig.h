/* Multi-Instance GPU. By NVIDIA's guide, a process that could see a MIG instance may be shown the
 * first alone, and no whole GPU. So workers cannot choose among instances by CUDA's ordinals: each
 * must name its own in CUDA_VISIBLE_DEVICES before the driver starts. */
#ifndef GPUQ_BACKEND_CUDA_MIG_H
#define GPUQ_BACKEND_CUDA_MIG_H

#include "proto/common/error.h"

/* The instances and whole GPUs that this process may choose from; 0 if there is no instance. */
gpuq_status mig_count(unsigned *count, gpuq_error *err);

/* Where there are instances, leaves one of those choices visible: `index` modulo their number. */
gpuq_status mig_choose(unsigned index, gpuq_error *err);

#endif
