/* The exponential, sine and cosine integrals. */
#include "daemon/formula/functions/bessel.h"

#include "daemon/formula/functions/exponential_integral.cuh"

/* It falls to -inf at 0, and rises from there. */
static struct interval enclose_expi(const struct function *function, const struct interval *x)
{
    struct interval ends = enclose_monotonic(function, x);
    if (x->lower < 0 && x->upper > 0)
        ends.lower = -INFINITY;
    return ends;
}

static struct interval enclose_expn(const struct function *function, const struct interval *nx)
{
    struct interval n = whole_numbers_in(nx[0], 0);
    return or_nan(is_empty(n) ? INTERVAL_NOTHING
                              : enclose_monotonic(function, (struct interval[]){n, nx[1]}),
                  n.may_be_nan);
}

/* For x > 0, neither Ci nor pi/2 - Si exceeds 1/x in size from 1 on, and nor do their slopes. */
static struct interval enclose_tail(const struct function *function, struct interval x)
{
    return enclose_wave(function, &x, 1 / x.lower, 1 / x.lower);
}

static struct interval shifted(struct interval a, double shift)
{
    return hull(blurred(a.lower + shift, 2), blurred(a.upper + shift, 2));
}

/* It and its tail are monotonic from -pi to pi. */
static struct interval enclose_si(const struct function *function, const struct interval *x)
{
    const struct function *tail = function_named("si_tail");
    struct interval middle = clipped(*x, -M_PI, M_PI), result = INTERVAL_NOTHING;
    if (!is_empty(middle))
        result = enclose_monotonic(function, &middle);
    if (x->upper > M_PI) {
        struct interval right = enclose_tail(tail, clipped(*x, M_PI, INFINITY));
        result = hull(result, function == tail ? right : shifted(negated(right), M_PI / 2));
    }
    if (x->lower < -M_PI) {
        struct interval left = enclose_tail(tail, clipped(negated(*x), M_PI, INFINITY));
        result = hull(result,
                      function == tail ? shifted(negated(left), M_PI) : shifted(left, -M_PI / 2));
    }
    return result;
}

/* It is even, and rises up to pi/2. */
static struct interval enclose_ci(const struct function *function, const struct interval *x)
{
    struct interval size = magnitudes(*x), near = clipped(size, 0, M_PI / 2),
                    result = INTERVAL_NOTHING;
    if (!is_empty(near)) { /* with an error in units of the wave's height, beside its zero */
        double error = DBL_EPSILON * function_ulps(function, MATHS_OF_CUDA, 0);
        result = enclose_monotonic(function, &near);
        result = between(result.lower - error, result.upper + error);
    }
    return size.upper > M_PI / 2
               ? hull(result, enclose_tail(function, clipped(size, M_PI / 2, INFINITY)))
               : result;
}

#define SINE_INTEGRAL(f)                                                                           \
    FROM_NUM(f, of_one), .parameters = {"x"}, .cost = 200, .domain = ALL_REALS,                    \
                         .log_size = STAYS_IN_RANGE, .variation = VARIES_AS_DAMPED_WAVE,           \
                         .beside = sine_integral_beside

/* Where e^x is out of range, DLMF 8.20.3 to its second term. */
#define LOG_EXPN(call, n)                                                                          \
    "y = max(x, 600) + " n "; where(x > 600, log((1 + " n "/y^2)/y) - x, log(" call "))"

#define DECAYING                                                                                   \
    .levels = NO_LEVELS, .domain = {0, INFINITY, false}, .range = {0, INFINITY, false},            \
    .variation = VARIES_NEAR_ZERO, .zeros = ZEROS_NONE, .breaks = NO_BREAKS,                       \
    .beside = wide_by_slope, .beyond_range = exponential_integral_beyond_range

static const struct function functions[] = {
    {FROM_NUM(exp1, of_one), DECAYING, .parameters = {"x"}, .cost = 800, .ulps = {4, 5},
     .log_size = LOG_EXPN("exp1(x)", "1"), .derivatives = {"-exp(-x)/x"},
     .enclose = enclose_monotonic},
    {FROM_NUM(expn, of_two), DECAYING, .parameters = {"n", "x"}, .max_order = ANY_ORDER,
     .costliest_order = 1, .cost = 800, .ulps = {5, 6}, .log_size = LOG_EXPN("expn(n, x)", "n"),
     .derivatives = {"nan", "-expn(max(n - 1, 0), x)*where(n == 0, 1 + 1/x, 1)"},
     .enclose = enclose_expn},
    {FROM_NUM(expi, of_one), .parameters = {"x"}, .cost = 2000, .ulps = {12, 12},
     .levels = NO_LEVELS, .domain = ALL_REALS, .range = ALL_REALS,
     .log_size = "where(abs(x) > 600, x + log((1 + (1 + 2/x)/x)/abs(x)), log(abs(expi(x))))",
     .variation = VARIES_NEAR_ZERO, .zeros = ZEROS_ELSEWHERE,
     .breaks = {{"x", FEATURE_AT_ZERO, FEATURE_SINGULAR}}, .derivatives = {"exp(x)/x"},
     .enclose = enclose_expi, .beyond_range = exponential_integral_beyond_range,
     .beside = wide_by_slope},
    {SINE_INTEGRAL(si), .has_mean = true, .ulps = {4, 4},
     .levels = {{"pi/2", "-si_tail(x)"}, {"-pi/2", "si_tail(-x)"}}, .range = {-1.852, 1.852, false},
     .zeros = ZEROS_OF_ARGUMENTS, .breaks = NO_BREAKS, .derivatives = {"sinc(x)"},
     .enclose = enclose_si},
    {SINE_INTEGRAL(si_tail), .has_mean = true, .is_internal = true, .ulps = {10, 10},
     .levels = NO_LEVELS, .range = {-0.282, 3.423, false}, .zeros = ZEROS_ELSEWHERE,
     .breaks = NO_BREAKS, .derivatives = {"-sinc(x)"}, .enclose = enclose_si},
    {SINE_INTEGRAL(ci), .ulps = {10, 10}, .levels = NO_LEVELS, .range = {-INFINITY, 0.473, false},
     .zeros = ZEROS_ELSEWHERE, .breaks = {{"x", FEATURE_AT_ZERO, FEATURE_SINGULAR}},
     .derivatives = {"cos(x)/x"}, .enclose = enclose_ci},
};

const struct function_family exponential_integral_family = {
    "daemon/formula/functions/exponential_integral.cuh", functions, COUNT_OF(functions)};
