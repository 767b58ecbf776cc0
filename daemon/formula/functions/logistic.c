/* The logistic function, its inverse, and two guarded logarithms. */
#include "daemon/formula/functions/functions.h"

#include "daemon/formula/functions/logistic.cuh"

static int expit_beyond_range(const struct wide_call *site, struct wide x, struct wide *log)
{
    (void)site;
    *log = x;
    return wide_value_of(x) < 0;
}

static struct wide logit_beside(const struct wide_call *site, struct wide p)
{
    return p.base == 1 ? wide_plain(-wide_logit(-p.change)) : wide_by_slope(site, p);
}

/* A negative argument may cancel the logarithm. */
static struct interval enclose_logaddexp(const struct function *function, const struct interval *x)
{
    struct interval result = enclose_monotonic(function, x);
    double larger = fmax(x[0].lower, x[1].lower),
           error = function_error_at(function, fmin(1, fmax(0, -larger)));
    return (struct interval){result.lower - error, result.upper + error, result.may_be_nan};
}

static struct interval enclose_xlogy(const struct function *function, const struct interval *xy)
{
    struct interval x = xy[0], y = clipped(xy[1], 0, INFINITY);
    struct interval result = contains(x, 0) ? interval_of(0) : INTERVAL_NOTHING;
    if (!is_empty(y))
        result = hull(result, enclose_monotonic(function, (struct interval[]){x, y}));
    return or_nan(result, xy[1].lower < 0 || (is_unbounded(x) && contains(y, 1)));
}

static struct wide xlogy_beside(const struct wide_call *site, struct wide y)
{
    const struct wide_call logarithm = {function_named("log"), .snaps = site->snaps};
    if (site->arguments[0] == 0)
        return wide_at_value(site, y);
    return wide_multiply(wide_exact(site->arguments[0]), logarithm.function->beside(&logarithm, y),
                         site->snaps);
}

static const struct function functions[] = {
    {FROM_NUM(expit, of_one), .parameters = {"x"}, .cost = 35, .ulps = {5, 3},
     .levels = {{"1", "-expit(-x)"}, {"0.5", "tanh(x/2)/2"}}, .domain = ALL_REALS,
     .range = {0, 1, false}, .log_size = "-logaddexp(0, -x)", .variation = VARIES_NEAR_ZERO,
     .zeros = ZEROS_NONE, .breaks = NO_BREAKS, .derivatives = {"expit(x)*expit(-x)"},
     .enclose = enclose_monotonic, .beyond_range = expit_beyond_range, .beside = wide_by_slope},
    {FROM_NUM(logit, of_one), .parameters = {"p"}, .cost = 55, .ulps = {5, 3}, .levels = NO_LEVELS,
     .domain = {0, 1, false}, .range = ALL_REALS, .log_size = STAYS_IN_RANGE,
     .variation = VARIES_SLOWLY, .zeros = ZEROS_ELSEWHERE, .breaks = NO_BREAKS,
     .derivatives = {"1/(p*(1 - p))"}, .enclose = enclose_monotonic, .beside = logit_beside},
    {FROM_NUM(logaddexp, of_two), .parameters = {"a", "b"}, .takes_more = true, .cost = 70,
     .ulps = {6, 4}, .levels = NO_LEVELS, .domain = ALL_REALS, .range = ALL_REALS,
     .log_size = "where(max(a, b) == 0 && min(a, b) < -700, min(a, b), log(abs(logaddexp(a, b))))",
     .variation = VARIES_SLOWLY, .zeros = ZEROS_ELSEWHERE,
     .breaks = {{"a - b", FEATURE_STEEP, FEATURE_SMOOTH}},
     .derivatives = {"expit(a - b)", "expit(b - a)"}, .enclose = enclose_logaddexp,
     .beside = wide_by_slope},
    /* For x = 0 it has a value at any y. */
    {FROM_NUM(xlogy, of_two), .parameters = {"x", "y"}, .cost = 40, .ulps = {5, 2},
     .levels = NO_LEVELS, .domain = ALL_REALS, .range = ALL_REALS, .log_size = STAYS_IN_RANGE,
     .variation = VARIES_SLOWLY, .zeros = ZEROS_ELSEWHERE,
     .breaks = {{"y", FEATURE_AT_ZERO, FEATURE_SINGULAR}},
     .derivatives = {"log(y)", "x/where(x == 0 && y == 0, 1, y)"}, .enclose = enclose_xlogy,
     .beside = xlogy_beside},
};

const struct function_family logistic_family = {"daemon/formula/functions/logistic.cuh", functions,
                                                COUNT_OF(functions)};
