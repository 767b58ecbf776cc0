/* Samples one panel and reports on it. One thread does it all: its lanes take the samples in
 * blocks, in ascending order, each lane keeps its own sums, and those are added in lane order. */
#ifndef GPUQ_KERNELS_PANEL_SAMPLE_H
#define GPUQ_KERNELS_PANEL_SAMPLE_H

#include "panel_watch.h"

/* A squared map, x = end + u^2, makes half-integer powers of the distance from that end smooth. */
enum panel_map {
    MAP_PLAIN,
    MAP_SQUARED_AT_LOWER,
    MAP_SQUARED_AT_UPPER,
};

struct panel_shape {
    double lower, upper, width;
    double nudge[2];
    double growth; /* log(upper / lower) of a geometric panel, else 0 */
    enum panel_map map;
};

struct panel_sums {
    real value, faded, magnitude, even, odd, edge[2], variation, cliff;
};

DEVICE real rule_block(const double *table, int first)
{
    real block = splat(0);
    UNROLL
    FOR_LANES (lane)
        LANE(block, lane) = table[first + lane];
    return block;
}

DEVICE struct panel_shape panel_shape_of(double lower, double upper, enum panel_map map)
{
    double width = upper - lower;
    struct panel_shape shape = {
        lower, upper, width, {panel_nudge(lower, width), panel_nudge(upper, width)}, 0, map};
    if (map == MAP_PLAIN && panel_is_geometric(lower, upper))
        shape.growth = LANE(real_log(splat(upper / lower)), 0);
    return shape;
}

/* The points for `u` in [0, 1], and dx/du over the panel's scale. */
DEVICE real panel_points(const struct panel_shape *shape, real u, real *stretch)
{
    real x;
    if (shape->growth != 0)
        x = choose(u == 1.0, splat(shape->upper), shape->lower * real_exp(u * shape->growth));
    else if (shape->map == MAP_SQUARED_AT_LOWER)
        x = shape->lower + shape->width * (u * u);
    else if (shape->map == MAP_SQUARED_AT_UPPER)
        x = shape->upper - shape->width * ((1.0 - u) * (1.0 - u));
    else
        x = shape->lower + shape->width * u;
    x = choose(u == 0.0, splat(shape->lower + shape->nudge[0]), x);
    x = choose(u == 1.0, splat(shape->upper - shape->nudge[1]), x);

    *stretch = shape->growth != 0 ? real_abs(x) : splat(1);
    if (shape->map != MAP_PLAIN) {
        real from_end = shape->map == MAP_SQUARED_AT_LOWER ? x - shape->lower : shape->upper - x;
        *stretch = 2.0 * real_sqrt(from_end / shape->width);
    }
    return x;
}

DEVICE struct block panel_block(const struct panel_shape *shape, int first, real x, real x_before)
{
    real index = lane_numbers() + (double)first;
    struct block block = {index == 1.0, index == (double)RULE_LAST, 0, splat(0)};
    block.holds_end = first == 2 - 2 % LANES || first == RULE_LAST - RULE_LAST % LANES;
    if (block.holds_end) {
        real lower_gap = x_before - shape->lower;
        block.closeness = 4.0 *
                          choose(block.c_is_end, splat(shape->nudge[1]), splat(shape->nudge[0])) /
                          choose(block.c_is_end, x - x_before, lower_gap);
    }
    return block;
}

DEVICE void panel_accumulate(struct panel_sums *sums, int first, real y)
{
    real weights = rule_block(rule_weights, first);
    sums->value += weights * y;
    sums->magnitude += weights * real_abs(y);
    sums->even += rule_block(rule_even_null, first) * y;
    sums->odd += rule_block(rule_odd_null, first) * y;
    sums->edge[0] += rule_block(rule_to_lower, first) * (0.125 * y); /* clear of overflow */
    sums->edge[1] += rule_block(rule_to_upper, first) * (0.125 * y);
}

