/* Riemann's zeta function, and the dilogarithm. */
#include "daemon/formula/functions/functions.h"

#include "daemon/formula/functions/zeta.cuh"

#define ZETA_FALLS_FROM (-2.5) /* its last turn is at -2.717 */

/* Of the wave that it is below -1: DLMF 25.4.2 without its sine. Its logarithm is convex. */
static double zeta_height(double s)
{
    return zeta_growth(-s, num_zeta(1 - s) / M_PI) * (1 + 1e-12);
}

static struct interval enclose_zeta(const struct function *function, const struct interval *s)
{
    struct interval result = INTERVAL_NOTHING, falling = clipped(*s, ZETA_FALLS_FROM, INFINITY);
    if (s->lower < ZETA_FALLS_FROM) {
        struct interval wave = clipped(*s, -INFINITY, ZETA_FALLS_FROM);
        double height = fmax(zeta_height(wave.lower), zeta_height(wave.upper));
        result = clipped(enclose_by_slope(function, &wave, height * (2 + log1p(-wave.lower)), 0),
                         -height, height);
        result = or_nan(result, isinf(s->lower));
    }
    if (is_empty(falling))
        return result;
    result = hull(result, enclose_monotonic(function, &falling));
    return s->lower < 1 && s->upper >= 1 ? hull(result, INTERVAL_EVERYTHING) : result;
}

static struct wide zeta_beside(const struct wide_call *site, struct wide s)
{
    if (s.base != 1 || s.change == 0 || fabsl(s.change) > 1e-7L)
        return wide_by_slope(site, s);
    /* DLMF 25.2.4, with the first constant of Stieltjes. */
    return wide_plain(1 / s.change + NUM_EULER + 0.0728158454836767L * s.change);
}

static struct wide spence_beside(const struct wide_call *site, struct wide x)
{
    if (x.base != 1 || fabsl(x.change) > 1e-7L)
        return wide_by_slope(site, x);
    return wide_plain(-x.change * (1 - x.change * (0.25L - x.change / 9)));
}

static const struct function functions[] = {
    {FROM_NUM(zeta, of_one), .parameters = {"s"}, .cost = 300, .ulps = {10, 10},
     .levels = {{"1", "where(s > 2, zeta_less_one(max(s, 2)), zeta(s) - 1)"}}, .domain = ALL_REALS,
     .range = ALL_REALS,
     .log_size = "where(s < -100, lgamma(1 - s) + s*log(2*pi) + log(abs(sin(pi/2*s))/pi), "
                 "log(abs(zeta(s))))",
     .variation = VARIES_NEAR_ZERO, .zeros = ZEROS_ELSEWHERE,
     .breaks = {{"s - 1", FEATURE_AT_ZERO, FEATURE_SINGULAR},
                {"pi/2*min(s, 0)", FEATURE_PHASE, FEATURE_SMOOTH}},
     .derivatives = {"where(s > -1, 1/((s - 1)^2*1.1^max(s - 2, 0)), 3*exp(lgamma(1 - s) + (s - "
                     "1)*log(2*pi))*(2 + log(1 - s)))"},
     .lacks_derivative = {true}, .enclose = enclose_zeta, .beside = zeta_beside},
    {FROM_NUM(zeta_less_one, of_one), .parameters = {"s"}, .is_internal = true, .cost = 200,
     .ulps = {6, 5}, .levels = NO_LEVELS, .domain = {2, INFINITY, false}, .range = {0, 0.65, false},
     .log_size = "where(s > 200, -s*log(2), log(zeta_less_one(s)))", .variation = VARIES_NEAR_ZERO,
     .zeros = ZEROS_NONE, .breaks = NO_BREAKS, .derivatives = {"1.5*zeta_less_one(s)"},
     .lacks_derivative = {true}, .enclose = enclose_monotonic, .beside = wide_by_slope},
    {FROM_NUM(spence, of_one), .parameters = {"x"}, .cost = 110, .ulps = {6, 5},
     .levels = NO_LEVELS, .domain = {0, INFINITY, false}, .range = {-INFINITY, 1.645, false},
     .log_size = STAYS_IN_RANGE, .variation = VARIES_SLOWLY, .zeros = ZEROS_ELSEWHERE,
     .breaks = NO_BREAKS,
     .derivatives = {"u = 1 - x; is_near = abs(u) < 1e-3; seamless(is_near, -1 - u*(1/2 + u*(1/3 + "
                     "u*(1/4 + u*(1/5 + u*(1/6 + u/7))))), log(x)/u)"},
     .enclose = enclose_monotonic, .beside = spence_beside},
};

const struct function_family zeta_family = {"daemon/formula/functions/zeta.cuh", functions,
                                            COUNT_OF(functions)};
