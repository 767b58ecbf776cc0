/* Which code a version of NVRTC can make for a GPU and its driver, by CUDA's compatibility rules.
 */
#ifndef GPUQ_JIT_NVRTC_FIT_H
#define GPUQ_JIT_NVRTC_FIT_H

#include "daemon/backend/device.h"
#include "proto/common/error.h"

struct nvrtc_abilities {
    uint32_t version; /* as a driver's */
    int archs[64];    /* ascending */
    int arch_count;
};

struct nvrtc_output {
    uint32_t arch;
    bool is_ptx; /* which the driver compiles further; otherwise a cubin */
};

/* A failure names the versions. */
gpuq_status nvrtc_fit(const struct nvrtc_abilities *nvrtc, const struct target *target,
                      struct nvrtc_output *out, gpuq_error *err);

#endif
