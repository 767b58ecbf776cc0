/* For exact sums that get too few terms to be worth a team's own digits. */
#ifndef GPUQ_DEVICE_EXACT_ONE_CUH
#define GPUQ_DEVICE_EXACT_ONE_CUH

#include "daemon/device/exact_digits.cuh"
#include "daemon/device/kernel.cuh"

/* From any thread, to words that all teams share. */
DEVICE void exact_add_one(u64 *words, double x)
{
    struct exact_pieces pieces = exact_split(double_bits(x));
    UNROLL
    for (int i = 0; i < 3; i++)
        if (pieces.amounts[i])
            atomic_add(words + pieces.first_word + i, (u64)pieces.amounts[i]);
}

#endif
