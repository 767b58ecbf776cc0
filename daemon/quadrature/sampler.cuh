/* From a panel's samples to its report. One thread does it all: its lanes take the samples in
 * blocks, in ascending order, each lane keeps its own sums, and those are added by halves.
 *
 *     struct panel_sampler sampler = panel_begin(&order, map);
 *     for (int first = 0; first < RULE_SAMPLES; first += LANES) {
 *         real x = panel_next_points(&sampler, first);
 *         ... out[0] is the integrand at x, and the watched values follow ...
 *         panel_take(&sampler, first, out, layout, triples);
 *     }
 *     panel_end(&sampler, &report);
 *
 * Whoever includes this has kernel.cuh, real_exp and real_log. */
#ifndef GPUQ_QUADRATURE_SAMPLER_CUH
#define GPUQ_QUADRATURE_SAMPLER_CUH

#include "daemon/quadrature/panel_watch.cuh"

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
    real value, faded, magnitude, even, odd, edge[2], variation, cliff, fall_to_zero;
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

DEVICE double panel_scale(const struct panel_shape *shape)
{
    return shape->growth != 0 ? double_abs(shape->growth) : shape->width;
}

/* The points for `u` in [0, 1], and dx/du over the panel's scale. */
DEVICE real panel_points(const struct panel_shape *shape, real u, real *stretch)
{
    real x;
    if (shape->growth != 0)
        x = shape->lower * real_exp(u * shape->growth);
    else if (shape->map == MAP_SQUARED_AT_LOWER)
        x = multiply_add(splat(shape->width), u * u, splat(shape->lower));
    else if (shape->map == MAP_SQUARED_AT_UPPER)
        x = multiply_add(splat(-shape->width), (1.0 - u) * (1.0 - u), splat(shape->upper));
    else
        x = multiply_add(splat(shape->width), u, splat(shape->lower));
    real lowest = splat(shape->lower + shape->nudge[0]),
         highest = splat(shape->upper - shape->nudge[1]);
    x = choose(u < 1.0, larger(x, lowest), highest);

    *stretch = shape->growth != 0 ? real_abs(x) : splat(1);
    if (shape->map != MAP_PLAIN) {
        real from_end = shape->map == MAP_SQUARED_AT_LOWER ? x - shape->lower : shape->upper - x;
        *stretch = 2.0 * real_sqrt(from_end / shape->width);
    }
    return x;
}

DEVICE struct sample_block panel_block(const struct panel_shape *shape, int first, real x,
                                       real x_before)
{
    real index = lane_numbers() + (double)first;
    struct sample_block block = {index == 2.0,
                                 index == 1.0,
                                 index == (double)RULE_LAST,
                                 0,
                                 splat(0),
                                 smaller(real_abs(x), real_abs(x_before)) > GATE_REMOTE};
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
    real eighth = 0.125 * y; /* clear of overflow */
    sums->value = multiply_add(weights, y, sums->value);
    sums->magnitude = multiply_add(weights, real_abs(y), sums->magnitude);
    sums->even = multiply_add(rule_block(rule_even_null, first), y, sums->even);
    sums->odd = multiply_add(rule_block(rule_odd_null, first), y, sums->odd);
    sums->edge[0] = multiply_add(rule_block(rule_to_lower, first), eighth, sums->edge[0]);
    sums->edge[1] = multiply_add(rule_block(rule_to_upper, first), eighth, sums->edge[1]);
}

