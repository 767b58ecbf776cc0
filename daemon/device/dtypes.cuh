/* The types of array elements, by NumPy's names: how they lie in memory, and their values. */
#ifndef GPUQ_DEVICE_DTYPES_CUH
#define GPUQ_DEVICE_DTYPES_CUH

#include "daemon/device/uword.cuh"
#include "daemon/device/whole.cuh"

typedef unsigned char stored_bool;
typedef signed char stored_int8;
typedef unsigned char stored_uint8;
typedef short stored_int16;
typedef unsigned short stored_uint16;
typedef int stored_int32;
typedef u32 stored_uint32;
typedef i64 stored_int64;
typedef u64 stored_uint64;
typedef unsigned short stored_float16;
typedef float stored_float32;
typedef double stored_float64;

#ifdef __CUDACC__
#define CONVERT(stored, type) ((type)(stored))
#else
#define CONVERT __builtin_convertvector
#endif

/* A half's bits, put in a double's place, are its value times 2^-1008, subnormal or not. */
DEVICE real float16_real(uword half)
{
    uword size = half & 0x7fff;
    uword bits = (size << 42) | (half >> 15 << 63);
    bits = uword_choose(size >= 0x7c00, bits | double_bits(REAL_INFINITY), bits);
    return bits_real(bits) * 0x1p1008;
}

DEVICE whole words_whole(uword high, uword low)
{
    whole result;
    UNROLL
    FOR_LANES (lane)
        result.lanes[lane] = int128_make((i64)LANE(high, lane), LANE(low, lane));
    return result;
}

/* Each sets `x`, or `wide` if a double cannot hold the type. */
#define WIDEN_bool(stored, x, wide) x = choose(CONVERT(stored, uword) != 0, splat(1), splat(0))
#define WIDEN_int8(stored, x, wide) x = small_integer_real(CONVERT(stored, uword))
#define WIDEN_uint8 WIDEN_int8
#define WIDEN_int16 WIDEN_int8
#define WIDEN_uint16 WIDEN_int8
#define WIDEN_int32 WIDEN_int8
#define WIDEN_uint32 WIDEN_int8
#define WIDEN_int64(stored, x, wide) wide = words_whole(sign_spread((uword)stored), (uword)stored)
#define WIDEN_uint64(stored, x, wide) wide = words_whole(uword_splat(0), stored)
#define WIDEN_float16(stored, x, wide) x = float16_real(CONVERT(stored, uword))
#define WIDEN_float32(stored, x, wide) x = CONVERT(stored, real)
#define WIDEN_float64(stored, x, wide) x = stored

#endif
