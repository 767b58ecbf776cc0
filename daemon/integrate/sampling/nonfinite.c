/* Values that are not finite: which can be passed over. */
#include "daemon/integrate/sampling/sampling.h"

#include <fenv.h>

enum {
    BISECTIONS = 64
};

#define NUDGE 0x1p-24 /* of the way to the peak; cancellation can spoil a value this far out */
#define DEAD 40.      /* in the log of a mass */

double log_size_between(struct sampling *s, const double *from, const double *to, double fraction)
{
    double *position = scratch_point(s, SCRATCH_POSITION);
    for (unsigned k = 0; k < s->box->dims; k++)
        position[k] = from[k] + fraction * (to[k] - from[k]);
    return box_log_size(s->box, position);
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

enum nonfinite_cause sampling_explain_nonfinite(struct sampling *s, const double *position)
{
    if (s->survey->peak_count == 0)
        return NONFINITE_IN_REGION;
    for (unsigned k = 0; k < s->box->dims; k++)
        if (!isfinite(position[k]))
            return NONFINITE_AT_LONE_POINT;
    const struct peak *peak = &s->survey->peaks[0];
    (void)feclearexcept(FE_OVERFLOW | FE_UNDERFLOW); /* cannot fail where these are defined */
    bool is_finite_here = box_log_size(s->box, position) < INFINITY;
    bool left_range = fetestexcept(FE_OVERFLOW | FE_UNDERFLOW) != 0;
    if ((left_range || is_finite_here) && dies_before(s, peak, position))
        return NONFINITE_IN_DEAD_TAIL;
    bool is_finite_beside = log_size_between(s, position, peak->typical, NUDGE) < INFINITY;
    return is_finite_beside ? NONFINITE_AT_LONE_POINT : NONFINITE_IN_REGION;
}
