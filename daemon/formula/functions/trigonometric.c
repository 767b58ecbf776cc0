/* The circular functions and their inverses. */
#include "daemon/formula/functions/functions.h"

#define SINC_MINIMUM_AT 4.4934094579090642 /* where tan(x) = x */

/* Whether `a` holds phase + k * period for a whole k, or comes within rounding of it. */
static bool reaches_phase(struct interval a, double phase, double period)
{
    double slack = 0x1p-50 * (1 + magnitudes(a).upper / period);
    return is_unbounded(a) || has_whole_number(between((a.lower - phase) / period - slack,
                                                       (a.upper - phase) / period + slack));
}

static struct interval enclose_wave(const struct function *function, const struct interval *x)
{
    double crest = function->value.of_one == sin ? M_PI_2 : 0;
    struct interval result = enclose_monotonic(function, x);
    if (reaches_phase(*x, crest, 2 * M_PI))
        result.upper = 1;
    if (reaches_phase(*x, crest + M_PI, 2 * M_PI))
        result.lower = -1;
    return result;
}

static struct interval enclose_tan(const struct function *function, const struct interval *x)
{
    return reaches_phase(*x, M_PI_2, M_PI) ? or_nan(INTERVAL_EVERYTHING, is_unbounded(*x))
                                           : enclose_monotonic(function, x);
}

static struct interval enclose_sinc(const struct function *function, const struct interval *x)
{
    struct interval size = magnitudes(*x), ends = enclose_monotonic(function, &size);
    if (size.upper <= SINC_MINIMUM_AT)
        return ends;
    struct interval quotient = interval_divide(enclose_wave(function_named("sin"), &size), size);
    return hull(ends, between(quotient.lower, quotient.upper));
}

static struct interval enclose_atan2(const struct function *function, const struct interval *yx)
{
    struct interval y = yx[0], x = yx[1];
    if (x.lower < 0 && y.lower < 0 && y.upper >= 0) /* across the cut */
        return function->range;
    return enclose_monotonic(function, (struct interval[]){between(y.lower + 0.0, y.upper + 0.0),
                                                           between(x.lower + 0.0, x.upper + 0.0)});
}

static double sinc(double x)
{
    return x == 0 ? 1 : isinf(x) ? 0 : sin(x) / x;
}

static long double wide_sinc(long double x)
{
    return x == 0 ? 1 : isinf(x) ? 0 : sinl(x) / x;
}

/* By the addition formulas, from the value and the slope at the base. */
static struct wide turned(struct wide angle, long double here, long double slope, bool snaps)
{
    long double rounded_zero = snaps ? fminl(WIDE_SNAP * fabsl(angle.base), 1e-6L) : 0;
    if (fabsl(here) <= rounded_zero)
        here = 0;
    if (fabsl(slope) <= rounded_zero)
        slope = 0;
    long double half = sinl(angle.change / 2);
    return wide_of(here, slope * sinl(angle.change) - 2 * here * half * half);
}

static struct wide sin_beside(const struct wide_call *site, struct wide x)
{
    return turned(x, sinl(x.base), cosl(x.base), site->snaps);
}

static struct wide cos_beside(const struct wide_call *site, struct wide x)
{
    return turned(x, cosl(x.base), -sinl(x.base), site->snaps);
}

static struct wide tan_beside(const struct wide_call *site, struct wide x)
{
    return wide_divide(sin_beside(site, x), cos_beside(site, x), site->snaps);
}

static struct wide sinc_beside(const struct wide_call *site, struct wide x)
{
    return fabsl(x.base) > 1 ? wide_divide(sin_beside(site, x), x, site->snaps)
                             : wide_by_slope(site, x);
}

/* For asin and acos, which move as a square root from the ends of their domain. */
static struct wide arc_beside(const struct wide_call *site, struct wide x)
{
    if (fabsl(x.base) != 1)
        return wide_by_slope(site, x);
    long double end = wide_call_at(site, x.base), arc = 2 * asinl(sqrtl(-x.base * x.change / 2));
    return wide_of(end, end < wide_call_at(site, 0) ? arc : -arc);
}

