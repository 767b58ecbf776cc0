/* Singular points and slow tails, for one item: what adaptive/singular.c does on the host.
 *
 * The side of a singular point away from zero is put off, as a *shore*. It is integrated later in
 * the offset from that point (beside.h), where the loop follows it as it does a pole at zero. */
#ifndef GPUQ_INTEGRATE_SWEEP_ITEM_ENDS_CUH
#define GPUQ_INTEGRATE_SWEEP_ITEM_ENDS_CUH

#include "daemon/integrate/sweep/item_view.cuh"

enum {
    MOST_SHORES = 32,
    CAP_LEVELS = 10,
    EXTRAPOLATE_MAX_TERMS = CAP_LEVELS + 1,
};

typedef double extrapolated;

#include "daemon/quadrature/extrapolate.cuh"

#define SNAP_SHIFT (16 * PANEL_EPSILON) /* derived: the most that snapping moves a point by */
#define BLUNT_SPAN 64.0                 /* in log x, for what follows a blunt watcher; tuned */
#define NEAR_MISS_WIDTH 0x1p-6          /* of a piece that closes in on one, beside its place */
#define HASTY_WIDTH 1e-6                /* tuned: up to there, small steps are the cheaper */
#define CAP_STEP 0x1p48
#define CAP_BEYOND 0x1p24 /* half a step, which is about as far as doubles go on */
/* Derived: such a cap falls at a rate of 2e-4, which a rounded exponent changes by 1e-12. */
#define CAP_MOST_LEVELS 128.0
#define CAP_ROUNDING 1e-12
#define CAP_TREND_SLACK 0.005 /* derived: the square of a logarithm bends the trend by 0.002 */

struct shores {
    int count;
    double origins[MOST_SHORES], reaches[MOST_SHORES];
};

/* `limits` are the item's, in order. */
DEVICE int origin_is_doubtful(double origin, double reach, const double *limits, struct env env)
{
    real x[] = {splat(reach > 0 ? ITEM_NEAREST : -ITEM_NEAREST), splat(origin), splat(REAL_NAN)};
    real found[4];
    if (origin == limits[0] || origin == limits[1]) {
        limits_and_rates(x, env, found);
        x[SWEEP_ORIGIN_RATE] = LANE(found[0], 0) == origin ? found[2] : found[3];
        if (LANE(x[SWEEP_ORIGIN_RATE], 0) != LANE(x[SWEEP_ORIGIN_RATE], 0))
            return 1;
    }
    snapping_is_doubtful(x, env, found);
    return LANE(found[0], 0) != 0;
}

/* If the fault of a piece that has just been judged lies at an end, takes that half off it, and
 * leaves the other to be sampled again. */
DEVICE int put_off_shore(struct shores *shores, struct piece *piece,
                         const struct panel_report *report, const double *limits, struct env env)
{
    double width = piece->upper - piece->lower;
    u32 dips = report->events.crossings ? 0 : report->events.dips;
    int is_near_miss =
        dips && !(dips & PANEL_NODES) && width < NEAR_MISS_WIDTH * double_abs(piece->lower);
    int side = is_near_miss ? !(dips & 1) : piece->map == MAP_SQUARED_AT_UPPER;
    double origin = side ? piece->upper : piece->lower, middle = piece->lower + width / 2;
    if ((piece->map == MAP_PLAIN && !is_near_miss) || origin == 0 || shores->count == MOST_SHORES ||
        panel_is_tiny(piece->lower, middle) ||
        origin_is_doubtful(origin, middle - origin, limits, env))
        return 0;
    shores->origins[shores->count] = origin;
    shores->reaches[shores->count++] = middle - origin;
    *(side ? &piece->upper : &piece->lower) = middle;
    piece->map = MAP_PLAIN;
    piece->error = REAL_INFINITY;
    return 1;
}

/* A near miss or a steep place beside zero that is still ahead may lie at any scale, and so is
 * sought in log x. */
DEVICE void hasten_to_zero(struct piece *piece, const struct panel_report *report)
{
    int side = piece->upper == 0;
    double width = piece->upper - piece->lower;
    u32 signs = report->events.dips | report->events.steeps;
    if ((side || piece->lower == 0) && signs == 1U << (side * RULE_LAST) &&
        !report->events.crossings && width < HASTY_WIDTH && width > 8 * ITEM_NEAREST) {
        piece->skips_to_cut = 1;
        piece->cut = side ? -ITEM_NEAREST : ITEM_NEAREST;
    }
}

/* In sin(x)/x^1.5 the denominator underflows before ITEM_NEAREST. A piece that is to skip there
 * then stops short, if the mass is seen to be falling at that place. */
DEVICE void stop_short_of_underflow(struct item *item, const struct view *view, struct piece *piece,
                                    struct env env)
{
    const double sign = piece->cut < 0 ? -1 : 1, width = piece->upper - piece->lower;
    NO_UNROLL
    for (int i = 0; i < 3; i++) {
        const double end = i == 0 ? ITEM_NEAREST : i == 1 ? ITEM_NEAR : ITEM_LESS_NEAR;
        struct view_report report;
        if (end * CAP_STEP > width)
            return;
        sample_between(item, view, sign * end, sign * end * CAP_BEYOND, env, &report);
        const double near = double_abs(report.panel.end[sign < 0]);
        if (report.panel.events.non_finite || near == REAL_INFINITY)
            continue;
        if (i > 0 && near > 0 && near < double_abs(report.panel.end[sign > 0]) / 2)
            piece->cut = sign * end;
        return;
    }
}

