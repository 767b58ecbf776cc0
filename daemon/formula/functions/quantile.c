/* The inverses of the error function and of the normal distribution, and the latter's log. */
#include "daemon/formula/functions/functions.h"

#include "daemon/formula/functions/quantile.cuh"

/* By Newton's method from the double; in the tails, on the log of the distribution. */
long double wide_norminv(long double p)
{
    if (p > 0.75)
        return -wide_norminv(1 - p);
    if (p >= 0.25)
        return M_SQRT2l * wide_erfinv(2 * p - 1);
    long double x = p > 0 && p < DBL_MIN ? -sqrtl(-2 * logl(p)) : num_norminv((double)p);
    for (int i = 0; p > 0 && i < (p < DBL_MIN ? 5 : 1); i++) {
        long double scaled = wide_erfcx(-x * M_SQRT1_2l) / 2;
        x -= (logl(scaled) - x * x / 2 - logl(p)) * scaled * sqrtl(2 * M_PIl);
    }
    return p < 0 ? NAN : x;
}

long double wide_erfinv(long double x)
{
    if (fabsl(x) > 0.5)
        return copysignl(M_SQRT1_2l * wide_norminv((1 - fabsl(x)) / 2), x);
    long double y = num_erfinv((double)x);
    return y - (erfl(y) - x) * expl(y * y) / M_2_SQRTPIl;
}

long double wide_log_ndtr(long double x)
{
    long double t = x * M_SQRT1_2l;
    if (x < 0)
        return logl(wide_erfcx(-t) / 2) - x * x / 2;
    long double square = x * x, rounding = x < 200 ? wide_product_excess(x, x, square) : 0;
    return log1pl(-wide_erfcx(t) / 2 * expl(-square / 2) * (1 - rounding / 2));
}

static struct wide norminv_beside(const struct wide_call *site, struct wide p)
{
    return p.base == 1 ? wide_plain(-wide_norminv(-p.change)) : wide_by_slope(site, p);
}

static struct wide erfinv_beside(const struct wide_call *site, struct wide x)
{
    if (fabsl(x.base) != 1)
        return wide_by_slope(site, x);
    return wide_plain(-x.base * M_SQRT1_2l * wide_norminv(-x.base * x.change / 2));
}

static const struct function functions[] = {
    {FROM_NUM(norminv, of_one), .parameters = {"p"}, .cost = 70, .ulps = {5, 5},
     .levels = NO_LEVELS, .domain = {0, 1, false}, .range = ALL_REALS, .log_size = STAYS_IN_RANGE,
     .variation = VARIES_SLOWLY, .zeros = ZEROS_ELSEWHERE, .breaks = NO_BREAKS,
     .derivatives = {"sqrt(2*pi)*exp(norminv(p)^2/2)"}, .enclose = enclose_monotonic,
     .beside = norminv_beside},
    {FROM_NUM(erfinv, of_one), .parameters = {"x"}, .cost = 70, .ulps = {5, 5}, .levels = NO_LEVELS,
     .domain = {-1, 1, false}, .range = ALL_REALS, .log_size = STAYS_IN_RANGE,
     .variation = VARIES_SLOWLY, .zeros = ZEROS_OF_ARGUMENTS, .breaks = NO_BREAKS,
     .derivatives = {"sqrt(pi)/2*exp(erfinv(x)^2)"}, .enclose = enclose_monotonic,
     .beside = erfinv_beside},
    {FROM_NUM(log_ndtr, of_one), .parameters = {"x"}, .cost = 180, .ulps = {8, 7},
     .levels = NO_LEVELS, .domain = ALL_REALS, .range = {-INFINITY, 0, false},
     .log_size = "where(x > 9, log_ndtr(-x), log(-log_ndtr(x)))", .variation = VARIES_NEAR_ZERO,
     .zeros = ZEROS_NONE, .breaks = NO_BREAKS, .derivatives = {"sqrt(2/pi)/erfcx(-x/sqrt(2))"},
     .enclose = enclose_monotonic, .beside = wide_by_slope},
    {.name = "ndtri", .parameters = {"p"}, .definition = "norminv(p)"},
};

const struct function_family quantile_family = {"daemon/formula/functions/quantile.cuh", functions,
                                                COUNT_OF(functions)};
