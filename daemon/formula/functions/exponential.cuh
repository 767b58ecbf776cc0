/* Kernel maths for exponential.c. Every kernel has sqrt. */
#ifndef GPUQ_FORMULA_FUNCTIONS_EXPONENTIAL_CUH
#define GPUQ_FORMULA_FUNCTIONS_EXPONENTIAL_CUH

CORE_UNARY(log, log)
LIBM_UNARY(log1p, log1p)
LIBM_UNARY(log2, log2)
LIBM_UNARY(log10, log10)
LIBM_UNARY(cbrt, cbrt)
LIBM_UNARY(tanh, tanh)
LIBM_UNARY(asinh, asinh)
LIBM_UNARY(acosh, acosh)
LIBM_UNARY(atanh, atanh)
LIBM_BINARY(hypot, hypot)

#ifdef __CUDACC__

CORE_UNARY(exp, exp)
LIBM_UNARY(expm1, expm1)
LIBM_UNARY(sinh, sinh)
LIBM_UNARY(cosh, cosh)

#else

CORE_UNARY(plain_exp, exp)
LIBM_UNARY(plain_expm1, expm1)
LIBM_UNARY(plain_sinh, sinh)
LIBM_UNARY(plain_cosh, cosh)

/* libmvec goes lane by lane, ten times slower, where a result nears overflow or underflow, which in
 * a narrow peak or a tail is nearly everywhere. The rest of this file keeps such lanes from it. */
#define PLAIN_EXP_LIMIT 707.0
#define EXP_IS_ZERO_OR_INFINITE 746.0

OUTLINED __attribute__((const)) real extreme_exp(real x)
{
    mask is_extreme = real_abs(x) > PLAIN_EXP_LIMIT;
    mask is_beyond = real_abs(x) > EXP_IS_ZERO_OR_INFINITE;
    real beyond = choose(x > 0.0, splat(REAL_INFINITY), splat(0));
    if (!any_lane(mask_not(is_beyond)))
        return beyond;
    real y = real_plain_exp(choose(is_beyond, splat(0), choose(is_extreme, 0.5 * x, x)));
    return choose(is_beyond, beyond, y * choose(is_extreme, y, splat(1)));
}

COSTLY real real_exp(real x)
{
    return any_lane(real_abs(x) > PLAIN_EXP_LIMIT) ? extreme_exp(x) : real_plain_exp(x);
}

COSTLY real real_expm1(real x)
{
    mask is_extreme = real_abs(x) > PLAIN_EXP_LIMIT;
    if (!any_lane(is_extreme))
        return real_plain_expm1(x);
    real plain = real_plain_expm1(choose(is_extreme, splat(0), x));
    return choose(is_extreme, extreme_exp(x) - 1.0, plain);
}

/* exp(|x|) / 2, which stays finite for a little longer than exp does. */
DEVICE real extreme_cosh(real x)
{
    real root = real_exp(0.5 * real_abs(x));
    return 0.5 * root * root;
}

COSTLY real real_cosh(real x)
{
    mask is_extreme = real_abs(x) > PLAIN_EXP_LIMIT;
    if (!any_lane(is_extreme))
        return real_plain_cosh(x);
    return choose(is_extreme, extreme_cosh(x), real_plain_cosh(choose(is_extreme, splat(0), x)));
}

COSTLY real real_sinh(real x)
{
    mask is_extreme = real_abs(x) > PLAIN_EXP_LIMIT;
    if (!any_lane(is_extreme))
        return real_plain_sinh(x);
    real plain = real_plain_sinh(choose(is_extreme, splat(0), x));
    return choose(is_extreme, with_sign_of(extreme_cosh(x), x), plain);
}

#endif

#endif
