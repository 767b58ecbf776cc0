/* Device memory is mapped memory that only kernels and copies may touch. A protection key makes
 * that cheap; a processor without them pays an mprotect for each allocation at every launch and
 * copy. */
#include "tests/standin/standin.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <utlist.h>

enum {
    SOILED_BYTES = 1 << 16
};

struct allocation {
    char *start;
    size_t size;
    struct allocation *next;
};

static struct allocation *allocations;
static size_t allocated_bytes;
static int key = -1;
static bool is_unguarded; /* as for a transport that can reach a device */

static void allow_access(bool is_allowed)
{
    if (is_unguarded)
        return;
    if (key >= 0) {
        if (pkey_set(key, is_allowed ? 0 : PKEY_DISABLE_ACCESS) != 0)
            abort();
        return;
    }
    for (const struct allocation *each = allocations; each; each = each->next)
        if (mprotect(each->start, each->size, is_allowed ? PROT_READ | PROT_WRITE : PROT_NONE) != 0)
            abort();
}

void device_memory_open(void)
{
    allow_access(true);
}

void device_memory_close(void)
{
    allow_access(false);
}

CUresult cuMemGetInfo(size_t *free, size_t *total)
{
    TRY_CUDA(context_health());
    *total = (size_t)context_current()->gpu.memory_bytes;
    *free = *total - allocated_bytes;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize)
{
    size_t free_bytes, total_bytes;
    TRY_CUDA(cuMemGetInfo(&free_bytes, &total_bytes));
    TRY_CUDA(ordered_failure("cuMemAlloc", context_current()->index));
    if (!bytesize || bytesize > free_bytes)
        return bytesize ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_INVALID_VALUE;
    if (!allocations)
        is_unguarded = setting_number("mpi_reaches_devices");
    if (key < 0 && !allocations)
        key = pkey_alloc(0, PKEY_DISABLE_ACCESS);

    struct allocation *allocation = malloc(sizeof *allocation);
    char *start = mmap(NULL, bytesize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!allocation || start == MAP_FAILED)
        abort();
    memset(start, 0xa5, bytesize < SOILED_BYTES ? bytesize : SOILED_BYTES); /* none comes zeroed */
    if (!is_unguarded &&
        pkey_mprotect(start, bytesize, key < 0 ? PROT_NONE : PROT_READ | PROT_WRITE, key) != 0)
        abort();
    *allocation = (struct allocation){start, bytesize, allocations};
    allocations = allocation;
    allocated_bytes += bytesize;
    *dptr = (CUdeviceptr)start;
    return CUDA_SUCCESS;
}

static char *address_of(CUdeviceptr pointer)
{
    char *address;
    memcpy(&address, &pointer, sizeof address);
    return address;
}

/* NULL for the host's memory. */
static struct allocation *allocation_at(CUdeviceptr pointer)
{
    struct allocation *each = allocations;
    while (each && pointer - (CUdeviceptr)each->start >= each->size)
        each = each->next;
    return each;
}

CUresult cuMemFree(CUdeviceptr dptr)
{
    TRY_CUDA(context_health());
    struct allocation *allocation = allocation_at(dptr);
    if (!allocation || munmap(address_of(dptr), allocation->size) != 0)
        return CUDA_ERROR_INVALID_VALUE;
    allocated_bytes -= allocation->size;
    LL_DELETE(allocations, allocation);
    free(allocation);
    return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned Flags)
{
    (void)Flags;
    TRY_CUDA(context_health());
    TRY_CUDA(ordered_failure("cuMemHostAlloc", context_current()->index));
    return posix_memalign(pp, 4096, bytesize) == 0 ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemFreeHost(void *p)
{
    free(p);
    return context_health();
}

static bool overruns(CUdeviceptr pointer, size_t size)
{
    const struct allocation *allocation = allocation_at(pointer);
    return allocation && address_of(pointer) + size > allocation->start + allocation->size;
}

CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount, CUstream hStream)
{
    TRY_CUDA(cuStreamQuery(hStream));
    if (overruns(dst, ByteCount) || overruns(src, ByteCount))
        return CUDA_ERROR_INVALID_VALUE;
    device_memory_open();
    memcpy(address_of(dst), address_of(src), ByteCount);
    device_memory_close();
    return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream hStream)
{
    TRY_CUDA(cuStreamQuery(hStream));
    if (N && (!allocation_at(dstDevice) || overruns(dstDevice, N)))
        return CUDA_ERROR_INVALID_VALUE;
    device_memory_open();
    memset(address_of(dstDevice), uc, N);
    device_memory_close();
    return CUDA_SUCCESS;
}

/* Where the library is preloaded, Open MPI seems to have been built for CUDA. */
__attribute__((visibility("default"))) int MPIX_Query_cuda_support(void)
{
    return 1;
}
