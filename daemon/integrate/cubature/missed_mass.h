/* Looks on the host for what a region's nodes missed.
 *
 * Where the integrand's enclosure goes well beyond the values seen, bisection follows the excess
 * down, and failing that a climb. Only an actual point counts, so loose enclosures cost time but
 * never cause a split. */
#ifndef GPUQ_INTEGRATE_CUBATURE_MISSED_MASS_H
#define GPUQ_INTEGRATE_CUBATURE_MISSED_MASS_H

#include "daemon/integrate/analysis/analysis.h"
#include "daemon/integrate/cubature/regions.h"

struct missed_mass_search {
    const struct analysis *analysis;
    enum probe_inset inset;
    double tolerance;
    uint64_t suspects; /* the result */
};

/* Marks each region in which it finds such a point as REGION_SUSPECT. */
gpuq_status missed_mass_find(struct missed_mass_search *hunt, struct region_list list,
                             gpuq_error *err);

#endif
