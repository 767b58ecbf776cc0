/* A double as digits of an exact sum. Shared by host code and kernels. */
#ifndef GPUQ_DEVICE_EXACT_DIGITS_CUH
#define GPUQ_DEVICE_EXACT_DIGITS_CUH

#include "daemon/device/frame.cuh"

/* A word has room for 2^31 digits; half is kept for emptying the lanes. */
#define EXACT_MAX_STEP_VALUES (1ULL << 30)

/* A finite double's magnitude is size * 2^(position - 1074). */
struct exact_mantissa {
    u64 size;
    int position;
    int is_finite;
};

SHARED_FUNCTION struct exact_mantissa exact_unpack(u64 bits)
{
    int exponent = (int)(bits >> 52) & 0x7ff, is_normal = exponent != 0;
    struct exact_mantissa mantissa = {(bits & ((1ULL << 52) - 1)) | (u64)is_normal << 52,
                                      exponent - is_normal, exponent != 0x7ff};
    return mantissa;
}

struct exact_pieces {
    int first_word;
    i64 amounts[3]; /* to add to three words in a row; zero where there is no such word */
};

SHARED_FUNCTION struct exact_pieces exact_split(u64 bits)
{
    struct exact_mantissa mantissa = exact_unpack(bits);
    int negative = (int)(bits >> 63);
    struct exact_pieces pieces = {EXACT_NANS, {1, 0, 0}};
    if (!mantissa.is_finite) {
        if (!(bits << 12))
            pieces.first_word = negative ? EXACT_NEGATIVE_INFINITIES : EXACT_POSITIVE_INFINITIES;
        return pieces;
    }
    int shift = mantissa.position & 31;
    i64 value = negative ? -(i64)mantissa.size : (i64)mantissa.size, upper = value >> (32 - shift);
    pieces.first_word = mantissa.position >> 5;
    pieces.amounts[0] = (u32)value << shift;
    pieces.amounts[1] = (u32)upper;
    pieces.amounts[2] = upper >> 32;
    return pieces;
}

#endif
