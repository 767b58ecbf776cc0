/* As much of CUDA C++ as the kernels use, for a host's C++ compiler. A block's threads share one
 * real thread and change over only at barriers, so plain operations are atomic. */
#ifndef GPUQ_TESTS_STANDIN_CUDA_LANGUAGE_H
#define GPUQ_TESTS_STANDIN_CUDA_LANGUAGE_H

#include "tests/standin/block.h"

#define _GLIBCXX_INCLUDE_NEXT_C_HEADERS /* C's math.h: <cmath> would double the time to compile */
#include <math.h>

/* The host's own versions of two functions that CUDA has and C lacks. */
#pragma push_macro("LANES")
#undef LANES
namespace on_host
{
#include "daemon/formula/functions/error.cuh"
}
#pragma pop_macro("LANES")
#undef GPUQ_DEVICE_FRAME_CUH
#undef GPUQ_FORMULA_FUNCTIONS_ERROR_CUH
#undef SHARED_FUNCTION
#define erfcx on_host::scalar_erfcx
#define normcdf on_host::scalar_normcdf

#define __CUDACC__ 1
#define __device__
#define __constant__
#define __grid_constant__
#define __global__ __attribute__((visibility("default")))
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __shared__ static
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(...)

static const struct cuda_block *standin;

#define threadIdx (standin->thread)
#define blockIdx (standin->index)
#define blockDim (standin->threads)
#define gridDim (standin->blocks)

#define __syncthreads_or standin->sync_block
#define __trap standin->trap
#define __threadfence_block __threadfence
#define __threadfence_system __threadfence

static inline void __threadfence()
{
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

static inline void __syncthreads()
{
    standin->sync_block(0);
}

template <class type> static inline type __shfl_sync(unsigned, type value, unsigned lane)
{
    unsigned long long bits = 0;
    __builtin_memcpy(&bits, &value, sizeof value);
    __builtin_memcpy(&value, standin->sync_warp(bits) + lane % 32, sizeof value);
    return value;
}

#define __shfl_xor_sync(lanes, value, distance) __shfl_sync(lanes, value, threadIdx.x ^ (distance))

static inline int __any_sync(unsigned, int vote)
{
    const unsigned long long *votes = standin->sync_warp(vote != 0);
    unsigned long long any = 0;
    for (int lane = 0; lane < 32; lane++)
        any |= votes[lane];
    return (int)any;
}

template <class type, class other> static inline type atomicExch(type *word, other value)
{
    type old = *word;
    *word = value;
    return old;
}

#define ATOMIC(name, new_value)                                                                    \
    template <class type, class other> static inline type name(type *word, other operand)          \
    {                                                                                              \
        type value = operand;                                                                      \
        return atomicExch(word, new_value);                                                        \
    }
ATOMIC(atomicAdd, *word + value)
ATOMIC(atomicMax, value > *word ? value : *word)
ATOMIC(atomicMin, value < *word ? value : *word)
#undef ATOMIC

template <class type, class first, class second>
static inline type atomicCAS(type *word, first expected, second value)
{
    return atomicExch(word, *word == (type)expected ? (type)value : *word);
}

struct alignas(16) double2 {
    double x, y;
};

#define __ldg(address) (*(address))
#define __dadd_rn(a, b) ((double)(a) + (b))
#define __double_as_longlong(x) __builtin_bit_cast(long long, (double)(x))
#define __longlong_as_double(x) __builtin_bit_cast(double, (long long)(x))
#define __umul64hi(a, b) ((unsigned long long)((unsigned __int128)(a) * (b) >> 64))
#define __clzll(x) ((x) ? __builtin_clzll(x) : 64)
#define __ffsll __builtin_ffsll

/* rcp.approx.ftz.f64 keeps 20 bits. */
static inline double rough_reciprocal(double x)
{
    return __longlong_as_double(__double_as_longlong(1 / x) & -(1LL << 32));
}

template <class... parameters>
static void call_with(void (*kernel)(parameters...), void **arguments)
{
    struct in_order { /* as braces evaluate them, and a call's parentheses need not */
        in_order(void (*kernel)(parameters...), const parameters &...values)
        {
            kernel(values...);
        }
    } call{kernel, *(const parameters *)*arguments++...};
}

#define STANDIN_ENTRY(kernel)                                                                      \
    extern "C" __global__ const int standin_threads = TEAM;                                        \
    extern "C" __global__ void standin_entry(const struct cuda_block *block, void **arguments)     \
    {                                                                                              \
        standin = block;                                                                           \
        call_with(kernel, arguments);                                                              \
    }

#endif
