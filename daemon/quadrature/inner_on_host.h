/* The kernels' loop for an inner integral, as host code calls it. */
#ifndef GPUQ_QUADRATURE_INNER_ON_HOST_H
#define GPUQ_QUADRATURE_INNER_ON_HOST_H

#include "daemon/quadrature/inner_task.cuh"

/* Fills in a row of INNER_SAMPLE_SIZE numbers for each point, of which there are at most
 * RULE_SAMPLES. */
typedef void inner_sample_fn(void *context, const double *t, int count, double *rows);

/* See inner.cuh for `work_left`. */
struct inner_result inner_integrate(const struct inner_task *task, double *work_left,
                                    inner_sample_fn *sample_at, void *context);

#endif
