/* The maths of faddeeva.c: w(z) = exp(-z^2) erfc(-iz) at a + ib, for b from 0 up.
 *
 * It is i/pi times the integral of exp(-t^2)/(z - t): DLMF 7.7.2. The trapezoidal rule with step h,
 * and the residue at z, give that to exp(-pi^2/h^2). Of two grids, half a step apart, the one is
 * taken whose nodes are further from a. The real part is then a sum of positive terms, so a Voigt
 * profile has all its digits far into its wings. */
#ifndef GPUQ_FORMULA_FUNCTIONS_FADDEEVA_CUH
#define GPUQ_FORMULA_FUNCTIONS_FADDEEVA_CUH

#include "daemon/formula/functions/maths_complex.cuh"

#define FADDEEVA_STEP (15.0 / 32) /* derived: the rule is good to 3e-20 */
#define FADDEEVA_FAR 1e10         /* derived: from here the first asymptotic term is enough */

/* 2h/pi exp(-t^2) at t = 0, h/2, h, ...; a node stands for t and -t, so the first is halved. */
NUM_TABLE(FADDEEVA_WEIGHTS, 0.149207759148651877283L, 0.282465164469376111113L,
          0.239549555914485212847L, 0.182017367139960339082L, 0.123913113447220392783L,
          0.0755803142962155189471L, 0.0413035234338028783733L, 0.0202233217672901279615L,
          8.8716595164482590535e-3L, 3.48693797964204283474e-3L, 1.227921385674304451e-3L,
          3.87421650213531109942e-4L, 1.09517669438880673184e-4L, 2.77377662006608394265e-5L,
          6.29427561925665842642e-6L, 1.27969658946441609904e-6L, 2.3310696604530832523e-7L,
          3.80443768168169858465e-8L, 5.56304637539893683005e-9L, 7.28822664116255050417e-10L,
          8.55496114844008804241e-11L, 8.99707202020796766142e-12L, 8.47756904458446968358e-13L,
          7.15695781353285628533e-14L, 5.41343045946419484092e-15L, 3.66862778019218051895e-16L,
          2.2275205622565038577e-17L, 1.21178835920470625313e-18L, 5.90634503607181230439e-20L,
          2.57927610540393180948e-21L, 1.00916885515295224615e-22L, 3.53766598790718477386e-24L);

/* A factor times exp(-z^2), with the rounding of z^2 made good while that is small. */
REAL_INLINED struct real_complex complex_gaussian(real a, real b, struct real_complex factor)
{
    real sum = b + a, difference = b - a, exponent = sum * difference;
    real a_in_sum = sum - b, a_in_difference = b - difference;
    real sum_rest = (b - (sum - a_in_sum)) + (a - a_in_sum);
    real difference_rest = (b - (difference + a_in_difference)) + (a_in_difference - a);
    real rest =
        real_fma(sum, difference, -exponent) + (sum * difference_rest + difference * sum_rest);
    real size = real_exp(exponent) * (1.0 + choose(real_abs(rest) < 0x1p-20, rest, splat(0)));
    real phase = choose(size == 0.0, splat(0), -2.0 * a * b);
    real turn = real_fma(-2.0 * a, b, -phase), cosine = real_cos(phase), sine = real_sin(phase);
    turn = choose(real_abs(turn) < 0x1p-20, turn, splat(0));
    return complex_scale(
        complex_multiply(complex_of(cosine - turn * sine, sine + turn * cosine), factor), size);
}

/* The residue's share: 2 exp(-z^2)/(1 + exp(-2 pi i (offset + ib)/h)). */
REAL_INLINED struct real_complex faddeeva_residue(real a, real b, real offset)
{
    const num pace = 2 * NUM_PI / FADDEEVA_STEP;
    real growth = real_exp(pace * b);
    real re = 1.0 + growth * real_cos(pace * offset), im = growth * real_sin(pace * offset);
    return complex_gaussian(a, b, complex_scale(complex_of(re, im), 2.0 / (re * re + im * im)));
}

