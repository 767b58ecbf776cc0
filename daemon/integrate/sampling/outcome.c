/* How a sampling run ends. */
#include "daemon/integrate/sampling/sampling.h"

/* Of the tail's power. Derived: from 0.5 on there is no variance, and it is measured roughly. */
#define HEAVY_TAIL 0.4

void sampling_give_up(struct sampling *s, const struct design *design)
{
    const struct reading *reading = &design->reading;
    double x[MAX_DIMS];
    box_place(s->box, s->largest, x);
    if (design->level == NO_LEVEL)
        run_end(&s->run, END_OUT_OF_EVALUATIONS, NULL);
    else if (reading->size == 0)
        run_end(&s->run, END_ONLY_ZEROS, NULL);
    else if (design_points(design, design->level) < design->least_points)
        run_end(&s->run, END_MISSED_DETAIL, NULL);
    else if (reading->tail_power > HEAVY_TAIL)
        run_end(&s->run, END_LARGE_VALUES, x);
    else if (fabs(reading->value) < design->error && s->run.goal->atol == 0)
        run_end(&s->run, END_MAYBE_ZERO, NULL);
    else
        run_end(&s->run, END_OUT_OF_EVALUATIONS, NULL);
}

void sampling_assess(struct sampling *s, const struct design *design)
{
    const struct reading *reading = &design->reading;
    bool is_at_rounding = design->error < 2 * reading->rounding;
    if (design->shortfall <= 1 || is_at_rounding)
        s->leader = design;
    design_offer(s, design);
    if (!isfinite(s->run.estimate.value))
        run_end(&s->run, END_TOO_LARGE, NULL);
    else if (design->shortfall <= 1 ||
             (is_at_rounding && is_zero_to_rounding(reading->value, design->error, reading->size)))
        run_end(&s->run, END_CONVERGED, NULL);
    else if (is_at_rounding)
        run_end(&s->run, END_ROUNDING, NULL);
}
