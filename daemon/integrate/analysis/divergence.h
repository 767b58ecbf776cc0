/* When an integral diverges. Cut the way to a point, or to infinity, into shells: it diverges there
 * if their masses do not die away. Each method weighs shells as it can, and this rule judges. */
#ifndef GPUQ_INTEGRATE_ANALYSIS_DIVERGENCE_H
#define GPUQ_INTEGRATE_ANALYSIS_DIVERGENCE_H

#include "daemon/integrate/analysis/survey.h"

/* How far a shell may seem lighter than an earlier one that is really no heavier. Tuned. */
#define DOUBT_OF_QUADRATURE 1e-9 /* a Kronrod rule in wide numbers */
#define DOUBT_OF_PANELS 1e-4     /* panels that may not have converged */
#define DOUBT_OF_LEVEL_RAYS 1e-4 /* the same points, in wide numbers */
#define DOUBT_OF_RAYS 0.02       /* single points */
#define DOUBT_OF_SAMPLES 0.067   /* the largest value, over each doubling of the points */
#define DOUBT_OF_ROUNDS 0.2      /* what cubature's rounds add to the integral of |f| */
#define DOUBT_OF_ENVELOPES 0.5   /* a few points of a wave */

static inline bool shell_keeps_mass(long double earlier, long double later, double doubt)
{
    return later > 0 && later >= (1 - doubt) * earlier;
}

/* The mass beyond the last shell, from the masses in one octave there and halfway there. They are
 * taken to fall as a power of the count of octaves, which is the slowest way that has a sum.
 * Infinite if that power is too near 1 to tell; tuned. */
static inline double shells_remainder(double halfway, double last, double octaves)
{
    double power = log2(halfway / last);
    return last == 0 ? 0 : power > 1.15 ? last * octaves / (power - 1) : INFINITY;
}

/* Weighs shells along the survey's rays. If they keep their mass it gives the position, and an
 * ending that says how sure the divergence is. Else END_NOT_YET. */
enum ending divergence_find(const struct log_integrand *log_f, const struct survey *survey,
                            double *t);

#endif
