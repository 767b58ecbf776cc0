/* The classical orthogonal polynomials. */
#include "daemon/formula/functions/bessel.h"

#include "daemon/formula/functions/polynomial.cuh"

/* Encloses one polynomial over a stretch of its zone of zeros. */
typedef struct interval zone_encloser(const struct function *function,
                                      const struct interval *arguments);

/* For one degree. Outside the zone that holds its zeros, a polynomial is monotonic. */
static struct interval enclose_by_zones(const struct function *function,
                                        const struct interval *arguments, struct interval zone,
                                        zone_encloser *enclose_zone)
{
    unsigned last = function_arity(function) - 1;
    struct interval box[MAX_ARITY] = {arguments[0], arguments[1]}, x = arguments[last];
    struct interval parts[] = {clipped(x, zone.lower, zone.upper),
                               clipped(x, -INFINITY, zone.lower), clipped(x, zone.upper, INFINITY)};
    struct interval result = INTERVAL_NOTHING;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        box[last] = parts[i];
        if (!is_empty(box[last]))
            result = hull(result, (i == 0 ? enclose_zone : enclose_monotonic)(function, box));
    }
    return result;
}

/* For several degrees, given a bound on them all. */
static struct interval within(double size)
{
    return or_nan(size < INFINITY ? between(-2 * size, 2 * size) : INTERVAL_EVERYTHING, true);
}

/* Bernstein's bounds on the size (DLMF 18.14.7) and on the slope, and Markov's. */
static struct interval enclose_legendre_zone(const struct function *function,
                                             const struct interval *nx)
{
    double n = fabs(nx[0].lower + 0.5) - 0.5, outer = magnitudes(nx[1]).upper;
    double sine = sqrt((1 - outer) * (1 + outer));
    return enclose_wave(function, nx, fmin(1, sqrt(2 / (M_PI * (n + 0.5) * sine))),
                        fmin(n / sine, n * (n + 1) / 2));
}

static struct interval enclose_legendre(const struct function *function, const struct interval *nx)
{
    if (!is_one_whole_number(nx[0]) || magnitudes(nx[0]).upper > ANY_ORDER)
        return within(
            num_eval_legendre(ceil(magnitudes(nx[0]).upper), fmax(1, magnitudes(nx[1]).upper)));
    return enclose_by_zones(function, nx, between(-1, 1), enclose_legendre_zone);
}

/* Sonin's function H^2 + H'^2/(2n), which grows with |x|, bounds both the value and the slope. */
static double hermite_height(double n, double x)
{
    return n > 0 ? hypot(num_eval_hermite(n, x), sqrt(2 * n) * num_eval_hermite(n - 1, x)) : 1;
}

static struct interval enclose_hermite_zone(const struct function *function,
                                            const struct interval *nx)
{
    double n = nx[0].lower, height = hermite_height(n, magnitudes(nx[1]).upper);
    return enclose_wave(function, nx, height, sqrt(2 * n) * height);
}

static struct interval enclose_hermite(const struct function *function, const struct interval *nx)
{
    struct interval n = whole_numbers_in(nx[0], 0);
    double edge = sqrt(2 * n.upper + 1);
    if (n.may_be_nan || n.upper > POLYNOMIAL_MAX_DEGREE)
        return within(num_eval_hermite(n.upper, fmax(edge, magnitudes(nx[1]).upper)));
    return enclose_by_zones(function, nx, between(-edge, edge), enclose_hermite_zone);
}

/* For x >= 0, Sonin's function L^2 + x L'^2/n falls and then rises, so it is largest at an end. */
static double laguerre_height(double n, double alpha, struct interval x)
{
    double height = n == 0;
    for (int end = 0; n > 0 && end < 2; end++) {
        double at = end ? x.upper : x.lower;
        height += hypot(num_eval_genlaguerre(n, alpha, at),
                        sqrt(at / n) * num_eval_genlaguerre(n - 1, alpha + 1, at));
    }
    return height;
}

static struct interval enclose_laguerre_zone(const struct function *function,
                                             const struct interval *nax)
{
    double n = nax[0].lower, alpha = nax[1].lower;
    return enclose_wave(function, nax, laguerre_height(n, alpha, nax[2]),
                        laguerre_height(n - 1, alpha + 1, nax[2]));
}

