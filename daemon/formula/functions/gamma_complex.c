/* The parts of log gamma at a + ib, and of its derivatives, for formulas of complex numbers. */
#include "daemon/formula/functions/functions.h"

#include "daemon/formula/functions/gamma_complex.cuh"

/* Right of the one and above the other, the real part of digamma is positive: its curve of zeros
 * ends at 1.4616, and is no higher than 1.048. */
#define RISES_RIGHT_OF 1.5
#define RISES_ABOVE 1.1

static double distance_from_poles(struct interval a, struct interval b)
{
    double below = floor(a.lower);
    double along = a.lower > 0           ? a.lower
                   : has_whole_number(a) ? 0
                                         : fmin(a.lower - below, below + 1 - a.upper);
    return hypot(along, magnitudes(b).lower);
}

/* Over |polygamma(n, z)|, as n! times the sum of |z + k|^-(n + 1), by its largest terms and an
 * integral. Over |digamma|, likewise from DLMF 5.7.6. */
static double polygamma_bound(double n, struct interval a, struct interval b)
{
    double distance = distance_from_poles(a, b);
    if (n == 0)
        return 2 / distance + log1p(magnitudes(a).upper + magnitudes(b).upper) + M_PI + 1;
    return tgamma(n + 1) * (2 / distance + M_PI) * pow(distance, -n);
}

static struct interval by_digamma_bound(const struct function *function, struct interval a,
                                        struct interval b)
{
    return enclose_by_slope(function, (struct interval[]){a, b}, polygamma_bound(0, a, b), 1);
}

/* Where the corners hold the extremes. Its error goes with the size of both parts. */
static struct interval by_corners(const struct function *function, struct interval a,
                                  struct interval b)
{
    struct interval result = INTERVAL_NOTHING;
    for (int corner = 0; corner < 4; corner++) {
        double x = corner & 1 ? a.upper : a.lower, y = corner & 2 ? b.upper : b.lower;
        struct real_complex at = complex_loggamma(fmax(fmin(x, 1e304), -1e304), fmin(y, 1e304));
        double value = function->value.of_two == num_loggamma_real ? at.re : at.im;
        double error = function_error_at(function, 1 + hypot(at.re, at.im));
        result = hull(result, between(value - error, value + error));
    }
    /* Doubles overflow out there. */
    if (fmax(magnitudes(a).upper, b.upper) > 1e304)
        result = or_nan(between(fabs(result.lower) < 1e300 ? result.lower : -INFINITY,
                                fabs(result.upper) < 1e300 ? result.upper : INFINITY),
                        true);
    return result;
}

/* The real part falls as |b| grows, and the imaginary part rises with a. Each is monotonic in the
 * other argument too, outside a strip along the poles. In it, `in_strip` is a first bound. */
static struct interval enclose_above_axis(const struct function *function, struct interval a,
                                          struct interval b, struct interval in_strip)
{
    struct interval result = INTERVAL_NOTHING;
    if (a.upper >= RISES_RIGHT_OF)
        result = by_corners(function, clipped(a, RISES_RIGHT_OF, INFINITY), b);
    if (b.upper >= RISES_ABOVE)
        result = hull(result, by_corners(function, a, clipped(b, RISES_ABOVE, INFINITY)));
    if (a.lower >= RISES_RIGHT_OF || b.lower >= RISES_ABOVE)
        return result;
    struct interval strip = by_digamma_bound(function, clipped(a, -INFINITY, RISES_RIGHT_OF),
                                             clipped(b, 0, RISES_ABOVE));
    return hull(result, clipped(strip, in_strip.lower, in_strip.upper));
}

/* In the strip, it is above its value at the strip's far corner. By the recurrence, gamma is at
 * most 2/distance + 1 in size there. */
static struct interval enclose_loggamma_real(const struct function *function,
                                             const struct interval *z)
{
    double least = by_corners(function, interval_of(z[0].lower), interval_of(RISES_ABOVE)).lower;
    double most = log1p(2 / distance_from_poles(z[0], z[1]));
    return enclose_above_axis(function, z[0], magnitudes(z[1]), between(least, most));
}

/* In the strip, each step of the recurrence out to RISES_RIGHT_OF takes up to pi from it. */
static struct interval enclose_loggamma_imag(const struct function *function,
                                             const struct interval *z)
{
    struct interval a = z[0], b = z[1],
                    in_strip = between(M_PI * (fmin(a.lower, 1) - 2) * (1 + 1e-12), 1);
    struct interval result = INTERVAL_NOTHING;
    if (b.upper >= 0)
        result = enclose_above_axis(function, a, magnitudes(clipped(b, 0, INFINITY)), in_strip);
    if (b.lower <= 0)
        result = hull(result, negated(enclose_above_axis(
                                  function, a, magnitudes(clipped(b, -INFINITY, 0)), in_strip)));
    return or_nan(result, distance_from_poles(a, b) == 0);
}

