/* The kernels' loop for an inner integral, as host code calls it. */
#ifndef GPUQ_QUADRATURE_INNER_ON_HOST_H
#define GPUQ_QUADRATURE_INNER_ON_HOST_H

#include "daemon/quadrature/inner_task.cuh"

/* Fills in the INNER_SAMPLE_SIZE numbers of the sample at `t`. */
typedef void inner_sample_fn(void *context, double t, double *sample);

/* See inner.cuh for `work_left`. */
struct inner_result inner_integrate(const struct inner_task *task, double *work_left,
                                    inner_sample_fn *sample_at, void *context);

#endif
