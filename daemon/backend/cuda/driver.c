#include "daemon/backend/cuda/driver.h"

#include "daemon/backend/symbols.h"

#include <dlfcn.h>

gpuq_status driver_check(const struct driver *driver, CUresult result, const char *what,
                         gpuq_error *err)
{
    if (result == CUDA_SUCCESS)
        return GPUQ_OK;
    const char *name, *meaning;
    if (driver->cuGetErrorName(result, &name) != CUDA_SUCCESS ||
        driver->cuGetErrorString(result, &meaning) != CUDA_SUCCESS)
        return error_set(err, GPUQ_ERR_DEVICE, "%s failed with CUDA error %d", what, (int)result);
    return error_set(err, result == CUDA_ERROR_OUT_OF_MEMORY ? GPUQ_ERR_NOMEM : GPUQ_ERR_DEVICE,
                     "%s failed: %s (%s)", what, meaning, name);
}

gpuq_status driver_open(struct driver *driver, int *gpu_count, gpuq_error *err)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return error_set(err, GPUQ_ERR_UNSUPPORTED, "there is no CUDA driver: %s", dlerror());
#define DRIVER_SYMBOL(name) SYMBOL(driver, name),
    const struct symbol symbols[] = {DRIVER_FUNCTIONS(DRIVER_SYMBOL)};
    TRY(symbols_find(library, "the CUDA driver", symbols, COUNT_OF(symbols), err));

    CUresult started = driver->cuInit(0);
    if (started == CUDA_ERROR_STUB_LIBRARY)
        return error_set(err, GPUQ_ERR_UNSUPPORTED, "there is no CUDA driver, only its stub");
    *gpu_count = 0;
    if (started != CUDA_ERROR_NO_DEVICE) {
        TRY(driver_check(driver, started, "cuInit", err));
        TRY(driver_check(driver, driver->cuDeviceGetCount(gpu_count), "cuDeviceGetCount", err));
    }
    if (*gpu_count < 1)
        return error_set(err, GPUQ_ERR_UNSUPPORTED, "the CUDA driver sees no GPU");
    return GPUQ_OK;
}
