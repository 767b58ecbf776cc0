/* job_offload for work that can fail. */
#ifndef GPUQ_STORE_OFFLOAD_H
#define GPUQ_STORE_OFFLOAD_H

#include "daemon/engine/job.h"

struct offloaded {
    gpuq_status (*work)(void *argument, gpuq_error *err);
    void *argument;
    gpuq_error *err;
    gpuq_status status;
};

static inline void run_offloaded(void *argument)
{
    struct offloaded *call = argument;
    call->status = call->work(call->argument, call->err);
}

static inline gpuq_status offload(struct job *job,
                                  gpuq_status (*work)(void *argument, gpuq_error *err),
                                  void *argument, gpuq_error *err)
{
    struct offloaded call = {work, argument, err, GPUQ_ERR_INTERNAL};
    job_offload(job, run_offloaded, &call);
    return call.status;
}

#endif
