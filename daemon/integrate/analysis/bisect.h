/* Branch and bound: the search of a box for a point that interval arithmetic says may be there.
 * It halves the axes in turn, and goes first into the half that promises more. */
#ifndef GPUQ_INTEGRATE_ANALYSIS_BISECT_H
#define GPUQ_INTEGRATE_ANALYSIS_BISECT_H

#include "daemon/integrate/analysis/log_integrand.h"

/* A caller that needs more makes this the first member of a struct of its own. */
struct bisection {
    const struct box *box;
    struct interval *part; /* where to search; while it runs, the part in hand */
    double *middle;        /* of that part; in the end, the point found */

    /* A bound on what the part holds, by any measure: -INFINITY if that is nothing. */
    double (*promise)(struct bisection *search);
    /* Whether to stop here. The search has made `depth` halvings. */
    bool (*is_found)(struct bisection *search, double promise, unsigned depth);
    const struct log_integrand *guide; /* decides between equal promises; or NULL */

    unsigned max_depth;
    int promises_left;
};

/* `promise` is that of the whole part. */
bool bisect_find(struct bisection *search, double promise);

#endif
