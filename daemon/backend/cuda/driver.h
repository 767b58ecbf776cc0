/* The CUDA driver API, opened at run time so that gpuqd also starts where there is none. */
#ifndef GPUQ_BACKEND_CUDA_DRIVER_H
#define GPUQ_BACKEND_CUDA_DRIVER_H

#include "proto/common/error.h"

#include <cuda.h>
#include <stdbool.h>

/* cuda.h renames many of these to a versioned symbol, for the members and the lookup alike. */
#define DRIVER_FUNCTIONS(X)                                                                        \
    X(cuInit)                                                                                      \
    X(cuGetErrorName)                                                                              \
    X(cuGetErrorString)                                                                            \
    X(cuDriverGetVersion)                                                                          \
    X(cuDeviceGetCount)                                                                            \
    X(cuDeviceGet)                                                                                 \
    X(cuDeviceGetName)                                                                             \
    X(cuDeviceGetAttribute)                                                                        \
    X(cuDeviceGetUuid_v2)                                                                          \
    X(cuDeviceGetPCIBusId)                                                                         \
    X(cuDevicePrimaryCtxRetain)                                                                    \
    X(cuDevicePrimaryCtxRelease)                                                                   \
    X(cuCtxSetCurrent)                                                                             \
    X(cuCtxGetLimit)                                                                               \
    X(cuCtxSetLimit)                                                                               \
    X(cuStreamCreate)                                                                              \
    X(cuStreamDestroy)                                                                             \
    X(cuStreamQuery)                                                                               \
    X(cuStreamSynchronize)                                                                         \
    X(cuMemGetInfo)                                                                                \
    X(cuMemAlloc)                                                                                  \
    X(cuMemFree)                                                                                   \
    X(cuMemHostAlloc)                                                                              \
    X(cuMemFreeHost)                                                                               \
    X(cuMemcpyAsync)                                                                               \
    X(cuMemsetD8Async)                                                                             \
    X(cuModuleLoadData)                                                                            \
    X(cuModuleUnload)                                                                              \
    X(cuModuleGetFunction)                                                                         \
    X(cuFuncGetAttribute)                                                                          \
    X(cuFuncSetAttribute)                                                                          \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor)                                                 \
    X(cuLaunchKernel)

struct driver {
#define DECLARE_FUNCTION(name) __typeof__(name) *(name);
    DRIVER_FUNCTIONS(DECLARE_FUNCTION)
#undef DECLARE_FUNCTION
};

/* Opens and starts the driver, for the life of the process. Fails with GPUQ_ERR_UNSUPPORTED where
 * it or a GPU is absent. */
gpuq_status driver_open(struct driver *driver, int *gpu_count, gpuq_error *err);

/* Whether to repeat a call that starts the driver or a context, first made at since_ns. If so, it
 * has paused already. */
bool driver_awaits_retry(CUresult result, uint64_t since_ns);

/* Turns the result of the call named `what` into a status. */
gpuq_status driver_check(const struct driver *driver, CUresult result, const char *what,
                         gpuq_error *err);

#endif
