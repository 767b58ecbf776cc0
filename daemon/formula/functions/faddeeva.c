/* Faddeeva's function, and the parts from which the error function of a complex number is made. */
#include "daemon/formula/functions/functions.h"

#include "daemon/formula/functions/faddeeva.cuh"

/* Over the k-th derivative of w in the upper half plane: |w_k| is at most the first, and
 * |z|^(k + 1) |w_k| the second. Both are largest on the real axis, where mpmath gave them. */
static const double WOFZ_BOUNDS[3][2] = {{1, 0.76}, {1.13, 1.1}, {2, 3.2}};

static double wofz_bound(int k, const struct interval *z)
{
    double distance = hypot(magnitudes(z[0]).lower, z[1].lower), bound = WOFZ_BOUNDS[k][1];
    for (int i = 0; i <= k; i++)
        bound /= distance;
    return fmin(WOFZ_BOUNDS[k][0], bound);
}

static struct interval enclose_wofz_part(const struct function *function, const struct interval *z,
                                         int k)
{
    double size = wofz_bound(k, z);
    return clipped(enclose_by_slope(function, z, wofz_bound(k + 1, z), size), -size, size);
}

/* It falls as |a| grows. As a sum of b/(d^2 + b^2), it changes with b by no more than b does. */
static struct interval enclose_wofz_real(const struct function *function, const struct interval *z)
{
    struct interval b = z[1], result = enclose_even(function, z);
    if (b.lower == b.upper)
        return result;
    struct interval rough = enclose_wofz_part(function, z, 0);
    double spread = b.upper / b.lower * (1 + DBL_EPSILON);
    return clipped(rough, fmax(0, result.lower / spread), fmin(INFINITY, result.upper * spread));
}

/* It has the sign of a. */
static struct interval enclose_wofz_imag(const struct function *function, const struct interval *z)
{
    return clipped(enclose_wofz_part(function, z, 0), z[0].lower < 0 ? -1 : 0,
                   z[0].upper > 0 ? 1 : 0);
}

static struct interval enclose_wofz_slope(const struct function *function, const struct interval *z)
{
    return enclose_wofz_part(function, z, 1);
}

/* Both its slope and its distance from 1 or -1 go with |exp(-z^2)|. */
static struct interval enclose_erf_real(const struct function *function, const struct interval *z)
{
    double a = magnitudes(z[0]).lower, b = magnitudes(z[1]).upper, exponent = (b - a) * (b + a);
    double height = exp(exponent) * (1 + 4 * DBL_EPSILON * fmin(fabs(exponent) + 1, 1e3));
    if (!(height < INFINITY))
        return or_nan(INTERVAL_EVERYTHING, true);
    double reach = height + function_error_at(function, 1 + height);
    return clipped(enclose_by_slope(function, z, M_2_SQRTPI * height, height),
                   (z[0].lower < 0 ? -1 : 1) - reach, (z[0].upper > 0 ? 1 : -1) + reach);
}

/* A line at a = 0, with a Gaussian core, and wings like those of a pole at b = -1. */
#define PART_OF_WOFZ                                                                               \
    .parameters = {"a", "b"}, .is_internal = true, .cost = 400, .levels = NO_LEVELS,               \
    .domain = {0, INFINITY, false}, .log_size = STAYS_IN_RANGE, .variation = VARIES_NEAR_ZERO,     \
    .breaks = {{"a/(1 + b)", FEATURE_STEEP, FEATURE_SMOOTH},                                       \
               {"a*a + (1 + b)^2", FEATURE_AT_ZERO, FEATURE_SINGULAR}},                            \
    .beside = wide_by_slope

/* From w'' = -2 (w + z w'). */
#define BEND_REAL "-2*(wofz_real(a, b) + a*wofz_slope_real(a, b) - b*wofz_slope_imag(a, b))"
#define BEND_IMAG "-2*(wofz_imag(a, b) + a*wofz_slope_imag(a, b) + b*wofz_slope_real(a, b))"

/* Below the real axis, w(z) is 2 exp(-z^2) - w(-z): DLMF 7.4.3. Above it, `under` keeps that wave
 * still. */
#define WOFZ                                                                                       \
    "a = real(z); b = imag(z); under = where(b < 0, b, 0); size = where(b < 0, -b, b);"            \
    "u = wofz_real(a, size); v = wofz_imag(a, size); h = 2*exp((under - a)*(under + a));"          \
    "complex(where(b < 0, h*cos(2*a*under) - u, u), where(b < 0, v - h*sin(2*a*under), v))"

static const struct function functions[] = {
    {.name = "wofz", .parameters = {"z"}, .definition = WOFZ, .of_complex = WOFZ},
    {FROM_NUM(wofz_real, of_two), PART_OF_WOFZ, .ulps = {8, 8}, .range = {0, 1, false},
     .zeros = ZEROS_NONE, .derivatives = {"wofz_slope_real(a, b)", "-wofz_slope_imag(a, b)"},
     .enclose = enclose_wofz_real},
    {FROM_NUM(wofz_imag, of_two), PART_OF_WOFZ, .ulps = {20, 20}, .range = {-1, 1, false},
     .zeros = ZEROS_ELSEWHERE, .derivatives = {"wofz_slope_imag(a, b)", "wofz_slope_real(a, b)"},
     .enclose = enclose_wofz_imag},
    {FROM_NUM(wofz_slope_real, of_two), PART_OF_WOFZ, .ulps = {20, 20}, .range = {-2, 2, false},
     .zeros = ZEROS_ELSEWHERE, .derivatives = {BEND_REAL, "-" BEND_IMAG},
     .enclose = enclose_wofz_slope},
    {FROM_NUM(wofz_slope_imag, of_two), PART_OF_WOFZ, .ulps = {20, 20}, .range = {-2, 2, false},
     .zeros = ZEROS_ELSEWHERE, .derivatives = {BEND_IMAG, BEND_REAL},
     .enclose = enclose_wofz_slope},
    {FROM_NUM(erf_real, of_two), .parameters = {"a", "b"}, .is_internal = true, .cost = 600,
     .ulps = {12, 12},
     .levels = {{"1", "-real(erfc(complex(a, b)))"}, {"-1", "real(erfc(complex(-a, b)))"}},
     .domain = ALL_REALS, .range = ALL_REALS,
     .log_size = "h = (b - a)*(b + a); where(h > 700, h + log(abs(wofz_real(b, abs(a))*cos(2*a*b) "
                 "- wofz_imag(b, abs(a))*sin(2*abs(a)*b))), log(abs(erf_real(a, b))))",
     .variation = VARIES_AS_DAMPED_WAVE, .phase = "2*a*b", .has_mean = true,
     .zeros = ZEROS_ELSEWHERE,
     .breaks = {{"a", FEATURE_STEEP, FEATURE_SMOOTH},
                {"(b - a)*(b + a)", FEATURE_STEEP, FEATURE_SMOOTH}},
     .derivatives = {"2/sqrt(pi)*exp((b - a)*(b + a))*cos(2*a*b)",
                     "2/sqrt(pi)*exp((b - a)*(b + a))*sin(2*a*b)"},
     .enclose = enclose_erf_real, .beside = wide_by_slope},
};

const struct function_family faddeeva_family = {"daemon/formula/functions/faddeeva.cuh", functions,
                                                COUNT_OF(functions)};
