/* The place in a part of the box where a gate acts, how thin that is, and what it does to the
 * integrand. A method asks this of whatever its points stand for, and judges if they can see it. */
#ifndef GPUQ_INTEGRATE_ANALYSIS_LAYER_H
#define GPUQ_INTEGRATE_ANALYSIS_LAYER_H

#include "daemon/integrate/analysis/gates.h"
#include "daemon/integrate/analysis/survey.h"

/* Each array has an entry for each axis, and is the caller's. */
struct layer {
    double *at;
    double *below, *above; /* how far it reaches; up to the part's ends, which may be infinite */
    /* layer_weigh sets these. */
    bool is_sheet;     /* it goes on across the axes, as a slanted or curved surface does */
    double log_height; /* of its effect on the integrand times the Jacobian */
    double log_step;   /* of the part of that which lasts beyond it, as that of a jump does */
};

/* Sets `t` to where a search should start to find the layer nearest to a peak, in that peak's
 * widths. On a slanted sheet that is where the mass is; a climb along the axes would miss it. */
void layer_start_near(const struct box *box, const struct gate *gate, const struct interval *part,
                      const struct peak *peak, double *t);

/* Searches from layer->at. False if there is none, or the gate has a true pole there. */
bool layer_find(const struct box *box, const struct gate *gate, const struct interval *part,
                struct layer *layer);

/* `shares` has its extent along each axis, as a share of what the caller's points are spread over.
 * Returns the share of that volume that it fills. */
double layer_weigh(const struct box *box, struct gate *gate, const struct interval *part,
                   const double *shares, struct layer *layer);

/* A lone factor is not watched, as it makes a peak that the survey finds. This watches those that
 * turn out not to, such as the denominator of z/sqrt(1 + z^2). */
void layers_watch_unsurveyed(const struct box *box, const struct survey *survey,
                             struct gates *gates);

/* Whether the gate makes a sheet that is far thinner than the box. */
bool layer_is_thin_sheet(const struct box *box, struct gate *gate);

#endif
