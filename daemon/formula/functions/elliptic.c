/* Legendre's elliptic integrals. Their derivatives in m are written with Carlson's R_D, as the
 * usual forms are 0/0 at m = 0. */
#include "daemon/formula/functions/bessel.h"

#include "daemon/formula/functions/elliptic.cuh"

/* Beside m = 1 the change is all of 1 - m. */
static struct wide complete_beside(const struct wide_call *site, struct wide m)
{
    if (m.base != 1 || !(m.change < 0 && m.change >= -ELLIPTIC_NEAR_ONE))
        return wide_by_slope(site, m);
    return wide_plain(
        wide_elliptic_near_one(-m.change, site->function->wide.of_one == wide_ellipe));
}

static struct interval enclose_carlson(const struct function *function, const struct interval *xyz)
{
    struct interval box[] = {clipped(xyz[0], 0, INFINITY), clipped(xyz[1], 0, INFINITY), xyz[2]};
    return or_nan(enclose_monotonic(function, box), xyz[0].lower < 0 || xyz[1].lower < 0);
}

#define ELLIPTIC .levels = NO_LEVELS, .log_size = STAYS_IN_RANGE, .variation = VARIES_SLOWLY
#define COMPLETE(f)                                                                                \
    FROM_NUM(f, of_one), ELLIPTIC, .parameters = {"m"}, .cost = 70, .ulps = {5, 5},                \
                                   .domain = {-INFINITY, 1, false}, .zeros = ZEROS_NONE,           \
                                   .breaks = NO_BREAKS, .enclose = enclose_monotonic,              \
                                   .beside = complete_beside

/* In phi it is a line and a ripple, which has a corner or a pole at cos(phi) = 0 if m is 1. */
#define INCOMPLETE(f, effect)                                                                      \
    FROM_NUM(f, of_two), ELLIPTIC,                                                                 \
        .parameters = {"phi", "m"}, .cost = 600, .ulps = {8, 9}, .domain = {-INFINITY, 1, false},  \
        .range = ALL_REALS, .zeros = ZEROS_ELSEWHERE,                                              \
        .breaks = {{"2*phi", FEATURE_PHASE, FEATURE_SMOOTH},                                       \
                   {"where(m == 1, phi/pi + 0.5, 0.5)", FEATURE_AT_INTEGERS, effect}},             \
        .enclose = enclose_monotonic, .beside = wide_by_slope

#define DELTA_SQUARED "cos(phi)^2 + (1 - m)*sin(phi)^2"
#define HALF_TURNS                                                                                 \
    "k = round(phi/pi); s = sin(phi)*(1 - 2*mod(k, 2)); c2 = cos(phi)^2; d2 = " DELTA_SQUARED ";"

static const struct function functions[] = {
    {COMPLETE(ellipk), .range = {0, INFINITY, false}, .derivatives = {"carlson_rd(0, 1, 1 - m)/6"}},
    {COMPLETE(ellipe), .range = {1, INFINITY, false},
     .derivatives = {"-carlson_rd(0, 1 - m, 1)/6"}},
    {INCOMPLETE(ellipkinc, FEATURE_SINGULAR),
     .derivatives =
         {"1/sqrt(" DELTA_SQUARED ")", HALF_TURNS
          "(where(k == 0, 0, 2*k*carlson_rd(0, 1, 1 - m)) + s^3*carlson_rd(c2, 1, d2))/6"}},
    {INCOMPLETE(ellipeinc, FEATURE_KINK),
     .derivatives =
         {"sqrt(" DELTA_SQUARED ")", HALF_TURNS
          "-(where(k == 0, 0, 2*k*carlson_rd(0, 1 - m, 1)) + s^3*carlson_rd(c2, d2, 1))/6"}},
    {FROM_NUM(carlson_rd, of_three), ELLIPTIC, .is_internal = true, .parameters = {"x", "y", "z"},
     .cost = 500, .ulps = {8, 8}, .domain = {0, INFINITY, false}, .range = {0, INFINITY, false},
     .zeros = ZEROS_NONE, .breaks = {{"x + y", FEATURE_AT_ZERO, FEATURE_SINGULAR}},
     .derivatives = {"carlson_rd(x, y, z)/(2*x + 1e-300)", "carlson_rd(x, y, z)/(2*y + 1e-300)",
                     "1.5*carlson_rd(x, y, z)/z"},
     .lacks_derivative = {true, true, true}, .enclose = enclose_carlson, .beside = wide_by_slope},
};

const struct function_family elliptic_family = {"daemon/formula/functions/elliptic.cuh", functions,
                                                COUNT_OF(functions)};
