#include "daemon/jit/nvrtc_fit.h"

enum {
    LEAST_NVRTC = 12000,
    LEAST_ARCH = 70 /* for __grid_constant__ */
};

/* A cubin runs on later GPUs of its generation, under any driver of its major version or a later
 * one. PTX runs on all later GPUs, but only under a driver as new as the compiler. */
gpuq_status nvrtc_fit(const struct nvrtc_abilities *nvrtc, const struct target *target,
                      struct nvrtc_output *out, gpuq_error *err)
{
    uint32_t arch = 0;
    for (int i = 0; i < nvrtc->arch_count && (uint32_t)nvrtc->archs[i] <= target->arch; i++)
        arch = (uint32_t)nvrtc->archs[i];
    bool is_ptx = arch / 10 != target->arch / 10;

    const char *obstacle = NULL;
    if (target->arch < LEAST_ARCH)
        obstacle = "gpuq needs compute capability 7.0 or later";
    else if (nvrtc->version < LEAST_NVRTC)
        obstacle = "gpuq needs NVRTC 12 or later";
    else if (!arch)
        obstacle = "it has dropped GPUs so old, so name an older library in `nvrtc`";
    else if (nvrtc->version / 1000 > target->driver_version / 1000)
        obstacle = "update the driver, or name an older library in `nvrtc`";
    else if (is_ptx && nvrtc->version > target->driver_version)
        obstacle = "it can only make PTX for that GPU, which needs a driver as new as NVRTC";
    if (obstacle)
        return error_set(err, GPUQ_ERR_DEVICE,
                         "NVRTC %u.%u cannot serve a GPU of compute capability %u.%u with a driver "
                         "for CUDA %u.%u: %s",
                         CUDA_VERSION_PARTS(nvrtc->version), target->arch / 10, target->arch % 10,
                         CUDA_VERSION_PARTS(target->driver_version), obstacle);
    *out = (struct nvrtc_output){arch, is_ptx};
    return GPUQ_OK;
}