/* A watcher that sits on its level at the origin sees the point rounded, and so does its function.
 */
SIDE_CALL int has_blunt_watcher(double origin, double reach, struct env env)
{
    const real x[] = {splat(reach > 0 ? ITEM_NEAREST : -ITEM_NEAREST), splat(origin)};
    THREAD_ARRAY(real, g, WATCHED_LEVELS);
    watched_levels(x, env, g);
    int is_blunt = 0;
    WATCH_UNROLL
    for (int k = 0; k < WATCHED_LEVELS - WATCHED_KNOTS; k++)
        is_blunt |= any_lane(g[k] == (k < WATCHED_ZEROS ? splat(0) : real_floor(g[k])));
    return is_blunt;
}

/* Snapping moves a shore against its neighbour, and what is blunt is lost within a few doubles. */
DEVICE void begin_shore(struct item *item, struct piece *pieces, const struct view *view,
                        double reach, struct env env)
{
    double shift = SNAP_SHIFT * double_abs(view->origin), near = reach > 0 ? shift : -shift;
    add_noise(item, shift * height_at(item, view, 0.9375 * reach, reach, env) / 2);
    if (has_blunt_watcher(view->origin, reach, env))
        item->cancellation += BLUNT_SPAN * shift * height_at(item, view, near, 2 * near, env);
    push_piece(item, pieces, reach < 0 ? reach : 0, reach < 0 ? 0 : reach, MAP_PLAIN,
               REAL_INFINITY);
}

/* What lies beyond an end that stands for zero or infinity, if the integrand goes as a power up to
 * there, perhaps with logarithms, and keeps that trend for as long as there are doubles. */
OUTLINED int extrapolate_cap(struct item *item, const struct view *view, double end, struct env env)
{
    const double step = double_abs(end) > 1 ? CAP_STEP : 1 / CAP_STEP;
    double sums[CAP_LEVELS + 1] = {0}, magnitude = 0, residual = 0, x = end, densities[2] = {0};
    for (int level = 0; level < CAP_LEVELS; level++)
        x /= step;
    struct view_report report;
    for (int level = 0; level < CAP_LEVELS; level++, x *= step) {
        sample_between(item, view, x, x * step, env, &report);
        if (panel_may_hide(&report.panel) || report.panel.events.non_finite)
            return 0;
        sums[level + 1] = sums[level] + report.panel.value;
        magnitude += report.panel.magnitude;
        residual += panel_error(&report.panel);
    }
    const struct limit limit =
        extrapolate_limit(sums, CAP_LEVELS + 1, 4 * PANEL_EPSILON * magnitude);
    double cap = limit.value - sums[CAP_LEVELS], error = limit.error + residual;
    if (!(error < EQUAL_STEPS_ERROR * double_abs(limit.value)) ||
        !(double_abs(cap) <= CAP_MOST_LEVELS * report.panel.magnitude))
        return 0;
    const double beyond = step > 1 ? CAP_BEYOND : 1 / CAP_BEYOND, places[] = {end / beyond, end};
    for (int i = 0; i < 2; i++)
        densities[i] =
            double_abs(places[i]) * height_at(item, view, places[i], places[i] * 1.001, env);
    double last = step > 1 ? end * 0x1p32 : end * beyond, octaves = step > 1 ? 32.0 / 24 : 1;
    double trend =
        densities[1] * LANE(real_pow(splat(densities[1] / densities[0]), splat(octaves)), 0);
    double density = double_abs(last) * height_at(item, view, last, last * 1.001, env);
    if (!(double_abs(density - trend) <= CAP_TREND_SLACK * trend + 0x1p-1072 * double_abs(last)))
        return 0;
    struct piece rest = {0};
    rest.value = cap, rest.magnitude = double_abs(cap);
    retire_piece(item, &rest);
    item->cancellation += error + CAP_ROUNDING * rest.magnitude;
    return 1;
}

/* Before a piece is judged. `tried` has the cap_bit of each end that this has looked at. */
DEVICE void cap_ends(struct item *item, const struct view *view, const struct piece *piece,
                     const struct panel_report *report, const struct item_goal *goal, int *tried,
                     struct env env)
{
    NO_UNROLL
    for (int side = 0; side < 2; side++) {
        double end = side ? piece->upper : piece->lower;
        int bit = cap_bit(end) & ~*tried, hardly_fades;
        if (!bit || double_abs(end) == ITEM_NEAR || double_abs(end) == ITEM_LESS_NEAR)
            continue;
        double unseen = PANEL_UNSEEN_SPAN * density_at_end(piece, report, side, &hardly_fades);
        if (!hardly_fades && 64 * unseen <= item_tolerance(goal, report->value))
            continue;
        *tried |= bit;
        item->capped_ends |= extrapolate_cap(item, view, end, env) ? bit : 0;
    }
}

#endif
