/* Shares the tolerance among the regions, from a histogram of their errors. Only sums over all
 * regions count, so an integrand that changes sign is as safe as any other. */
#ifndef GPUQ_INTEGRATE_CUBATURE_BUDGET_H
#define GPUQ_INTEGRATE_CUBATURE_BUDGET_H

#include "daemon/integrate/cubature/cubature_layout.cuh"

struct error_budget {
    double allowed;   /* for the regions in the histogram, together */
    double retirable; /* the error that may be given up for good in this round */
};

/* The regions in the highest bin are always refined, unless their errors are zero. */
struct refinement budget_refinement(const u64 *bins, struct error_budget budget);

/* An upper bound on the sum of the errors, within a factor of two. */
double budget_most_error(const u64 *bins);

#endif
