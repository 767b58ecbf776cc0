/* The methods of integration. Each is a function of this one shape, with a row in methods.c. */
#ifndef GPUQ_INTEGRATE_METHODS_H
#define GPUQ_INTEGRATE_METHODS_H

#include "daemon/integrate/integral.h"

#include <math.h>

/* What is asked of a method, with the defaults filled in. */
struct goal {
    gpuq_method method;
    double rtol, atol;
    uint64_t max_evaluations; /* 0: the method's default for this dimension and back end */
    uint64_t points;          /* for fixed rules; for qmc and vegas, see docs/integration.md */
    uint64_t seed;
    double *per_worker; /* where a fixed rule puts each worker's share; or NULL */
};

static inline double goal_tolerance(const struct goal *goal, double value)
{
    return fmax(goal->atol, goal->rtol * fabs(value));
}

/* Fills in all of *estimate. Missing the tolerance is not a failure: the outcome and the note say
 * so. When a call fails with GPUQ_ERR_TIMEOUT and there is an estimate, a method returns GPUQ_OK
 * with GPUQ_TIMED_OUT. Its choices depend on the request and on computed values: never on the
 * clock, the number of workers or their threads. It may add nodes to the graph. */
typedef gpuq_status method_fn(struct job *job, struct integral *integral, const struct goal *goal,
                              struct estimate *estimate, gpuq_error *err);

method_fn fixed_rule_integrate;
method_fn adaptive_integrate;
method_fn cubature_integrate;
method_fn qmc_integrate;
method_fn vegas_integrate;
method_fn auto_integrate;

void estimate_mark_timed_out(struct estimate *estimate);

bool method_is_fixed(gpuq_method method);

/* Refuses a goal whose method does not suit the integral. */
gpuq_status method_check(const struct integral *integral, const struct goal *goal, gpuq_error *err);

/* Checks, and runs goal->method. */
method_fn method_integrate;

/* Runs every item of a sweep, and sends their results to the request's sink. */
gpuq_status sweep_integrate(struct job *job, struct integral *integral, const struct goal *goal,
                            const struct integrate_request *request,
                            struct integrate_answer *answer, gpuq_error *err);

#endif
