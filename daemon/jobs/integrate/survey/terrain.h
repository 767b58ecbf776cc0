/* One term of an integrand as heights over the box, for host code to search. */
#ifndef GPUQ_JOBS_INTEGRATE_SURVEY_TERRAIN_H
#define GPUQ_JOBS_INTEGRATE_SURVEY_TERRAIN_H

#include "daemon/jobs/integrate/survey/box.h"
#include "daemon/jobs/integrate/survey/terms.h"

/* Heights above this are logs of sizes. Those below are where the term is zero or undefined, and
 * rise towards where it is not. */
#define TERRAIN_FLOOR (-1e200)

#define WORK_BETWEEN_PAUSES 3e5 /* in additions */

struct terrain {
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

gpuq_status terrain_open(struct terrain *terrain, struct job *job, const struct box *box,
                         struct term term, gpuq_error *err);

/* Call it even if opening failed. Returns the status. */
gpuq_status terrain_close(struct terrain *terrain);

/* Never NaN. */
double terrain_height(struct terrain *terrain, const double *t);

/* No point of `part` is higher. */
double terrain_ceiling(struct terrain *terrain, const struct interval *part);

#endif
