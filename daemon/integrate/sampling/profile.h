/* The densities that first maps are made from. */
#ifndef GPUQ_INTEGRATE_SAMPLING_PROFILE_H
#define GPUQ_INTEGRATE_SAMPLING_PROFILE_H

#include "daemon/integrate/problem/integral.h"
#include "daemon/integrate/sampling/map.h"

#include <stddef.h>

/* Where a density lies along one axis. */
struct hump {
    struct interval side;
    double centre, below, above;
    bool has_poles; /* at the centre, or at an end */
    unsigned dims;  /* of the integral: each axis can spare that much less for safety */
};

/* Sets the nodes. The caller then puts the log of the height at each in profile->root, and
 * profile_finish turns those into a density with safe tails. */
void profile_begin(struct profile *profile, const struct hump *hump);
void profile_finish(struct profile *profile, const struct hump *hump);

/* A smooth density round some positions, which it sorts. `blur` is in their own spreads. Only the
 * side, dims and least widths are taken from `hump`. */
void profile_from_samples(const struct integral *integral, struct profile *profile,
                          struct hump hump, double *samples, size_t count, double blur);

#endif
