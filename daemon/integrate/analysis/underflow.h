/* What a step on the way takes from an integrand by leaving the range of doubles, unseen: an
 * underflow, or an overflow in a denominator. */
#ifndef GPUQ_INTEGRATE_ANALYSIS_UNDERFLOW_H
#define GPUQ_INTEGRATE_ANALYSIS_UNDERFLOW_H

#include "daemon/integrate/analysis/analysis.h"

/* Roughly, the error that this leaves in a finite value at these variables. A failure is left in
 * the evaluator. */
double underflow_error_at(struct analysis *analysis, const double *x);

/* The rest need the survey. */

/* Whether all that the survey found is too small for a double, which explains a run of zeros. */
bool underflow_takes_peaks(const struct analysis *analysis);

/* Whether the integral is far too small for a double. */
bool underflow_takes_all(const struct analysis *analysis);

/* Roughly, the mass that doubles take from the peaks, and along lines out from those. */
double underflow_lost_mass(struct analysis *analysis);

#endif
