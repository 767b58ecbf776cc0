#include "daemon/integrate/analysis/underflow.h"

#include <fenv.h>

#define MASS_MARGIN 4.0 /* a peak's mass is rough, and its flanks lose more than its top; tuned */

bool underflow_takes_peaks(const struct analysis *analysis)
{
    const struct survey *survey = analysis->survey;
    return survey->peak_count > 0 && survey->peaks[0].log_mass <= log(DBL_MIN);
}

bool underflow_takes_all(const struct analysis *analysis)
{
    const struct survey *survey = analysis->survey;
    double log_least = log(DBL_TRUE_MIN) - NEGLIGIBLE_LOG_MASS;
    if (survey->peak_count == 0 || survey->peaks[0].log_mass > log_least)
        return false;
    const struct box *box = &analysis->box;
    return survey->is_complete ||
           log_integrand_ceiling(&analysis->whole, box->sides) + box_log_volume(box, box->sides) <
               log_least;
}

/* The share of the integrand at a position that doubles get wrong for that reason. */
static double lost_share(const struct box *box, const double *t)
{
    const struct integral *integral = box->integral;
    double x[MAX_DIMS];
    box_place(box, t, x);
    (void)feclearexcept(FE_OVERFLOW | FE_UNDERFLOW); /* which cannot fail */
    double value = evaluate_real(integral->evaluator, integral->integrand, x);
    if (!fetestexcept(FE_OVERFLOW | FE_UNDERFLOW))
        return 0;
    if (!isfinite(value))
        return 1;
    struct wide_value wide = evaluate_wide(integral->evaluator, integral->integrand, x, 0, false);
    if (!isnormal(wide.value))
        return value == 0;
    /* Ordinary rounding is counted elsewhere. */
    double share = (double)fabsl(1 - value / wide.value);
    return share > 1e-9 ? fmin(share, 1) : 0;
}

double underflow_lost_mass(const struct analysis *analysis)
{
    const struct survey *survey = analysis->survey;
    double mass = 0;
    for (const struct peak *peak = survey->peaks; peak < survey->peaks + survey->peak_count;
         peak++) {
        double share = lost_share(&analysis->box, peak->typical);
        mass += share > 0 ? MASS_MARGIN * share * exp(peak->log_mass) : 0;
    }
    return mass;
}
