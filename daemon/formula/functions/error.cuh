/* The maths of error.c, for host code and kernels. */
#ifndef GPUQ_FORMULA_FUNCTIONS_ERROR_CUH
#define GPUQ_FORMULA_FUNCTIONS_ERROR_CUH

#include "daemon/device/frame.cuh"

#ifdef LANES
#include "daemon/formula/functions/maths_real.cuh"
#endif

#ifndef __CUDACC__ /* which has its own */

#define ROOT_HALF 0x1.6a09e667f3bcdp-1
#define ROOT_HALF_REST (-0x1.bdd3413b26456p-55)
#define ROOT_PI 1.7724538509055160273

/* exp(x^2) erfc(x): directly, with the rounding of x^2 made good, until erfc nears underflow; then
 * by the asymptotic series, the sum of (2k-1)!! / (-2 x^2)^k, over x sqrt(pi). */
SHARED_FUNCTION double scalar_erfcx(double x)
{
    double square = x * x;
    if (x < 25) {
        double rounding = x > -27 ? fma(x, x, -square) : 0;
        return exp(square) * erfc(x) * (1 + rounding);
    }
    double series = 1;
    for (int k = 8; k > 0; k--)
        series = 1 - series * (k - 0.5) / square;
    return series / ROOT_PI / x;
}

/* In the lower tail erfc magnifies the rounding of its argument t by 2 t^2; that is made good. */
SHARED_FUNCTION double scalar_normcdf(double x)
{
    double t = -x * ROOT_HALF;
    if (!(t > 1 && t < 28))
        return 0.5 * erfc(t);
    double rounding = fma(-x, ROOT_HALF, -t) - x * ROOT_HALF_REST;
    return 0.5 * erfc(t) * (1 - 2 * t * rounding);
}

#endif

#ifdef __CUDACC__

LIBM_UNARY(erf, erf)
LIBM_UNARY(erfc, erfc)
BY_LANE(erfcx, erfcx)
BY_LANE(normcdf, normcdf)

#elif defined(LANES)

LIBM_UNARY(erf, erf)
LIBM_UNARY(plain_erfc, erfc)
BY_LANE(erfcx_by_lane, scalar_erfcx)

/* libmvec is ten times slower where the result underflows. */
COSTLY real real_erfc(real x)
{
    mask underflows = x > 27.3;
    return choose(underflows, splat(0), real_plain_erfc(choose(underflows, splat(0), x)));
}

COSTLY real real_erfcx(real x)
{
    mask is_direct = real_abs(x) < 25.0;
    real direct = choose(is_direct, x, splat(0));
    direct = exp_of_square(direct, 1) * real_plain_erfc(direct);
    return any_lane(mask_not(is_direct)) ? choose(is_direct, direct, real_erfcx_by_lane(x))
                                         : direct;
}

/* As scalar_normcdf. */
COSTLY real real_normcdf(real x)
{
    real t = -x * ROOT_HALF;
    real rounding = real_fma(-x, splat(ROOT_HALF), -t) - x * ROOT_HALF_REST;
    return real_erfc(t) * choose((t > 1.0) & (t < 28.0), 0.5 - t * rounding, splat(0.5));
}

#endif

#endif
