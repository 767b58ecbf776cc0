/* The GPUs, their contexts and streams. Work is done within the call that queues it. */
#include "tests/standin/standin.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct context visible[MAX_GPUS];
static int visible_count;
static _Thread_local struct context *current;

/* The last byte of a GPU's UUID is its index. */
static long index_named(const char *name)
{
    bool is_uuid = strncmp(name, "GPU-", 4) == 0 || strncmp(name, "MIG-", 4) == 0;
    return is_uuid ? strtol(name + strcspn(name, ",") - 2, NULL, 16) : strtol(name, NULL, 10);
}

/* As in NVIDIA's MIG guide, a process that could see an instance sees the first, and no more. */
static void choose_visible(const struct gpu_model *gpus, long count)
{
    const char *names = getenv("CUDA_VISIBLE_DEVICES");
    for (long place = 0; place < count && (!names || *names); place++) {
        long index = names ? index_named(names) : place;
        if (index < 0 || index >= count)
            return;
        if (gpus[index].is_mig_instance)
            visible_count = 0;
        visible[visible_count++] = (struct context){index, gpus[index], CUDA_SUCCESS, 1024};
        if (gpus[index].is_mig_instance)
            return;
        if (names && *(names += strcspn(names, ",")))
            names++;
    }
}

CUresult cuInit(unsigned Flags)
{
    (void)Flags;
    TRY_CUDA(ordered_failure("cuInit", -1));
    struct gpu_model gpus[MAX_GPUS];
    if (!visible_count)
        choose_visible(gpus, setting_gpus(gpus));
    return visible_count ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuGetErrorName(CUresult error, const char **pStr)
{
#define NAME(code)                                                                                 \
    case code:                                                                                     \
        *pStr = #code;                                                                             \
        return CUDA_SUCCESS
    switch (error) {
        NAME(CUDA_ERROR_INVALID_VALUE);
        NAME(CUDA_ERROR_OUT_OF_MEMORY);
        NAME(CUDA_ERROR_DEVICE_UNAVAILABLE);
        NAME(CUDA_ERROR_INVALID_IMAGE);
        NAME(CUDA_ERROR_INVALID_CONTEXT);
        NAME(CUDA_ERROR_NO_BINARY_FOR_GPU);
        NAME(CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
        NAME(CUDA_ERROR_ILLEGAL_ADDRESS);
        NAME(CUDA_ERROR_ILLEGAL_INSTRUCTION);
        NAME(CUDA_ERROR_LAUNCH_FAILED);
        NAME(CUDA_ERROR_SYSTEM_NOT_READY);
        NAME(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH);
        NAME(CUDA_ERROR_UNKNOWN);
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult cuGetErrorString(CUresult error, const char **pStr)
{
    (void)error;
    *pStr = "the stand-in says so";
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *driverVersion)
{
    *driverVersion = (int)setting_number("driver_version");
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    *count = visible_count;
    return visible_count ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    *device = ordinal;
    return ordinal >= 0 && ordinal < visible_count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev)
{
    const struct gpu_model *gpu = &visible[dev].gpu;
    (void)snprintf(name, (size_t)len, "Stand-in sm_%ld%s", gpu->arch,
                   gpu->is_mig_instance ? " MIG 1g" : "");
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *pciBusId, int len, CUdevice dev)
{
    (void)snprintf(pciBusId, (size_t)len, "0000:%02lX:00.0", visible[dev].gpu.card);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice dev)
{
    *uuid = (CUuuid){.bytes[15] = (char)visible[dev].index};
    return CUDA_SUCCESS;
}

static long attribute_of(const struct gpu_model *gpu, CUdevice_attribute attribute)
{
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        return gpu->arch / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
        return gpu->arch % 10;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
        return gpu->multiprocessors;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
        return gpu->shared_bytes;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK:
        return 48 << 10;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE:
        return 32;
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
        return 1;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z:
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR:
        return 1024;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z:
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY:
        return 1 << 16;
    default:
        return 0;
    }
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev)
{
    *pi = (int)attribute_of(&visible[dev].gpu, attrib);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
    TRY_CUDA(ordered_failure("cuDevicePrimaryCtxRetain", visible[dev].index));
    *pctx = (CUcontext)&visible[dev];
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev)
{
    if (current == &visible[dev])
        current = NULL;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx)
{
    current = (struct context *)ctx;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetLimit(size_t *pvalue, CUlimit limit)
{
    TRY_CUDA(context_health());
    *pvalue = current->stack_bytes;
    return limit == CU_LIMIT_STACK_SIZE ? CUDA_SUCCESS : CUDA_ERROR_UNSUPPORTED_LIMIT;
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value)
{
    TRY_CUDA(context_health());
    if (limit != CU_LIMIT_STACK_SIZE)
        return CUDA_ERROR_UNSUPPORTED_LIMIT;
    TRY_CUDA(ordered_failure("cuCtxSetLimit", current->index));
    current->stack_bytes = value;
    return CUDA_SUCCESS;
}

struct context *context_current(void)
{
    return current;
}

CUresult context_health(void)
{
    return current ? current->poison : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags)
{
    (void)Flags;
    *phStream = (CUstream)current;
    return context_health();
}

CUresult cuStreamQuery(CUstream hStream)
{
    return hStream == (CUstream)current ? context_health() : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuStreamSynchronize(CUstream hStream)
{
    return cuStreamQuery(hStream);
}

CUresult cuStreamDestroy(CUstream hStream)
{
    return cuStreamQuery(hStream);
}
