/* The gamma function and its kin. */
#include "daemon/formula/functions/functions.h"

#include "daemon/formula/functions/gamma.cuh"

#define GAMMA_MINIMUM_AT 1.4616321449683623 /* the positive zero of digamma */
/* Beside its negative zeros, where CUDA's is not relatively accurate. */
#define LGAMMA_ERROR 1e-14

/* Convex on the positive axis. */
static struct interval enclose_positive(const struct function *function, struct interval x)
{
    return enclose_with_turns(function, x, &(double){GAMMA_MINIMUM_AT}, 1);
}

/* A floor under log |gamma| from a negative x up to 0, by the reflection formula. */
static double least_log_size(double x)
{
    double reflected = fmax(scalar_lgamma(1 - x), 0);
    return log(M_PI) - reflected - LGAMMA_ERROR * (1 + reflected);
}

static struct interval enclose_gamma(const struct function *function, const struct interval *x)
{
    struct interval ends = enclose_positive(function, between(x->lower + 0.0, x->upper + 0.0));
    if (x->lower >= 0)
        return ends;
    if (has_whole_number(*x))
        return or_nan(INTERVAL_EVERYTHING, x->lower <= -1);
    return hull(ends, interval_of(copysign(exp(least_log_size(x->lower)), ends.lower)));
}

static struct interval enclose_lgamma(const struct function *function, const struct interval *x)
{
    struct interval ends = enclose_positive(function, *x);
    if (x->lower >= 0)
        return ends;
    return hull(ends, between(least_log_size(x->lower),
                              has_whole_number(*x) ? INFINITY : ends.upper + LGAMMA_ERROR));
}

static long double wide_lgamma(long double x)
{
    return lgammal_r(x, &(int){0});
}

bool wide_is_beside_pole_of_gamma(struct wide x)
{
    return x.base < 0 && x.base == rintl(x.base) && x.change != 0;
}

static struct wide gamma_beside(const struct wide_call *site, struct wide x)
{
    if (!wide_is_beside_pole_of_gamma(x))
        return wide_by_slope(site, x);
    long double sine = cosl(M_PIl * x.base) * sinl(M_PIl * x.change);
    return wide_plain(M_PIl / (sine * tgammal(1 - x.base - x.change)));
}

static struct wide lgamma_beside(const struct wide_call *site, struct wide x)
{
    if (!wide_is_beside_pole_of_gamma(x))
        return wide_by_slope(site, x);
    long double sine = fabsl(sinl(M_PIl * x.change));
    return wide_plain(logl(M_PIl / sine) - wide_lgamma(1 - x.base - x.change));
}

static const struct function functions[] = {
    {.name = "gamma",
     .parameters = {"x"},
     .of_complex = "exp(loggamma(x))",
     .cost = 300,
     .ulps = {12, 10},
     .levels = NO_LEVELS,
     .domain = ALL_REALS,
     .range = ALL_REALS,
     .log_size = "lgamma(x)",
     .variation = VARIES_NEAR_ZERO,
     .zeros = ZEROS_NONE,
     .breaks = {POLES_OF_GAMMA("x")},
     .derivatives = {"gamma(x)*digamma(x)"},
     .value.of_one = tgamma,
     .wide.of_one = tgammal,
     .enclose = enclose_gamma,
     .beside = gamma_beside},
    {.name = "lgamma",
     .parameters = {"x"},
     .cost = 200,
     .ulps = {8, 6},
     .levels = NO_LEVELS,
     .domain = ALL_REALS,
     .range = ALL_REALS,
     .log_size = STAYS_IN_RANGE,
     .variation = VARIES_SLOWLY,
     .zeros = ZEROS_ELSEWHERE,
     .breaks = {POLES_OF_GAMMA("x")},
     .derivatives = {"digamma(x)"},
     .value.of_one = scalar_lgamma,
     .wide.of_one = wide_lgamma,
     .enclose = enclose_lgamma,
     .beside = lgamma_beside},
    {.name = "gammaln", .parameters = {"x"}, .definition = "lgamma(x)"},
    {.name = "loggamma",
     .parameters = {"x"},
     .definition = "where(x < 0, nan, lgamma(x))",
     .of_complex = "a = real(x); b = imag(x); complex(loggamma_real(a, b), loggamma_imag(a, b))"},
};

const struct function_family gamma_family = {"daemon/formula/functions/gamma.cuh", functions,
                                             COUNT_OF(functions)};
