/* Loading kernels, by CUDA's rules for which image suits which GPU and driver, and launching them.
 */
#include "tests/standin/standin.h"

#include "proto/common/clock.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct CUfunc_st {
    kernel_entry *entry;
    int threads, shared_bytes;
};

struct CUmod_st {
    int file; /* kept open, as the loader knows a library by its path */
    void *library;
    struct CUfunc_st function;
};

static CUresult check_fit(const struct image_header *image, long arch)
{
    long driver_version = setting_number("driver_version");
    if (image->arch > arch || (!image->is_ptx && image->arch / 10 != arch / 10))
        return CUDA_ERROR_NO_BINARY_FOR_GPU;
    if (image->is_ptx)
        return image->cuda_version > driver_version ? CUDA_ERROR_UNSUPPORTED_PTX_VERSION
                                                    : CUDA_SUCCESS;
    return image->cuda_version / 1000 > driver_version / 1000 ? CUDA_ERROR_INVALID_IMAGE
                                                              : CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    TRY_CUDA(context_health());
    TRY_CUDA(ordered_failure("cuModuleLoadData", context_current()->index));
    struct image_header header;
    memcpy(&header, image, sizeof header);
    TRY_CUDA(check_fit(&header, context_current()->gpu.arch));

    CUmodule loaded = calloc(1, sizeof *loaded);
    int file = memfd_create("stand-in kernel", MFD_CLOEXEC);
    if (!loaded || file < 0 ||
        write(file, (const char *)image + sizeof header, (size_t)header.size) != header.size)
        abort();
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    *loaded = (struct CUmod_st){.file = file, .library = dlopen(path, RTLD_NOW | RTLD_LOCAL)};
    if (!loaded->library) {
        fprintf(stderr, "the stand-in cannot load a kernel: %s\n", dlerror());
        abort();
    }
    *module = loaded;
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule hmod)
{
    dlclose(hmod->library);
    close(hmod->file);
    free(hmod);
    return context_health();
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name)
{
    if (!dlsym(hmod->library, name))
        return CUDA_ERROR_NOT_FOUND;
    *hfunc = &hmod->function;
    *(void **)&hmod->function.entry = dlsym(hmod->library, "standin_entry");
    hmod->function.threads = *(const int *)dlsym(hmod->library, "standin_threads");
    hmod->function.shared_bytes = 48 << 10;
    return context_health();
}

CUresult cuFuncGetAttribute(int *pi, CUfunction_attribute attrib, CUfunction hfunc)
{
    *pi = attrib == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? hfunc->threads : 0;
    if (attrib == CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)
        *pi = (int)setting_number("stack_bytes");
    return context_health();
}

CUresult cuFuncSetAttribute(CUfunction hfunc, CUfunction_attribute attrib, int value)
{
    TRY_CUDA(context_health());
    if (attrib != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ||
        value > context_current()->gpu.shared_bytes)
        return CUDA_ERROR_INVALID_VALUE;
    hfunc->shared_bytes = value;
    return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *numBlocks, CUfunction func, int blockSize,
                                                     size_t dynamicSMemSize)
{
    *numBlocks = blockSize <= func->threads && dynamicSMemSize <= (size_t)func->shared_bytes;
    return context_health();
}

/* A fault in a kernel shows in the calls that follow its launch. */
CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                        unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                        unsigned sharedMemBytes, CUstream hStream, void **kernelParams,
                        void **extra)
{
    TRY_CUDA(cuStreamQuery(hStream));
    if (!gridDimX || gridDimY * gridDimZ * blockDimY * blockDimZ != 1 || extra ||
        blockDimX > (unsigned)f->threads || sharedMemBytes > (unsigned)f->shared_bytes)
        return CUDA_ERROR_INVALID_VALUE;
    struct context *context = context_current();
    uint64_t end_ns = clock_now_ns() + (uint64_t)setting_number("kernel_ns");
    context->poison = ordered_failure("kernel", context->index);
    if (context->poison)
        return CUDA_SUCCESS;
    device_memory_open();
    context->poison = grid_run(f->entry, kernelParams, gridDimX, blockDimX, sharedMemBytes);
    device_memory_close();
    for (uint64_t now_ns; (now_ns = clock_now_ns()) < end_ns;)
        clock_sleep_ns(end_ns - now_ns);
    return CUDA_SUCCESS;
}
