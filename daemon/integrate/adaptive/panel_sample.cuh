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

/* Returns whether the alarm of watch.h holds at some node. */
DEVICE int panel_sample(const struct panel_order *order, enum panel_map map, struct env env,
                        struct panel_report *report)
{
    struct panel_sampler sampler = panel_begin(order, map);
    THREAD_ARRAY(struct triple, triples, WATCHED);
    THREAD_ARRAY(real, out, 1 + WATCHED + HAS_ALARM);
    real alarms = splat(0);
    NO_UNROLL
    for (int first = 0; first < RULE_SAMPLES; first += LANES) {
        real x = panel_next_points(&sampler, first);
        watched_integrand(&x, env, out);
        if (HAS_ALARM)
            alarms += rule_block(rule_weights, first) * out[WATCHED + HAS_ALARM];
        panel_take(&sampler, first, out, generated_layout(), triples);
    }
    panel_end(&sampler, report);
    return any_lane(alarms > 0.0);
}

#endif
