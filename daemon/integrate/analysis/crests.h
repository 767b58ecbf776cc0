/* Ridges that lead away from a peak across the axes. Lines along the axes leave such a ridge at
 * once, so its mass could lie far from every point of a method, or have no end. */
#ifndef GPUQ_INTEGRATE_ANALYSIS_CRESTS_H
#define GPUQ_INTEGRATE_ANALYSIS_CRESTS_H

#include "daemon/integrate/analysis/survey.h"

/* Follows one term's ridges from its peak, and lists their heaviest stretches in the survey. */
void crests_follow(const struct log_integrand *whole, const struct log_integrand *term,
                   const struct peak *peak, struct survey *survey);

#endif
