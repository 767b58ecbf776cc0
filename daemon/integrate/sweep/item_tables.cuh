/* A piece over many knots of smooth tables, for one item.
 *
 * With a polynomial of table_blocks.h in each table's place, the integrand has no kinks. What that
 * changes is, to first order, the integral of the misfit times the integrand's slope in the table.
 * The misfit swings about zero from knot to knot, so by parts this is at most its drift times the
 * variation of that slope: far less than the distance alone would show. */
#ifndef GPUQ_INTEGRATE_SWEEP_ITEM_TABLES_CUH
#define GPUQ_INTEGRATE_SWEEP_ITEM_TABLES_CUH

#include "daemon/integrate/sweep/item_view.cuh"

#define FEW_KNOTS 12.0   /* tuned: so many are cut at one after another */
#define DRIFT_MARGIN 1.5 /* on a variation that is seen at the samples alone; tuned */

/* The places among a table's knots that a piece comes to. */
struct knot_range {
    double least, most, longest_step, before, ends[2];
};

DEVICE void note_place(struct knot_range *range, int sample, double place)
{
    if (sample == 0)
        range->least = range->most = range->before = range->ends[0] = place,
        range->longest_step = 0;
    double step = double_abs(place - range->before);
    range->least = place < range->least ? place : range->least;
    range->most = place > range->most ? place : range->most;
    range->longest_step = step > range->longest_step ? step : range->longest_step;
    range->before = range->ends[1] = place;
}

/* A table that has no knot in the range needs no fit, and *fit is then NULL. An argument that turns
 * may go further between two samples. */
DEVICE int find_fit(const struct table_block_fit *blocks, const struct block_layout *layout,
                    const struct knot_range *range, const struct table_block_fit **fit)
{
    double least = range->least, most = range->most;
    least -= least == range->ends[0] || least == range->ends[1] ? 0 : range->longest_step;
    most += most == range->ends[0] || most == range->ends[1] ? 0 : range->longest_step;
    *fit = 0;
    if (!any_lane(floors_differ(splat(least), splat(most))))
        return 1;
    for (u32 level = 0; level < layout->levels && least >= 0; level++) {
        double step = block_step(layout, level);
        u32 along = (u32)(least / step), last = (2U << level) - 2;
        along = along < last ? along : last;
        const struct table_block_fit *block = &blocks[block_number(layout, level, along)];
        if (most <= (along + 2) * step && block->drift < (*fit ? (*fit)->drift : REAL_INFINITY))
            *fit = block;
    }
    return *fit != 0;
}

OUTLINED void sample_tables(real x, struct env env, real *samples)
{
    table_samples(&x, env, samples);
}

/* Gives the least share of the piece's mass that their error could be; infinite if one has none. */
DEVICE double find_fits(const struct panel_shape *shape, const struct frame *frame,
                        const struct sweep_args *args, struct env env,
                        const struct table_block_fit **fits)
{
    struct knot_range ranges[SWEEP_MAX_TABLES] = {{0}};
    NO_UNROLL
    for (int first = 0; first < RULE_SAMPLES; first += LANES) {
        real stretch, samples[SWEEP_MAX_TABLES * TABLE_SAMPLE_COUNT];
        sample_tables(panel_points(shape, rule_block(rule_nodes, first), &stretch), env, samples);
        for (int i = 0; i < TABLES; i++) {
            FOR_LANES (lane)
                note_place(&ranges[i], first + lane,
                           LANE(samples[i * TABLE_SAMPLE_COUNT + TABLE_PLACE], lane));
        }
    }
    double share = 0;
    for (int i = 0; i < TABLES; i++) {
        if (!find_fit((const struct table_block_fit *)frame->buffers[0], &args->tables[i],
                      &ranges[i], &fits[i]))
            return REAL_INFINITY;
        share += fits[i] ? fits[i]->share : 0;
    }
    return share;
}

DEVICE real fit_value(const struct table_block_fit *fit, real argument)
{
    const real t = (argument - fit->middle) / fit->radius;
    real before = splat(1), now = t, sum = fit->terms[0] + fit->terms[1] * t;
    UNROLL
    for (int n = 1; n < FIT_DEGREE; n++) {
        real next = (2.0 * n + 1) / (n + 1) * t * now - (double)n / (n + 1) * before;
        before = now, now = next;
        sum = multiply_add(splat(fit->terms[n + 1]), now, sum);
    }
    return sum;
}

/* What moving a table by its distance does to the integrand. The slope is for a unit of its
 * argument. */
struct table_effect {
    real change, bend, slope_before, slope_variation, rate_before;
};

DEVICE void note_effect(struct table_effect *effect, int first, real weights, real up, real down,
                        double distance, real rate)
{
    const real index = lane_numbers() + (double)first, zero = splat(0);
    const real slope = (up - down) / (2 * distance) / rate;
    real step = real_abs(slope - shift_in(effect->slope_before, slope));
    step = choose(rate * shift_in(effect->rate_before, rate) < 0.0, splat(REAL_INFINITY), step);
    effect->slope_variation += step + choose(index == (double)RULE_LAST, real_abs(slope), zero);
    effect->change += choose(weights > 0.0, weights * (real_abs(up) + real_abs(down)) / 2.0, zero);
    effect->bend += choose(weights > 0.0, weights * real_abs(up + down), zero);
    effect->slope_before = slope, effect->rate_before = rate;
}

OUTLINED real integrand_with(const real *x, struct env env)
{
    real f;
    integrand_of_tables(x, env, &f);
    return f;
}

/* Gives the integrand at x[0] with the fits in place of the tables, and notes their effects. The
 * last of those has in `bend` what they do together, beyond their sum. */
