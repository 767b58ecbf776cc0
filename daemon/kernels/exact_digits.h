/* A double as digits of an exact sum. Shared by host code and kernels. */
#ifndef GPUQ_KERNELS_EXACT_DIGITS_H
#define GPUQ_KERNELS_EXACT_DIGITS_H

#include "frame.h"

/* A word has room for 2^31 digits; half is kept for emptying the lanes. */
#define EXACT_MAX_STEP_VALUES (1ULL << 30)

struct exact_pieces {
    int first_word;
    i64 amounts[3]; /* to add to three words in a row; zero where there is no such word */
};

SHARED_FUNCTION struct exact_pieces exact_split(u64 bits)
{
    int exponent = (int)(bits >> 52) & 0x7ff, negative = (int)(bits >> 63);
    u64 mantissa = bits & ((1ULL << 52) - 1);
    struct exact_pieces pieces = {EXACT_NANS, {1, 0, 0}};
    if (exponent == 0x7ff) {
        if (!mantissa)
            pieces.first_word = negative ? EXACT_NEGATIVE_INFINITIES : EXACT_POSITIVE_INFINITIES;
        return pieces;
    }
    if (exponent) {
        mantissa |= 1ULL << 52;
        exponent--;
    }
    int shift = exponent & 31;
    u64 upper = mantissa >> (32 - shift);
    i64 sign = negative ? -1 : 1;
    pieces.first_word = exponent >> 5;
    pieces.amounts[0] = sign * (i64)((mantissa << shift) & 0xffffffffULL);
    pieces.amounts[1] = sign * (i64)(upper & 0xffffffffULL);
    pieces.amounts[2] = sign * (i64)(upper >> 32);
    return pieces;
}

#endif
