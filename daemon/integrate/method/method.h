/* The one shape of a method of integration: open, advance, forecast, close.
 *
 * Its choices depend on the request and on computed values: never on the clock, the number of
 * workers or their threads. It may add nodes to the graph. */
#ifndef GPUQ_INTEGRATE_METHOD_METHOD_H
#define GPUQ_INTEGRATE_METHOD_METHOD_H

#include "daemon/integrate/method/siblings.h"
#include "daemon/integrate/method/summands.h"
#include "daemon/quadrature/rounding.cuh"

/* A method at work. The method's own state is a struct that begins with one. */
struct run {
    /* What is asked. In a sweep, the integral and its analysis are those of the item in hand. */
    struct job *job;
    const struct integral *integral;
    struct analysis *analysis;
    const struct goal *goal;
    struct batch *batch;       /* of a sweep, for a method that settles many items at once */
    struct siblings *siblings; /* NULL for an integral that has none */
    size_t sibling;            /* its own number among them */

    const struct method *method;
    uint64_t usual_budget; /* of evaluations: a few seconds' work for this back end */
    uint64_t budget;       /* that, or the goal's own; the caller may lower it */
    struct estimate estimate;
    /* That estimate's, if the integral has any. In `like`, where run_to_end puts them. */
    struct summand_estimate *summands;
};

/* All but `advance` may be NULL. A failure leaves the estimate as good as it was. */
struct method {
    size_t run_bytes;

    /* Host work alone. It may end the run. */
    gpuq_status (*open)(struct run *run, gpuq_error *err);

    /* Goes on until the run ends, or pauses if it would pass `limit` evaluations since the start.
     * At a limit of the whole budget it ends. Missing the tolerance is an ending and no failure. */
    gpuq_status (*advance)(struct run *run, uint64_t limit, gpuq_error *err);

    /* The evaluations since the start that the tolerance seems to need; maybe infinite. A method
     * without a forecast never pauses. */
    double (*forecast)(const struct run *run);

    /* Called even if `open` failed. */
    void (*close)(struct run *run);
};

extern const struct method fixed_rule_method, adaptive_method, cubature_method, sampling_method,
    race_method;

/* Takes what is asked from `like`. Call run_close even if it fails. */
gpuq_status run_open(const struct method *method, const struct run *like, struct run **out,
                     gpuq_error *err);
gpuq_status run_advance(struct run *run, uint64_t limit, gpuq_error *err);
void run_close(struct run *run);

/* All three. If time or memory runs out once there is a value, that is an ending. */
gpuq_status run_to_end(const struct method *method, const struct run *like,
                       struct estimate *estimate, gpuq_error *err);

/* For `open`. */
static inline void run_set_budget(struct run *run, double usual)
{
    run->usual_budget = (uint64_t)usual;
    run->budget = run->goal->max_evaluations ? run->goal->max_evaluations : run->usual_budget;
    if (run->goal->budget_divisor)
        run->budget = run->budget / run->goal->budget_divisor + 1;
}

static inline void run_end(struct run *run, enum ending ending, const double *x)
{
    estimate_end(&run->estimate, ending, run->integral, x);
}

/* The ratio of the estimate's error to the tolerance. */
double run_shortfall(const struct run *run);

/* For an empty region, or an integrand that is zero. */
void run_end_at_zero(struct run *run);

/* For an integral that is too small for a double. */
void run_end_in_underflow(struct run *run);

/* Surveys the integrand, and ends the run if that decides it. */
gpuq_status run_survey(struct run *run, gpuq_error *err);

/* Shows the estimate to a client that asked for progress. `fraction` is negative if unknown. */
void run_report(const struct run *run, double fraction);

#endif
