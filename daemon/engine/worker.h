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

/* The answer of a worker that has failed. */
struct worker_failure {
    uint32_t rank, is_poisoned;
    gpuq_error error;
};

gpuq_status worker_create(const struct worker_setting *setting, struct worker **out,
                          gpuq_error *err);
void worker_destroy(struct worker *worker);

/* Where the command's bulk data must be before it is executed. */
void *worker_bulk(struct worker *worker, const struct command *command);

/* Does the work, and fills in this rank's words, which the caller has zeroed. */
void worker_execute(struct worker *worker, const struct command *command, u64 *words);

/* Its bytes; the words say how many. */
const void *worker_answer(const struct worker *worker);

#endif