DEVICE void panel_finish(const struct panel_shape *shape, const struct panel_sums *sums,
                         struct panel_report *report)
{
    double scale = shape->growth != 0 ? panel_abs(shape->growth) : shape->width;
    report->value = scale * lanes_sum(sums->value);
    report->faded = scale * lanes_sum(sums->faded);
    report->magnitude = scale * lanes_sum(sums->magnitude);
    report->residual = scale * (panel_abs(lanes_sum(sums->even)) + panel_abs(lanes_sum(sums->odd)));
    report->variation = scale * lanes_sum(sums->variation);
    report->cliff = lanes_sum(sums->cliff);
    UNROLL
    for (int side = 0; side < 2; side++) {
        report->edge[side] = 8 * (scale * lanes_sum(sums->edge[side]));
        report->end[side] *= scale;
    }
    if (shape->map != MAP_PLAIN) {
        report->end[0] = shape->map == MAP_SQUARED_AT_LOWER ? REAL_NAN : report->end[0];
        report->end[1] = shape->map == MAP_SQUARED_AT_UPPER ? REAL_NAN : report->end[1];
    }
    double farthest = shape->upper > 0 ? shape->upper : -shape->lower;
    double spread = shape->growth != 0 ? 2 : farthest / shape->width;
    panel_set_margins(report, PANEL_EPSILON * spread,
                      shape->growth != 0 ? 0 : panel_nudge(farthest, shape->width) / shape->width);
}

DEVICE void panel_sample(const struct panel_order *order, enum panel_map map, struct env env,
                         struct panel_report *report)
{
    const struct panel_shape shape = panel_shape_of(order->lower, order->upper, map);
    const real zero = splat(0);
    struct panel_sums sums = {zero, zero, zero, zero, zero, {zero, zero}, zero, zero};
    struct panel_events events = {0, 0, 0, 0, 0, 0};
    struct triple triples[WATCHED + 1];
    WATCH_UNROLL
    for (int k = 0; k < WATCHED; k++)
        triples[k].b = triples[k].c = zero;
    real last_x = zero, last_y = zero, last_live = zero;

    NO_UNROLL
    for (int first = 0; first < RULE_SAMPLES; first += LANES) {
        real stretch, out[1 + WATCHED];
        real x = panel_points(&shape, rule_block(rule_nodes, first), &stretch);
        watched_integrand(&x, env, out);
        real x_before = shift_in(last_x, x);
        struct block block = panel_block(&shape, first, x, x_before);
        struct sightings seen = watch_all(triples, out + 1, &block);
        note_sightings(&seen, first, &events);

        real sampled = out[0] * stretch;
        real as_end = choose(seen.on_level, splat(REAL_NAN), sampled);
        if (first == 0)
            report->end[0] = LANE(as_end, 0);
        report->end[1] = LANE(as_end, RULE_LAST % LANES);

        mask finite = is_finite(sampled), is_node = rule_block(rule_weights, first) > 0.0;
        if (any_lane(mask_not(finite))) {
            events.non_finite |= lane_bits(mask_not(finite), first) & PANEL_NODES;
            events.undefined |=
                lane_bits(mask_not(finite | seen.out_of_range), first) & PANEL_NODES;
        }
        real y = choose(finite & is_node, sampled, zero);
        panel_accumulate(&sums, first, y);
        sums.variation +=
            choose(is_node & mask_not(block.b_is_end), real_abs(y - shift_in(last_y, y)), zero);
        if (order->fade.from != order->fade.to) {
            FOR_LANES (lane)
                LANE(sums.faded, lane) += rule_weights[first + lane] * LANE(y, lane) *
                                          fade_weight(order->fade, LANE(x, lane));
        }

        /* |f| where the sample can be believed, and -1 where it may be blind. */
        mask lost = mask_not(finite) | (sampled == 0.0);
        mask blind = lost & (seen.out_of_range | (real_abs(x) > PANEL_FAR));
        real live = choose(blind, splat(-1), choose(finite, real_abs(out[0]), zero));
        real live_before = shift_in(last_live, live);
        mask at_cliff = differ(blind, live_before < 0.0);
        if (any_lane(at_cliff)) {
            real length = -larger(-real_abs(x), -real_abs(x_before));
            sums.cliff += choose(at_cliff, larger(live, live_before) * length, zero);
        }
        last_x = x, last_y = y, last_live = live;
    }
    report->events = events;
    panel_finish(&shape, &sums, report);
}

#endif
