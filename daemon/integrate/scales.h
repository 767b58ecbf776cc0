/* The scales of outputs/logarithm.h for a whole batch of a sweep. They need only be rough, so the
 * host surveys a few items and interpolates between them. */
#ifndef GPUQ_INTEGRATE_SCALES_H
#define GPUQ_INTEGRATE_SCALES_H

#include "daemon/integrate/analysis/analysis.h"
#include "daemon/integrate/sweep/values.h"

enum {
    SCALES_MOST_SLOTS = 64 /* an item holds its own copy of every parameter up to its scale */
};

/* For the first `count` items of the loaded batch. The analysis is that of the integral. */
gpuq_status scales_find(struct integral *integral, struct analysis *analysis, uint32_t slot,
                        const struct sweep_values *swept, size_t count, double *scales,
                        gpuq_error *err);

/* The swept values of a batch, and after them the other parameters up to a scale. Start from zero.
 */
struct scaled_values {
    struct sweep_values values;
};

/* It shares the columns of `swept`, and takes their spare one. */
gpuq_status scaled_values_set(struct scaled_values *scaled, const struct sweep_values *swept,
                              const double *parameters, uint32_t slot, const double *scales,
                              size_t count, gpuq_error *err);
void scaled_values_release(struct scaled_values *scaled);

#endif
