/* The maths of error.c, for host code and kernels. */
#ifndef GPUQ_FORMULA_FUNCTIONS_ERROR_CUH
#define GPUQ_FORMULA_FUNCTIONS_ERROR_CUH

#include "daemon/device/frame.cuh"

#ifndef __CUDACC__ /* which has its own */

#define ROOT_HALF 0x1.6a09e667f3bcdp-1
#define ROOT_HALF_REST (-0x1.bdd3413b26456p-55)
#define ROOT_PI 1.7724538509055160273
#define ROOT_TWO_PI 2.5066282746310005024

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

/* Halley's step towards normcdf(x) = p, given Newton's: (normcdf(x) - p) / density(x). */
SHARED_FUNCTION double scalar_halley_step(double x, double newton_step)
{
    return x - newton_step / (1 + 0.5 * x * newton_step);
}

/* For p up to 1/4, from the rational guess of Abramowitz and Stegun 26.2.23, good to 4.5e-4. The
 * residual is scaled so that nothing underflows. */
SHARED_FUNCTION double scalar_norminv_tail(double p)
{
    double log_p = log(p), t = sqrt(-2 * log_p);
    if (p == 0)
        return log_p;
    double x = (2.515517 + t * (0.802853 + t * 0.010328)) /
                   (1 + t * (1.432788 + t * (0.189269 + t * 0.001308))) -
               t;
    for (int i = 0; i < 2; i++) {
        double scaled = 0.5 * scalar_erfcx(-x * ROOT_HALF) - exp(log_p + 0.5 * x * x);
        x = scalar_halley_step(x, ROOT_TWO_PI * scaled);
    }
    return x;
}

SHARED_FUNCTION double scalar_norminv(double p)
{
    double offset = p - 0.5;
    if (!(fabs(offset) < 0.25))
        return offset < 0 ? scalar_norminv_tail(p) : -scalar_norminv_tail(1 - p);
    double x = ROOT_TWO_PI * offset;
    x += x * x * x / 6;
    for (int i = 0; i < 2; i++) {
        double residual = 0.5 * erf(x * ROOT_HALF) - offset;
        x = scalar_halley_step(x, ROOT_TWO_PI * residual * exp(0.5 * x * x));
    }
    return x;
}

#endif

#ifdef __CUDACC__

LIBM_UNARY(erf, erf)
LIBM_UNARY(erfc, erfc)
BY_LANE(erfcx, erfcx)
BY_LANE(normcdf, normcdf)
BY_LANE(norminv, normcdfinv)

#elif defined(LANES)

LIBM_UNARY(erf, erf)
LIBM_UNARY(plain_erfc, erfc)
BY_LANE(erfcx, scalar_erfcx)
BY_LANE(normcdf, scalar_normcdf)
BY_LANE(norminv, scalar_norminv)

/* libmvec is ten times slower where the result underflows. */
COSTLY real real_erfc(real x)
{
    mask underflows = x > 27.3;
    return choose(underflows, splat(0), real_plain_erfc(choose(underflows, splat(0), x)));
}

#endif

#endif
