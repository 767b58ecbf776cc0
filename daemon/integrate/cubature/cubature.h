/* Cubature as `auto` sees it: a run that can be paused and taken up again. */
#ifndef GPUQ_INTEGRATE_CUBATURE_CUBATURE_H
#define GPUQ_INTEGRATE_CUBATURE_CUBATURE_H

#include "daemon/integrate/cubature/cubature_layout.cuh"
#include "daemon/integrate/methods.h"

struct cubature;

/* The evaluations that the goal allows: its own, or what takes this back end a few seconds. */
uint64_t cubature_budget(const struct job *job, const struct integral *integral,
                         const struct goal *goal);

/* Plans the first regions, for 2 to CUBATURE_MAX_DIMS variables. Runs no kernel. */
gpuq_status cubature_create(struct job *job, struct integral *integral, const struct goal *goal,
                            struct cubature **out, gpuq_error *err);
void cubature_destroy(struct cubature *cubature);

/* Runs the rounds that keep the evaluations, counted from the start, within `limit`. The outcome
 * GPUQ_MAX_EVALS means that a higher limit may help. Before the first round the value is NaN. */
gpuq_status cubature_advance(struct cubature *cubature, uint64_t limit, struct estimate *estimate,
                             gpuq_error *err);

/* Whether most of the mass lies in a small part of the box. */
bool cubature_has_narrow_peak(const struct cubature *cubature);

/* Whether it has ended with an error that leaves out what its nodes did not see. */
bool cubature_has_missed_detail(const struct cubature *cubature);

/* The evaluations, from the start, that meeting the tolerance seems to need; maybe infinite. */
double cubature_forecast(const struct cubature *cubature);

#endif
