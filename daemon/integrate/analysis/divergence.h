/* Telling from rays whether the size of an integrand has no integral. Along a ray in n variables
 * the mass for each doubling of the distance r goes as r^n f, which must die away. */
#ifndef GPUQ_INTEGRATE_ANALYSIS_DIVERGENCE_H
#define GPUQ_INTEGRATE_ANALYSIS_DIVERGENCE_H

#include "daemon/integrate/analysis/log_integrand.h"
#include "daemon/integrate/analysis/survey.h"

/* Towards a singular peak's centre. `point` and `sides` are scratch, with an entry an axis. */
bool pole_diverges(struct log_integrand *log_f, const struct peak *peak, double *point,
                   struct interval *sides);

/* Outwards from a peak along the infinite axes. If so, `point` is left far out. */
bool tail_diverges(struct log_integrand *log_f, const struct peak *peak, double *point);

#endif
