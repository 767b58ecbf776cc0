/* The derivative of log gamma. */
#include "daemon/formula/functions/functions.h"

#include "daemon/formula/functions/digamma.cuh"

/* It rises from each pole to the next. */
static struct interval enclose_digamma(const struct function *function, const struct interval *x)
{
    if (x->lower < 0 && has_whole_number(*x))
        return or_nan(INTERVAL_EVERYTHING, x->lower <= -1);
    struct interval inside = between(x->lower + 0.0, x->upper + 0.0);
    return enclose_monotonic(function, &inside);
}

static struct wide digamma_beside(const struct wide_call *site, struct wide x)
{
    if (!wide_is_beside_pole_of_gamma(x))
        return wide_by_slope(site, x);
    return wide_plain(wide_digamma(1 - x.base - x.change) - M_PIl / tanl(M_PIl * x.change));
}

static const struct function functions[] = {
    {FROM_NUM(digamma, of_one), .parameters = {"x"},
     .of_complex =
         "a = real(x); b = imag(x); complex(polygamma_real(0, a, b), polygamma_imag(0, a, b))",
     .cost = 150, .ulps = {12, 12}, .levels = NO_LEVELS, .domain = ALL_REALS, .range = ALL_REALS,
     .log_size = STAYS_IN_RANGE, .variation = VARIES_SLOWLY, .zeros = ZEROS_ELSEWHERE,
     .breaks = {POLES_OF_GAMMA("x")}, .derivatives = {"polygamma(1, x)"},
     .enclose = enclose_digamma, .beside = digamma_beside},
};

const struct function_family digamma_family = {"daemon/formula/functions/digamma.cuh", functions,
                                               COUNT_OF(functions)};
