/* Integrals that are zero by symmetry. No number of ordinary points shows that to a relative
 * tolerance, but pairs of mirror images cancel to rounding. The host only proposes a mirror; the
 * kernel's sums decide. */
#include "daemon/integrate/sampling/sampling.h"

enum {
    TRIAL_POINTS = 8
};

static bool is_symmetric(struct interval side)
{
    return isfinite(side.lower) == isfinite(side.upper);
}

static double signed_value_at(struct sampling *s, const double *position)
{
    double log_jacobian = 0;
    double value = box_evaluate(s->box, s->run.integral->integrand, position, &log_jacobian);
    return value * exp(log_jacobian);
}

/* Near each peak in turn, and first at the peak itself, so that none is passed over. */
static void place_trial(const struct sampling *s, unsigned trial, double *position)
{
    const struct peak *peak = &s->survey->peaks[trial % s->survey->peak_count];
    for (unsigned k = 0; k < s->box->dims; k++) {
        double fraction = 2 * generic_fraction(trial, k) - 1;
        position[k] = peak->typical[k];
        if (trial >= s->survey->peak_count)
            position[k] =
                peak->centre[k] + fraction * (fraction < 0 ? peak->below[k] : peak->above[k]);
    }
}

static bool is_odd(struct sampling *s, const bool *flips)
{
    double position[MAX_DIMS], height = 0;
    for (unsigned trial = 0; trial < s->survey->peak_count + TRIAL_POINTS; trial++) {
        place_trial(s, trial, position);
        double value = signed_value_at(s, position);
        for (unsigned k = 0; k < s->box->dims; k++)
            if (flips[k])
                position[k] = 2 * side_middle(s->box->sides[k]) - position[k];
        height = fmax(height, fabs(value));
        if (!(fabs(value + signed_value_at(s, position)) <= 1e-13 * height))
            return false;
    }
    return height > 0;
}

bool mirror_find(struct sampling *s, bool *flips)
{
    unsigned dims = s->box->dims;
    for (unsigned only = 0; only <= dims && s->survey->peak_count > 0; only++) {
        for (unsigned k = 0; k < dims; k++)
            flips[k] = (only == dims || k == only) && is_symmetric(s->box->sides[k]);
        if (is_odd(s, flips))
            return true;
    }
    return false;
}
