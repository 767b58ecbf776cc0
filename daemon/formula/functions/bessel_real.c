/* Bessel functions of real order, and the spherical ones. */
#include "daemon/formula/functions/bessel.h"

#include "daemon/formula/functions/bessel_spherical.cuh"

/* Bounds both kinds. It grows with the size of the order, and falls with x (Nicholson's formula).
 */
static double modulus(double v, double x)
{
    return hypot(num_jv(v, x), num_yv(v, x));
}

/* From x = 0 up. By DLMF 10.6.1 the next modulus bounds the slope in x. The slope in the order is
 * at most 1 + pi times that, as the phase moves no faster than pi and the modulus is log-convex. */
static struct interval enclose_cylinder_wave(const struct function *function, struct interval v,
                                             struct interval x)
{
    double order = magnitudes(v).upper, height = modulus(order, x.lower);
    double next = modulus(order + 1, x.lower), slope = next;
    if (function->value.of_two == num_jv && (v.lower >= 0 || is_one_whole_number(v))) {
        /* Landau's bound in the order (J. London Math. Soc. 61), and DLMF 10.6.2. */
        height = fmin(height, fmin(1, 0.675 / cbrt(magnitudes(v).lower)));
        slope = fmin(slope, 1 + (order > 0 ? order / x.lower : 0));
    }
    slope = v.lower < v.upper ? hypot(slope, (1 + M_PI) * next) : slope;
    return enclose_wave(function, (struct interval[]){v, x}, height, slope);
}

/* From x = 0 up. Before the turning point x = v, both kinds are monotonic in each argument, and Y
 * is so until its first zero, which is more than 0.89 further. */
static struct interval enclose_cylinder(const struct function *function, struct interval v,
                                        struct interval x)
{
    if (is_unbounded(v))
        return or_nan(INTERVAL_EVERYTHING, true);
    bool is_y = function->value.of_two == num_yv;
    if (v.lower == v.upper && v.lower < 0 && is_whole(2 * v.lower)) { /* DLMF 10.4.7 and 10.4.8 */
        struct phasor turn = phasor_at_half_turns(-v.lower);
        const struct function *other = function_named(is_y ? "jv" : "yv");
        struct interval mirrored =
            enclose_cylinder(turn.sine == 0 ? function : other, negated(v), x);
        return turn.cosine + (is_y ? turn.sine : -turn.sine) < 0 ? negated(mirrored) : mirrored;
    }
    double turning_point = v.lower + (is_y ? 0.89 : 0);
    if (v.lower < 0 || x.lower >= turning_point)
        return enclose_cylinder_wave(function, v, x);
    struct interval before =
        enclose_monotonic(function, (struct interval[]){v, clipped(x, 0, turning_point)});
    if (is_y && fmin(x.upper, turning_point) > 0.5) /* where errors are in units of the height */
        before = between(before.lower - 1e-14, before.upper + 1e-14);
    return x.upper <= turning_point
               ? before
               : hull(before,
                      enclose_cylinder_wave(function, v, clipped(x, turning_point, INFINITY)));
}

static struct interval enclose_yv(const struct function *function, const struct interval *vx)
{
    return enclose_cylinder(function, vx[0], vx[1]);
}

/* Left of zero it is real for whole orders alone. */
static struct interval enclose_jv(const struct function *function, const struct interval *vx)
{
    struct interval v = vx[0], x = vx[1], result = INTERVAL_NOTHING;
    if (x.upper >= 0)
        result = enclose_cylinder(function, v, clipped(x, 0, INFINITY));
    if (x.lower >= 0)
        return result;
    if (!is_one_whole_number(v))
        return or_nan(has_whole_number(v) ? hull(result, between(-1, 1)) : result, true);
    struct interval left = enclose_cylinder(function, v, clipped(negated(x), 0, INFINITY));
    return hull(result, parity_sign(v.lower) < 0 ? negated(left) : left);
}

/* From x = 0 up. Each is monotonic in both arguments up to x = n + 1/2, but for j_0, which falls.
 */
static struct interval enclose_spherical_right(const struct function *function, struct interval n,
                                               struct interval x)
{
    bool is_j = function->value.of_two == num_spherical_jn;
    double turning_point = n.lower + 0.5;
    struct interval result = INTERVAL_NOTHING;
    if (x.lower < turning_point)
        result = enclose_monotonic(function, (struct interval[]){n, clipped(x, 0, turning_point)});
    if (x.upper < turning_point)
        return result;
    x = clipped(x, turning_point, INFINITY);
    double height = hypot(num_spherical_jn(n.upper, x.lower), num_spherical_yn(n.upper, x.lower));
    double slope =
        hypot(num_spherical_jn(n.upper + 1, x.lower), num_spherical_yn(n.upper + 1, x.lower));
    return hull(result,
                enclose_wave(function, (struct interval[]){n, x}, is_j ? fmin(height, 1) : height,
                             n.lower < n.upper ? INFINITY : slope));
}

static struct interval enclose_spherical(const struct function *function, const struct interval *nx)
{
    struct interval n = whole_numbers_in(nx[0], 0), x = nx[1], result = INTERVAL_NOTHING;
    if (n.upper >= 0x1p52) /* whose parity is lost */
        return or_nan(function->range, true);
    if (!is_empty(n) && x.upper >= 0)
        result = enclose_spherical_right(function, n, clipped(x, 0, INFINITY));
    if (!is_empty(n) && x.lower < 0) {
        struct interval left =
            enclose_spherical_right(function, n, clipped(negated(x), 0, INFINITY));
        bool is_odd = (parity_sign(n.lower) < 0) == (function->value.of_two == num_spherical_jn);
        result = hull(result, n.lower < n.upper ? hull(left, negated(left))
                              : is_odd          ? negated(left)
                                                : left);
    }
    return or_nan(result, n.may_be_nan);
}