/* w, or its derivative by the same rule, as 2i/sqrt(pi) - 2zw would cancel. */
REAL_INLINED struct real_complex faddeeva(real a, real b, int is_slope)
{
    const num half_step = FADDEEVA_STEP / 2;
    real place = real_round(a * (1 / half_step)), b_square = b * b;
    mask is_even = 2.0 * real_floor(0.5 * place) == place;
    real first = choose(is_even, splat(half_step), splat(0));
    struct real_complex sum = complex_of(splat(0), splat(0));
    for (int k = TERMS_OF(FADDEEVA_WEIGHTS) - 2; k >= 0; k -= 2) {
        real t = first + k * half_step, below = a - t, above = a + t, gap = below * above;
        real weight = choose(is_even, splat(FADDEEVA_WEIGHTS[k + 1]), splat(FADDEEVA_WEIGHTS[k])) /
                      ((below * below + b_square) * (above * above + b_square));
        sum = complex_add(
            sum, is_slope
                     ? complex_scale(complex_of(2.0 * a, gap - b_square), -2.0 * t * t * weight)
                     : complex_scale(complex_of(a * a + t * t + b_square, gap + b_square), weight));
    }
    struct real_complex value = complex_of(b * sum.re, is_slope ? sum.im : a * sum.im);
    /* Further out the residue is below the rule's error, or underflows. */
    mask has_residue = (b < NUM_PI / FADDEEVA_STEP) & (a * a < 1.06 * NUM_LOG_MAX) &
                       ((a * a < 64.0) | (b < 0x1p-20));
    if (any_lane(has_residue)) {
        struct real_complex z =
            complex_choose(has_residue, complex_of(a, b), complex_of(splat(0), splat(0)));
        struct real_complex residue =
            faddeeva_residue(z.re, z.im, choose(has_residue, a - place * half_step, splat(0)));
        residue = is_slope ? complex_multiply(residue, complex_scale(z, splat(-2))) : residue;
        value = complex_choose(has_residue, complex_add(value, residue), value);
    }
    mask is_far = real_abs(a) + b > FADDEEVA_FAR;
    if (any_lane(is_far)) {
        struct real_complex inverse = complex_reciprocal(complex_of(a, b));
        struct real_complex power =
            is_slope ? complex_scale(complex_multiply(inverse, inverse), splat(-1)) : inverse;
        value = complex_choose(is_far, complex_of(-power.im / NUM_ROOT_PI, power.re / NUM_ROOT_PI),
                               value);
    }
    return complex_choose(b < 0.0, complex_of(splat(NUM_NAN), splat(NUM_NAN)), value);
}

REAL_OUTLINED struct real_complex complex_wofz(real a, real b)
{
    return faddeeva(a, b, 0);
}

REAL_OUTLINED struct real_complex complex_wofz_slope(real a, real b)
{
    return faddeeva(a, b, 1);
}

REAL_INLINED real real_wofz_real(real a, real b)
{
    real value = complex_wofz(a, b).re;
    return choose(value > 1.0, splat(1), value); /* rounding may pass its largest value */
}
REAL_BINARY(wofz_real)

REAL_INLINED real real_wofz_imag(real a, real b)
{
    return complex_wofz(a, b).im;
}
REAL_BINARY(wofz_imag)

REAL_INLINED real real_wofz_slope_real(real a, real b)
{
    return complex_wofz_slope(a, b).re;
}
REAL_BINARY(wofz_slope_real)

REAL_INLINED real real_wofz_slope_imag(real a, real b)
{
    return complex_wofz_slope(a, b).im;
}
REAL_BINARY(wofz_slope_imag)

/* The mean of exp(-t^2) cos(2bt) from 0 to a, by its Taylor series, for a and |ab| up to 1/2. */
REAL_INLINED real erf_mean_from_axis(real a, real b)
{
    real even = splat(1), odd = splat(0), sum = splat(0), square = 2.0 * a * a, phase = 2.0 * a * b;
    NUM_UNROLL
    for (int n = 2; n <= 28; n += 2) {
        odd = (phase * even - square * odd) * ((num)1 / (n - 1));
        even = (phase * odd + square * even) * ((num)-1 / n);
        sum += even * ((num)1 / (n + 1));
    }
    return 1.0 + sum;
}

/* The real part of erf(a + ib): 1 - erfc, but for beside the imaginary axis, where that cancels. */
REAL_OUTLINED real real_erf_real(real a, real b)
{
    real size = real_abs(a);
    real value = 1.0 - complex_gaussian(size, b, complex_wofz(-b, size)).re;
    mask is_by_axis = (size < 0.5) & (size * real_abs(b) < 0.5);
    if (any_lane(is_by_axis)) {
        real root = exp_of_square(b, 0.5);
        real near = size * root * (2 / NUM_ROOT_PI) * erf_mean_from_axis(size, b) * root;
        value = choose(is_by_axis, choose(size == 0.0, size, near), value);
    }
    return value * with_sign_of(splat(1), a);
}
REAL_BINARY(erf_real)

#endif
