/* Values that are not finite: which can be passed over, and saying where the others are. */
#include "daemon/jobs/integrate/sampled/sampling.h"

#include <fenv.h>
#include <stdio.h>

enum {
    BISECTIONS = 64
};

#define NUDGE 0x1p-24 /* of the way to the peak; cancellation can spoil a value this far out */
#define DEAD 40.      /* in the log of a mass */

double log_size_at(struct sampling *s, const double *position)
{
    double *x = scratch_point(s, SCRATCH_VARIABLES);
    double log_jacobian = box_place(s->box, position, x);
    return log_jacobian + log(fabs(expr_evaluate(s->integrand, x, &s->integral->env)));
}

void end_at_point(struct sampling *s, gpuq_outcome outcome, const char *words, const double *x)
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

double log_size_between(struct sampling *s, const double *from, const double *to, double fraction)
{
    double *position = scratch_point(s, SCRATCH_POSITION);
    for (unsigned k = 0; k < s->box->dims; k++)
        position[k] = from[k] + fraction * (to[k] - from[k]);
    return log_size_at(s, position);
}

/* Whether the integrand has died away by the last finite value on the way out from the peak. */
static bool dies_before(struct sampling *s, const struct peak *peak, const double *position)
{
    double good = 0, bad = 1;
    for (unsigned i = 0; i < BISECTIONS; i++) {
        double middle = (good + bad) / 2;
        *(log_size_between(s, peak->typical, position, middle) < INFINITY ? &good : &bad) = middle;
    }
    double log_mass = log_size_between(s, peak->typical, position, good), widest = 0;
    for (unsigned k = 0; k < s->box->dims; k++)
        widest = fmax(widest, good * fabs(position[k] - peak->typical[k]) /
                                  (peak->below[k] + peak->above[k]));
    return log_mass + fmin(s->box->dims, 3) * log1p(widest) < peak->log_height - DEAD;
}

enum trouble find_trouble(struct sampling *s, const double *position)
{
    if (s->survey->peak_count == 0)
        return TROUBLE_IN_REGION;
    for (unsigned k = 0; k < s->box->dims; k++)
        if (!isfinite(position[k]))
            return TROUBLE_AT_LONE_POINT;
    const struct peak *peak = &s->survey->peaks[0];
    (void)feclearexcept(FE_OVERFLOW | FE_UNDERFLOW); /* cannot fail where these are defined */
    bool is_finite_here = log_size_at(s, position) < INFINITY;
    bool left_range = fetestexcept(FE_OVERFLOW | FE_UNDERFLOW) != 0;
    if ((left_range || is_finite_here) && dies_before(s, peak, position))
        return TROUBLE_IN_DEAD_TAIL;
    bool is_finite_beside = log_size_between(s, position, peak->typical, NUDGE) < INFINITY;
    return is_finite_beside ? TROUBLE_AT_LONE_POINT : TROUBLE_IN_REGION;
}
