/* Bessel functions of whole order, and what bessel.h declares. */
#include "daemon/formula/functions/bessel.h"

#include "daemon/formula/functions/bessel.cuh"

#define Y_MAXIMUM 0.53 /* of any order */
#define BESSEL_ERROR                                                                               \
    3e-13 /* the descriptors' at the highest order; of yn, in step with its size                   \
           */

/* Bounds both kinds from x outwards, as it decreases (Nicholson's formula). */
static double modulus(double order, double x)
{
    return hypot(scalar_jn(order, x), scalar_yn(order, x)) * (1 + 1e-6);
}

static bool is_one_order(struct interval order)
{
    return order.lower == order.upper && bessel_is_order(order.lower);
}

/* Neither the function nor its slope exceeds 1. */
static struct interval enclose_jn(const struct function *function, const struct interval *nx)
{
    if (!is_one_order(nx[0]))
        return or_nan(function->range, true);
    struct interval x = nx[1];
    double size = fmin(1, modulus(nx[0].lower, magnitudes(x).lower)),
           radius = (x.upper - x.lower) / 2;
    if (!(radius < 1))
        return between(-size, size);
    double middle = scalar_jn(nx[0].lower, x.lower + radius), reach = 2 * radius + BESSEL_ERROR;
    return clipped(between(middle - reach, middle + reach), -size, size);
}

static double y_error(double y)
{
    return BESSEL_ERROR * fmax(1, fmin(fabs(y), DBL_MAX));
}

/* It rises from -inf until beyond order + 2. */
static struct interval enclose_yn(const struct function *function, const struct interval *nx)
{
    if (!is_one_order(nx[0]))
        return or_nan(function->range, true);
    double n = fabs(nx[0].lower);
    struct interval x = nx[1], result;
    if (x.upper <= n + 2) {
        result = enclose_monotonic(function, (struct interval[]){interval_of(n), x});
        result =
            between(result.lower - y_error(result.lower), result.upper + y_error(result.upper));
    } else {
        double size = modulus(n, x.lower);
        result = between(-size, fmin(size, Y_MAXIMUM));
    }
    return bessel_order_sign(nx[0].lower) < 0 ? negated(result) : result;
}

static long double wide_jn(long double n, long double x)
{
    return bessel_is_order((double)n) ? jnl((int)n, x) : NAN;
}

static long double wide_yn(long double n, long double x)
{
    return bessel_is_order((double)n) ? ynl((int)n, x) : NAN;
}

/* Far out, J and Y are the cosine and sine of one phase under one modulus (DLMF 10.18.17 and
 * 10.18.18), so the change turns them, however large the base is. */
struct wide bessel_wave_beside(const struct wide_call *site, struct wide x,
                               struct bessel_kinds kinds)
{
    long double order = site->arguments[0], n = order + kinds.shift, base = fabsl(x.base);
    long double change = x.base < 0 ? -x.change : x.change, bend = (4 * n * n - 1) / 8;
    if (site->snaps || base < 1024 + 4 * fabsl(n) ||
        !((1 + n * n) * (1 + n * n / base) * fabsl(change) < WIDE_EPSILON * base * base * base))
        return wide_by_slope(site, x);
    if (change == 0)
        return wide_at_value(site, x);
    long double turn = change - bend * change / (base * (base + change));
    long double ahead = site->function->wide.of_two == kinds.first ? -kinds.second(order, base)
                                                                   : kinds.first(order, base);
    long double here = wide_call_at(site, base);
    long double parity = x.base < 0 ? wide_call_at(site, x.base) / here : 1;
    return wide_plain(parity * (here * cosl(turn) + ahead * sinl(turn)) *
                      powl(base / (base + change), 0.5L + kinds.shift));
}

static struct wide bessel_beside(const struct wide_call *site, struct wide x)
{
    return bessel_wave_beside(site, x, (struct bessel_kinds){wide_jn, wide_yn, 0});
}

struct interval enclose_wave(const struct function *function, const struct interval *arguments,
                             double height, double slope)
{
    height = isnan(height) ? INFINITY : height + 2 * function_error_at(function, height);
    return clipped(enclose_by_slope(function, arguments, slope, height), -height, height);
}

static const struct function functions[] = {
    {.name = "jn",
     .parameters = {"n", "x"},
     .max_order = BESSEL_MAX_ORDER,
     .cost = 200,
     .ulps = {8, 8},
     .ulps_per_order = 1,
     .levels = NO_LEVELS,
     .domain = ALL_REALS,
     .range = {-1, 1, false},
     .log_size = STAYS_IN_RANGE,
     .variation = VARIES_AS_DAMPED_WAVE,
     .zeros = ZEROS_ELSEWHERE,
     .breaks = NO_BREAKS,
     .derivatives = {"nan", "(jn(n - 1, x) - jn(n + 1, x))/2"},
     .value.of_two = scalar_jn,
     .wide.of_two = wide_jn,
     .enclose = enclose_jn,
     .beside = bessel_beside},
    {.name = "yn",
     .parameters = {"n", "x"},
     .max_order = BESSEL_MAX_ORDER,
     .cost = 250,
     .ulps = {8, 8},
     .ulps_per_order = 1,
     .levels = NO_LEVELS,
     .domain = {0, INFINITY, false},
     .range = ALL_REALS,
     .log_size = STAYS_IN_RANGE,
     .variation = VARIES_AS_DAMPED_WAVE,
     .zeros = ZEROS_ELSEWHERE,
     .breaks = NO_BREAKS,
     .derivatives = {"nan", "(yn(n - 1, x) - yn(n + 1, x))/2"},
     .value.of_two = scalar_yn,
     .wide.of_two = wide_yn,
     .enclose = enclose_yn,
     .beside = bessel_beside},
    {.name = "j0", .parameters = {"x"}, .definition = "jn(0, x)"},
    {.name = "j1", .parameters = {"x"}, .definition = "jn(1, x)"},
    {.name = "y0", .parameters = {"x"}, .definition = "yn(0, x)"},
    {.name = "y1", .parameters = {"x"}, .definition = "yn(1, x)"},
};

const struct function_family bessel_family = {"daemon/formula/functions/bessel.cuh", functions,
                                              COUNT_OF(functions)};
