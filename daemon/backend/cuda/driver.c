#include "daemon/backend/cuda/driver.h"

#include "daemon/backend/symbols.h"
#include "proto/common/clock.h"

#include <dlfcn.h>

#define RETRY_FOR_NS (2 * NS_PER_S)
#define RETRY_PAUSE_NS (50 * NS_PER_MS)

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

/* While the kernel's modules or the fabric manager start, or a dying process holds the GPU. */
static bool may_pass(CUresult result)
{
    switch (result) {
    case CUDA_ERROR_NOT_INITIALIZED:
    case CUDA_ERROR_SYSTEM_NOT_READY:
    case CUDA_ERROR_DEVICE_UNAVAILABLE:
    case CUDA_ERROR_OUT_OF_MEMORY:
    case CUDA_ERROR_OPERATING_SYSTEM:
    case CUDA_ERROR_MPS_SERVER_NOT_READY:
    case CUDA_ERROR_UNKNOWN:
        return true;
    default:
        return false;
    }
}

bool driver_awaits_retry(CUresult result, uint64_t since_ns)
{
    if (!may_pass(result) || clock_now_ns() - since_ns > RETRY_FOR_NS)
        return false;
    clock_sleep_ns(RETRY_PAUSE_NS);
    return true;
}

static gpuq_status load(struct driver *driver, void **library, gpuq_error *err)
{
    *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!*library)
        return error_set(err, GPUQ_ERR_UNSUPPORTED, "there is no CUDA driver: %s", dlerror());
#define DRIVER_SYMBOL(name) SYMBOL(driver, name),
    const struct symbol symbols[] = {DRIVER_FUNCTIONS(DRIVER_SYMBOL)};
    return symbols_find(*library, "the CUDA driver", symbols, COUNT_OF(symbols), err);
}

gpuq_status driver_open(struct driver *driver, int *gpu_count, gpuq_error *err)
{
    void *library;
    TRY(load(driver, &library, err));
    uint64_t since_ns = clock_now_ns();
    CUresult started;
    while (driver_awaits_retry(started = driver->cuInit(0), since_ns)) {
        (void)dlclose(library); /* a loaded driver may remember its failure */
        TRY(load(driver, &library, err));
    }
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
