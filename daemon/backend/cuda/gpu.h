/* What the CUDA back end's files share. */
#ifndef GPUQ_BACKEND_CUDA_GPU_H
#define GPUQ_BACKEND_CUDA_GPU_H

#include "daemon/backend/backend.h"
#include "daemon/backend/cuda/driver.h"

/* Up to this many words, a kernel writes them to the host itself. */
enum {
    PUBLISHED_WORDS = 8192
};

/* Device memory that grows as launches need it. */
struct gpu_area {
    void *memory;
    size_t size;
};

struct gpu {
    struct backend base;
    struct driver driver;
    CUdevice device;
    CUcontext context;
    CUstream stream;
    struct device_info info;
    uint64_t stall_ns;

    /* One allocation on the device. Between launches, the counter and the words are zero. */
    u64 *counter;
    u64 *words;
    double *parameters;
    char *input, *tile_input;

    struct gpu_area program, workspace;
    uint64_t program_serial; /* of the one that is there */

    u64 *published; /* in host memory: the stamp, then the words */
    u64 stamp;
};

/* Also notes whether the failure has poisoned the context. */
gpuq_status gpu_check(struct gpu *gpu, CUresult result, const char *what, gpuq_error *err);

#define GPU_CALL(gpu, err, function, ...)                                                          \
    gpu_check(gpu, (gpu)->driver.function(__VA_ARGS__), #function, err)

/* For clean-up, which has no caller to tell. */
#define GPU_CALL_OR_WARN(gpu, function, ...)                                                       \
    gpu_warn(gpu, (gpu)->driver.function(__VA_ARGS__), #function)
void gpu_warn(struct gpu *gpu, CUresult result, const char *what);

gpuq_status gpu_load(struct backend *backend, const struct kernel_image *image, void **out,
                     gpuq_error *err);
void gpu_unload(struct backend *backend, void *handle);
gpuq_status gpu_run(struct backend *backend, void *handle, const struct tile_batch *batch,
                    gpuq_error *err);

#endif