static struct interval enclose_polygamma_part(const struct function *function,
                                              const struct interval *nz)
{
    double n = nz[0].lower;
    if (n != nz[0].upper || n < 0 || n > POLYGAMMA_MAX_ORDER)
        return or_nan(INTERVAL_EVERYTHING, true);
    struct interval a = nz[1], b = function_arity(function) == 3 ? nz[2] : interval_of(0);
    double size = polygamma_bound(n, a, b);
    struct interval near = enclose_by_slope(function, nz, polygamma_bound(n + 1, a, b), size);
    return or_nan(clipped(near, -size, size), !(size < 1e300));
}

/* Of a positive x it is monotonic, and for an odd order it is positive everywhere. */
static struct interval enclose_polygamma(const struct function *function, const struct interval *nx)
{
    if (nx[0].lower == nx[0].upper && nx[1].lower >= 0 && nx[0].lower > 0)
        return enclose_monotonic(function, nx);
    struct interval result = enclose_polygamma_part(function, nx);
    bool is_odd = nx[0].lower == nx[0].upper && fmod(nx[0].lower, 2) == 1;
    return is_odd ? clipped(result, 0, INFINITY) : result;
}

/* A line of poles, which for log gamma is a cut too. */
#define PART_OF_COMPLEX                                                                            \
    .is_internal = true, .levels = NO_LEVELS, .domain = ALL_REALS, .range = ALL_REALS,             \
    .log_size = STAYS_IN_RANGE, .variation = VARIES_SLOWLY, .zeros = ZEROS_ELSEWHERE,              \
    .breaks = {POLES_OF_GAMMA("a"), {"b", FEATURE_AT_ZERO, FEATURE_SINGULAR}},                     \
    .beside = wide_by_slope

static const struct function functions[] = {
    {FROM_NUM(loggamma_real, of_two), PART_OF_COMPLEX, .parameters = {"a", "b"}, .cost = 500,
     .ulps = {20, 20}, .derivatives = {"polygamma_real(0, a, b)", "-polygamma_imag(0, a, b)"},
     .enclose = enclose_loggamma_real},
    {FROM_NUM(loggamma_imag, of_two), PART_OF_COMPLEX, .parameters = {"a", "b"}, .cost = 500,
     .ulps = {20, 20}, .derivatives = {"polygamma_imag(0, a, b)", "polygamma_real(0, a, b)"},
     .enclose = enclose_loggamma_imag},
    {FROM_NUM(polygamma_real, of_three), PART_OF_COMPLEX, .parameters = {"n", "a", "b"},
     .max_order = POLYGAMMA_MAX_ORDER, .cost = 700, .ulps = {16, 16}, .ulps_per_order = 4,
     .derivatives = {"nan", "polygamma_real(n + 1, a, b)", "-polygamma_imag(n + 1, a, b)"},
     .enclose = enclose_polygamma_part},
    {FROM_NUM(polygamma_imag, of_three), PART_OF_COMPLEX, .parameters = {"n", "a", "b"},
     .max_order = POLYGAMMA_MAX_ORDER, .cost = 700, .ulps = {16, 16}, .ulps_per_order = 4,
     .derivatives = {"nan", "polygamma_imag(n + 1, a, b)", "polygamma_real(n + 1, a, b)"},
     .enclose = enclose_polygamma_part},
    {FROM_NUM(polygamma, of_two), .parameters = {"n", "x"}, .max_order = POLYGAMMA_MAX_ORDER,
     .is_internal = true, .cost = 700, .ulps = {16, 16}, .ulps_per_order = 2, .levels = NO_LEVELS,
     .domain = ALL_REALS, .range = ALL_REALS, .log_size = STAYS_IN_RANGE,
     .variation = VARIES_SLOWLY, .zeros = ZEROS_ELSEWHERE, .breaks = {POLES_OF_GAMMA("x")},
     .derivatives = {"nan", "polygamma(n + 1, x)"}, .enclose = enclose_polygamma,
     .beside = wide_by_slope},
};

const struct function_family gamma_complex_family = {"daemon/formula/functions/gamma_complex.cuh",
                                                     functions, COUNT_OF(functions)};
