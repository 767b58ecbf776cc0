#include "daemon/backend/cuda/cuda_backend.h"

#include "daemon/backend/cuda/gpu.h"
#include "daemon/backend/cuda/mig.h"
#include "proto/common/clock.h"
#include "proto/common/log.h"

#include <stdlib.h>
#include <string.h>

enum {
    COUNTER_BYTES = 256
};

gpuq_status gpu_check(struct gpu *gpu, CUresult result, const char *what, gpuq_error *err)
{
    if (result == CUDA_SUCCESS)
        return GPUQ_OK;
    /* After a fault in a kernel, every call on its context fails. */
    CUresult health = gpu->stream ? gpu->driver.cuStreamQuery(gpu->stream) : CUDA_SUCCESS;
    if (health != CUDA_SUCCESS && health != CUDA_ERROR_NOT_READY)
        gpu->base.is_poisoned = true;
    return driver_check(&gpu->driver, result, what, err);
}

void gpu_warn(struct gpu *gpu, CUresult result, const char *what)
{
    gpuq_error err;
    if (!gpu->base.is_poisoned && gpu_check(gpu, result, what, &err) != GPUQ_OK)
        log_warning("%s", err.message);
}

static gpuq_status read_properties(struct gpu *gpu, gpuq_error *err)
{
    struct device_info *info = &gpu->info;
    uint32_t major, minor;
    const struct {
        CUdevice_attribute attribute;
        uint32_t *place;
    } wanted[] = {
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor},
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &info->multiprocessors},
        {CU_DEVICE_ATTRIBUTE_WARP_SIZE, &info->warp_size},
        {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, &info->max_threads_per_block},
        {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, &info->max_threads_per_multiprocessor},
        {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, &info->max_block[0]},
        {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, &info->max_block[1]},
        {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, &info->max_block[2]},
        {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, &info->max_grid[0]},
        {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, &info->max_grid[1]},
        {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, &info->max_grid[2]},
        {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, &info->registers_per_block},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, &info->shared_memory_per_block_bytes},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, &info->max_scratch_bytes},
        {CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY, &info->constant_memory_bytes},
        {CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, &info->unified_addressing},
    };
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        TRY(GPU_CALL(gpu, err, cuDeviceGetAttribute, (int *)wanted[i].place, wanted[i].attribute,
                     gpu->device));
    TRY(GPU_CALL(gpu, err, cuDeviceGetName, info->name, sizeof info->name, gpu->device));
    TRY(GPU_CALL(gpu, err, cuDeviceGetPCIBusId, info->pci_bus, sizeof info->pci_bus, gpu->device));
    TRY(GPU_CALL(gpu, err, cuDriverGetVersion, (int *)&info->driver_version));
    info->target = (struct target){
        .kind = BACKEND_CUDA, .arch = 10 * major + minor, .driver_version = info->driver_version};
    return GPUQ_OK;
}

static gpuq_status choose_device(struct gpu *gpu, unsigned index, gpuq_error *err)
{
    int count;
    TRY(mig_choose(index, err));
    TRY(driver_open(&gpu->driver, &count, err));
    for (int ordinal = 0; ordinal < count; ordinal++) {
        CUdevice device;
        CUuuid uuid;
        TRY(GPU_CALL(gpu, err, cuDeviceGet, &device, ordinal));
        TRY(GPU_CALL(gpu, err, cuDeviceGetUuid_v2, &uuid, device));
        for (size_t i = 0; i < sizeof uuid.bytes; i++)
            gpu->info.choices = 257 * gpu->info.choices + (unsigned char)uuid.bytes[i] + 1;
        if (ordinal == (int)index % count) {
            gpu->device = device;
            memcpy(gpu->info.uuid, uuid.bytes, sizeof gpu->info.uuid);
        }
    }
    return GPUQ_OK;
}

static gpuq_status gpu_describe(struct backend *backend, struct device_info *info, gpuq_error *err)
{
    struct gpu *gpu = (struct gpu *)backend;
    size_t free_bytes, total_bytes;
    TRY(GPU_CALL(gpu, err, cuMemGetInfo, &free_bytes, &total_bytes));
    *info = gpu->info;
    info->free_memory_bytes = free_bytes;
    info->total_memory_bytes = total_bytes;
    return GPUQ_OK;
}

static gpuq_status gpu_allocate(struct backend *backend, size_t size, void **out, gpuq_error *err)
{
    CUdeviceptr memory;
    TRY(GPU_CALL((struct gpu *)backend, err, cuMemAlloc, &memory, size));
    memcpy(out, &memory, sizeof *out); /* with unified addressing, the two are one */
    return GPUQ_OK;
}

static void gpu_release(struct backend *backend, void *memory, size_t size)
{
    (void)size;
    GPU_CALL_OR_WARN((struct gpu *)backend, cuMemFree, (CUdeviceptr)memory);
}

static gpuq_status gpu_allocate_staging(struct backend *backend, size_t size, void **out,
                                        gpuq_error *err)
{
    return GPU_CALL((struct gpu *)backend, err, cuMemHostAlloc, out, size,
                    CU_MEMHOSTALLOC_DEVICEMAP);
}

static void gpu_release_staging(struct backend *backend, void *memory)
{
    GPU_CALL_OR_WARN((struct gpu *)backend, cuMemFreeHost, memory);
}

static gpuq_status gpu_copy(struct backend *backend, void *to, const void *from, size_t size,
                            gpuq_error *err)
{
    struct gpu *gpu = (struct gpu *)backend;
    TRY(GPU_CALL(gpu, err, cuMemcpyAsync, (CUdeviceptr)to, (CUdeviceptr)from, size, gpu->stream));
    return GPU_CALL(gpu, err, cuStreamSynchronize, gpu->stream);
}

