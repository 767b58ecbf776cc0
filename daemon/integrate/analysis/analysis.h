/* All that is worked out about an integrand on the host, once for all the methods that ask. */
#ifndef GPUQ_INTEGRATE_ANALYSIS_ANALYSIS_H
#define GPUQ_INTEGRATE_ANALYSIS_ANALYSIS_H

#include "daemon/formula/eval/columns.h"
#include "daemon/formula/passes/range_loss.h"
#include "daemon/integrate/analysis/gates.h"
#include "daemon/integrate/analysis/survey.h"
#include "daemon/integrate/problem/factors.h"

/* What the adaptive method keeps for every item of a sweep, and how to free that. */
struct kept_sampler {
    struct sampler *sampler;
    void (*release)(struct sampler *sampler);
    /* Returns it to how it was made, and gives its bytes; or 0 if it cannot. */
    size_t (*forget_run)(struct sampler *sampler);
};

static inline void kept_sampler_release(const struct kept_sampler *kept)
{
    if (kept->sampler)
        kept->release(kept->sampler);
}

/* For a kept request. Making it anew comes to the same, as the graph still has its nodes. */
static inline size_t kept_sampler_forget_run(struct kept_sampler *kept)
{
    size_t bytes = kept->sampler ? kept->forget_run(kept->sampler) : 0;
    if (bytes == 0) {
        kept_sampler_release(kept);
        kept->sampler = NULL;
    }
    return bytes;
}

/* Start from the integral alone. Each group is filled in by the function that it names, which does
 * nothing a second time, and may add nodes to the graph. */
struct analysis {
    const struct integral *integral;

    /* analysis_find_features: of the integrand and the limits, for every item of a sweep. */
    bool has_features;
    struct expr_features features;
    struct kernel *watching_kernel; /* one that watches them, once a method has compiled it */
    struct column_program *watching_program; /* the same for the head */
    struct column_program *rounding_program; /* and the absolute part of the rounding's bound */

    struct kept_sampler kept; /* for an integral without siblings */

    /* analysis_factor: likewise. */
    struct factors *factors;

    /* analysis_find_range_loss: likewise. */
    bool has_range_loss;
    struct range_loss range_loss;

    /* analysis_mark: whether it had those two then. */
    bool keeps_features, keeps_range_loss;

    /* analysis_lay_out */
    struct box box;
    struct terms terms;
    struct log_integrand whole;
    struct gates *gates;

    /* analysis_find_peaks */
    struct survey *survey;

    /* analysis_survey */
    bool has_verdict;
    /* END_CONVERGED for an integrand that is zero, END_TOO_SMALL for one that is as good as that,
     * or why there is no integral. END_NOT_YET promises nothing. */
    enum ending verdict;
    double *verdict_at; /* the variables */
    double lost_mass;   /* to overflow or underflow on the way */
};

gpuq_status analysis_find_features(struct analysis *analysis, gpuq_error *err);

/* After that: the integrand, and then its features. Returns how many those are. */
size_t analysis_list_watched(const struct analysis *analysis, expr_id roots[1 + EXPR_MAX_FEATURES]);

gpuq_status analysis_factor(struct analysis *analysis, gpuq_error *err);

gpuq_status analysis_find_range_loss(struct analysis *analysis, gpuq_error *err);

/* The first of these also finds the features, and each later one does those before it. */
gpuq_status analysis_lay_out(struct analysis *analysis, gpuq_error *err);
gpuq_status analysis_find_peaks(struct analysis *analysis, gpuq_error *err);
gpuq_status analysis_survey(struct analysis *analysis, gpuq_error *err);

/* Frees all that depends on the parameters. */
void analysis_forget_item(struct analysis *analysis);

/* The same once the integrand has been multiplied by about exp(log_factor). It keeps the peaks if
 * that cannot have changed what the search for them found. */
void analysis_scale_item(struct analysis *analysis, double log_factor);

/* For a kept request: the second frees all that has been worked out since the first, but for the
 * head's programs. It gives the bytes that are left. */
void analysis_mark(struct analysis *analysis);
size_t analysis_forget_run(struct analysis *analysis);

void analysis_release(struct analysis *analysis);

#endif
