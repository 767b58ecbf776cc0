/* How a sampling run ends. */
#include "daemon/integrate/analysis/divergence.h"
#include "daemon/integrate/analysis/underflow.h"
#include "daemon/integrate/sampling/sampling.h"

/* Of the tail's power. Derived: from 0.5 on there is no variance, and it is measured roughly. */
#define HEAVY_TAIL 0.4

/* Tuned, like the margins below: the levels that show a divergence in the end, and sooner. */
enum {
    TREND_LEVELS = 6,
    SURE_LEVELS = 14,
};

/* The largest value stands for a shell that halves as the points double. Poor maps make it grow
 * too, but then at points where the integrand itself is modest. */
static bool seems_divergent(const struct sampling *s, const struct design *design, int least_levels)
{
    int levels = design->level - design->first_level;
    double growth =
        exp((design->reading.log_extreme - design->first_log_extreme) / fmax(levels, 1));
    return s->has_pole && levels >= least_levels &&
           shell_keeps_mass(1, growth / 2, DOUBT_OF_SAMPLES) && design->reading.tail_power >= 0.5 &&
           design->error > 0.05 * design->reading.size &&
           box_log_size(s->box, s->largest) > s->survey->peaks[0].log_height + log(1000);
}

void sampling_give_up(struct sampling *s, const struct design *design, bool is_final)
{
    const struct reading *reading = &design->reading;
    double x[MAX_DIMS];
    box_place(s->box, s->largest, x);
    if (seems_divergent(s, design, TREND_LEVELS))
        run_end(&s->run, END_SEEMS_TO_DIVERGE, x);
    else if (!is_final)
        return;
    else if (reading->size == 0 && design->level != NO_LEVEL)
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

void sampling_assess(struct sampling *s, struct design *design)
{
    if (!design->is_inspected) {
        design_inspect(s, design);
        design_read(s, design);
    }
    const struct reading *reading = &design->reading;
    bool is_at_rounding = design->error < 2 * reading->rounding;
    if (design->shortfall <= 1 || is_at_rounding)
        s->leader = design;
    design_offer(s, design);
    if (!isfinite(s->run.estimate.value))
        run_end(&s->run, END_TOO_LARGE, NULL);
    else if (reading->size == 0 && design_points(design, design->level) >= design->least_points &&
             underflow_takes_peaks(s->run.analysis))
        run_end_in_underflow(&s->run);
    else if (design->shortfall <= 1 ||
             (is_at_rounding && is_zero_to_rounding(reading->value, design->error, reading->size)))
        run_end(&s->run, END_CONVERGED, NULL);
    else if (is_at_rounding)
        run_end(&s->run,
                s->run.analysis->lost_mass > s->run.estimate.error / 4 ? END_LOST_DIGITS
                                                                       : END_ROUNDING,
                s->worst_cancellation > 0 ? s->cancels_at : NULL);
    else if (seems_divergent(s, design, SURE_LEVELS))
        sampling_give_up(s, design, true);
}
