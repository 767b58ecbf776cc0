/* The beta function, and the regularised incomplete ones. */
#include "daemon/formula/functions/functions.h"

#include "daemon/formula/functions/beta.cuh"

static bool holds_pole(struct interval x)
{
    return x.lower <= 0 && has_whole_number(x);
}

static struct interval widened(struct interval x, double error)
{
    return (struct interval){x.lower - error, x.upper + error, x.may_be_nan};
}

/* It falls in each argument while both are positive. Otherwise, by those of its three gammas. */
static struct interval enclose_betaln(const struct function *function, const struct interval *ab)
{
    if (ab[0].lower >= 0 && ab[1].lower >= 0)
        return widened(enclose_monotonic(function, ab), function_error_at(function, 2));
    double slip = DBL_EPSILON * (magnitudes(ab[0]).upper + magnitudes(ab[1]).upper);
    struct interval parts[] = {
        ab[0], ab[1], widened(between(ab[0].lower + ab[1].lower, ab[0].upper + ab[1].upper), slip)};
    if (!(slip < 1))
        return or_nan(INTERVAL_EVERYTHING, true);
    struct interval sum = interval_of(0);
    for (int i = 0; i < 3; i++) {
        struct interval part = function_enclose(function_named("lgamma"), &parts[i]);
        part = widened(i < 2 ? part : negated(part),
                       function_error_at(function, 1 + magnitudes(part).lower));
        sum = between(sum.lower + part.lower, sum.upper + part.upper);
    }
    return sum.may_be_nan ? INTERVAL_EVERYTHING : sum;
}

static struct interval enclose_beta(const struct function *function, const struct interval *ab)
{
    if (ab[0].lower >= 0 && ab[1].lower >= 0)
        return enclose_monotonic(function, ab);
    struct interval logs = enclose_betaln(function_named("betaln"), ab);
    struct interval size = between(exp(logs.lower), exp(logs.upper));
    if (holds_pole(ab[0]) || holds_pole(ab[1]) || size.lower == 0)
        return or_nan(between(-size.upper, size.upper), logs.may_be_nan);
    return num_beta(ab[0].lower, ab[1].lower) < 0 ? negated(size) : size;
}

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

#define COMPLETE_BETA                                                                              \
    .parameters = {"a", "b"}, .cost = 350, .ulps = {12, 12}, .levels = NO_LEVELS,                  \
    .domain = ALL_REALS, .range = ALL_REALS, .variation = VARIES_SLOWLY, .zeros = ZEROS_ELSEWHERE, \
    .beside = wide_by_slope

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
    /* It falls as an exponential where both arguments grow. */
    {FROM_NUM(beta, of_two), COMPLETE_BETA, .log_size = "betaln(a, b)",
     .breaks = {POLES_OF_GAMMA("a"),
                POLES_OF_GAMMA("b"),
                {"betaln(a, b)", FEATURE_STEEP, FEATURE_SMOOTH}},
     .derivatives = {"beta(a, b)*(digamma(a) - digamma(a + b))",
                     "beta(a, b)*(digamma(b) - digamma(a + b))"},
     .enclose = enclose_beta},
    {FROM_NUM(betaln, of_two), COMPLETE_BETA, .log_size = STAYS_IN_RANGE,
     .breaks = {POLES_OF_GAMMA("a"), POLES_OF_GAMMA("b"), POLES_OF_GAMMA("a + b")},
     .derivatives = {"digamma(a) - digamma(a + b)", "digamma(b) - digamma(a + b)"},
     .enclose = enclose_betaln},
    {FROM_NUM(betainc, of_three), INCOMPLETE_BETA, .levels = {{"1", "-betaincc(a, b, x)"}},
     .log_size = LOG_SIZE("betainc", "a", "((a + b)*x - a)"),
     .derivatives = {BOUND_IN("a", "x"), BOUND_IN("b", "(1 - x)"), DENSITY},
     .beside = betainc_beside},
    {FROM_NUM(betaincc, of_three), INCOMPLETE_BETA, .levels = {{"1", "-betainc(a, b, x)"}},
     .log_size = LOG_SIZE("betaincc", "b", "(a - (a + b)*x)"),
     .derivatives = {BOUND_IN("a", "x"), BOUND_IN("b", "(1 - x)"), "-" DENSITY},
     .beside = betaincc_beside},
};

const struct function_family beta_family = {"daemon/formula/functions/beta.cuh", functions,
                                            COUNT_OF(functions)};
