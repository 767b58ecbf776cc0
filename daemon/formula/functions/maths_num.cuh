/* One source for a special function in kernels, in the host's doubles and in its long doubles.
 *
 * It is written on `num`, which is a long double in a file that defines NUM_IS_WIDE before all else
 * and a double elsewhere. The C library's names (exp, fabs, ...) then take and give a num.
 *
 *   SHARED_FUNCTION, NUM_OUTLINED    a short function, and a long one that is compiled once
 *   NUM(0.1), NUM_TABLE(t, 0.1L, ..) a constant and a table, with all the digits of a num
 *   BY_PRECISION(narrow, wide)       such as the number of terms of a series
 *   POLYNOMIAL(t, x)                 t[0] + t[1] x + ...
 *   NUM_UNARY(f), NUM_BINARY, NUM_TERNARY
 *                                    after num_f: real_f for kernels, and wide_f for FROM_NUM
 *
 * A wide_f is defined where its file is read with NUM_IS_WIDE, and WIDE_UNARY(f) follows. */
#ifndef GPUQ_FORMULA_FUNCTIONS_MATHS_NUM_CUH
#define GPUQ_FORMULA_FUNCTIONS_MATHS_NUM_CUH

#include "daemon/device/frame.cuh"

#ifdef NUM_IS_WIDE

typedef long double num;
#define BY_PRECISION(narrow, wide) (wide)

#define acos acosl
#define acosh acoshl
#define asin asinl
#define asinh asinhl
#define atan atanl
#define atan2 atan2l
#define atanh atanhl
#define cbrt cbrtl
#define ceil ceill
#define copysign copysignl
#define cos cosl
#define cosh coshl
#define erf erfl
#define erfc erfcl
#define exp expl
#define exp2 exp2l
#define expm1 expm1l
#define fabs fabsl
#define floor floorl
#define fma(a, b, c) wide_product_excess(a, b, -(c)) /* a finite a b + c, rounded twice */
#define fmax fmaxl
#define fmin fminl
#define fmod fmodl
#define frexp frexpl
#define hypot hypotl
#define ldexp ldexpl
#define log logl
#define log1p log1pl
#define pow powl
#define rint rintl
#define sin sinl
#define sinh sinhl
#define sqrt sqrtl
#define tan tanl
#define tanh tanhl
#define tgamma tgammal

#define WIDE_UNARY(f)                                                                              \
    num wide_##f(num x)                                                                            \
    {                                                                                              \
        return num_##f(x);                                                                         \
    }
#define WIDE_BINARY(f)                                                                             \
    num wide_##f(num a, num x)                                                                     \
    {                                                                                              \
        return num_##f(a, x);                                                                      \
    }
#define WIDE_TERNARY(f)                                                                            \
    num wide_##f(num a, num b, num x)                                                              \
    {                                                                                              \
        return num_##f(a, b, x);                                                                   \
    }

#else

typedef double num;
#define BY_PRECISION(narrow, wide) (narrow)

#endif

#ifdef LANES
#define NUM_UNARY(f) BY_LANE(f, num_##f)
#define NUM_BINARY(f) BINARY_BY_LANE(f, num_##f)
#define NUM_TERNARY(f) TERNARY_BY_LANE(f, num_##f)
#else
#define NUM_UNARY(f) long double wide_##f(long double);
#define NUM_BINARY(f) long double wide_##f(long double, long double);
#define NUM_TERNARY(f) long double wide_##f(long double, long double, long double);
#endif

#ifdef __CUDACC__
#define NUM_OUTLINED static __device__ __noinline__
#define NUM_TABLE(name, ...) static __device__ const num name[] = {__VA_ARGS__}
#define NUM_UNROLL _Pragma("unroll")
#define NUM(x) x
#define NUM_INFINITY REAL_INFINITY
#define NUM_NAN REAL_NAN
#else
#define NUM_OUTLINED static __attribute__((noinline, unused))
// clang-format off
#define NUM_TABLE(name, ...)                                                                       \
    _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wconversion\"")              \
    _Pragma("GCC diagnostic ignored \"-Wfloat-conversion\"")                                       \
    static const __attribute__((unused)) num name[] = {__VA_ARGS__};                               \
    _Pragma("GCC diagnostic pop") _Static_assert(1, "takes the semicolon")
// clang-format on
#define NUM_UNROLL _Pragma("GCC unroll 32")
#define NUM(x) ((num)x##L)
#define NUM_INFINITY ((num)__builtin_inf())
#define NUM_NAN ((num)__builtin_nan(""))
#endif

#define NUM_EPSILON BY_PRECISION(0x1p-52, 0x1p-63)
#define NUM_LOG_MAX BY_PRECISION(709.78, 11356.5) /* exp is finite up to here */
#define NUM_PI NUM(3.14159265358979323846264338)
#define NUM_ROOT_PI NUM(1.77245385090551602729816748)
#define NUM_EULER NUM(0.577215664901532860606512090)

#define TERMS_OF(table) ((int)(sizeof(table) / sizeof *(table)))
#define POLYNOMIAL(table, x) num_polynomial(table, TERMS_OF(table), x)

/* Fused in every kernel of a machine that can. */
#if defined(LANES) && (defined(__CUDACC__) || defined(__AVX2__))
#define NUM_HORNER_STEP fma
#else
#define NUM_HORNER_STEP(sum, x, term) ((sum) * (x) + (term))
#endif

/* Horner's rule on the odd and the even terms apart, which halves the chain of dependent steps. */
SHARED_FUNCTION num num_polynomial(const num *coefficients, int count, num x)
{
    num square = x * x, first = coefficients[count - 1],
        second = count > 2 ? coefficients[count - 2] : 0;
    NUM_UNROLL
    for (int k = count - 3; k > 0; k -= 2) {
        first = NUM_HORNER_STEP(first, square, coefficients[k]);
        if (k > 1)
            second = NUM_HORNER_STEP(second, square, coefficients[k - 1]);
    }
    return NUM_HORNER_STEP(count % 2 ? NUM_HORNER_STEP(first, x, second)
                                     : NUM_HORNER_STEP(second, x, first),
                           x, coefficients[0]);
}

SHARED_FUNCTION int num_is_finite(num x)
{
    return fabs(x) < NUM_INFINITY;
}

#endif
