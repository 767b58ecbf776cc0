/* maths.cuh for the CPU: glibc's libmvec where VECTOR_MATH says that it has the function, and libm
 * lane by lane elsewhere. Both are declared here, since <math.h> is slow to read. */
#ifndef GPUQ_FORMULA_FUNCTIONS_MATHS_CPU_CUH
#define GPUQ_FORMULA_FUNCTIONS_MATHS_CPU_CUH

double exp(double), log(double), sqrt(double), fabs(double), erf(double), erfc(double);
double tgamma(double), j0(double), j1(double), y0(double), y1(double);
double fmod(double, double), copysign(double, double), fma(double, double, double);
double jn(int, double), yn(int, double), lgamma_r(double, int *);

#define BY_LANE(name, function)                                                                    \
    OUTLINED __attribute__((const)) real real_##name(real x)                                       \
    {                                                                                              \
        FOR_LANES (lane)                                                                           \
            x[lane] = function(x[lane]);                                                           \
        return x;                                                                                  \
    }

/* Each of these defines NAME, which is the library's FUNCTION on vectors. */
#define SCALAR_UNARY(name, function) BY_LANE(name, __builtin_##function)
#define SCALAR_BINARY(name, function)                                                              \
    OUTLINED __attribute__((const)) real real_##name(real a, real b)                               \
    {                                                                                              \
        return LANEWISE(__builtin_##function(a[lane], b[lane]));                                   \
    }

#if LANES == 8
#define VECTOR_SYMBOL "_ZGVeN8"
#elif LANES == 4
#define VECTOR_SYMBOL "_ZGVdN4"
#else
#define VECTOR_SYMBOL "_ZGVbN2"
#endif

#define VECTOR_UNARY(name, function)                                                               \
    real real_##name(real) __asm__(VECTOR_SYMBOL "v_" #function) __attribute__((const));
#define VECTOR_BINARY(name, function)                                                              \
    real real_##name(real, real) __asm__(VECTOR_SYMBOL "vv_" #function) __attribute__((const));

#if VECTOR_MATH >= 1
#define UNARY VECTOR_UNARY
#define BINARY VECTOR_BINARY
#else
#define UNARY SCALAR_UNARY
#define BINARY SCALAR_BINARY
#endif

UNARY(plain_exp, exp)
UNARY(log, log)
UNARY(sin, sin)
UNARY(cos, cos)
BINARY(pow, pow)

#if VECTOR_MATH == 1
#undef UNARY
#undef BINARY
#define UNARY SCALAR_UNARY
#define BINARY SCALAR_BINARY
#endif

UNARY(tan, tan)
UNARY(asin, asin)
UNARY(acos, acos)
UNARY(atan, atan)
UNARY(plain_sinh, sinh)
UNARY(plain_cosh, cosh)
UNARY(tanh, tanh)
UNARY(asinh, asinh)
UNARY(acosh, acosh)
UNARY(atanh, atanh)
UNARY(plain_expm1, expm1)
UNARY(log1p, log1p)
UNARY(log2, log2)
UNARY(log10, log10)
UNARY(cbrt, cbrt)
UNARY(erf, erf)
UNARY(plain_erfc, erfc)
BINARY(atan2, atan2)
BINARY(hypot, hypot)

#undef UNARY
#undef BINARY

BY_LANE(gamma, tgamma)
BY_LANE(j0, j0)
BY_LANE(j1, j1)
BY_LANE(y0, y0)
BY_LANE(y1, y1)

/* To even. Doubles from 2^52 up have no fraction, so adding that much rounds it off. */
DEVICE real real_round(real x)
{
    real size = real_abs(x);
    return with_sign_of(choose(size < 0x1p52, (size + 0x1p52) - 0x1p52, size), x);
}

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

COSTLY real real_erfc(real x)
{
    mask underflows = x > 27.3;
    return choose(underflows, splat(0), real_plain_erfc(choose(underflows, splat(0), x)));
}

#endif
