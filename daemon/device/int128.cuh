/* Signed 128-bit integers in two words, for host code and kernels alike: NVRTC has no __int128
 * by default. An operation that may overflow sets *overflow if it does, and never clears it. */
#ifndef GPUQ_DEVICE_INT128_CUH
#define GPUQ_DEVICE_INT128_CUH

#include "daemon/device/frame.cuh"

/* high * 2^64 + low, in two's complement. */
struct int128 {
    u64 low;
    i64 high;
};

SHARED_FUNCTION struct int128 int128_make(i64 high, u64 low)
{
    struct int128 made = {low, high};
    return made;
}

SHARED_FUNCTION struct int128 int128_from_i64(i64 value)
{
    return int128_make(value >> 63, (u64)value);
}

SHARED_FUNCTION struct int128 int128_from_u64(u64 value)
{
    return int128_make(0, value);
}

SHARED_FUNCTION int int128_equal(struct int128 a, struct int128 b)
{
    return (a.low == b.low) & (a.high == b.high);
}

SHARED_FUNCTION int int128_less(struct int128 a, struct int128 b)
{
    return (a.high < b.high) | ((a.high == b.high) & (a.low < b.low));
}

SHARED_FUNCTION struct int128 int128_add(struct int128 a, struct int128 b, int *overflow)
{
    u64 low = a.low + b.low;
    i64 high = (i64)((u64)a.high + (u64)b.high + (low < a.low));
    *overflow |= ((a.high ^ high) & (b.high ^ high)) < 0;
    return int128_make(high, low);
}

SHARED_FUNCTION struct int128 int128_subtract(struct int128 a, struct int128 b, int *overflow)
{
    i64 high = (i64)((u64)a.high - (u64)b.high - (a.low < b.low));
    *overflow |= ((a.high ^ b.high) & (a.high ^ high)) < 0;
    return int128_make(high, a.low - b.low);
}

/* Wraps round, so that the magnitude of -2^127 is right when read as unsigned. */
SHARED_FUNCTION struct int128 int128_negate_if(int condition, struct int128 a)
{
    int ignored = 0;
    return condition ? int128_subtract(int128_make(0, 0), a, &ignored) : a;
}

SHARED_FUNCTION u64 high_product(u64 a, u64 b)
{
#ifdef __CUDACC__
    return __umul64hi(a, b);
#else
    return (u64)((unsigned __int128)a * b >> 64);
#endif
}

SHARED_FUNCTION int leading_zeros(u64 nonzero)
{
#ifdef __CUDACC__
    return __clzll((i64)nonzero);
#else
    return __builtin_clzll(nonzero);
#endif
}

SHARED_FUNCTION struct int128 int128_wrapping_multiply(struct int128 a, struct int128 b)
{
    u64 high = high_product(a.low, b.low) + a.low * (u64)b.high + (u64)a.high * b.low;
    return int128_make((i64)high, a.low * b.low);
}

SHARED_FUNCTION struct int128 int128_multiply(struct int128 a, struct int128 b, int *overflow)
{
    int is_negative = (a.high ^ b.high) < 0;
    a = int128_negate_if(a.high < 0, a);
    b = int128_negate_if(b.high < 0, b);
    struct int128 size = int128_wrapping_multiply(a, b);
    struct int128 product = int128_negate_if(is_negative, size);
    *overflow |= (a.high && b.high) || high_product(a.low, (u64)b.high) ||
                 high_product((u64)a.high, b.low) || (u64)size.high < high_product(a.low, b.low) ||
                 (size.high < 0 && !(is_negative && product.high < 0));
    return product;
}

/* Of magnitudes, read as unsigned, by shifting and subtracting. */
SHARED_FUNCTION struct int128 int128_long_remainder(struct int128 a, struct int128 b)
{
    struct int128 rest = int128_make(0, 0);
    int ignored = 0;
    for (int bit = 127; bit >= 0; bit--) {
        rest = int128_add(rest, rest, &ignored);
        rest.low |= (bit >= 64 ? (u64)a.high >> (bit - 64) : a.low >> bit) & 1;
        if ((u64)rest.high > (u64)b.high || (rest.high == b.high && rest.low >= b.low))
            rest = int128_subtract(rest, b, &ignored);
    }
    return rest;
}

/* Takes the sign of `b`. There is no integer a % 0, so that counts as an overflow. */
SHARED_FUNCTION struct int128 int128_modulo(struct int128 a, struct int128 b, int *overflow)
{
    if (!b.low && !b.high) {
        *overflow = 1;
        return b;
    }
    struct int128 top = int128_negate_if(a.high < 0, a), bottom = int128_negate_if(b.high < 0, b);
    struct int128 rest = top.high || bottom.high ? int128_long_remainder(top, bottom)
                                                 : int128_from_u64(top.low % bottom.low);
    rest = int128_negate_if(a.high < 0, rest);
    return (rest.low || rest.high) && (a.high ^ b.high) < 0 ? int128_add(rest, b, overflow) : rest;
}

/* Correctly rounded. */
SHARED_FUNCTION double int128_to_double(struct int128 a)
{
    if (a.high == (i64)a.low >> 63)
        return (double)(i64)a.low;
    struct int128 size = int128_negate_if(a.high < 0, a);
    double rounded = (double)size.low;
    if (size.high) {
        /* The top 64 bits, with all that lies below them as one sticky bit. */
        int shift = leading_zeros((u64)size.high);
        u64 top = (u64)size.high << shift | size.low >> 1 >> (63 - shift);
        rounded = (double)(top | (size.low << shift != 0)) * (double)(1ULL << (63 - shift)) * 2;
    }
    return a.high < 0 ? -rounded : rounded;
}

/* `x` should be a whole number. NaN counts as an overflow. */
SHARED_FUNCTION struct int128 int128_from_double(double x, int *overflow)
{
    double size = x < 0 ? -x : x;
    if (size < 0x1p63)
        return int128_from_i64((i64)x);
    if (!(size < 0x1p127)) {
        *overflow = 1;
        return int128_make(0, 0);
    }
    i64 high = (i64)(size * 0x1p-64);
    return int128_negate_if(x < 0, int128_make(high, (u64)(size - (double)high * 0x1p64)));
}

#endif
