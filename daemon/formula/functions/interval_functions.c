/* The language's functions on intervals. */
#include "daemon/formula/eval/interval.h"

#include "daemon/formula/functions/special.cuh"

#define GAMMA_MINIMUM_AT 1.4616321449683623
#define SINC_MINIMUM_AT 4.4934094579090642
#define BESSEL_Y_MAXIMUM 0.53 /* of any order */

static struct interval at_ends(enum expr_function function, struct interval a)
{
    return between(expr_function_value(function, a.lower, 0),
                   expr_function_value(function, a.upper, 0));
}

/* For a function that is monotonic from `lower` to `upper`, and NaN elsewhere. */
static struct interval monotonic_on(enum expr_function function, struct interval a, double lower,
                                    double upper)
{
    struct interval inside = clipped(a, lower, upper);
    return or_nan(is_empty(inside) ? INTERVAL_NOTHING : at_ends(function, inside),
                  a.lower < lower || a.upper > upper);
}

/* Whether `a` holds phase + k * period for a whole k, or comes within rounding of it. */
static bool reaches_phase(struct interval a, double phase, double period)
{
    double slack = 0x1p-50 * (1 + magnitudes(a).upper / period);
    return is_unbounded(a) || has_whole_number(between((a.lower - phase) / period - slack,
                                                       (a.upper - phase) / period + slack));
}

static struct interval wave(enum expr_function function, struct interval a)
{
    double crest = function == FUNCTION_SIN ? M_PI_2 : 0;
    struct interval result = at_ends(function, a);
    if (reaches_phase(a, crest, 2 * M_PI))
        result.upper = 1;
    if (reaches_phase(a, crest + M_PI, 2 * M_PI))
        result.lower = -1;
    return result;
}

static struct interval sinc(struct interval a)
{
    a = magnitudes(a);
    if (a.upper <= SINC_MINIMUM_AT)
        return at_ends(FUNCTION_SINC, a);
    struct interval result = interval_divide(wave(FUNCTION_SIN, a), a);
    result.may_be_nan = false;
    return clipped(hull(result, at_ends(FUNCTION_SINC, a)),
                   expr_function_value(FUNCTION_SINC, SINC_MINIMUM_AT, 0), 1);
}

/* log |gamma| is convex between poles. By the reflection formula it is no less than
 * log(pi) - lgamma(1 - x) for negative x. */
static struct interval gamma_function(enum expr_function function, struct interval a)
{
    a.lower += 0.0; /* no -0 */
    struct interval ends = at_ends(function, a);
    struct interval least = at_ends(function, interval_of(GAMMA_MINIMUM_AT));
    if (a.lower >= 0)
        return contains(a, GAMMA_MINIMUM_AT) ? hull(ends, least) : ends;

    bool has_pole = has_whole_number(a);
    double lowest_log = log(M_PI) - fmax(special_lgamma(1 - a.lower), 0);
    if (function == FUNCTION_GAMMA && has_pole)
        return or_nan(INTERVAL_EVERYTHING, a.lower <= -1);
    if (function == FUNCTION_GAMMA)
        return hull(ends, interval_of(copysign(exp(lowest_log), ends.lower)));
    ends = hull(ends, interval_of(lowest_log));
    return has_pole ? hull(hull(ends, least), interval_of(INFINITY)) : ends;
}

/* Bounds both kinds from x outwards, as it decreases (Nicholson's formula). */
static double bessel_modulus(double order, double x)
{
    return hypot(special_jn(order, x), special_yn(order, x));
}

/* Neither the function nor its slope exceeds 1. */
static struct interval bessel_first_kind(double order, struct interval x)
{
    double size = fmin(1, bessel_modulus(order, magnitudes(x).lower));
    double radius = (x.upper - x.lower) / 2;
    if (!(radius < 1))
        return between(-size, size);
    double middle = special_jn(order, x.lower + radius);
    return clipped(between(middle - 2 * radius, middle + 2 * radius), -size, size);
}

/* It rises from -inf until beyond order + 2. */
static struct interval bessel_second_kind(double order, struct interval x)
{
    struct interval inside = clipped(x, 0, INFINITY), result;
    double n = fabs(order);
    if (is_empty(inside))
        return interval_of(NAN);
    if (inside.upper <= n + 2) {
        result = between(special_yn(n, inside.lower), special_yn(n, inside.upper));
    } else {
        double size = bessel_modulus(n, inside.lower);
        result = between(-size, fmin(size, BESSEL_Y_MAXIMUM));
    }
    return or_nan(special_order_sign(order) < 0 ? negated(result) : result, x.lower < 0);
}

static struct interval bessel(enum expr_function function, struct interval order, struct interval x)
{
    if (order.lower < order.upper || !special_is_order(order.lower))
        return or_nan(function == FUNCTION_JN ? between(-1, 1) : INTERVAL_EVERYTHING, true);
    return function == FUNCTION_JN ? bessel_first_kind(order.lower, x)
                                   : bessel_second_kind(order.lower, x);
}

static struct interval angle(const struct expr_node *call, struct interval y, struct interval x)
{
    if (x.lower < 0 && y.lower < 0 && y.upper >= 0) /* across the cut */
        return between(-M_PI, M_PI);
    return interval_corners(call, between(y.lower + 0.0, y.upper + 0.0),
                            between(x.lower + 0.0, x.upper + 0.0));
}

struct interval interval_call(const struct expr_node *call, struct interval a, struct interval b)
{
    enum expr_function function = call->function;
    switch (function) {
    case FUNCTION_SIN:
    case FUNCTION_COS:
        return wave(function, a);
    case FUNCTION_TAN:
        return reaches_phase(a, M_PI_2, M_PI) ? or_nan(INTERVAL_EVERYTHING, is_unbounded(a))
                                              : at_ends(function, a);
    case FUNCTION_ASIN:
    case FUNCTION_ACOS:
    case FUNCTION_ATANH:
        return monotonic_on(function, a, -1, 1);
    case FUNCTION_ACOSH:
        return monotonic_on(function, a, 1, INFINITY);
    case FUNCTION_LOG:
    case FUNCTION_LOG2:
    case FUNCTION_LOG10:
    case FUNCTION_SQRT:
        return monotonic_on(function, a, 0, INFINITY);
    case FUNCTION_LOG1P:
        return monotonic_on(function, a, -1, INFINITY);
    case FUNCTION_NORMINV:
        return monotonic_on(function, a, 0, 1);
    case FUNCTION_ABS:
    case FUNCTION_COSH:
        return at_ends(function, magnitudes(a));
    case FUNCTION_MIN:
    case FUNCTION_MAX:
        return interval_corners(call, a, b);
    case FUNCTION_HYPOT:
        return interval_corners(call, magnitudes(a), magnitudes(b));
    case FUNCTION_ATAN2:
        return angle(call, a, b);
    case FUNCTION_SINC:
        return sinc(a);
    case FUNCTION_GAMMA:
    case FUNCTION_LGAMMA:
        return gamma_function(function, a);
    case FUNCTION_J0:
    case FUNCTION_J1:
        return bessel_first_kind(function == FUNCTION_J1, a);
    case FUNCTION_Y0:
    case FUNCTION_Y1:
        return bessel_second_kind(function == FUNCTION_Y1, a);
    case FUNCTION_JN:
    case FUNCTION_YN:
        return bessel(function, a, b);
    default: /* monotonic everywhere */
        return at_ends(function, a);
    }
}
