/* A computing rank's side of a step: see command.h. */
#ifndef GPUQ_ENGINE_WORKER_H
#define GPUQ_ENGINE_WORKER_H

#include "daemon/backend/backend.h"
#include "daemon/engine/comm.h"
#include "daemon/engine/command.h"

struct worker_setting {
    struct comm *comm;
    struct backend *backend; /* it must outlive the worker */
    const struct pool_info *pool;
    const struct worker_task *const *tasks;
    uint64_t memory_limit_bytes;
};

gpuq_status worker_create(const struct worker_setting *setting, struct worker **out,
                          gpuq_error *err);
void worker_destroy(struct worker *worker);

/* Does the work, and fills in this rank's part of the allreduce. */
void worker_execute(struct worker *worker, const struct command *command, u64 *words);

/* After the allreduce, posts what goes back to the head. */
void worker_answer(struct worker *worker, bool step_failed);

#endif
