/* Exponentials, logarithms, roots and the hyperbolic functions. */
#include "daemon/formula/functions/functions.h"

static struct wide exp_beside(const struct wide_call *site, struct wide x)
{
    if (fabsl(x.change) > 0.25L)
        return wide_at_value(site, x);
    long double base = expl(x.base);
    return wide_changed(site, x, base, base * expm1l(x.change));
}

/* To any base. */
static struct wide log_beside(const struct wide_call *site, struct wide x)
{
    if (x.base <= 0)
        return wide_at_value(site, x);
    return wide_changed(site, x, wide_call_at(site, x.base),
                        log1pl(x.change / x.base) * wide_call_at(site, M_El));
}

static struct wide log1p_beside(const struct wide_call *site, struct wide x)
{
    if (x.base == 0 || x.change == 0)
        return wide_by_slope(site, x);
    const struct wide_call logarithm = {function_named("log"), .snaps = site->snaps};
    return log_beside(&logarithm, wide_add(x, wide_exact(1), site->snaps));
}

static struct wide sqrt_beside(const struct wide_call *site, struct wide x)
{
    if (x.base <= 0)
        return wide_at_value(site, x);
    long double base = sqrtl(x.base);
    long double rise = x.change - (site->snaps ? 0 : wide_product_excess(base, base, x.base));
    return wide_changed(site, x, base, rise / (sqrtl(wide_value_of(x)) + base));
}

static struct wide cosh_beside(const struct wide_call *site, struct wide x)
{
    if (x.base != 0)
        return wide_by_slope(site, x);
    long double half = sinhl(x.change / 2);
    return wide_changed(site, x, 1, 2 * half * half);
}

static struct wide acosh_beside(const struct wide_call *site, struct wide x)
{
    return x.base == 1 ? wide_plain(2 * asinhl(sqrtl(x.change / 2))) : wide_by_slope(site, x);
}

static struct wide atanh_beside(const struct wide_call *site, struct wide x)
{
    if (fabsl(x.base) != 1 || x.change == 0)
        return wide_by_slope(site, x);
    long double inwards = -x.base * x.change;
    return wide_plain(x.base * logl((2 - inwards) / inwards) / 2);
}

/* The complex roots and inverse functions follow Kahan, "Branch Cuts for Complex Elementary
 * Functions" (1987). lower/complex.c has the internal functions that they use. */
