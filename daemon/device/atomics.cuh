/* Atomic operations beyond those of kernel.cuh. CUDA's shared memory has them natively for 32 bits
 * only: team_add on a whole word is a loop that slows down badly when threads meet in it. */
#ifndef GPUQ_DEVICE_ATOMICS_CUH
#define GPUQ_DEVICE_ATOMICS_CUH

#include "daemon/device/kernel.cuh"

#ifdef __CUDACC__

typedef u32 half_word;

/* On TEAM_SHARED memory. Gives the old value. */
DEVICE u32 team_add_half(half_word *half, u32 amount)
{
    return atomicAdd(half, amount);
}

DEVICE u64 atomic_read(const u64 *word)
{
    return *(const volatile u64 *)word;
}

DEVICE void atomic_write(u64 *word, u64 value)
{
    *(volatile u64 *)word = value;
}

/* Gives the old value. */
DEVICE u64 atomic_replace(u64 *word, u64 expected, u64 value)
{
    return atomicCAS(word, expected, value);
}

#define memory_fence __threadfence

#else

typedef u32 __attribute__((may_alias)) half_word;

DEVICE u32 team_add_half(half_word *half, u32 amount)
{
    u32 old = *half;
    *half = old + amount;
    return old;
}

DEVICE u64 atomic_read(const u64 *word)
{
    return __atomic_load_n(word, __ATOMIC_RELAXED);
}

DEVICE void atomic_write(u64 *word, u64 value)
{
    __atomic_store_n(word, value, __ATOMIC_RELAXED);
}

DEVICE u64 atomic_replace(u64 *word, u64 expected, u64 value)
{
    return __sync_val_compare_and_swap(word, expected, value);
}

#define memory_fence __sync_synchronize

#endif

/* Adds to the lower half of a number, and gives the carry that its upper half is owed. */
DEVICE i64 team_add_low(half_word *low, i64 amount)
{
    return (amount + team_add_half(low, (u32)amount)) >> 32;
}

/* team_add on a number in two halves. It is right once the team has synchronised. */
DEVICE void team_add_halves(half_word *low, half_word *high, i64 amount)
{
    i64 carry = team_add_low(low, amount);
    if (carry)
        team_add_half(high, (u32)carry);
}

DEVICE void team_accumulate(u64 *word, i64 amount)
{
    team_add_halves((half_word *)word, (half_word *)word + 1, amount);
}

#endif
