/* One term of an integrand as heights over the box, for host code to search. */
#ifndef GPUQ_INTEGRATE_ANALYSIS_LOG_INTEGRAND_H
#define GPUQ_INTEGRATE_ANALYSIS_LOG_INTEGRAND_H

#include "daemon/integrate/analysis/box.h"
#include "daemon/integrate/analysis/terms.h"

/* Heights above this are logs of sizes. Those below are where the term is zero or undefined, and
 * rise towards where it is not. */
#define LOG_INTEGRAND_FLOOR (-1e200)

#define WORK_BETWEEN_PAUSES 3e5 /* in additions */

struct log_integrand {
    struct job *job;
    const struct box *box;
    struct expr_program *log_size, *shortfall;
    double *x;
    struct interval *x_ranges;
    double cost;      /* of an evaluation, in additions */
    double work;      /* done so far, in the same unit */
    double paused_at; /* the work when other jobs last had a turn */
    /* Once the job should end, every height is the lowest, so that searches run out at once. */
    gpuq_status status;
    gpuq_error *err;
};

gpuq_status log_integrand_open(struct log_integrand *log_f, struct job *job, const struct box *box,
                               struct term term, gpuq_error *err);

/* Call it even if opening failed. Returns the status. */
gpuq_status log_integrand_close(struct log_integrand *log_f);

/* Never NaN. */
double log_integrand_height(struct log_integrand *log_f, const double *t);

/* No point of `part` is higher. */
double log_integrand_ceiling(struct log_integrand *log_f, const struct interval *part);

#endif
