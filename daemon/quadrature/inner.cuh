/* An inner integral: the loop of pieces.cuh by reverse communication, so that one copy of it serves
 * every body in a kernel, and the host's walker too. Lanes take different points of one integral.
 *
 *     struct inner_quadrature q;
 *     real samples[INNER_BLOCKS * INNER_SAMPLE_SIZE(watched)];
 *     struct triple triples[watched + 1];
 *     inner_begin(&q, task);
 *     while (inner_wants(&q, samples, triples, &work_left))
 *         for (int block = 0; block < q.blocks; block++)
 *             ... from samples[block * INNER_SAMPLE_SIZE(watched)] on, that at q.points[block] ...
 *     ... q.result ...
 *
 * Integrals that lie in one another share `work_left`, which bounds the whole. */
#ifndef GPUQ_QUADRATURE_INNER_CUH
#define GPUQ_QUADRATURE_INNER_CUH

#include "daemon/quadrature/inner_task.cuh"
#include "daemon/quadrature/pieces.cuh"

/* Shares of the request's tolerance, both tuned: the aim, since the outer formula may magnify the
 * error, and what will do where splitting has stopped paying. */
#define INNER_AIM 1e-3
#define INNER_ENOUGH 0.125
#define INNER_ATOL 0x1p-1040  /* above what the steps of subnormal samples leave as a cliff */
#define INNER_EXTREME 0x1p900 /* a limit beyond this or its inverse leaves the pieces no room */
#define INNER_HUGE                                                                                 \
    1e100 /* a body this large beside its overflow has not just lost a factor; tuned */

enum {
    INNER_BLOCKS = (RULE_SAMPLES + LANES - 1) / LANES,
    MOST_SECANT_STEPS = 16, /* after which a search bisects */
};

enum inner_stage {
    INNER_STARTING,
    INNER_SAMPLING,
    INNER_SEARCHING,
};

/* For a crossing between two samples. In each break's triple, `a` is its value at the lower of
 * those, and `b` and `c` are those at the bracket's ends. */
struct crossing_search {
    double ends[2], weights[2];
    int steps, last_side;
};

struct inner_quadrature {
    int blocks; /* of points at which it wants samples */
    real points[INNER_BLOCKS];
    struct inner_result result;

    struct inner_task task;
    enum inner_stage stage;
    struct item_goal goal;
    struct item item;
    double overflow; /* an infinity, once the body has been seen to grow beyond doubles; else 0 */
    struct panel_shape shape;
    real stretches[INNER_BLOCKS];
    struct panel_report report;
    struct crossing_search search;
    struct piece pieces[MAX_PIECES];
};

DEVICE void inner_begin(struct inner_quadrature *q, struct inner_task task)
{
    q->task = task;
    q->stage = INNER_STARTING;
    q->overflow = 0;
}

DEVICE void inner_start_pass(struct inner_quadrature *q, u32 panels, double tolerance)
{
    const struct inner_task *task = &q->task;
    const double limits[] = {task->lower < task->upper ? task->lower : task->upper,
                             task->lower < task->upper ? task->upper : task->lower};
    struct item item = {0};
    item.panels = panels;
    item.tolerance = tolerance;
    if (task->lower != task->upper)
        cover_item(&item, q->pieces, limits);
    q->item = item;
}

DEVICE void inner_ask_for_panel(struct inner_quadrature *q)
{
    const struct piece *piece = &q->pieces[q->item.sampled];
    const struct panel_shape shape =
        panel_shape_of(piece->lower, piece->upper, (enum panel_map)piece->map);
    NO_UNROLL
    for (int block = 0; block < INNER_BLOCKS; block++)
        q->points[block] =
            panel_points(&shape, rule_block(rule_nodes, block * LANES), &q->stretches[block]);
    q->shape = shape;
    q->blocks = INNER_BLOCKS;
    q->stage = INNER_SAMPLING;
}

/* On a finite range, a body that outgrows doubles with one sign, and at no pole, makes the integral
 * infinite, as it would a sum. So exp(-integral(...)) is zero there, and no failure. */
DEVICE void inner_note_overflow(struct inner_quadrature *q, const real *samples)
{
    const struct panel_events *events = &q->report.events;
    if (!(events->non_finite & (events->non_finite - 1)) || events->crossings || events->dips ||
        !(double_abs(q->task.upper - q->task.lower) < REAL_INFINITY))
        return;
    double infinity = 0, largest = 0;
    NO_UNROLL
    for (int i = 1; i < RULE_LAST; i++) {
        double f = LANE(samples[i / LANES * INNER_SAMPLE_SIZE(q->task.layout.count)], i % LANES);
        if (double_abs(f) < REAL_INFINITY)
            largest = double_abs(f) > largest ? double_abs(f) : largest;
        else
            infinity += f;
    }
    int fills_first_piece = events->non_finite == PANEL_NODES && q->item.panels == 1;
    if (double_abs(infinity) == REAL_INFINITY &&
        ((largest > INNER_HUGE && q->shape.growth == 0) || fills_first_piece)) {
        q->overflow = infinity;
        q->item.has_failed = 1;
    }
}

