/* The job of an `integrate` request. */
#ifndef GPUQ_INTEGRATE_INTEGRATE_H
#define GPUQ_INTEGRATE_INTEGRATE_H

#include "daemon/integrate/problem/request.h"

gpuq_status integrate_run(struct job *job, const struct integrate_request *request,
                          struct integrate_answer *answer, gpuq_error *err);

#endif