static const struct function functions[] = {
    {FROM_LIBM(exp),
     .of_complex = "a = real(x); b = imag(x); complex(exp(a)*cos(b), exp(a)*sin(b))", .cost = 20,
     .ulps = {4, 1}, .levels = {{"1", "expm1(x)"}}, .domain = ALL_REALS,
     .range = {0, INFINITY, false}, .log_size = "x", .variation = VARIES_NEAR_ZERO,
     .zeros = ZEROS_NONE, .breaks = NO_BREAKS, .derivatives = {"exp(x)"},
     .enclose = enclose_monotonic, .beside = exp_beside},
    {FROM_LIBM(log),
     .of_complex = "a = real(x); b = imag(x); far = log(abs(x));"
                   "size = where(vanishes(a) || vanishes(b), far,"
                   "  t = where(abs(a) < abs(b), (b - 1)*(b + 1) + a*a, (a - 1)*(a + 1) + b*b);"
                   "  seamless(abs(t) < 0.5, log1p(t)/2, far));"
                   "complex(size, arg(x))",
     .cost = 35, .ulps = {4, 1}, .levels = NO_LEVELS, .domain = {0, INFINITY, false},
     .range = ALL_REALS, .log_size = STAYS_IN_RANGE, .variation = VARIES_SLOWLY,
     .zeros = ZEROS_ELSEWHERE, .breaks = NO_BREAKS, .derivatives = {"1/x"},
     .enclose = enclose_monotonic, .beside = log_beside},
    {FROM_LIBM(sqrt),
     .of_complex =
         "a = real(x); b = imag(x); s = where(is_negative(b), -1.0, 1.0);"
         "where(vanishes(b), t = sqrt(abs(a)); where(a < 0, complex(0, s*t), complex(t, b)),"
         "  t = sqrt(0.5*abs(x) + 0.5*where(a < 0, -a, a)); u = seamless(t == 0, b, 0.5*b/t);"
         "  where(a < 0, complex(s*u, s*t), complex(t, u)))",
     .cost = 10, .ulps = {1, 1}, .levels = NO_LEVELS, .domain = {0, INFINITY, false},
     .range = {0, INFINITY, false}, .log_size = STAYS_IN_RANGE, .variation = VARIES_GENTLY,
     .zeros = ZEROS_OF_ARGUMENTS, .breaks = NO_BREAKS, .derivatives = {"0.5/sqrt(x)"},
     .enclose = enclose_monotonic, .beside = sqrt_beside},
    {.name = "ln", .parameters = {"x"}, .definition = "log(x)", .of_complex = "log(x)"},
    {FROM_LIBM(expm1),
     .of_complex = "a = real(x); b = imag(x);"
                   "complex(expm1(a)*cos(b) - 2*sin(b/2)^2, exp(a)*sin(b))",
     .cost = 25, .ulps = {4, 1}, .levels = {{"-1", "exp(x)"}}, .domain = ALL_REALS,
     .range = {-1, INFINITY, false}, .log_size = "where(x > 700, x, log(abs(expm1(x))))",
     .variation = VARIES_NEAR_ZERO, .zeros = ZEROS_OF_ARGUMENTS, .breaks = NO_BREAKS,
     .derivatives = {"exp(x)"}, .enclose = enclose_monotonic, .beside = wide_by_slope},
    {FROM_LIBM(log1p),
     .of_complex = "a = real(x); b = imag(x); w = complex(1 + a, b); t = a*(2 + a) + b*b;"
                   "complex(seamless(abs(t) < 0.5, log1p(t)/2, log(abs(w))), arg(w))",
     .cost = 40, .ulps = {4, 1}, .levels = NO_LEVELS, .domain = {-1, INFINITY, false},
     .range = ALL_REALS, .log_size = STAYS_IN_RANGE, .variation = VARIES_SLOWLY,
     .zeros = ZEROS_OF_ARGUMENTS, .breaks = NO_BREAKS, .derivatives = {"1/(1 + x)"},
     .enclose = enclose_monotonic, .beside = log1p_beside},
    {FROM_LIBM(log2), .of_complex = "w = log(x); complex(real(w)/log(2), imag(w)/log(2))",
     .cost = 40, .ulps = {4, 1}, .levels = NO_LEVELS, .domain = {0, INFINITY, false},
     .range = ALL_REALS, .log_size = STAYS_IN_RANGE, .variation = VARIES_SLOWLY,
     .zeros = ZEROS_ELSEWHERE, .breaks = NO_BREAKS, .derivatives = {"1/(x*log(2))"},
     .enclose = enclose_monotonic, .beside = log_beside},
    {FROM_LIBM(log10), .of_complex = "w = log(x); complex(real(w)/log(10), imag(w)/log(10))",
     .cost = 40, .ulps = {4, 1}, .levels = NO_LEVELS, .domain = {0, INFINITY, false},
     .range = ALL_REALS, .log_size = STAYS_IN_RANGE, .variation = VARIES_SLOWLY,
     .zeros = ZEROS_ELSEWHERE, .breaks = NO_BREAKS, .derivatives = {"1/(x*log(10))"},
     .enclose = enclose_monotonic, .beside = log_beside},
    {FROM_LIBM(cbrt), .cost = 30, .ulps = {4, 1}, .levels = NO_LEVELS, .domain = ALL_REALS,
     .range = ALL_REALS, .log_size = STAYS_IN_RANGE, .variation = VARIES_GENTLY,
     .zeros = ZEROS_OF_ARGUMENTS, .breaks = {{"x", FEATURE_AT_ZERO, FEATURE_SINGULAR}},
     .derivatives = {"1/(3*cbrt(x)^2)"}, .enclose = enclose_monotonic, .beside = wide_by_slope},
    {.name = "hypot",
     .parameters = {"a", "b"},
     .takes_more = true,
     .cost = 25,
     .ulps = {4, 2},
     .levels = NO_LEVELS,
     .domain = ALL_REALS,
     .range = {0, INFINITY, false},
     .log_size = STAYS_IN_RANGE,
     .variation = VARIES_SLOWLY,
     .zeros = ZEROS_OF_ARGUMENTS,
     .breaks = {{"a", FEATURE_AT_ZERO, FEATURE_KINK}, {"b", FEATURE_AT_ZERO, FEATURE_KINK}},
     .derivatives = {"a/hypot(a, b)", "b/hypot(a, b)"},
     .value.of_two = hypot,
     .wide.of_two = hypotl,
     .enclose = enclose_even,
     .beside = wide_at_value},
    {FROM_LIBM(sinh),
     .of_complex = "a = real(x); b = imag(x); complex(sinh(a)*cos(b), cosh(a)*sin(b))", .cost = 45,
     .ulps = {4, 2}, .levels = NO_LEVELS, .domain = ALL_REALS, .range = ALL_REALS,
     .log_size = "where(abs(x) > 700, abs(x) - log(2), log(abs(sinh(x))))",
     .variation = VARIES_NEAR_ZERO, .zeros = ZEROS_OF_ARGUMENTS, .breaks = NO_BREAKS,
     .derivatives = {"cosh(x)"}, .enclose = enclose_monotonic, .beside = wide_by_slope},
    {FROM_LIBM(cosh),
     .of_complex = "a = real(x); b = imag(x); complex(cosh(a)*cos(b), sinh(a)*sin(b))", .cost = 35,
     .ulps = {4, 1}, .levels = {{"1", "2*sinh(x/2)^2"}}, .domain = ALL_REALS,
     .range = {1, INFINITY, false}, .log_size = "abs(x) + log1p(exp(-2*abs(x))) - log(2)",
     .variation = VARIES_NEAR_ZERO, .zeros = ZEROS_NONE, .breaks = NO_BREAKS,
     .derivatives = {"sinh(x)"}, .enclose = enclose_even, .beside = cosh_beside},
    {FROM_LIBM(tanh),
     .of_complex = "a = real(x); b = imag(x); t = tanh(a); s = 1/cosh(a); c = cos(b)*s;"
                   "d = where(vanishes(b), 1.0, t*t + c*c); complex(t/d, sin(b)*s*c/d)",
     .cost = 40, .ulps = {4, 1},
     .levels = {{"1", "-2/(1 + exp(2*x))"}, {"-1", "2/(1 + exp(-2*x))"}}, .domain = ALL_REALS,
     .range = {-1, 1, false}, .log_size = STAYS_IN_RANGE, .variation = VARIES_NEAR_ZERO,
     .zeros = ZEROS_OF_ARGUMENTS, .breaks = NO_BREAKS, .derivatives = {"1/cosh(x)^2"},
     .enclose = enclose_monotonic, .beside = wide_by_slope},
    {FROM_LIBM(asinh), .of_complex = "over_i(asin(times_i(x)))", .cost = 70, .ulps = {4, 3},
     .levels = NO_LEVELS, .domain = ALL_REALS, .range = ALL_REALS, .log_size = STAYS_IN_RANGE,
     .variation = VARIES_SLOWLY, .zeros = ZEROS_OF_ARGUMENTS, .breaks = NO_BREAKS,
     .derivatives = {"1/hypot(1, x)"}, .enclose = enclose_monotonic, .beside = wide_by_slope},
    {FROM_LIBM(acosh),
     .of_complex =
         "a = real(x); b = imag(x);"
         "m = sqrt(complex(a - 1, b)); p = sqrt(complex(a + 1, b));"
         "complex(asinh(real(m)*real(p) + imag(m)*imag(p)), 2*arg(complex(real(p), imag(m))))",
     .cost = 70, .ulps = {4, 3}, .levels = NO_LEVELS, .domain = {1, INFINITY, false},
     .range = {0, INFINITY, false}, .log_size = STAYS_IN_RANGE, .variation = VARIES_SLOWLY,
     .zeros = ZEROS_ELSEWHERE, .breaks = NO_BREAKS, .derivatives = {"1/(sqrt(x - 1)*sqrt(x + 1))"},
     .enclose = enclose_monotonic, .beside = acosh_beside},
    {FROM_LIBM(atanh),
     .of_complex =
         "a = real(x); b = imag(x);"
         "m = complex(1 - a, b); p = complex(1 + a, b); q = 4*(a/abs(m))/abs(m);"
         "re = seamless(abs(q) < 0.5, log1p(q)/4, log(abs(p)/abs(m))/2);"
         "complex(where(may_vanish(a), signed_as(a == 0, a, re), re), (arg(p) + arg(m))/2)",
     .cost = 60, .ulps = {4, 2}, .levels = NO_LEVELS, .domain = {-1, 1, false}, .range = ALL_REALS,
     .log_size = STAYS_IN_RANGE, .variation = VARIES_SLOWLY, .zeros = ZEROS_OF_ARGUMENTS,
     .breaks = NO_BREAKS, .derivatives = {"1/((1 - x)*(1 + x))"}, .enclose = enclose_monotonic,
     .beside = atanh_beside},
};

const struct function_family exponential_family = {"daemon/formula/functions/exponential.cuh",
                                                   functions, COUNT_OF(functions)};
