/* The error function and the normal distribution. */
#include "daemon/formula/functions/functions.h"

#include "daemon/formula/functions/error.cuh"

/* Only where it is beyond doubles does this take more than they give. */
static long double wide_erfcx(long double x)
{
    return x > 1e100L ? 1 / (x * sqrtl(M_PIl))
           : x < -26  ? 2 * expl(x * x)
                      : scalar_erfcx((double)x);
}

static long double wide_normcdf(long double x)
{
    return erfcl(-x * M_SQRT1_2l) / 2;
}

/* Below the range of doubles, by Newton's method on the log of the distribution. */
static long double wide_norminv(long double p)
{
    if (!(p > 0 && p < DBL_MIN))
        return p > 0.5 ? -scalar_norminv((double)(1 - p)) : scalar_norminv((double)p);
    long double x = -sqrtl(-2 * logl(p));
    for (int i = 0; i < 4; i++) {
        long double scaled = wide_erfcx(-x * M_SQRT1_2l) / 2;
        x -= (logl(scaled) - x * x / 2 - logl(p)) * scaled * sqrtl(2 * M_PIl);
    }
    return x;
}

static struct wide norminv_beside(const struct wide_call *site, struct wide p)
{
    return p.base == 1 ? wide_plain(-wide_norminv(-p.change)) : wide_by_slope(site, p);
}

static const struct function functions[] = {
    {FROM_LIBM(erf), .cost = 50, .ulps = 4, .domain = ALL_REALS, .range = {-1, 1, false},
     .variation = VARIES_NEAR_ZERO, .zeros = ZEROS_OF_ARGUMENTS, .breaks = NO_BREAKS,
     .derivatives = {"2/sqrt(pi)*exp(-x^2)"}, .enclose = enclose_monotonic,
     .beside = wide_by_slope},
    {FROM_LIBM(erfc), .cost = 70, .ulps = 6, .domain = ALL_REALS, .range = {0, 2, false},
     .variation = VARIES_NEAR_ZERO, .zeros = ZEROS_NONE, .breaks = NO_BREAKS,
     .derivatives = {"-2/sqrt(pi)*exp(-x^2)"}, .enclose = enclose_monotonic,
     .beside = wide_by_slope},
    {.name = "erfcx",
     .parameters = {"x"},
     .cost = 150,
     .ulps = 6,
     .domain = ALL_REALS,
     .range = {0, INFINITY, false},
     .variation = VARIES_NEAR_ZERO,
     .zeros = ZEROS_NONE,
     .breaks = NO_BREAKS,
     .derivatives = {"2*x*erfcx(x) - 2/sqrt(pi)"},
     .value.of_one = scalar_erfcx,
     .wide.of_one = wide_erfcx,
     .enclose = enclose_monotonic,
     .beside = wide_by_slope},
    {.name = "normcdf",
     .parameters = {"x"},
     .cost = 100,
     .ulps = 6,
     .domain = ALL_REALS,
     .range = {0, 1, false},
     .variation = VARIES_NEAR_ZERO,
     .zeros = ZEROS_NONE,
     .breaks = NO_BREAKS,
     .derivatives = {"exp(-x^2/2)/sqrt(2*pi)"},
     .value.of_one = scalar_normcdf,
     .wide.of_one = wide_normcdf,
     .enclose = enclose_monotonic,
     .beside = wide_by_slope},
    {.name = "norminv",
     .parameters = {"p"},
     .cost = 300,
     .ulps = 8,
     .domain = {0, 1, false},
     .range = ALL_REALS,
     .variation = VARIES_SLOWLY,
     .zeros = ZEROS_ELSEWHERE,
     .breaks = NO_BREAKS,
     .derivatives = {"sqrt(2*pi)*exp(norminv(p)^2/2)"},
     .value.of_one = scalar_norminv,
     .wide.of_one = wide_norminv,
     .enclose = enclose_monotonic,
     .beside = norminv_beside},
};

const struct function_family error_family = {"daemon/formula/functions/error.cuh", functions,
                                             COUNT_OF(functions)};
