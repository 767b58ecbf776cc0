/* The regularised incomplete beta functions. */
#include "daemon/formula/functions/functions.h"

#include "daemon/formula/functions/beta_incomplete.cuh"

static struct interval enclose_incomplete(const struct function *function,
                                          const struct interval *abx)
{
    struct interval inside[] = {clipped(abx[0], DBL_TRUE_MIN, INFINITY),
                                clipped(abx[1], DBL_TRUE_MIN, INFINITY), abx[2]};
    if (is_empty(inside[0]) || is_empty(inside[1]))
        return interval_of(NAN);
    struct interval result = INTERVAL_NOTHING;
    for (int side = 0; side < 2; side++) { /* it falls with a, where it rises with b and x */
        struct interval corner[] = {interval_of(side ? inside[0].lower : inside[0].upper),
                                    interval_of(side ? inside[1].upper : inside[1].lower),
                                    interval_of(side ? inside[2].upper : inside[2].lower)};
        result = hull(result, enclose_monotonic(function, corner));
    }
    if (isinf(inside[0].upper) && isinf(inside[1].upper))
        return or_nan(function->range, true);
    return or_nan(result, abx[0].lower <= 0 || abx[1].lower <= 0);
}

static struct wide betainc_beside(const struct wide_call *site, struct wide x)
{
    if (x.base != 1)
        return wide_by_slope(site, x);
    long double a = site->arguments[0], b = site->arguments[1],
                rest = wide_betainc(b, a, -x.change);
    return rest < 0.25L ? wide_of(1, -rest) : wide_plain(wide_betaincc(b, a, -x.change));
}

static struct wide betaincc_beside(const struct wide_call *site, struct wide x)
{
    if (x.base != 1)
        return wide_by_slope(site, x);
    return wide_plain(wide_betainc(site->arguments[1], site->arguments[0], -x.change));
}

/* The edge lies at the mean. Its width is the standard deviation, or 1/(a + b) by an end. */
#define INCOMPLETE_BETA                                                                            \
    .parameters = {"a", "b", "x"}, .cost = 1000, .ulps = {32, 32}, .domain = {0, 1, false},        \
    .range = {0, 1, false}, .variation = VARIES_SLOWLY, .zeros = ZEROS_ELSEWHERE,                  \
    .breaks = {{"a", FEATURE_AT_ZERO, FEATURE_SINGULAR},                                           \
               {"b", FEATURE_AT_ZERO, FEATURE_SINGULAR},                                           \
               {"((a + b)*x - a)/sqrt(1 + a*b/(a + b))", FEATURE_STEEP, FEATURE_SMOOTH}},          \
    .lacks_derivative = {true, true}, .enclose = enclose_incomplete

#define DENSITY "exp(xlogy(a - 1, x) + where(b == 1, 0, (b - 1)*log1p(-x)) - betaln(a, b))"

/* The lesser share, times about the mean over it of the slope of the density's logarithm. */
#define BOUND_IN(p, t)                                                                             \
    "share = min(betainc(a, b, x), betaincc(a, b, x));"                                            \
    "abs(xlogy(share, " t "*(1 + a + b)/(1 + " p "))) + share*(1/sqrt(" p ") + 1/" p ")"

/* Where it underflows, by the first level of its continued fraction. */
#define LOG_SIZE(f, p, excess)                                                                     \
    "where(" f "(a, b, x) > 1e-300, log(" f                                                        \
    "(a, b, x)), xlogy(a, x) + b*log1p(-x) - betaln(a, b) - log(" p "/(" p " + 1)*(1 - " excess    \
    ")))"

static const struct function functions[] = {
    {FROM_NUM(betainc, of_three), INCOMPLETE_BETA, .levels = {{"1", "-betaincc(a, b, x)"}},
     .log_size = LOG_SIZE("betainc", "a", "((a + b)*x - a)"),
     .derivatives = {BOUND_IN("a", "x"), BOUND_IN("b", "(1 - x)"), DENSITY},
     .beside = betainc_beside},
    {FROM_NUM(betaincc, of_three), INCOMPLETE_BETA, .levels = {{"1", "-betainc(a, b, x)"}},
     .log_size = LOG_SIZE("betaincc", "b", "(a - (a + b)*x)"),
     .derivatives = {BOUND_IN("a", "x"), BOUND_IN("b", "(1 - x)"), "-" DENSITY},
     .beside = betaincc_beside},
};

const struct function_family beta_incomplete_family = {
    "daemon/formula/functions/beta_incomplete.cuh", functions, COUNT_OF(functions)};
