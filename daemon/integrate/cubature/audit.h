/* When to hunt for what the nodes missed: at convergence, as the regions multiply, and in every
 * round while hunts keep finding something, as they do along a thin ridge. */
#ifndef GPUQ_INTEGRATE_CUBATURE_AUDIT_H
#define GPUQ_INTEGRATE_CUBATURE_AUDIT_H

#include "daemon/integrate/cubature/setup.h"

struct auditor {
    const struct setup *setup;
    unsigned round, round_of_last_find; /* counted from 1 */
    uint64_t audited_regions;           /* how many there were at the last audit of all */
    double value_work, region_work;     /* of the hunt for values, and of region_errors.h */
    double rounding, rounding_at[CUBATURE_MAX_DIMS]; /* over all regions, and where it is worst */
    double unseen;        /* the most mass that the latest audit found a region to miss */
    bool has_doubts;      /* no audit of all has come up empty since the last find */
    bool is_finding_mass; /* no look at all regions has failed to find unseen mass since one did */
};

struct auditor auditor_start(const struct setup *setup);

/* Until this is false no region may be retired. */
bool auditor_has_more_to_do(const struct auditor *auditor, const struct assessment *now);

/* Call it once a round. Sets *suspects to the regions in which it found something. */
gpuq_status auditor_review(struct auditor *auditor, struct regions *regions,
                           const struct assessment *now, double tolerance, bool seems_converged,
                           uint64_t *suspects, gpuq_error *err);

#endif