DEVICE real sample_with_fits(real *x, int first, real weights,
                             const struct table_block_fit *const *fits,
                             struct table_effect *effects, struct env env)
{
    real samples[SWEEP_MAX_TABLES * TABLE_SAMPLE_COUNT], *values = x + SWEEP_FIRST_TABLE;
    sample_tables(x[0], env, samples);
    for (int i = 0; i < TABLES; i++) {
        const real *own = samples + i * TABLE_SAMPLE_COUNT;
        values[i] = fits[i] ? fit_value(fits[i], own[TABLE_ARGUMENT]) : own[TABLE_VALUE];
    }
    const real f = integrand_with(x, env);
    real ups = splat(0);
    for (int i = 0; i < TABLES; i++) {
        if (!fits[i] || fits[i]->distance == 0)
            continue;
        const real value = values[i];
        values[i] = value + fits[i]->distance;
        const real up = integrand_with(x, env) - f;
        values[i] = value - fits[i]->distance;
        note_effect(&effects[i], first, weights, up, integrand_with(x, env) - f, fits[i]->distance,
                    samples[i * TABLE_SAMPLE_COUNT + TABLE_RATE]);
        values[i] = value;
        ups += up;
    }
    for (int i = 0; i < TABLES; i++)
        values[i] += fits[i] ? fits[i]->distance : 0;
    if (TABLES > 1)
        effects[TABLES].bend +=
            choose(weights > 0.0, weights * real_abs(integrand_with(x, env) - f - ups), splat(0));
    return f;
}

/* Gives the error that the fits cause, beside that of the report. */
DEVICE double sample_smoothly(const struct panel_shape *shape,
                              const struct table_block_fit *const *fits, struct env env,
                              struct panel_report *report)
{
    const struct fade no_fade = {0, 0};
    const real zero = splat(0);
    const struct table_effect none = {zero, zero, zero, zero, zero};
    struct panel_sampler sampler = panel_begin_on(*shape, no_fade);
    struct table_effect effects[SWEEP_MAX_TABLES + 1];
    for (int i = 0; i <= SWEEP_MAX_TABLES; i++)
        effects[i] = none;
    THREAD_ARRAY(struct triple, triples, WATCHED);
    THREAD_ARRAY(real, out, 1 + WATCHED + HAS_ALARM);
    real x[SWEEP_VARIABLES] = {zero, zero, zero};
    NO_UNROLL
    for (int first = 0; first < RULE_SAMPLES; first += LANES) {
        x[0] = panel_next_points(&sampler, first);
        watched_integrand(x, env, out);
        WATCH_UNROLL
        for (int k = WATCHED_LEVELS - WATCHED_KNOTS; k < WATCHED_LEVELS; k++)
            out[1 + k] = splat(0.5);
        out[0] = sample_with_fits(x, first, rule_block(rule_weights, first) * sampler.stretch, fits,
                                  effects, env);
        panel_take(&sampler, first, out, generated_layout(), triples);
    }
    panel_end(&sampler, report);
    const double scale = panel_scale(shape);
    double error = 2 * scale * lanes_total(effects[TABLES].bend);
    for (int i = 0; i < TABLES; i++) {
        double at_most = scale * lanes_total(effects[i].change);
        double by_parts =
            scale * lanes_total(effects[i].bend) +
            (fits[i] ? DRIFT_MARGIN * fits[i]->drift * lanes_total(effects[i].slope_variation) : 0);
        error += by_parts < at_most ? by_parts : at_most;
    }
    return error;
}

/* For a piece that has been judged, in which something is crossed. If that is knots alone, and they
 * hardly matter, gives it a better value and a finite error. */
OUTLINED void smooth_over_knots(struct item *item, struct piece *piece,
                                const struct panel_shape *shape, double tolerance,
                                const struct frame *frame, const struct sweep_args *args,
                                struct env env)
{
    const struct table_block_fit *fits[SWEEP_MAX_TABLES] = {0};
    if (!(find_fits(shape, frame, args, env, fits) * piece->magnitude <= tolerance))
        return;
    struct panel_report report;
    double error = sample_smoothly(shape, fits, env, &report);
    error += panel_error(&report);
    item->panels += 1 + 2 * TABLES + (TABLES > 1);
    if (panel_may_hide(&report) || report.events.non_finite || report.events.waves ||
        !(error < REAL_INFINITY))
        return;
    piece->value = report.value;
    piece->error = error;
}

/* A piece that has few knots is cut at the first before it
 * is sampled. The rest goes on top, and has its turn next. */
OUTLINED void cut_at_first_knot(struct item *item, struct piece *pieces, struct env env)
{
    struct piece *piece = &pieces[item->sampled];
    const struct panel_shape shape = panel_shape_of(piece->lower, piece->upper, MAP_PLAIN);
    const double ends[] = {piece->lower + shape.nudge[0], piece->upper - shape.nudge[1]};
    real samples[2][SWEEP_MAX_TABLES * TABLE_SAMPLE_COUNT];
    for (int side = 0; side < 2; side++)
        sample_tables(splat(ends[side]), env, samples[side]);
    double knots = 0;
    for (int i = TABLE_PLACE; i < TABLES * TABLE_SAMPLE_COUNT; i += TABLE_SAMPLE_COUNT)
        knots += double_abs(LANE(real_floor(samples[1][i]) - real_floor(samples[0][i]), 0));
    if (!(knots >= 1 && knots <= FEW_KNOTS) || item->count + 8 > MAX_PIECES)
        return;
    double cut = crossing_between(ends[0], ends[1], 0, env);
    if (panel_is_tiny(piece->lower, cut) || panel_is_tiny(cut, piece->upper))
        return;
    push_piece(item, pieces, cut, piece->upper, MAP_PLAIN, piece->error);
    piece->upper = cut;
}

#endif
