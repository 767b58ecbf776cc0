/* One source for a special function that fills the CPU's vectors.
 *
 * It is written as real_NAME on the `real` and `mask` of kernel.cuh, which on the host are a num
 * (maths_num.cuh) and a truth value. A branch that few arguments take stands under any_lane.
 *
 *   REAL_FUNCTION, REAL_INLINED, REAL_OUTLINED   as COSTLY, DEVICE and OUTLINED
 *   REAL_POLYNOMIAL(t, x)                        t[0] + t[1] x + ...
 *   REAL_UNARY(f), REAL_BINARY, REAL_TERNARY     after real_f: the host's num_f, for FROM_NUM */
#ifndef GPUQ_FORMULA_FUNCTIONS_MATHS_REAL_CUH
#define GPUQ_FORMULA_FUNCTIONS_MATHS_REAL_CUH

#include "daemon/formula/functions/maths_num.cuh"

#ifdef LANES

#include "daemon/formula/functions/exponential.cuh"
#include "daemon/formula/functions/trigonometric.cuh"

#define REAL_FUNCTION COSTLY
#define REAL_INLINED DEVICE
#ifdef __CUDACC__
#define REAL_OUTLINED OUTLINED
#else
#define REAL_OUTLINED OUTLINED __attribute__((const))
#endif
#define REAL_UNARY(f)
#define REAL_BINARY(f)
#define REAL_TERNARY(f)

#else

typedef num real;
typedef int mask;

#define REAL_FUNCTION SHARED_FUNCTION
#define REAL_INLINED SHARED_FUNCTION
#define REAL_OUTLINED NUM_OUTLINED

#define FOR_LANES(lane)
#define LANE(value, lane) (value)
#define splat(x) ((real)(x))
#define choose(m, if_set, if_clear) ((m) ? (if_set) : (if_clear))
#define mask_not(m) (!(m))
#define any_lane(m) (m)
#define multiply_add(a, b, c) ((a) * (b) + (c))
#define with_sign_of copysign
#define is_finite num_is_finite
#define real_abs fabs
#define real_atan2 atan2
#define real_cos cos
#define real_exp exp
#define real_expm1 expm1
#define real_floor floor
#define real_fma fma
#define real_hypot hypot
#define real_log log
#define real_log1p log1p
#define real_pow pow
#define real_round rint
#define real_sin sin
#define real_sqrt sqrt

#define REAL_UNARY(f)                                                                              \
    NUM_UNARY(f)                                                                                   \
    SHARED_FUNCTION num num_##f(num x)                                                             \
    {                                                                                              \
        return real_##f(x);                                                                        \
    }
#define REAL_BINARY(f)                                                                             \
    NUM_BINARY(f)                                                                                  \
    SHARED_FUNCTION num num_##f(num a, num b)                                                      \
    {                                                                                              \
        return real_##f(a, b);                                                                     \
    }
#define REAL_TERNARY(f)                                                                            \
    NUM_TERNARY(f)                                                                                 \
    SHARED_FUNCTION num num_##f(num a, num b, num c)                                               \
    {                                                                                              \
        return real_##f(a, b, c);                                                                  \
    }

#endif

#define REAL_POLYNOMIAL(table, x) real_polynomial(table, TERMS_OF(table), x)

/* As num_polynomial. */
REAL_INLINED real real_polynomial(const num *coefficients, int count, real x)
{
    real square = x * x, first = splat(coefficients[count - 1]);
    real second = splat(count > 2 ? coefficients[count - 2] : 0);
    NUM_UNROLL
    for (int k = count - 3; k > 0; k -= 2) {
        first = multiply_add(first, square, splat(coefficients[k]));
        if (k > 1)
            second = multiply_add(second, square, splat(coefficients[k - 1]));
    }
    return count % 2 ? multiply_add(multiply_add(first, x, second), x, splat(coefficients[0]))
                     : multiply_add(multiply_add(second, x, first), x, splat(coefficients[0]));
}

/* exp(scale x^2) for a power of two, with the rounding of x^2 made good. */
REAL_INLINED real exp_of_square(real x, num scale)
{
    real square = x * x;
    real rest = choose(square < 2 * NUM_LOG_MAX, real_fma(x, x, -square), splat(0));
    return real_exp(scale * square) * (1.0 + scale * rest);
}

/* sin(pi x), with no rounded multiple of pi in it. */
REAL_INLINED real real_sin_pi(real x)
{
    real whole = real_round(x), sine = real_sin(NUM_PI * (x - whole));
    return choose(2.0 * real_floor(0.5 * whole) == whole, sine, -sine);
}

#endif
