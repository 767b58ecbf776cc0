/* The maths of gamma_incomplete.c, and what the incomplete beta function shares with it. */
#ifndef GPUQ_FORMULA_FUNCTIONS_GAMMA_INCOMPLETE_CUH
#define GPUQ_FORMULA_FUNCTIONS_GAMMA_INCOMPLETE_CUH

#include "daemon/formula/functions/gamma_series.cuh"
#include "daemon/formula/functions/maths_twofold.cuh"

/* Below this x, the continued fractions are slow, and above it the alternating series cancel. */
#define FRACTION_FROM 0.75

#define ROOT_TWO_PI NUM(2.50662827463100050241576528)
#define GAMMA_UNIFORM_FROM 32 /* tuned: below this a, series and fraction are quicker */

/* As stirling_rest and reciprocal_gamma_rest, of one number. */
SHARED_FUNCTION num num_stirling_rest(num x)
{
    num inverse = 1 / x;
    return inverse * POLYNOMIAL(STIRLING, inverse * inverse);
}

SHARED_FUNCTION num num_reciprocal_gamma_rest(num u)
{
    return u * (1 - u) * POLYNOMIAL(RECIPROCAL_GAMMA, u - 0.5);
}

/* 1/gamma(1 + x), for a small x from 0 up. */
NUM_OUTLINED num reciprocal_factorial(num x)
{
    int whole = (int)x;
    num product = 1;
    for (int k = 0; k < whole; k++)
        product *= x - k;
    return (1 + num_reciprocal_gamma_rest(x - whole)) / product;
}

/* x - a - a log(x/a), given x and x - a. Near a, by the series of atanh((x - a)/(x + a)). */
NUM_OUTLINED struct twofold deviance(num a, struct twofold x, struct twofold excess)
{
    struct twofold half = twofold_of(0.5 * excess.high, 0.5 * excess.low),
                   middle = twofold_plus(half, a);
    if (!(fabs(half.high) < 0.17 * middle.high))
        return twofold_add(excess,
                           twofold_times(twofold_log(twofold_divide(x, twofold_of(a, 0))), -a));
    struct twofold s = twofold_divide(half, middle),
                   rest = twofold_times(twofold_atanh_rest(s), -a);
    return twofold_add(twofold_multiply(excess, s), twofold_of(2 * rest.high, 2 * rest.low));
}

/* Whether x^a exp(-x)/gamma(1 + a) is far below the least num, by a floor under the deviance. */
SHARED_FUNCTION int poisson_vanishes(num a, num x, num excess)
{
    return excess * (excess / (a > x ? a : x)) > 2.5 * NUM_LOG_MAX || (a > 2 && x / a == 0);
}

/* x^a exp(-x)/gamma(1 + a), given x - a too. */
NUM_OUTLINED num poisson_term(num a, struct twofold x, struct twofold excess)
{
    if (x.high == 0 || poisson_vanishes(a, x.high, excess.high))
        return 0;
    if (a >= STIRLING_FROM) {
        num ratio = x.high / a;
        if (a < 150 && ratio > 0.01 && x.high < 700) { /* a power is in range, and quicker */
            num lost = (fma(-ratio, a, x.high) + x.low) / ratio - excess.low;
            return pow(ratio, a) / (ROOT_TWO_PI * sqrt(a)) *
                   twofold_exp(twofold_sum(-excess.high, lost - num_stirling_rest(a)));
        }
        struct twofold exponent = twofold_plus(deviance(a, x, excess), num_stirling_rest(a));
        return twofold_exp(twofold_negate(exponent)) / (ROOT_TWO_PI * sqrt(a));
    }
    num rest = pow(x.high, a) * reciprocal_factorial(a);
    rest += rest * (a * (x.low / x.high) - x.low);
    if (x.high < 700)
        return rest * exp(-x.high);
    num root = exp(-0.5 * x.high);
    return rest * root * root;
}

/* Temme's uniform expansion (DLMF 8.12, 8.18.9), for the share of a density proportional to
 * exp(-m t^2/2) (1 + c[0] t + c[1] t^2 + ...) that lies above some t, or below it. That t is given
 * by the sign of `excess` and by `exponent`, which is m t^2/2. Integration by parts makes of the
 * series an error function and another series, whose coefficients follow downwards. */
SHARED_FUNCTION num uniform_share(const num *c, int count, num m, struct twofold exponent,
                                  num excess, int is_above)
{
    struct twofold root = exponent.high > 0 ? twofold_sqrt(exponent) : twofold_of(0, 0);
    num inverse = 1 / m, t = copysign(root.high * sqrt(2 * inverse), excess);
    num even = 0, odd = 0, even_sum = 0, odd_sum = 0;
    for (int k = count - 2; k >= 0; k -= 2) {
        odd = c[k + 1] + (k + 3) * inverse * odd;
        even = c[k] + (k + 2) * inverse * even;
        odd_sum = odd_sum * (t * t) + odd;
        even_sum = even_sum * (t * t) + even;
    }
    num series = (even_sum + t * odd_sum) / (1 + odd * inverse) * sqrt(0.5 * inverse);
    num rest = (excess < 0 ? -series : series) - root.low;
    num tail = 0.5 * erfc(root.high) + twofold_exp(twofold_negate(exponent)) * rest / NUM_ROOT_PI;
    return (excess < 0) == is_above ? 1 - tail : tail;
}

