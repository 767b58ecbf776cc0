/* Looks for what a region's nodes missed, by interval arithmetic on the host.
 *
 * Where the integrand's enclosure goes well beyond the values seen, bisection follows the excess
 * down, and failing that a climb. Only an actual point counts, so loose enclosures cost time but
 * never cause a split. */
#ifndef GPUQ_JOBS_INTEGRATE_CUBATURE_AUDIT_H
#define GPUQ_JOBS_INTEGRATE_CUBATURE_AUDIT_H

#include "daemon/jobs/integrate/cubature/regions.h"
#include "daemon/jobs/integrate/survey/terms.h"

struct audit {
    double tolerance;
    enum probe_inset inset;
    struct term whole; /* the integrand, as the survey rewrites it */
    bool is_of_fresh_only;
    uint64_t suspects; /* result: the regions that were given a witness */
};

gpuq_status audit_regions(struct job *job, const struct box *box, struct regions *regions,
                          struct audit *audit, gpuq_error *err);

#endif
