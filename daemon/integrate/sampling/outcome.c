/* How a sampling job ends, and what it says then. */
#include "daemon/integrate/sampling/sampling.h"

#include <stdio.h>

enum {
    TREND_LEVELS = 6, /* that show a divergence when the points have run out */
    SURE_LEVELS = 14, /* that show one sooner */
};

void sampling_end(struct sampling *s, gpuq_outcome outcome, const char *note)
{
    s->estimate->outcome = outcome;
    (void)snprintf(s->estimate->note, sizeof s->estimate->note, "%s", note);
}

void sampling_end_at(struct sampling *s, gpuq_outcome outcome, const char *words, const double *x)
{
    struct estimate *estimate = s->estimate;
    size_t length = (size_t)snprintf(estimate->note, sizeof estimate->note, "%s ", words);
    integral_describe_point(s->integral, x, estimate->note + length,
                            sizeof estimate->note - length);
    estimate->outcome = outcome;
    if (outcome != GPUQ_MAX_EVALS)
        estimate->error = INFINITY;
    if (outcome == GPUQ_NON_FINITE)
        estimate->value = NAN;
}

/* Whether the largest values have grown as fast as the points, as they do if there is no mean. */
static bool seems_divergent(struct sampling *s, const struct design *design)
{
    int levels = design->level - design->first_level;
    double growth = design->reading.log_extreme - design->first_log_extreme;
    if (levels < TREND_LEVELS || growth < 0.9 * M_LN2 * levels || design->reading.tail_power < 0.5)
        return false;
    /* Poor maps give such growth too, but then at points where the integrand itself is modest. */
    return s->has_pole && design->error > 0.05 * design->reading.size &&
           box_log_size(s->box, scratch_point(s, SCRATCH_LARGEST)) >
               s->survey->peaks[0].log_height + log(1000);
}

void sampling_give_up(struct sampling *s, const struct design *design)
{
    const struct reading *reading = &design->reading;
    bool diverges = seems_divergent(s, design);
    double *x = scratch_point(s, SCRATCH_VARIABLES);
    box_place(s->box, scratch_point(s, SCRATCH_LARGEST), x);
    if (reading->size == 0)
        sampling_end(s, GPUQ_MAX_EVALS,
                     "the integrand was zero at every point tried, but may not be zero everywhere");
    else if (design_points(design, design->level) < design->least_points)
        sampling_end(s, GPUQ_MAX_EVALS,
                     "the integrand has too many narrow peaks, or a thin ridge, for so few points");
    else if (diverges)
        sampling_end_at(s, GPUQ_DIVERGENT,
                        "the integral seems to diverge: values grow without bound, as near", x);
    else if (reading->tail_power > 0.4)
        sampling_end_at(s, GPUQ_MAX_EVALS, "a few large values dominate, as near", x);
    else if (fabs(reading->value) < design->error && s->goal->atol == 0)
        sampling_end(s, GPUQ_MAX_EVALS,
                     "the integral may be zero, which only an absolute tolerance can settle");
    else
        sampling_end(s, GPUQ_MAX_EVALS, "the tolerance needs more points");
}

void sampling_assess(struct sampling *s, const struct design *design)
{
    const struct reading *reading = &design->reading;
    if (sampling_is_over(s))
        return;
    bool is_at_rounding = design->error < 2 * reading->rounding;
    if (design->shortfall <= 1 || is_at_rounding)
        s->leader = design;
    design_offer(s, design);
    if (!isfinite(s->estimate->value))
        sampling_end(s, GPUQ_NON_FINITE, "the integral overflows");
    else if (design->shortfall <= 1 ||
             (is_at_rounding && fabs(reading->value) + design->error < 1e-12 * reading->size))
        sampling_end(s, GPUQ_CONVERGED, "");
    else if (is_at_rounding)
        sampling_end(s, GPUQ_ROUNDOFF, "rounding allows no smaller error");
    else if (design->level - design->first_level >= SURE_LEVELS && seems_divergent(s, design))
        sampling_give_up(s, design);
}

void sampling_settle_without_points(struct sampling *s)
{
    const struct survey *survey = s->survey;
    if (survey->is_zero) {
        s->estimate->value = s->estimate->error = 0;
        sampling_end(s, GPUQ_CONVERGED, "");
    } else if (survey->pole_diverges) {
        sampling_end_at(s, GPUQ_DIVERGENT, "the integrand has a pole with no integral at",
                        survey->divergence_at);
    } else if (survey->tail_diverges) {
        sampling_end_at(s, GPUQ_DIVERGENT, "the integrand's size falls off too slowly, as at",
                        survey->divergence_at);
    } else if (s->budget < LEAST_POINTS) {
        sampling_end(s, GPUQ_MAX_EVALS, "too few evaluations are allowed for any estimate");
    }
}