static struct interval enclose_laguerre(const struct function *function, const struct interval *nax)
{
    struct interval n = nax[0], alpha = nax[1];
    if (!is_one_whole_number(n) || n.upper > POLYNOMIAL_MAX_DEGREE || !(alpha.lower > -1) ||
        alpha.lower < alpha.upper) {
        /* All its terms are positive left of zero, and grow with the degree and with alpha. */
        struct interval any = within(num_eval_genlaguerre(
            fmax(floor(n.upper), 0), fmax(alpha.upper, 0), -magnitudes(nax[2]).upper));
        any.may_be_nan =
            !is_one_whole_number(n) || n.upper > POLYNOMIAL_MAX_DEGREE || !(alpha.lower > -1);
        return any;
    }
    if (n.lower < 0)
        return interval_of(0);
    return enclose_by_zones(function, nax, between(0, 4 * n.lower + 2 * alpha.lower + 2),
                            enclose_laguerre_zone);
}

/* Each has a rough phase over the zone of its zeros, or a high degree would pass for noise. */
#define POLYNOMIAL_SHAPE                                                                           \
    .cost = 50, .levels = NO_LEVELS, .domain = ALL_REALS, .range = ALL_REALS,                      \
    .log_size = STAYS_IN_RANGE, .variation = VARIES_SLOWLY, .zeros = ZEROS_ELSEWHERE,              \
    .beside = wide_by_slope

static const struct function functions[] = {
    {FROM_NUM(eval_legendre, of_two), POLYNOMIAL_SHAPE, .parameters = {"n", "x"},
     .max_order = ANY_ORDER, .costliest_order = LEGENDRE_LARGE_DEGREE, .ulps = {4, 6},
     .breaks = {{"(n + 0.5)*asin(max(-1, min(x, 1)))", FEATURE_PHASE, FEATURE_SMOOTH}},
     /* DLMF 14.10.5, and its series about the ends, where that is 0/0. */
     .derivatives =
         {"nan", "l = abs(n + 0.5) - 0.5; N = l*(l + 1); t = (1 - abs(x))/2;"
                 "s4 = 1 - t*(N/72 - 1)*(1 - t*(N/90 - 1)*(1 - t*(N/110 - 1)));"
                 "s3 = 1 - t*(N/30 - 1)*(1 - t*(N/42 - 1)*(1 - t*(N/56 - 1)*s4));"
                 "s2 = 1 - t*(N/6 - 1)*(1 - t*(N/12 - 1)*(1 - t*(N/20 - 1)*s3));"
                 "where(N*abs(t) <= 1, (1 - 2*(x < 0)*mod(l + 1, 2))*N/2*(1 - t*(N/2 - 1)*s2),"
                 "      n*(eval_legendre(n - 1, x) - x*eval_legendre(n, x))/((1 - x)*(1 + x)))"},
     .enclose = enclose_legendre},
    {FROM_NUM(eval_hermite, of_two), POLYNOMIAL_SHAPE, .parameters = {"n", "x"},
     .max_order = POLYNOMIAL_MAX_DEGREE, .ulps = {2, 2},
     .breaks = {{"max(-1, min(x/sqrt(2*abs(n) + 1), 1))*(2*n + 1)", FEATURE_PHASE, FEATURE_SMOOTH}},
     .derivatives = {"nan", "2*n*eval_hermite(max(n - 1, 0), x)"}, .enclose = enclose_hermite},
    {FROM_NUM(eval_genlaguerre, of_three), POLYNOMIAL_SHAPE, .parameters = {"n", "alpha", "x"},
     .max_order = POLYNOMIAL_MAX_DEGREE, .ulps = {3, 3},
     .breaks = {{"alpha + 1", FEATURE_AT_ZERO, FEATURE_SINGULAR},
                {"2*sqrt(abs(n)*max(0, min(x - alpha, 4*n + 4*sqrt(abs(n*alpha)))))", FEATURE_PHASE,
                 FEATURE_SMOOTH}},
     .derivatives =
         {"nan",
          "(2 + log(abs(n) + 1))*(abs(eval_genlaguerre(n, alpha, x)) +"
          "abs(eval_genlaguerre(n - 1, alpha, x)) + abs(eval_genlaguerre(n - 1, alpha + 1, x)))",
          "-eval_genlaguerre(n - 1, alpha + 1, x)"},
     .lacks_derivative = {false, true}, .enclose = enclose_laguerre},
};

const struct function_family polynomial_family = {"daemon/formula/functions/polynomial.cuh",
                                                  functions, COUNT_OF(functions)};
