/* All that is worked out about an integrand on the host, once for all the methods that ask. */
#ifndef GPUQ_INTEGRATE_ANALYSIS_ANALYSIS_H
#define GPUQ_INTEGRATE_ANALYSIS_ANALYSIS_H

#include "daemon/formula/passes/features.h"
#include "daemon/integrate/analysis/survey.h"

/* Start from the integral alone. Each group is filled in by the function that it names, which does
 * nothing a second time, and may add nodes to the graph. */
struct analysis {
    const struct integral *integral;

    /* analysis_find_features: of the integrand and the limits, for every item of a sweep. */
    bool has_features;
    struct expr_features features;
    struct kernel *watching_kernel; /* one that watches them, once a method has compiled it */

    /* analysis_lay_out */
    struct box box;
    struct terms terms;
    struct log_integrand whole;

    /* analysis_survey */
    struct survey *survey;
    /* END_CONVERGED for an integrand that is zero, or why there is no integral. END_NOT_YET
     * promises nothing. */
    enum ending verdict;
    double *verdict_at; /* the variables */
};

gpuq_status analysis_find_features(struct analysis *analysis, gpuq_error *err);

/* Each of these does the one above as well. */
gpuq_status analysis_lay_out(struct analysis *analysis, gpuq_error *err);
gpuq_status analysis_survey(struct analysis *analysis, gpuq_error *err);

/* Frees all that depends on the parameters, which is all that needs it. */
void analysis_forget_item(struct analysis *analysis);

#endif