/* eta/(lambda - 1) less 1, over eta, where eta^2/2 = lambda - 1 - log(lambda): by the recurrence in
 * beta_coefficients (beta_incomplete.cuh), with a vanishing share. */
NUM_TABLE(GAMMA_UNIFORM, -0.333333333333333333333L, 0.0833333333333333333333L,
          -0.0148148148148148148148L, 1.15740740740740740741e-3L, 3.52733686067019400353e-4L,
          -1.787551440329218107e-4L, 3.9192631785224377817e-5L, -2.18544851067999216147e-6L,
          -1.8540622107151599607e-6L, 8.29671134095308600502e-7L, -1.76659527368260793044e-7L,
          6.70785354340149858037e-9L, 1.02618097842403080426e-8L, -4.38203601845335318655e-9L,
          9.14769958223679023418e-10L, -2.55141939949462497669e-11L, -5.83077213255042506746e-11L,
          2.43619480206674162437e-11L, -5.02766928011417558909e-12L, 1.10043920319561347708e-13L,
          3.37176326240098537883e-13L, -1.39238872241816206592e-13L, 2.8534893807047443204e-14L,
          -5.13911183424257261899e-16L, -1.97522882943494428354e-15L, 8.09952115670456133407e-16L,
          -1.65225312163981618192e-16L, 2.53054300974788842327e-18L, 1.16869397385595765888e-17L,
          -4.77003704982048475822e-18L, 9.69912605905623712421e-19L, -1.29325655380381750104e-20L,
          -6.96923025318569338053e-20L, 2.83514543217693659992e-20L, -5.75098215900704750016e-21L,
          6.79295378348891456461e-23L, 4.18212542611133585781e-22L, -1.69715396200476037322e-22L);

/* The sum of x^k/((a + 1) ... (a + k)): DLMF 8.7.1. Two terms share a division, and the first few
 * are added last. */
SHARED_FUNCTION num gamma_lower_series(num a, num x)
{
    num term = 1, sum = 0, rest = 0;
    for (int k = 1; term > 0.25 * NUM_EPSILON; k += 2) {
        num step = term * (x / ((a + k) * (a + (k + 1))));
        term = step * x;
        num pair = step * (a + (k + 1)) + term;
        sum += k < 6 ? pair : 0;
        rest += k < 6 ? 0 : pair;
    }
    return 1 + (sum + rest);
}

/* gammaincc for a below 1 and a small x, with every term proportional to a: DLMF 8.7.3. */
SHARED_FUNCTION num gamma_upper_series(num a, num x)
{
    num power = expm1(a * log(x)), rest = num_reciprocal_gamma_rest(a), term = 1, sum = 0;
    for (int k = 1; fabs(term) > 0.25 * NUM_EPSILON; k++) {
        term *= -x / k;
        sum += term / (a + k);
    }
    num lead = power + rest + power * rest;
    return -lead - (1 + lead) * a * sum;
}

/* The even part of DLMF 8.9.2, from the bottom and without divisions. Its error after n levels is
 * about exp(-4 sqrt(n x)); the levels beyond that are tuned on scans against mpmath. */
SHARED_FUNCTION num gamma_upper_fraction(num a, num x)
{
    int levels =
        (int)(BY_PRECISION(90, 135) / x + (x < 2.35 * a ? 0.5 * a : 0)) + BY_PRECISION(14, 18);
    num excess = x - a;
    num above = 1, below = excess + (2 * levels + 1);
    for (int k = levels; k > 0; k--) {
        num next = (excess + (2 * k - 1)) * below + k * (a - k) * above;
        above = below;
        below = next;
    }
    return above / below;
}

NUM_OUTLINED num incomplete_gamma(num a, num x, int is_upper)
{
    if (!(a >= 0 && x >= 0) || (a == x && (a == 0 || a == NUM_INFINITY)))
        return NUM_NAN;
    if (a == 0 || x == 0 || a == NUM_INFINITY || x == NUM_INFINITY || poisson_vanishes(a, x, x - a))
        return (x < a) == is_upper;
    struct twofold excess = twofold_sum(x, -a);
    if (a >= GAMMA_UNIFORM_FROM && x > 0.31 * a && x < 2.35 * a) /* where |eta| < 1 */
        return uniform_share(GAMMA_UNIFORM, TERMS_OF(GAMMA_UNIFORM), a,
                             deviance(a, twofold_of(x, 0), excess), excess.high, is_upper);
    if (is_upper && a < 1 && x < FRACTION_FROM)
        return gamma_upper_series(a, x);
    num term = poisson_term(a, twofold_of(x, 0), excess);
    int takes_lower = x < a || x < (is_upper ? FRACTION_FROM : 3); /* whichever is quicker */
    num share = term * (takes_lower ? gamma_lower_series(a, x) : a * gamma_upper_fraction(a, x));
    return takes_lower == is_upper ? 1 - share : share < 1 ? share : 1;
}

SHARED_FUNCTION num num_gammainc(num a, num x)
{
    return incomplete_gamma(a, x, 0);
}
NUM_BINARY(gammainc)

SHARED_FUNCTION num num_gammaincc(num a, num x)
{
    return incomplete_gamma(a, x, 1);
}
NUM_BINARY(gammaincc)

#endif
