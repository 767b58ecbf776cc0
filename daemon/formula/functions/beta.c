/* The beta function. */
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

#define COMPLETE_BETA                                                                              \
    .parameters = {"a", "b"}, .cost = 350, .ulps = {12, 12}, .levels = NO_LEVELS,                  \
    .domain = ALL_REALS, .range = ALL_REALS, .variation = VARIES_SLOWLY, .zeros = ZEROS_ELSEWHERE, \
    .beside = wide_by_slope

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
};

const struct function_family beta_family = {"daemon/formula/functions/beta.cuh", functions,
                                            COUNT_OF(functions)};
