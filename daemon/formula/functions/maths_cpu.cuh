/* maths.cuh for the CPU: glibc's libmvec where VECTOR_MATH says that it has the function, and libm
 * lane by lane elsewhere. Both are declared here, since <math.h> is slow to read. */
#ifndef GPUQ_FORMULA_FUNCTIONS_MATHS_CPU_CUH
#define GPUQ_FORMULA_FUNCTIONS_MATHS_CPU_CUH

double exp(double), log(double), sqrt(double), fabs(double), erf(double), erfc(double);
double sin(double), cos(double), tgamma(double), j0(double), j1(double), y0(double), y1(double);
double fmod(double, double), copysign(double, double), fma(double, double, double);
double lgamma_r(double, int *), frexp(double, int *), ldexp(double, int);
double floor(double), ceil(double), rint(double), fmin(double, double), fmax(double, double);
double exp2(double), expm1(double), log1p(double), pow(double, double), cbrt(double);
double tan(double), asin(double), acos(double), atan(double), atan2(double, double);
double sinh(double), cosh(double), tanh(double), asinh(double), acosh(double), atanh(double);
double hypot(double, double);

#define BY_LANE(name, function)                                                                    \
    OUTLINED __attribute__((const)) real real_##name(real x)                                       \
    {                                                                                              \
        FOR_LANES (lane)                                                                           \
            x[lane] = function(x[lane]);                                                           \
        return x;                                                                                  \
    }

#define BINARY_BY_LANE(name, function)                                                             \
    OUTLINED __attribute__((const)) real real_##name(real a, real b)                               \
    {                                                                                              \
        FOR_LANES (lane)                                                                           \
            a[lane] = function(a[lane], b[lane]);                                                  \
        return a;                                                                                  \
    }

#define TERNARY_BY_LANE(name, function)                                                            \
    OUTLINED __attribute__((const)) real real_##name(real a, real b, real c)                       \
    {                                                                                              \
        FOR_LANES (lane)                                                                           \
            a[lane] = function(a[lane], b[lane], c[lane]);                                         \
        return a;                                                                                  \
    }

#define SCALAR_UNARY(name, function) BY_LANE(name, __builtin_##function)
#define SCALAR_BINARY(name, function) BINARY_BY_LANE(name, __builtin_##function)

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
#define CORE_UNARY VECTOR_UNARY
#define CORE_BINARY VECTOR_BINARY
#else
#define CORE_UNARY SCALAR_UNARY
#define CORE_BINARY SCALAR_BINARY
#endif

#if VECTOR_MATH >= 2
#define LIBM_UNARY VECTOR_UNARY
#define LIBM_BINARY VECTOR_BINARY
#else
#define LIBM_UNARY SCALAR_UNARY
#define LIBM_BINARY SCALAR_BINARY
#endif

/* To even. Doubles from 2^52 up have no fraction, so adding that much rounds it off. */
DEVICE real real_round(real x)
{
    real size = real_abs(x);
    return with_sign_of(choose(size < 0x1p52, (size + 0x1p52) - 0x1p52, size), x);
}

#endif
