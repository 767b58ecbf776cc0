#include "daemon/backend/backend.h"

#include "daemon/backend/cpu/cpu.h"
#include "daemon/backend/gpus.h"
#ifdef GPUQ_WITH_CUDA
#include "daemon/backend/cuda/cuda_backend.h"
#endif

static uint64_t usable_gpus;

void gpus_restrict(uint64_t usable)
{
    usable_gpus = usable;
}

gpuq_status backend_open(enum backend_kind kind, const struct backend_options *options,
                         struct backend **out, gpuq_error *err)
{
    if (kind == BACKEND_CPU)
        return cpu_open(options, out, err);
#ifdef GPUQ_WITH_CUDA
    struct backend_options chosen = *options;
    if (usable_gpus) {
        uint64_t rest = usable_gpus;
        for (unsigned i = options->local_index % (unsigned)__builtin_popcountll(rest); i > 0; i--)
            rest &= rest - 1;
        chosen.local_index = (unsigned)__builtin_ctzll(rest);
    }
    return cuda_open(&chosen, out, err);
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