static const struct function functions[] = {
    {FROM_LIBM(sin),
     .of_complex = "a = real(x); b = imag(x); complex(sin(a)*cosh(b), cos(a)*sinh(b))", .cost = 30,
     .ulps = {4, 2}, .levels = {{"1", "-2*sin(x/2 - pi/4)^2"}, {"-1", "2*sin(x/2 + pi/4)^2"}},
     .domain = ALL_REALS, .range = {-1, 1, false}, .log_size = STAYS_IN_RANGE,
     .variation = VARIES_AS_WAVE, .zeros = ZEROS_ELSEWHERE, .breaks = NO_BREAKS,
     .derivatives = {"cos(x)"}, .enclose = enclose_wave, .beside = sin_beside},
    {FROM_LIBM(cos),
     .of_complex = "a = real(x); b = imag(x); complex(cos(a)*cosh(b), -(sin(a)*sinh(b)))",
     .cost = 30, .ulps = {4, 2}, .levels = {{"1", "-2*sin(x/2)^2"}, {"-1", "2*cos(x/2)^2"}},
     .domain = ALL_REALS, .range = {-1, 1, false}, .log_size = STAYS_IN_RANGE,
     .variation = VARIES_AS_WAVE, .zeros = ZEROS_ELSEWHERE, .breaks = NO_BREAKS,
     .derivatives = {"-sin(x)"}, .enclose = enclose_wave, .beside = cos_beside},
    {FROM_LIBM(tan), .of_complex = "over_i(tanh(times_i(x)))", .cost = 50, .ulps = {4, 2},
     .levels = NO_LEVELS, .domain = ALL_REALS, .range = ALL_REALS, .log_size = STAYS_IN_RANGE,
     .variation = VARIES_IN_STEPS, .zeros = ZEROS_ELSEWHERE,
     .breaks = {{"x/pi - 0.5", FEATURE_AT_INTEGERS, FEATURE_SINGULAR}},
     .derivatives = {"1/cos(x)^2"}, .enclose = enclose_tan, .beside = tan_beside},
    {.name = "sinc",
     .of_complex =
         "q = x*x;"
         "near = 1 - q/6*(1 - q/20*(1 - q/42*(1 - q/72*(1 - q/110*(1 - q/156*(1 - q/210))))));"
         "seamless(abs(real(x)) + abs(imag(x)) < 0.5, near, sin(x)/x)",
     .parameters = {"x"},
     .cost = 40,
     .ulps = {5, 3},
     .levels = NO_LEVELS,
     .domain = ALL_REALS,
     .range = {-0.21724, 1, false},
     .log_size = STAYS_IN_RANGE,
     .variation = VARIES_AS_DAMPED_WAVE,
     .zeros = ZEROS_ELSEWHERE,
     .breaks = NO_BREAKS,
     .derivatives = {"where(abs(x) < 0.01, x*(x^2*(1/30 - x^2/840) - 1/3), (cos(x) - sinc(x))/x)"},
     .value.of_one = sinc,
     .wide.of_one = wide_sinc,
     .enclose = enclose_sinc,
     .beside = sinc_beside},
    {FROM_LIBM(asin),
     .of_complex = "a = real(x); b = imag(x);"
                   "m = sqrt(complex(1 - a, -b)); p = sqrt(complex(1 + a, b));"
                   "complex(atan2(a, real(m)*real(p) - imag(m)*imag(p)),"
                   "        asinh(real(m)*imag(p) - imag(m)*real(p)))",
     .cost = 40, .ulps = {4, 2}, .levels = {{"pi/2", "-acos(x)"}}, .domain = {-1, 1, false},
     .range = {-M_PI_2, M_PI_2, false}, .log_size = STAYS_IN_RANGE, .variation = VARIES_SLOWLY,
     .zeros = ZEROS_OF_ARGUMENTS, .breaks = NO_BREAKS, .derivatives = {"1/sqrt((1 - x)*(1 + x))"},
     .enclose = enclose_monotonic, .beside = arc_beside},
    {FROM_LIBM(acos),
     .of_complex = "a = real(x); b = imag(x);"
                   "m = sqrt(complex(1 - a, -b)); p = sqrt(complex(1 + a, b));"
                   "complex(2*atan2(real(m), real(p)), asinh(real(p)*imag(m) - imag(p)*real(m)))",
     .cost = 40, .ulps = {4, 2}, .levels = {{"pi/2", "-asin(x)"}}, .domain = {-1, 1, false},
     .range = {0, M_PI, false}, .log_size = STAYS_IN_RANGE, .variation = VARIES_SLOWLY,
     .zeros = ZEROS_ELSEWHERE, .breaks = NO_BREAKS, .derivatives = {"-1/sqrt((1 - x)*(1 + x))"},
     .enclose = enclose_monotonic, .beside = arc_beside},
    {FROM_LIBM(atan), .of_complex = "over_i(atanh(times_i(x)))", .cost = 40, .ulps = {4, 2},
     .levels = {{"pi/2", "-atan2(1, x)"}, {"-pi/2", "atan2(1, -x)"}}, .domain = ALL_REALS,
     .range = {-M_PI_2, M_PI_2, false}, .log_size = STAYS_IN_RANGE, .variation = VARIES_NEAR_ZERO,
     .zeros = ZEROS_OF_ARGUMENTS, .breaks = NO_BREAKS, .derivatives = {"1/(1 + x^2)"},
     .enclose = enclose_monotonic, .beside = wide_by_slope},
    {.name = "atan2",
     .parameters = {"y", "x"},
     .cost = 60,
     .ulps = {4, 2},
     .levels = NO_LEVELS,
     .domain = ALL_REALS,
     .range = {-M_PI, M_PI, false},
     .log_size = STAYS_IN_RANGE,
     .variation = VARIES_SLOWLY,
     .zeros = ZEROS_ELSEWHERE,
     .breaks = {{"y", FEATURE_AT_ZERO, FEATURE_JUMP}, {"x", FEATURE_AT_ZERO, FEATURE_KINK}},
     .derivatives = {"x/hypot(y, x)/hypot(y, x)", "-y/hypot(y, x)/hypot(y, x)"},
     .value.of_two = atan2,
     .wide.of_two = atan2l,
     .enclose = enclose_atan2,
     .beside = wide_at_value},
};

const struct function_family trigonometric_family = {"daemon/formula/functions/trigonometric.cuh",
                                                     functions, COUNT_OF(functions)};