/* Whether a damper keeps the body zero between the samples too. Far out, that spares it closing in
 * on peaks and poles that doubles could not resolve. */
DEVICE int inner_is_damped(const struct inner_quadrature *q, const real *samples)
{
    const int size = INNER_SAMPLE_SIZE(q->task.layout.count);
    int is_damped = 0;
    NO_UNROLL
    for (int k = q->task.layout.first_gate; k < q->task.layout.first_wave; k++) {
        int stays_shut = (int)(q->task.dampers >> k & 1);
        for (int i = 1; i < RULE_SAMPLES && stays_shut; i++) {
            double before = LANE(samples[(i - 1) / LANES * size + 1 + k], (i - 1) % LANES);
            double now = LANE(samples[i / LANES * size + 1 + k], i % LANES);
            stays_shut = -now > INNER_HUGE || -now > GATE_SHUT + 4 * double_abs(now - before);
        }
        is_damped |= stays_shut;
    }
    return is_damped;
}

DEVICE void inner_take_panel(struct inner_quadrature *q, const real *samples,
                             struct triple *triples)
{
    const struct watch_layout layout = q->task.layout;
    const struct fade no_fade = {0, 0};
    struct panel_sampler sampler = panel_begin_on(q->shape, no_fade);
    real body_error = splat(0);
    NO_UNROLL
    for (int block = 0; block < INNER_BLOCKS; block++) {
        const real *sample = samples + block * INNER_SAMPLE_SIZE(layout.count);
        sampler.x = q->points[block];
        sampler.stretch = q->stretches[block];
        panel_take(&sampler, block * LANES, sample, layout, triples);
        real own =
            rule_block(rule_weights, block * LANES) * sampler.stretch * sample[1 + layout.count];
        body_error += choose(is_finite(own), own, splat(0));
    }
    panel_end(&sampler, &q->report);
    if (q->report.magnitude == 0 && !q->report.events.non_finite && inner_is_damped(q, samples))
        q->report.events.crossings = q->report.events.dips = q->report.events.steeps = 0;
    struct piece *piece = &q->pieces[q->item.sampled++];
    piece->body_error = panel_scale(&q->shape) * lanes_total(body_error);
    const int had_overflow = q->item.has_overflow;
    judge_piece(&q->item, piece, &q->report);
    /* So far out even a square overflows, which under a damper hides nothing. */
    if ((q->shape.lower > INNER_HUGE || q->shape.upper < -INNER_HUGE) &&
        inner_is_damped(q, samples))
        q->item.has_overflow = had_overflow;
    inner_note_overflow(q, samples);
}

DEVICE void inner_start_search(struct inner_quadrature *q, const real *samples,
                               struct triple *triples)
{
    const struct watch_layout layout = q->task.layout;
    const int after = middle_crossing(q->report.events.crossings), before = after - 1;
    const real *lower = samples + before / LANES * INNER_SAMPLE_SIZE(layout.count) + 1;
    const real *upper = samples + after / LANES * INNER_SAMPLE_SIZE(layout.count) + 1;
    const struct crossing_search search = {{LANE(q->points[before / LANES], before % LANES),
                                            LANE(q->points[after / LANES], after % LANES)},
                                           {1, 1},
                                           0,
                                           -1};
    NO_UNROLL
    for (int k = 0; k < layout.first_gate; k++) {
        triples[k].a = triples[k].b = splat(LANE(lower[k], before % LANES));
        triples[k].c = splat(LANE(upper[k], after % LANES));
    }
    q->search = search;
    q->stage = INNER_SEARCHING;
    q->blocks = 1;
}

/* Regula falsi, which halves the weight of an end that stays put (the Illinois method). */
DEVICE void inner_narrow_search(struct inner_quadrature *q, const real *g, struct triple *triples)
{
    const struct watch_layout layout = q->task.layout;
    struct crossing_search *search = &q->search;
    int side = 0;
    NO_UNROLL
    for (int k = 0; k < layout.first_gate; k++)
        side |= has_crossed(layout, k, LANE(triples[k].a, 0), LANE(g[k], 0));
    NO_UNROLL
    for (int k = 0; k < layout.first_gate; k++)
        *(side ? &triples[k].c : &triples[k].b) = g[k];
    search->ends[side] = LANE(q->points[0], 0);
    search->weights[side] = 1;
    search->weights[!side] *= side == search->last_side ? 0.5 : 1;
    search->last_side = side;
    search->steps++;
}

/* Lies outside the bracket once that is two neighbouring doubles. */
DEVICE double inner_trial_point(const struct inner_quadrature *q, const struct triple *triples)
{
    const struct watch_layout layout = q->task.layout;
    const struct crossing_search *search = &q->search;
    const double lower = search->ends[0], upper = search->ends[1];
    const int count = search->steps < MOST_SECANT_STEPS ? layout.first_gate : 0;
    double x = REAL_NAN;
    NO_UNROLL
    for (int k = 0; k < count; k++) {
        double first = LANE(triples[k].a, 0), last = LANE(triples[k].c, 0);
        if (!has_crossed(layout, k, first, last))
            continue;
        double level =
            k < layout.first_stair ? 0 : LANE(real_floor(triples[k].a), 0) + (last > first);
        double near = search->weights[0] * (level - LANE(triples[k].b, 0));
        double trial =
            lower + (upper - lower) * (near / (near + search->weights[1] * (last - level)));
        x = trial >= x ? x : trial;
    }
    double inside = PANEL_EPSILON * double_abs(x); /* a double or two */
    x = x <= lower ? lower + inside : x >= upper ? upper - inside : x;
    return x > lower && x < upper ? x : middle_double(lower, upper);
}