static struct wide cylinder_beside(const struct wide_call *site, struct wide x)
{
    return bessel_wave_beside(site, x, (struct bessel_kinds){wide_jv, wide_yv, 0});
}

static struct wide spherical_beside(const struct wide_call *site, struct wide x)
{
    return bessel_wave_beside(site, x,
                              (struct bessel_kinds){wide_spherical_jn, wide_spherical_yn, 0.5L});
}

/* `far` holds where the function has left the range of doubles, before its turning point. */
#define LOG_SIZE(call, order, far)                                                                 \
    BESSEL_LOGS(order, "sqrt((a - x)*(a + x))")                                                    \
    "size = abs(" call                                                                             \
    "); where(abs(x) >= a || x == 0 || size > 1e-300 && size < 1e300, log(size), " far ")"

/* Of J times the cosine or the sine of pi v, and Y times the other. */
#define REFLECTED(y_share) "where(" y_share " == 0, first, second + log(2/pi*abs(" y_share ")))"

// clang-format off
/* It ends at the turning point. Were it endless, a tail would be summed without that. */
#define WAVE_IN_ORDER {"pi/2*min(v, abs(x))", FEATURE_PHASE, FEATURE_SMOOTH}
/* Before it, a large order leaves no sign of the wave that is to come. */
#define TURNING_POINT(v) {"(abs(x) - abs(" v "))/cbrt(abs(" v ") + 1)", FEATURE_STEEP, FEATURE_SMOOTH}
// clang-format on
#define BESSEL_WAVE                                                                                \
    .levels = NO_LEVELS, .variation = VARIES_AS_DAMPED_WAVE, .zeros = ZEROS_ELSEWHERE

static const struct function functions[] = {
    {FROM_NUM(jv, of_two), BESSEL_WAVE, .parameters = {"v", "x"}, .cost = 2500, .ulps = {10, 12},
     .domain = ALL_REALS, .range = ALL_REALS,
     .log_size = LOG_SIZE("jv(v, x)", "v", REFLECTED("sin(pi*(min(v, 0) - round(min(v, 0))))")),
     .breaks = {STEEP_ORDER,
                WAVE_IN_ORDER,
                TURNING_POINT("v"),
                {"where(v == round(v), 1, x)", FEATURE_AT_ZERO, FEATURE_SINGULAR}},
     .derivatives = {"(2 + " BESSEL_ORDER_SLOPE ")*(abs(jv(v, x)) + abs(jv(v + 1, x)) +"
                     "where(v < 0, abs(yv(v, abs(x))), 0))",
                     "(jv(v - 1, x) - jv(v + 1, x))/2"},
     .lacks_derivative = {true}, .enclose = enclose_jv, .beside = cylinder_beside},
    {FROM_NUM(yv, of_two), BESSEL_WAVE, .parameters = {"v", "x"}, .cost = 2500, .ulps = {10, 12},
     .domain = {0, INFINITY, false}, .range = ALL_REALS,
     .log_size =
         LOG_SIZE("yv(v, x)", "v", REFLECTED("sin(pi*(min(v, 0) - floor(min(v, 0)) - 0.5))")),
     .breaks = {STEEP_ORDER, WAVE_IN_ORDER, TURNING_POINT("v")},
     .derivatives = {"(2 + " BESSEL_ORDER_SLOPE ")*(abs(jv(v, x)) + abs(yv(v, x)))",
                     "(yv(v - 1, x) - yv(v + 1, x))/2"},
     .lacks_derivative = {true}, .enclose = enclose_yv, .beside = cylinder_beside},
    {FROM_NUM(spherical_jn, of_two), BESSEL_WAVE, .parameters = {"n", "x"}, .max_order = ANY_ORDER,
     .costliest_order = BESSEL_LARGE_ORDER, .cost = 400, .ulps = {6, 8}, .domain = ALL_REALS,
     .range = {-1, 1, false},
     .log_size = LOG_SIZE("spherical_jn(n, x)", "n + 0.5", "first + log(pi/2/abs(x))/2"),
     .breaks = {TURNING_POINT("n")},
     .derivatives =
         {"nan", "(n*spherical_jn(max(n - 1, 0), x) - (n + 1)*spherical_jn(n + 1, x))/(2*n + 1)"},
     .enclose = enclose_spherical, .beside = spherical_beside},
    {FROM_NUM(spherical_yn, of_two), BESSEL_WAVE, .parameters = {"n", "x"}, .max_order = ANY_ORDER,
     .costliest_order = BESSEL_LARGE_ORDER, .cost = 150, .ulps = {6, 8}, .domain = ALL_REALS,
     .range = ALL_REALS,
     .log_size = LOG_SIZE("spherical_yn(n, x)", "n + 0.5", "second - log(pi/2*abs(x))/2"),
     .breaks = {TURNING_POINT("n"), {"x", FEATURE_AT_ZERO, FEATURE_SINGULAR}},
     .derivatives = {"nan", "n/x*spherical_yn(n, x) - spherical_yn(n + 1, x)"},
     .enclose = enclose_spherical, .beside = spherical_beside},
};

const struct function_family bessel_real_family = {"daemon/formula/functions/bessel_spherical.cuh",
                                                   functions, COUNT_OF(functions)};
