/* The maths of gamma.c. The host and CUDA have their libraries'; glibc has none for vectors. */
#ifndef GPUQ_FORMULA_FUNCTIONS_GAMMA_CUH
#define GPUQ_FORMULA_FUNCTIONS_GAMMA_CUH

#include "daemon/formula/functions/gamma_series.cuh"

SHARED_FUNCTION double scalar_lgamma(double x)
{
#ifdef __CUDACC__
    return lgamma(x);
#else
    int sign; /* lgamma itself writes this to a global */
    return lgamma_r(x, &sign);
#endif
}

#ifdef __CUDACC__

BY_LANE(gamma, tgamma)
BY_LANE(lgamma, scalar_lgamma)

#elif defined(LANES)

#define EXACT_FACTORIALS 24.0 /* gamma of a whole number below this is a double */

/* Of a negative x, by reflection from gamma(1 - x): DLMF 5.5.3. */
REAL_OUTLINED real real_gamma(real x)
{
    real size = real_min(real_abs(x), splat(200));
    mask is_whole = (size == real_floor(size)) & (size < EXACT_FACTORIALS), is_negative = x < 0.0;
    mask is_large = (size >= STIRLING_FROM) & mask_not(is_whole);
    real top = choose(is_large, splat(0), choose(is_negative, size, size - 1.0));
    real first = falling_product(top), second = splat(1);
    real below = 1.0 + reciprocal_gamma_rest(size - real_floor(size));
    below = choose(top < 0.0, below * x, below);
    if (any_lane(is_large)) {
        struct real_factors large = stirling_factors(choose(is_large, size, splat(30)),
                                                     0x1.5bf0a8b145769p+1, 1.4456468917292501e-16);
        first = choose(is_large, large.first, first);
        second = choose(is_large, large.second, second);
        below = choose(is_large, choose(is_negative, splat(1), size), below);
    }
    first /= below;
    if (!any_lane(is_negative))
        return first * second;
    real sine = real_sin_pi(x);
    real reflected = choose(sine == 0.0, splat(REAL_NAN), NUM_PI / sine / first / second);
    return choose(is_negative, reflected, first * second);
}

REAL_OUTLINED real real_lgamma(real x)
{
    mask is_small = (x > 0.0) & (x < STIRLING_FROM), is_other = mask_not((x > 0.0) & is_finite(x));
    real y = choose(is_other, splat(1), x), log_y = real_log(y);
    real value = (y - 0.5) * (log_y - 1.0) + (stirling_rest(y) + (LOG_ROOT_TWO_PI - 0.5));
    if (any_lane(is_small)) {
        real rest = reciprocal_gamma_rest(y - real_floor(y));
        real product = falling_product(choose(is_small, y - 1.0, splat(0)));
        real small = real_log1p(((product - 1.0) - rest) / (1.0 + rest));
        value = choose(is_small, choose(y < 1.0, small - log_y, small + 0.0), value);
    }
    if (any_lane(is_other)) /* the library's keeps its digits at the negative zeros */
        FOR_LANES (lane)
            value[lane] = is_other[lane] ? scalar_lgamma(x[lane]) : value[lane];
    return value;
}

#endif

#endif
