/* What a worker computes on. Plain data, so that it can travel between ranks. */
#ifndef GPUQ_BACKEND_DEVICE_H
#define GPUQ_BACKEND_DEVICE_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum backend_kind {
    BACKEND_AUTO,
    BACKEND_CUDA,
    BACKEND_CPU
};

/* What a compiler needs to know. Workers with equal targets give equal bits. */
struct target {
    enum backend_kind kind;
    uint32_t arch;        /* CUDA: 10 * major + minor; CPU: an enum cpu_arch */
    uint32_t vector_math; /* CPU: 0, no libmvec; 1, its first functions; 2, those of glibc 2.35 */
    uint32_t driver_version; /* CUDA: 1000 * major + 10 * minor */
};

#define CUDA_VERSION_PARTS(version) (version) / 1000, (version) % 1000 / 10

enum cpu_arch {
    CPU_GENERIC,
    CPU_SSE2,
    CPU_AVX2,
    CPU_AVX512,
    CPU_ARCHS
};

struct device_info {
    struct target target;
    char name[96];
    uint64_t total_memory_bytes;
    uint64_t free_memory_bytes;
    uint32_t threads; /* CPU only; the rest is for CUDA only */
    uint32_t multiprocessors;
    uint32_t warp_size;
    uint32_t max_threads_per_block;
    uint32_t max_threads_per_multiprocessor;
    uint32_t max_block[3];
    uint32_t max_grid[3];
    uint32_t registers_per_block;
    uint32_t shared_memory_per_block_bytes;
    uint32_t max_scratch_bytes; /* the shared memory that a block may opt in to */
    uint32_t constant_memory_bytes;
    uint32_t unified_addressing;
    uint32_t driver_version;
    char pci_bus[16]; /* which the MIG instances of a card share */
    char uuid[16];
    uint64_t choices; /* a digest of the GPUs that the worker could have taken */
};

static inline bool is_same_gpu(const struct device_info *one, const struct device_info *other)
{
    return memcmp(one->uuid, other->uuid, sizeof one->uuid) == 0;
}

/* The doubles in a kernel's `real`. */
static inline unsigned target_lanes(const struct target *target)
{
    if (target->kind == BACKEND_CUDA)
        return 1;
    return target->arch == CPU_AVX512 ? 8 : target->arch == CPU_AVX2 ? 4 : 2;
}

static inline const char *backend_kind_name(enum backend_kind kind)
{
    return kind == BACKEND_CUDA ? "cuda" : kind == BACKEND_CPU ? "cpu" : "auto";
}

#endif
