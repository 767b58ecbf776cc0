/* Runs every item of a request. A sweep's results go to its sink, and the answer sums them up. */
#ifndef GPUQ_INTEGRATE_BATCHES_H
#define GPUQ_INTEGRATE_BATCHES_H

#include "daemon/integrate/outputs/parts.h"

gpuq_status batches_integrate(const struct outputs *outputs,
                              const struct integrate_request *request,
                              struct integrate_answer *answer, gpuq_error *err);

#endif