DEVICE void panel_finish(const struct panel_shape *shape, const struct panel_sums *sums,
                         struct panel_report *report)
{
    double scale = panel_scale(shape);
    report->value = scale * lanes_total(sums->value);
    report->faded = scale * lanes_total(sums->faded);
    report->magnitude = scale * lanes_total(sums->magnitude);
    report->residual =
        scale * (double_abs(lanes_total(sums->even)) + double_abs(lanes_total(sums->odd)));
    report->variation = scale * lanes_total(sums->variation);
    report->cliff = PANEL_UNSEEN_SPAN * lanes_total(sums->cliff);
    UNROLL
    for (int side = 0; side < 2; side++) {
        report->edge[side] = 8 * (scale * lanes_total(sums->edge[side]));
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

/* One block of samples. */
struct samples {
    real x, f;
    mask is_blind; /* f is zero or not finite, perhaps only through overflow or underflow */
};

/* Where the integrand turns blind, this is its mass in one unit of log x. */
DEVICE real cliff_mass(const struct samples *before, mask blind_before, const struct samples *now,
                       mask is_blind)
{
    real zero = splat(0), one = splat(1);
    mask was_blind = shift_in(choose(blind_before, one, zero), choose(is_blind, one, zero)) > 0.0;
    real live = real_abs(choose(was_blind, now->f, shift_in(before->f, now->f)));
    real length = smaller(real_abs(now->x), real_abs(shift_in(before->x, now->x)));
    return choose(differ(was_blind, is_blind) & is_finite(live), live * length, zero);
}

DEVICE void add_faded(struct panel_sums *sums, struct fade fade, int first, real x, real y)
{
    FOR_LANES (lane)
        LANE(sums->faded, lane) +=
            rule_weights[first + lane] * LANE(y, lane) * fade_weight(fade, LANE(x, lane));
}

/* A tail such as 1 - 1/(1 + x^-5) falls to zero and stays there, with no watcher to say why. A zero
 * at the outer end alone counts if the nodes do not lead to it. */
DEVICE void note_cancelled(const struct panel_shape *shape, u32 zeros, u32 end_zeros, double fall,
                           struct panel_report *report)
{
    int side = shape->upper > 0;
    u32 end = side ? 1U << RULE_LAST : 1U, node = side ? end >> 1 : end << 1;
    double span = shape->growth != 0 ? double_abs(shape->growth)
                                     : shape->width / (side ? shape->upper : -shape->lower);
    int is_abrupt = !(end_zeros & (side ? end : end << 2)) &&
                    4 * double_abs(side ? report->edge[1] : report->edge[0]) > fall * span;
    if ((zeros & end) && ((zeros & node) || is_abrupt)) {
        report->cliff = PANEL_CANCELLED_SPAN * fall;
        report->events.cancelled = zeros;
    }
}

struct panel_sampler {
    struct panel_shape shape;
    struct fade fade;
    struct panel_sums sums;
    struct panel_events events;
    real x, stretch; /* of the block in hand */
    struct samples before;
    real y_before;
    double end[2];
    int had_losses;
    u32 zeros;     /* bit i: sample i is zero */
    u32 end_zeros; /* end_zero, by the newest sample of a triple */
};

DEVICE struct panel_sampler panel_begin_on(struct panel_shape shape, struct fade fade)
{
    const real zero = splat(0);
    struct panel_sampler sampler = {shape,
                                    fade,
                                    {zero, zero, zero, zero, zero, {zero, zero}, zero, zero, zero},
                                    {0, 0, 0, 0, 0, 0, 0},
                                    zero,
                                    zero,
                                    {zero, zero, zero > 0.0},
                                    zero,
                                    {0, 0},
                                    0,
                                    0,
                                    0};
    return sampler;
}

DEVICE struct panel_sampler panel_begin(const struct panel_order *order, enum panel_map map)
{
    return panel_begin_on(panel_shape_of(order->lower, order->upper, map), order->fade);
}

DEVICE real panel_next_points(struct panel_sampler *sampler, int first)
{
    return sampler->x =
               panel_points(&sampler->shape, rule_block(rule_nodes, first), &sampler->stretch);
}

/* `triples` has room for each watched value, and lasts from block to block. */
DEVICE void panel_take(struct panel_sampler *sampler, int first, const real *out,
                       struct watch_layout layout, struct triple *triples)
{
    const real zero = splat(0), x = sampler->x, u = rule_block(rule_nodes, first);
    const mask none = zero > 0.0;
    const struct samples *before = &sampler->before;
    struct panel_sums *sums = &sampler->sums;
    struct panel_events *events = &sampler->events;
    struct samples now = {x, out[0], none};
    real y = now.f * sampler->stretch, as_end = y;
    mask out_of_range = none;
    if (watch_advance(layout, triples, out + 1, first)) {
        struct sample_block block = panel_block(&sampler->shape, first, x, shift_in(before->x, x));
        struct sightings seen = watch_closely(layout, triples, &block);
        note_sightings(&seen, first, events);
        as_end = choose(seen.on_level, splat(REAL_NAN), y);
        out_of_range = seen.out_of_range;
        if (block.holds_end && any_lane(seen.end_zero))
            sampler->end_zeros |= lane_bits(seen.end_zero, first);
    }
    if (first == 0)
        sampler->end[0] = LANE(as_end, 0);
    if (first + LANES > RULE_LAST)
        sampler->end[1] = LANE(as_end, RULE_LAST % LANES);

    mask is_lost = mask_not(is_finite(y)) | (y == 0.0);
    int has_losses = any_lane(is_lost);
    if (has_losses || sampler->had_losses) {
        mask fails = mask_not(is_finite(y));
        events->non_finite |= lane_bits(fails, first) & PANEL_NODES;
        events->undefined |= lane_bits(fails & mask_not(out_of_range), first) & PANEL_NODES;
        now.is_blind = is_lost & (out_of_range | (real_abs(x) > PANEL_FAR));
        sums->cliff += cliff_mass(before, before->is_blind, &now, now.is_blind);
        sums->fall_to_zero += cliff_mass(before, before->f == 0.0, &now, now.f == 0.0);
        sampler->zeros |= lane_bits(now.f == 0.0, first);
        y = choose(fails, zero, y);
    }
    panel_accumulate(sums, first, y);
    sums->variation +=
        choose((u > PANEL_END_GAP) & (u < 1.0), real_abs(y - shift_in(sampler->y_before, y)), zero);
    if (sampler->fade.from != sampler->fade.to)
        add_faded(sums, sampler->fade, first, x, y);
    sampler->before = now, sampler->y_before = y, sampler->had_losses = has_losses;
}

DEVICE void panel_end(const struct panel_sampler *sampler, struct panel_report *report)
{
    report->events = sampler->events;
    report->end[0] = sampler->end[0];
    report->end[1] = sampler->end[1];
    panel_finish(&sampler->shape, &sampler->sums, report);
    if (sampler->zeros && !sampler->events.crossings && report->cliff == 0)
        note_cancelled(&sampler->shape, sampler->zeros, sampler->end_zeros,
                       lanes_total(sampler->sums.fall_to_zero), report);
}

#endif
