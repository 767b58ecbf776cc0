/* Questions to every worker: about its device, or for a task to answer. */
#include "daemon/engine/buffers.h"
#include "daemon/engine/scheduler.h"

const struct pool_info *pool_of(const struct job *job)
{
    return &job_engine(job)->pool;
}

gpuq_status pool_devices(struct job *job, struct device_info *devices, gpuq_error *err)
{
    struct step step;
    TRY(buffers_flush(job, err));
    TRY(step_begin(job, POOL_ALL_WORKERS, OP_DESCRIBE, &step, err));
    step.answers = devices;
    return step_run(&step, err);
}

gpuq_status pool_call(struct job *job, const struct worker_task *task, const void *request,
                      size_t request_size, void *replies, gpuq_error *err)
{
    const struct worker_task *const *tasks = job_engine(job)->options.tasks;
    uint32_t id = 0;
    while (tasks && tasks[id] && tasks[id] != task)
        id++;
    if (!tasks || !tasks[id] || request_size > STAGING_BYTES ||
        task->reply_size * pool_of(job)->workers > STAGING_BYTES)
        return error_set(err, GPUQ_ERR_INTERNAL, "a worker's task is unlisted or too large");
    struct step step;
    TRY(step_begin(job, POOL_ALL_WORKERS, OP_CALL, &step, err));
    step.command->id = id;
    step_append(&step, request, request_size);
    step.answers = replies;
    return step_run(&step, err);
}
