/* The integrand as sweep_hard.cu looks at it: from some origin, under windows, or a line at a time.
 */
#ifndef GPUQ_INTEGRATE_SWEEP_ITEM_VIEW_CUH
#define GPUQ_INTEGRATE_SWEEP_ITEM_VIEW_CUH

#include "daemon/integrate/sweep/sweep_item.cuh"

/* In a unit of log x. Derived: the least in a window over which a chirp advances LEVEL_PHASE. */
#define LEAST_SPEED (LEVEL_PHASE * 0.66)

#define MOST_TERM_STEP 0.5 /* of its size; derived: one that passes zero shows 1 or more */

enum view_kind {
    VIEW_WHOLE,
    VIEW_LINE,
    VIEW_ENVELOPE, /* of a line, times its frequency over `frequency` */
};

/* A window lies between a distance from zero and twice that; there is none at 0. */
struct view {
    int is_spread; /* see panel_sample_by */
    enum view_kind kind;
    int line;
    double origin, frequency;
    double rises_from, falls_from[2]; /* above zero, and below */
};

struct view_report {
    struct panel_report panel;
    int may_lose_range;
    int is_slow; /* for an envelope: somewhere its phase is slower than LEAST_SPEED */
};

/* No piece lies partly in a window. */
DEVICE struct fade window_over(const struct view *view, const struct panel_shape *shape)
{
    int is_below = shape->upper <= 0;
    double near = is_below ? -shape->upper : shape->lower, falls = view->falls_from[is_below];
    struct fade fade = {0, 0};
    if (near < 2 * view->rises_from)
        fade.from = 2 * view->rises_from, fade.to = view->rises_from;
    else if (falls > 0 && near >= falls)
        fade.from = falls, fade.to = 2 * falls;
    return fade;
}

/* A line has the integrand's watchers, but its own phase. */
DEVICE void look_at_line(const struct view *view, const real *x, struct env env, real *out,
                         real *speed)
{
    real found[LINE_SHAPE_COUNT], phase = splat(0);
    if (view->kind == VIEW_LINE) {
        line_value(view->line, x, env, found);
        out[0] = found[0], phase = found[1];
    } else {
        line_shape(view->line, x, env, found);
        out[0] = found[LINE_ENVELOPE] * (found[LINE_FREQUENCY] / view->frequency);
        *speed = real_abs(found[LINE_FREQUENCY] * x[0]);
    }
    WATCH_UNROLL
    for (int k = WATCHED_LEVELS + WATCHED_STEEPS; k < WATCHED; k++)
        out[1 + k] = phase;
}

/* The watch of term_rates.h. */
struct term_watch {
    real x, approach; /* of the block before */
    u32 alarms;       /* by the sample after the gap */
};

DEVICE void watch_terms(struct term_watch *watch, int first, real x, real approach, real retreat)
{
    real step = smaller(shift_in(watch->approach, approach), retreat) * (x - shift_in(watch->x, x));
    watch->alarms |= lane_bits(step > MOST_TERM_STEP, first);
    watch->x = x, watch->approach = approach;
}

OUTLINED void sample_view(const struct view *view, const struct panel_shape *shape, struct env env,
                          struct view_report *report)
{
    const struct fade no_fade = {0, 0}, window = window_over(view, shape);
    const int is_spread = WARP > 1 && view->is_spread, is_whole = view->kind == VIEW_WHOLE;
    struct panel_sampler sampler = panel_begin_on(*shape, no_fade);
    THREAD_ARRAY(struct triple, triples, WATCHED);
    THREAD_ARRAY(real, own, 1 + WATCHED + HAS_ALARM);
    THREAD_ARRAY(real, taken, 1 + WATCHED + HAS_ALARM);
    real alarms = splat(0), x[] = {alarms, splat(view->origin)}, stretch = alarms;
    real speed = splat(REAL_INFINITY), least_speed = speed, rates[] = {alarms, alarms};
    struct term_watch terms = {alarms, alarms, 0};
    NO_UNROLL
    for (int first = 0; first < RULE_SAMPLES; first += LANES) {
        if (!is_spread || first == 0) {
            x[0] =
                panel_next_points(&sampler, is_spread ? team_rank() % WARP % RULE_SAMPLES : first);
            stretch = sampler.stretch;
            watched_integrand(x, env, own);
            if (WATCHES_TERMS)
                term_rates(x, env, rates);
            if (LINES > 0 && !is_whole)
                look_at_line(view, x, env, own, &speed);
            if (LINES > 0 && window.from != window.to) {
                FOR_LANES (lane)
                    LANE(own[0], lane) *= fade_weight(window, double_abs(LANE(x[0], lane)));
            }
        }
        if (is_spread) {
            sampler.x = warp_take(x[0], first);
            sampler.stretch = warp_take(stretch, first);
        }
        WATCH_UNROLL
        for (int k = 0; k < 1 + WATCHED + HAS_ALARM; k++)
            taken[k] = is_spread ? warp_take(own[k], first) : own[k];
        if (LINES > 0 && !is_whole) {
            const real its = is_spread ? warp_take(speed, first) : speed;
            least_speed = choose((its < least_speed) | (its != its), its, least_speed);
        }
        if (WATCHES_TERMS)
            watch_terms(&terms, first, sampler.x, is_spread ? warp_take(rates[0], first) : rates[0],
                        is_spread ? warp_take(rates[1], first) : rates[1]);
        if (HAS_ALARM)
            alarms += rule_block(rule_weights, first) * taken[WATCHED + HAS_ALARM];
        panel_take(&sampler, first, taken, generated_layout(), triples);
    }
    panel_end(&sampler, &report->panel);
    report->panel.events.steeps |= terms.alarms ? 1U << RULE_LAST / 2 : 0;
    /* No watcher tells of an overflow inside a loop. */
    if (WATCHES_TERMS && (shape->lower > ITEM_FAR || shape->upper < -ITEM_FAR))
        report->panel.events.undefined = 0;
    report->may_lose_range = any_lane(alarms > 0.0);
    report->is_slow = any_lane(mask_not(least_speed >= LEAST_SPEED));
}

/* Between two points in either order. */
DEVICE void sample_between(struct item *item, const struct view *view, double one, double other,
                           struct env env, struct view_report *report)
{
    const struct panel_shape shape =
        panel_shape_of(one < other ? one : other, one < other ? other : one, MAP_PLAIN);
    sample_view(view, &shape, env, report);
    item->panels++;
}

/* The larger size of the integrand at two points; infinite if that is not known. */
DEVICE double height_at(struct item *item, const struct view *view, double one, double other,
                        struct env env)
{
    struct view_report report;
    sample_between(item, view, one, other, env, &report);
    double first = double_abs(report.panel.end[0]), last = double_abs(report.panel.end[1]);
    return first + last < REAL_INFINITY ? (first > last ? first : last) / double_abs(other - one)
                                        : REAL_INFINITY;
}

#endif
