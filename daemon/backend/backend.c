#include "daemon/backend/backend.h"

#include "daemon/backend/cpu/cpu.h"
#include "daemon/backend/gpus.h"
#ifdef GPUQ_WITH_CUDA
#include "daemon/backend/cuda/cuda_backend.h"
#endif

gpuq_status backend_open(enum backend_kind kind, const struct backend_options *options,
                         struct backend **out, gpuq_error *err)
{
    if (kind == BACKEND_CPU)
        return cpu_open(options, out, err);
#ifdef GPUQ_WITH_CUDA
    return cuda_open(options, out, err);
#else
    return error_set(err, GPUQ_ERR_UNSUPPORTED, "gpuqd was built without the CUDA toolkit");
#endif
}

void backend_close(struct backend *backend)
{
    if (backend)
        backend->ops->close(backend);
}

gpuq_status gpus_count(unsigned *count, gpuq_error *err)
{
#ifdef GPUQ_WITH_CUDA
    return cuda_count_gpus(count, err);
#else
    (void)err;
    *count = 0;
    return GPUQ_OK;
#endif
}
