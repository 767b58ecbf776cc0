/* The errors of a region that its rules cannot measure, worked out on the host. */
#ifndef GPUQ_INTEGRATE_CUBATURE_REGION_ERRORS_H
#define GPUQ_INTEGRATE_CUBATURE_REGION_ERRORS_H

#include "daemon/integrate/cubature/setup.h"

/* Mass that lies between or beyond the nodes, and the axes to halve so that they come to see it. */
struct unseen_mass {
    double mass;
    u32 axes;
};

/* Whether any region of this integral can have either. */
bool region_errors_can_arise(const struct setup *setup);

/* In layers that are too thin, far out in a tail, or close beside a singular face or point. It may
 * leave out what is below `negligible`. */
struct unseen_mass region_unseen_mass(const struct setup *setup, const struct region *region,
                                      double negligible);

/* From cancellation in the formula, and from jumps that lie between two doubles. Leaves `t` where
 * it is worst. */
double region_rounding(const struct setup *setup, const struct region *region, double negligible,
                       double *t);

#endif