DEVICE int inner_is_extreme(double limit)
{
    double size = double_abs(limit);
    return (size > INNER_EXTREME && size < REAL_INFINITY) || (size > 0 && size < 1 / INNER_EXTREME);
}

DEVICE void inner_judge(struct inner_quadrature *q, int is_out_of_work)
{
    const struct item *item = &q->item;
    const struct inner_task *task = &q->task;
    const double value = item->value + item->lost_digits, fixed = item_fixed_error(item, 0);
    const double error = item->error + fixed, rounding = fixed - item->cap;
    const double tolerance = task->rtol * double_abs(value) + INNER_ATOL;
    const int may_have_vanished = item->magnitude < 0x1p-1000 && item->has_overflow;
    /* Only rounding excuses a miss: anything else may be mended by the full method. */
    if (item_is_complete(item) && !may_have_vanished && error < REAL_INFINITY &&
        item->error + item->cap <= 2 * INNER_ENOUGH * tolerance + rounding) {
        q->result.value = task->lower < task->upper ? value : 0 - value;
        q->result.error = error;
        q->result.verdict = error <= tolerance || is_zero_to_rounding(value, error, item->magnitude)
                                ? INNER_MET
                                : INNER_MISSED;
        return;
    }
    q->result.value = q->overflow == 0            ? REAL_NAN
                      : task->lower < task->upper ? q->overflow
                                                  : -q->overflow;
    q->result.error = REAL_INFINITY;
    q->result.verdict = is_out_of_work || q->overflow != 0 || item->panels >= INNER_MOST_PANELS ||
                                (item->panels > 0 && !(q->report.rounding < REAL_INFINITY)) ||
                                inner_is_extreme(task->lower) || inner_is_extreme(task->upper)
                            ? INNER_OUT_OF_REACH
                            : INNER_FAILED;
}

/* Says whether the search for a crossing has a point to try. */
DEVICE int inner_goes_on_searching(struct inner_quadrature *q, const struct triple *triples)
{
    const double x = inner_trial_point(q, triples), *ends = q->search.ends;
    q->points[0] = splat(x);
    if (x > ends[0] && x < ends[1])
        return 1;
    piece_cut_at(&q->item, &q->pieces[q->item.sampled - 1], &q->report, ends[1]);
    return 0;
}

/* Says whether there is a piece to sample. */
DEVICE int inner_goes_on_splitting(struct inner_quadrature *q, int is_out_of_work)
{
    struct item *item = &q->item;
    for (;;) {
        enum item_need need = item_next(item, q->pieces, &q->goal);
        if (need == ITEM_HAS_RETIRED) {
            item->cancellation += q->pieces[item->count].body_error;
            continue;
        }
        if (need == ITEM_NEEDS_SAMPLES && !is_out_of_work)
            return 1;
        item->has_failed |= need != ITEM_IS_OVER;
        inner_judge(q, is_out_of_work);
        /* The body's error is left out of this, so that asking for it changes no value. */
        item->cancellation = 0;
        double tolerance = second_tolerance(item, &q->goal);
        if (tolerance == 0 || item->error <= 4 * q->goal.slack * tolerance)
            return 0;
        inner_start_pass(q, item->panels, tolerance);
    }
}

/* Takes the samples that it last asked for, and says whether it wants more. */
OUTLINED int inner_wants(struct inner_quadrature *q, const real *samples, struct triple *triples,
                         double *work_left)
{
    if (q->stage == INNER_STARTING) {
        const struct item_goal goal = {INNER_AIM * q->task.rtol, INNER_ATOL,
                                       INNER_ENOUGH / INNER_AIM, INNER_MOST_PANELS};
        q->goal = goal;
        inner_start_pass(q, 0, 0);
    } else if (q->stage == INNER_SEARCHING) {
        inner_narrow_search(q, samples + 1, triples);
    } else {
        inner_take_panel(q, samples, triples);
        if (q->report.events.crossings && !q->item.has_failed)
            inner_start_search(q, samples, triples);
    }
    const double cost = q->task.sample_cost;
    if (q->stage == INNER_SEARCHING && inner_goes_on_searching(q, triples)) {
        *work_left -= cost;
        return 1;
    }
    if (!inner_goes_on_splitting(q, !(*work_left >= RULE_SAMPLES * cost)))
        return 0;
    *work_left -= RULE_SAMPLES * cost;
    inner_ask_for_panel(q);
    return 1;
}

/* Whether a lane holds the same bits as the one before it. */
DEVICE int repeats_last_lane(real x, int lane)
{
    return double_bits(LANE(x, lane)) == double_bits(LANE(x, lane - 1));
}

#endif
