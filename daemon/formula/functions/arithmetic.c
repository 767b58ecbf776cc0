/* The operations that are written as calls, and rounding. */
#include "daemon/formula/functions/functions.h"

static double sign(double x)
{
    return isnan(x) ? x : (x > 0) - (x < 0);
}

static long double wide_sign(long double x)
{
    return isnan(x) ? x : (x > 0) - (x < 0);
}

static struct wide sign_beside(const struct wide_call *site, struct wide x)
{
    return wide_exact(wide_call_at(site, wide_value_of(x)));
}

static struct wide floor_beside(const struct wide_call *site, struct wide x)
{
    return wide_floor(x, site->snaps);
}

static struct wide ceil_beside(const struct wide_call *site, struct wide x)
{
    return wide_negate(wide_floor(wide_negate(x), site->snaps));
}

/* The change decides a half, and without one it goes to even. */
static struct wide round_beside(const struct wide_call *site, struct wide x)
{
    if (x.change == 0 || x.base == 0)
        return wide_exact(rintl(wide_value_of(x)));
    return wide_floor(wide_add(x, wide_exact(0.5L), site->snaps), site->snaps);
}

static const struct function functions[] = {
    {.name = "abs", .parameters = {"x"}, .op = EXPR_ABS},
    {.name = "float", .parameters = {"x"}, .op = EXPR_FLOAT},
    {.name = "isnan", .parameters = {"x"}, .op = EXPR_IS_NAN},
    {.name = "min", .parameters = {"a", "b"}, .takes_more = true, .op = EXPR_MIN},
    {.name = "max", .parameters = {"a", "b"}, .takes_more = true, .op = EXPR_MAX},
    {.name = "mod", .parameters = {"a", "b"}, .op = EXPR_MODULO},
    {.name = "pow", .parameters = {"a", "b"}, .op = EXPR_POWER},
    {.name = "where", .parameters = {"condition", "a", "b"}, .op = EXPR_WHERE},
    {.name = "sign",
     .parameters = {"x"},
     .cost = 3,
     .ulps = NO_ROUNDING,
     .levels = NO_LEVELS,
     .domain = ALL_REALS,
     .range = {-1, 1, false},
     .log_size = STAYS_IN_RANGE,
     .variation = VARIES_SLOWLY,
     .zeros = ZEROS_OF_ARGUMENTS,
     .breaks = {{"x", FEATURE_AT_ZERO, FEATURE_JUMP}},
     .derivatives = {"0"},
     .value.of_one = sign,
     .wide.of_one = wide_sign,
     .enclose = enclose_monotonic,
     .beside = sign_beside},
    {FROM_LIBM(floor), .cost = 2, .ulps = NO_ROUNDING, .levels = NO_LEVELS, .domain = ALL_REALS,
     .range = ALL_REALS, .log_size = STAYS_IN_RANGE, .variation = VARIES_IN_STEPS,
     .zeros = ZEROS_ELSEWHERE, .breaks = {{"x", FEATURE_AT_INTEGERS, FEATURE_JUMP}},
     .derivatives = {"0"}, .enclose = enclose_monotonic, .beside = floor_beside},
    {FROM_LIBM(ceil), .cost = 2, .ulps = NO_ROUNDING, .levels = NO_LEVELS, .domain = ALL_REALS,
     .range = ALL_REALS, .log_size = STAYS_IN_RANGE, .variation = VARIES_IN_STEPS,
     .zeros = ZEROS_ELSEWHERE, .breaks = {{"x", FEATURE_AT_INTEGERS, FEATURE_JUMP}},
     .derivatives = {"0"}, .enclose = enclose_monotonic, .beside = ceil_beside},
    {.name = "round",
     .parameters = {"x"},
     .cost = 4,
     .ulps = NO_ROUNDING,
     .levels = NO_LEVELS,
     .domain = ALL_REALS,
     .range = ALL_REALS,
     .log_size = STAYS_IN_RANGE,
     .variation = VARIES_IN_STEPS,
     .zeros = ZEROS_ELSEWHERE,
     .breaks = {{"x - 0.5", FEATURE_AT_INTEGERS, FEATURE_JUMP}},
     .derivatives = {"0"},
     .value.of_one = rint,
     .wide.of_one = rintl,
     .enclose = enclose_monotonic,
     .beside = round_beside},
};

const struct function_family arithmetic_family = {"daemon/formula/functions/arithmetic.cuh",
                                                  functions, COUNT_OF(functions)};
