/* The regularised incomplete gamma functions. */
#include "daemon/formula/functions/functions.h"

#include "daemon/formula/functions/gamma_incomplete.cuh"

static struct interval enclose_incomplete(const struct function *function,
                                          const struct interval *ax)
{
    struct interval a = clipped(ax[0], 0, INFINITY);
    if (is_empty(a))
        return interval_of(NAN);
    return or_nan(enclose_monotonic(function, (struct interval[]){a, ax[1]}), ax[0].lower < 0);
}

/* The edge lies at x = a, and is sqrt(a) wide, or 1 for a small a. */
#define INCOMPLETE_GAMMA                                                                           \
    .parameters = {"a", "x"}, .cost = 500, .ulps = {16, 16}, .domain = {0, INFINITY, false},       \
    .range = {0, 1, false}, .variation = VARIES_SLOWLY,                                            \
    .breaks = {{"a", FEATURE_AT_ZERO, FEATURE_SINGULAR},                                           \
               {"(x - a)/sqrt(1 + a)", FEATURE_STEEP, FEATURE_SMOOTH}},                            \
    .lacks_derivative = {true}, .enclose = enclose_incomplete, .beside = wide_by_slope

#define DENSITY "exp(xlogy(a - 1, x) - x - lgamma(a))"

/* The lesser share, times the mean of |log(t) - digamma(a)| over it. */
#define BOUND_IN_A                                                                                 \
    "share = min(gammainc(a, x), gammaincc(a, x));"                                                \
    "abs(xlogy(share, x/(1 + a))) + where(share > 0, share*(1/sqrt(a) + 1/a), 0)"

/* Where they underflow, the first level of a continued fraction gives their logarithms. */
static const struct function functions[] = {
    {FROM_NUM(gammainc, of_two), INCOMPLETE_GAMMA, .levels = {{"1", "-gammaincc(a, x)"}},
     .log_size = "where(gammainc(a, x) > 1e-300, log(gammainc(a, x)), xlogy(a, x) - x - lgamma(a + "
                 "1) - log1p(-x/(a + 1) + x/((a + 1)*(a + 2 - x))))",
     .zeros = ZEROS_ELSEWHERE, .derivatives = {BOUND_IN_A, DENSITY}},
    {FROM_NUM(gammaincc, of_two), INCOMPLETE_GAMMA, .levels = {{"1", "-gammainc(a, x)"}},
     .log_size = "where(gammaincc(a, x) > 1e-300, log(gammaincc(a, x)), xlogy(a, x) - x - "
                 "lgamma(a) - log(x + 1 - a + (a - 1)/(x + 3 - a)))",
     .zeros = ZEROS_ELSEWHERE, .derivatives = {BOUND_IN_A, "-" DENSITY}},
};

const struct function_family gamma_incomplete_family = {
    "daemon/formula/functions/gamma_incomplete.cuh", functions, COUNT_OF(functions)};
