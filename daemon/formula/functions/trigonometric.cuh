/* Kernel maths for trigonometric.c. */
#ifndef GPUQ_FORMULA_FUNCTIONS_TRIGONOMETRIC_CUH
#define GPUQ_FORMULA_FUNCTIONS_TRIGONOMETRIC_CUH

CORE_UNARY(sin, sin)
CORE_UNARY(cos, cos)
LIBM_UNARY(tan, tan)
LIBM_UNARY(asin, asin)
LIBM_UNARY(acos, acos)
LIBM_UNARY(atan, atan)
LIBM_BINARY(atan2, atan2)

COSTLY real real_sinc(real x)
{
    mask is_infinite = real_abs(x) == REAL_INFINITY;
    return choose(x == 0.0, splat(1), choose(is_infinite, splat(0), real_sin(x) / x));
}

#endif
