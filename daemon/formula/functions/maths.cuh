/* The language's operations on `real`, as generated code calls them, and the macros with which a
 * family's file defines real_NAME. A lane's result never depends on the other lanes.
 *
 *   LIBM_UNARY(name, function), LIBM_BINARY   the C library's, on whole vectors where it can
 *   CORE_UNARY, CORE_BINARY                   the same for those that every libmvec has
 *   BY_LANE(name, function), BINARY_BY_LANE   any function of doubles */
#ifndef GPUQ_FORMULA_FUNCTIONS_MATHS_CUH
#define GPUQ_FORMULA_FUNCTIONS_MATHS_CUH

#include "daemon/device/kernel.cuh"

/* Compile time grows with every inlined copy of a long function. */
#ifdef FORMULA_HAS_MANY_CALLS
#define COSTLY OUTLINED
#else
#define COSTLY DEVICE
#endif

/* `magnitude` must not be negative. */
DEVICE real with_sign_of(real magnitude, real sign)
{
#ifdef __CUDACC__
    return copysign(magnitude, sign);
#else
    return (real)((mask)magnitude | ((mask)sign & (mask)splat(-0.0)));
#endif
}

#ifdef __CUDACC__
#include "daemon/formula/functions/maths_cuda.cuh"
#else
#include "daemon/formula/functions/maths_cpu.cuh"
#endif

#include "daemon/formula/functions/scalar.cuh"

CORE_BINARY(pow, pow)

DEVICE mask is_nan(real x)
{
    return x != x;
}

DEVICE real real_truth(mask m)
{
    return choose(m, splat(1), splat(0));
}

DEVICE real real_float(real x)
{
    return x;
}

DEVICE real real_min(real a, real b)
{
    return choose((a < b) | is_nan(a), a, b);
}

DEVICE real real_max(real a, real b)
{
    return choose((a > b) | is_nan(a), a, b);
}

DEVICE double loop_bound(real bound)
{
    return LANE(real_round(bound), 0);
}

/* x^(halves / 2), for a constant of at most 64 in size. */
DEVICE real real_half_powers(real x, int halves)
{
    int size = halves < 0 ? -halves : halves;
    real power = size & 1 ? real_abs(real_sqrt(x)) : splat(1);
    UNROLL
    for (int bit = 1; bit <= 6; bit++) {
        if (size >> bit & 1)
            power *= x;
        x *= x;
    }
    return halves < 0 ? 1.0 / power : power;
}

/* Takes whole multiples of b from a, exactly and 48 bits of the quotient at a time. A library's
 * fmod may take a step for each of 2,000 bits, which is a thousand times the usual cost. */
DEVICE real shorten_quotient(real a, real b)
{
    real multiple = real_abs(b);
    mask grows = is_finite(a) & (multiple > 0.0);
    while (any_lane(grows = grows & (multiple * 0x1p48 < real_abs(a))))
        multiple = choose(grows, multiple * 0x1p48, multiple);
    for (mask is_long; any_lane(is_long = multiple > real_abs(b));) {
        real quotient = with_sign_of(real_floor(real_abs(a / multiple)), a);
        a = choose(is_long, real_fma(-quotient, multiple, a), a);
        multiple = choose(is_long, multiple * 0x1p-48, multiple);
    }
    return a;
}

OUTLINED real modulo_by_fmod(real a, real b)
{
    a = shorten_quotient(a, b);
    FOR_LANES (lane)
        LANE(a, lane) = scalar_modulo(LANE(a, lane), LANE(b, lane));
    return a;
}

/* The same bits as scalar_modulo. A quotient below 2^52 is right or one too large, and the fused
 * remainder is then rounded once, or exact and of the wrong sign. */
COSTLY real real_modulo(real a, real b)
{
    real quotient = real_floor(a / b);
    if (any_lane(mask_not((real_abs(quotient) < 0x1p52) & is_finite(b))))
        return modulo_by_fmod(a, b);
    real rest = real_fma(-quotient, b, a);
    mask has_wrong_sign = ((rest < 0.0) & (b > 0.0)) | ((rest > 0.0) & (b < 0.0));
    return with_sign_of(real_abs(choose(has_wrong_sign, rest + b, rest)), b);
}

#endif
