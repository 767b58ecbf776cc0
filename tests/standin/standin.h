/* A stand-in for the CUDA driver, NVRTC and NVML, which runs the real kernels on the CPU.
 * e2e/standin.py puts it in a folder under those libraries' names, beside its settings. */
#ifndef GPUQ_TESTS_STANDIN_STANDIN_H
#define GPUQ_TESTS_STANDIN_STANDIN_H

#include "tests/standin/block.h"

#pragma GCC visibility push(default)
#include <cuda.h>
#include <nvrtc.h>
#pragma GCC visibility pop

#include <stdbool.h>

/* ---- settings.c: each setting is a file of numbers, read when it is needed ---- */

enum {
    MAX_GPUS = 16
};

struct gpu_model {
    long arch, multiprocessors, shared_bytes, memory_bytes;
    long card; /* instances of one card share this */
    long is_mig_instance;
};

/* Returns how many it has read. */
unsigned setting_numbers(const char *name, long *numbers, unsigned most);
long setting_number(const char *name);
unsigned setting_gpus(struct gpu_model gpus[MAX_GPUS]);

/* The error that a test has ordered for this call on this GPU, if any is left. */
CUresult ordered_failure(const char *call, long gpu);

/* ---- devices.c ---- */

struct context {
    long index; /* among all the host's GPUs, visible or not */
    struct gpu_model gpu;
    CUresult poison;
    size_t stack_bytes;
};

struct context *context_current(void);

/* Fails as every call does without a context, or with a poisoned one. */
CUresult context_health(void);

#define TRY_CUDA(call)                                                                             \
    do {                                                                                           \
        CUresult tried = (call);                                                                   \
        if (tried != CUDA_SUCCESS)                                                                 \
            return tried;                                                                          \
    } while (0)

/* ---- memory.c ---- */

/* Outside these two, touching device memory is a segmentation fault. */
void device_memory_open(void);
void device_memory_close(void);

/* ---- grid.c ---- */

/* Returns the fault that ended it, if any. */
CUresult grid_run(kernel_entry *entry, void **arguments, unsigned blocks, unsigned thread_count,
                  size_t shared_bytes);

/* ---- What NVRTC hands the driver: this, and then a shared object ---- */

struct image_header {
    long is_ptx, arch, cuda_version, size;
};

#endif