static gpuq_status gpu_zero(struct backend *backend, void *memory, size_t size, gpuq_error *err)
{
    struct gpu *gpu = (struct gpu *)backend;
    TRY(GPU_CALL(gpu, err, cuMemsetD8Async, (CUdeviceptr)memory, 0, size, gpu->stream));
    return GPU_CALL(gpu, err, cuStreamSynchronize, gpu->stream);
}

static void gpu_close(struct backend *backend)
{
    struct gpu *gpu = (struct gpu *)backend;
    if (gpu->published)
        gpu_release_staging(backend, gpu->published);
    if (gpu->counter)
        gpu_release(backend, gpu->counter, 0);
    if (gpu->program.memory)
        gpu_release(backend, gpu->program.memory, 0);
    if (gpu->workspace.memory)
        gpu_release(backend, gpu->workspace.memory, 0);
    CUstream stream = gpu->stream;
    gpu->stream = NULL;
    if (stream)
        GPU_CALL_OR_WARN(gpu, cuStreamDestroy, stream);
    if (gpu->context)
        GPU_CALL_OR_WARN(gpu, cuDevicePrimaryCtxRelease, gpu->device);
    free(gpu);
}

static const struct backend_ops gpu_ops = {
    .spare_bytes = (size_t)8 << 30,
    .close = gpu_close,
    .describe = gpu_describe,
    .load = gpu_load,
    .unload = gpu_unload,
    .run = gpu_run,
    .allocate = gpu_allocate,
    .release = gpu_release,
    .allocate_staging = gpu_allocate_staging,
    .release_staging = gpu_release_staging,
    .copy = gpu_copy,
    .zero = gpu_zero,
};

static gpuq_status allocate_launch_areas(struct gpu *gpu, const struct backend_options *options,
                                         gpuq_error *err)
{
    size_t zeroed_bytes = COUNTER_BYTES + options->max_words * sizeof(u64);
    size_t parameter_bytes = FRAME_MAX_PARAMETERS * sizeof(double);
    void *memory;
    TRY(gpu_allocate(&gpu->base, zeroed_bytes + parameter_bytes + 2 * options->max_input_bytes,
                     &memory, err));
    gpu->counter = memory;
    gpu->words = gpu->counter + COUNTER_BYTES / sizeof(u64);
    gpu->parameters = (double *)(gpu->words + options->max_words);
    gpu->input = (char *)(gpu->parameters + FRAME_MAX_PARAMETERS);
    gpu->tile_input = gpu->input + options->max_input_bytes;
    TRY(gpu_zero(&gpu->base, memory, zeroed_bytes, err));

    TRY(gpu_allocate_staging(&gpu->base, (1 + PUBLISHED_WORDS) * sizeof(u64), &memory, err));
    gpu->published = memory;
    gpu->published[0] = gpu->stamp;
    return GPUQ_OK;
}

/* After a restart, the last worker on this GPU may not have let go of it yet. */
static gpuq_status open_context(struct gpu *gpu, gpuq_error *err)
{
    uint64_t since_ns = clock_now_ns();
    CUresult result;
    do
        result = gpu->driver.cuDevicePrimaryCtxRetain(&gpu->context, gpu->device);
    while (driver_awaits_retry(result, since_ns));
    return gpu_check(gpu, result, "cuDevicePrimaryCtxRetain", err);
}

static gpuq_status start(struct gpu *gpu, const struct backend_options *options, gpuq_error *err)
{
    TRY(choose_device(gpu, options->local_index, err));
    TRY(read_properties(gpu, err));
    if (!gpu->info.unified_addressing)
        return error_set(err, GPUQ_ERR_DEVICE, "%s lacks unified addressing", gpu->info.name);
    TRY(open_context(gpu, err));
    TRY(GPU_CALL(gpu, err, cuCtxSetCurrent, gpu->context));
    TRY(GPU_CALL(gpu, err, cuStreamCreate, &gpu->stream, CU_STREAM_NON_BLOCKING));
    TRY(gpu_describe(&gpu->base, &gpu->info, err));
    return allocate_launch_areas(gpu, options, err);
}

gpuq_status cuda_open(const struct backend_options *options, struct backend **out, gpuq_error *err)
{
    struct gpu *gpu = calloc(1, sizeof *gpu);
    if (!gpu)
        return error_no_memory(err, "the CUDA back end");
    gpu->base.ops = &gpu_ops;
    gpu->stall_ns = options->stall_ns;
    gpuq_status status = start(gpu, options, err);
    if (status != GPUQ_OK) {
        gpu_close(&gpu->base);
        return status;
    }
    *out = &gpu->base;
    return GPUQ_OK;
}

gpuq_status cuda_count_gpus(unsigned *count, gpuq_error *err)
{
    struct driver driver;
    int found = 0;
    gpuq_status status = driver_open(&driver, &found, err);
    *count = 0;
    if (status != GPUQ_OK)
        return status == GPUQ_ERR_UNSUPPORTED ? GPUQ_OK : status;
    CUdevice first;
    char name[96];
    TRY(driver_check(&driver, driver.cuDeviceGet(&first, 0), "cuDeviceGet", err));
    TRY(driver_check(&driver, driver.cuDeviceGetName(name, sizeof name, first), "cuDeviceGetName",
                     err));
    if (strstr(name, "MIG"))
        TRY(mig_count(count, err));
    if (!*count)
        *count = (unsigned)found;
    return GPUQ_OK;
}
