/* Dawson's integral, and the error function of an imaginary argument. */
#include "daemon/formula/functions/functions.h"

#include "daemon/formula/functions/dawson.cuh"

#define DAWSON_MAXIMUM_AT 0.92413887300459177 /* where 2x dawsn(x) = 1, by mpmath */

static struct interval enclose_dawsn(const struct function *function, const struct interval *x)
{
    return enclose_with_turns(function, *x, (double[]){-DAWSON_MAXIMUM_AT, DAWSON_MAXIMUM_AT}, 2);
}

static int erfi_beyond_range(const struct wide_call *site, struct wide x, struct wide *log)
{
    (void)site;
    long double rest = M_2_SQRTPIl * wide_dawsn(wide_value_of(x));
    *log = wide_add(wide_multiply(x, x, false), wide_plain(logl(fabsl(rest))), false);
    return (rest > 0) - (rest < 0);
}

static const struct function functions[] = {
    /* Far out its derivative, 1 - 2x dawsn(x), would cancel. */
    {FROM_NUM(dawsn, of_one), .parameters = {"x"}, .cost = 80, .ulps = {4, 4}, .levels = NO_LEVELS,
     .domain = ALL_REALS, .range = {-0.55, 0.55, false}, .log_size = STAYS_IN_RANGE,
     .variation = VARIES_NEAR_ZERO, .zeros = ZEROS_OF_ARGUMENTS,
     .breaks = {{"1 + x*x", FEATURE_AT_ZERO, FEATURE_SINGULAR}},
     .derivatives = {"sqrt(pi)/2*wofz_slope_imag(x, 0)"}, .enclose = enclose_dawsn,
     .beside = wide_by_slope},
    {FROM_NUM(erfi, of_one), .parameters = {"x"}, .cost = 110, .ulps = {8, 8}, .levels = NO_LEVELS,
     .domain = ALL_REALS, .range = ALL_REALS, .log_size = "x*x + log(2/sqrt(pi)*abs(dawsn(x)))",
     .variation = VARIES_NEAR_ZERO, .zeros = ZEROS_OF_ARGUMENTS, .breaks = NO_BREAKS,
     .derivatives = {"2/sqrt(pi)*exp(x^2)"}, .enclose = enclose_monotonic,
     .beyond_range = erfi_beyond_range, .beside = wide_by_slope},
};

const struct function_family dawson_family = {"daemon/formula/functions/dawson.cuh", functions,
                                              COUNT_OF(functions)};
