/* What a step on the way takes from an integrand by leaving the range of doubles, unseen: an
 * underflow, or an overflow in a denominator. Both need the survey. */
#ifndef GPUQ_INTEGRATE_ANALYSIS_UNDERFLOW_H
#define GPUQ_INTEGRATE_ANALYSIS_UNDERFLOW_H

#include "daemon/integrate/analysis/analysis.h"

/* Whether all that the survey found is too small for a double, which explains a run of zeros. */
bool underflow_takes_peaks(const struct analysis *analysis);

/* Whether the integral is far too small for a double. */
bool underflow_takes_all(const struct analysis *analysis);

/* Roughly, the mass that doubles take from the peaks. */
double underflow_lost_mass(const struct analysis *analysis);

#endif
