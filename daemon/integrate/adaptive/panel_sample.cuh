/* Samples one panel of the generated integrand (see watch.h), and reports on it. */
#ifndef GPUQ_INTEGRATE_ADAPTIVE_PANEL_SAMPLE_CUH
#define GPUQ_INTEGRATE_ADAPTIVE_PANEL_SAMPLE_CUH

#include "daemon/integrate/adaptive/watch_code.cuh"

#include "daemon/formula/functions/exponential.cuh"
#include "daemon/quadrature/sampler.cuh"

DEVICE struct watch_layout generated_layout(void)
{
    struct watch_layout layout = {WATCHED_ZEROS, WATCHED_LEVELS, WATCHED_LEVELS + WATCHED_STEEPS,
                                  WATCHED};
    return layout;
}

/* Returns whether the alarm of watch.h holds at some node. With `is_spread` a whole warp calls it
 * for one panel, and each thread evaluates one sample, which is sooner and gives the same bits. */
DEVICE int panel_sample_by(const struct panel_order *order, enum panel_map map, struct env env,
                           int is_spread, struct panel_report *report)
{
    struct panel_sampler sampler = panel_begin(order, map);
    THREAD_ARRAY(struct triple, triples, WATCHED);
    THREAD_ARRAY(real, own, 1 + WATCHED + HAS_ALARM);
    THREAD_ARRAY(real, taken, 1 + WATCHED + HAS_ALARM);
    real alarms = splat(0), own_x = splat(0), own_stretch = splat(0);
    NO_UNROLL
    for (int first = 0; first < RULE_SAMPLES; first += LANES) {
        if (!is_spread || first == 0) {
            own_x =
                panel_next_points(&sampler, is_spread ? team_rank() % WARP % RULE_SAMPLES : first);
            own_stretch = sampler.stretch;
            watched_integrand(&own_x, env, own);
        }
        if (is_spread) {
            sampler.x = warp_take(own_x, first);
            sampler.stretch = warp_take(own_stretch, first);
        }
        WATCH_UNROLL
        for (int k = 0; k < 1 + WATCHED + HAS_ALARM; k++)
            taken[k] = is_spread ? warp_take(own[k], first) : own[k];
        if (HAS_ALARM)
            alarms += rule_block(rule_weights, first) * taken[WATCHED + HAS_ALARM];
        panel_take(&sampler, first, taken, generated_layout(), triples);
    }
    panel_end(&sampler, report);
    return any_lane(alarms > 0.0);
}

DEVICE int panel_sample(const struct panel_order *order, enum panel_map map, struct env env,
                        struct panel_report *report)
{
    return panel_sample_by(order, map, env, 0, report);
}

#endif
