/* The maths of beta.c. Each step takes `is_log`, for log |beta| in place of beta. */
#ifndef GPUQ_FORMULA_FUNCTIONS_BETA_CUH
#define GPUQ_FORMULA_FUNCTIONS_BETA_CUH

#include "daemon/formula/functions/gamma_series.cuh"

/* What the rounding of a + b took from it. */
REAL_INLINED real sum_rest(real a, real b, real sum)
{
    real taken = sum - a;
    return (a - (sum - taken)) + (b - taken);
}

/* To 0.06: enough to make good the rounding of an argument. */
REAL_INLINED real rough_digamma(real x)
{
    return real_log(x + 0.53) - 1.0 / x;
}

/* 1/gamma(1 + x), for a small x from 0 up. */
REAL_INLINED real real_reciprocal_factorial(real x)
{
    return (1.0 + reciprocal_gamma_rest(x - real_floor(x))) / falling_product(x);
}

/* For a up to b, and b large: Stirling's series for each gamma function that is large. The powers
 * are of ratios, whose rounding is made good. */
REAL_INLINED real beta_by_stirling(real a, real b, real of_a, int is_log)
{
    mask is_small = a < STIRLING_FROM;
    real half = 0.5 * a + 0.5 * b, top = choose(is_small, splat(0x1.5bf0a8b145769p+0), 0.5 * a);
    real a_share = top / half, b_share = 0.5 * b / half;
    real rest =
        (stirling_rest(b) - stirling_rest(a + b)) + choose(is_small, splat(0), stirling_rest(a));
    real divisor = choose(is_small, of_a, real_sqrt(a / (2 * NUM_PI))) * real_sqrt(b_share);
    if (is_log)
        return (a * real_log(a_share) - b * real_log1p(a / b)) + (rest - real_log(divisor));
    real half_rest = sum_rest(0.5 * a, 0.5 * b, half);
    real top_rest = choose(is_small, splat(NUM(7.22823445864625068277e-17)), splat(0));
    real a_lost = (real_fma(-a_share, half, top) + top_rest - a_share * half_rest) / top;
    real b_lost = real_fma(-b_share, half, 0.5 * b) - b_share * half_rest;
    real power = real_pow(a_share, a),
         lost = choose(power > 0.0, a * a_lost + 2.0 * b_lost, splat(0));
    return real_pow(b_share, b) * real_exp(rest + lost) / divisor * power;
}

REAL_INLINED real beta_of_positive(real one, real other, int is_log)
{
    real a = choose(one < other, one, other), b = choose(one < other, other, one);
    mask is_small = b < STIRLING_FROM;
    real of_a = a * real_reciprocal_factorial(choose(a < STIRLING_FROM, a, splat(0))),
         value = splat(0);
    if (any_lane(mask_not(is_small)))
        value = beta_by_stirling(a, choose(is_small, splat(STIRLING_FROM), b), of_a, is_log);
    if (any_lane(is_small)) {
        real sum = choose(is_small, a + b, splat(1));
        real divisor = of_a * (b / sum) * real_reciprocal_factorial(choose(is_small, b, splat(0))) /
                       real_reciprocal_factorial(sum);
        divisor += divisor * (sum_rest(a, b, sum) * real_log(sum + 0.55));
        value = choose(is_small, is_log ? 0.0 - real_log(divisor) : 1.0 / divisor, value);
    }
    return choose(b == NUM_INFINITY, splat(is_log ? -NUM_INFINITY : 0), value);
}

/* sin(pi (x + rest))/pi, which is -1/(x gamma(x) gamma(-x)): DLMF 5.5.3. */
REAL_INLINED real reflection_factor(real x, real rest)
{
    real whole = real_round(x), sine = real_sin_pi((x - whole) + rest) / NUM_PI;
    return choose(2.0 * real_floor(0.5 * whole) == whole, sine, -sine);
}

/* Where a is not positive, reflection leaves the function, or its reciprocal, of two of |a|, |b|
 * and |a + b|. At a pole of gamma(a) it is infinite, unless b is whole and a pole of gamma(a + b)
 * cancels that. */
REAL_INLINED real beta_of_any(real one, real other, int is_log)
{
    real a = choose(one < other, one, other), b = choose(one < other, other, one), sum = a + b;
    mask is_reflected = a <= 0.0, both = b < 0.0,
         is_whole = (a == real_round(a)) & (b == real_round(b));
    mask cancels = is_whole & (b > 0.0) & (sum <= 0.0) & is_finite(a), inverts = both | (sum > 0.0);
    real first = choose(inverts, -a, b);
    real second = choose(both, -b, choose(cancels, 1.0 - sum, real_abs(sum)));
    real value =
        beta_of_positive(choose(is_reflected, first, a), choose(is_reflected, second, b), is_log);
    if (!any_lane(is_reflected))
        return value;
    real rest = choose(is_finite(sum), sum_rest(a, b, sum), splat(0));
    real slope = rough_digamma(choose(inverts, b, -a)) - rough_digamma(second);
    /* Of tiny arguments, the product of these two would overflow. */
    real sines =
        choose(sum > 0.0, splat(-1), reflection_factor(sum, rest)) / reflection_factor(a, splat(0));
    real sizes = choose(sum > 0.0, splat(1), sum) / a / choose(both, -b, splat(1));
    sines /= choose(both, reflection_factor(b, splat(0)), splat(1));
    sines *= 1.0 + choose(both | (rest == 0.0), splat(0), rest * slope);
    sines = choose(cancels, choose(2.0 * real_floor(0.5 * b) == b, splat(1), splat(-1)), sines);
    sizes = choose(cancels, splat(1), sizes);
    real reflected = is_log ? real_log(real_abs(sines)) + choose(inverts, -value, value) +
                                  real_log(real_abs(sizes))
                            : choose(inverts, sines / value, sines * value) * sizes;
    reflected = choose(sines == 0.0, splat(is_log ? -NUM_INFINITY : 0), reflected);
    mask is_pole = ((a == real_round(a)) | ((b <= 0.0) & (b == real_round(b)))) & mask_not(cancels);
    return choose(is_reflected, choose(is_pole, splat(NUM_INFINITY), reflected), value);
}

REAL_OUTLINED real real_beta(real a, real b)
{
    return choose((a == a) & (b == b), beta_of_any(a, b, 0), a + b);
}
REAL_BINARY(beta)

REAL_OUTLINED real real_betaln(real a, real b)
{
    return choose((a == a) & (b == b), beta_of_any(a, b, 1), a + b);
}
REAL_BINARY(betaln)

#endif
