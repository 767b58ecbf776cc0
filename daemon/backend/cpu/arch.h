/* The build asks this too, so it is a header alone. */
#ifndef GPUQ_BACKEND_CPU_ARCH_H
#define GPUQ_BACKEND_CPU_ARCH_H

#include "daemon/backend/device.h"

static inline enum cpu_arch cpu_best_arch(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw"))
        return CPU_AVX512;
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? CPU_AVX2 : CPU_SSE2;
#else
    return CPU_GENERIC;
#endif
}

#endif
