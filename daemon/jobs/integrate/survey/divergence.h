/* Telling from rays whether the size of an integrand has no integral. Along a ray in n variables
 * the mass for each doubling of the distance r goes as r^n f, which must die away. */
#ifndef GPUQ_JOBS_INTEGRATE_SURVEY_DIVERGENCE_H
#define GPUQ_JOBS_INTEGRATE_SURVEY_DIVERGENCE_H

#include "daemon/jobs/integrate/survey.h"
#include "daemon/jobs/integrate/survey/terrain.h"

/* Towards a singular peak's centre. `point` and `sides` are scratch, with an entry an axis. */
bool pole_diverges(struct terrain *terrain, const struct peak *peak, double *point,
                   struct interval *sides);

/* Outwards from a peak along the infinite axes. If so, `point` is left far out. */
bool tail_diverges(struct terrain *terrain, const struct peak *peak, double *point);

#endif
