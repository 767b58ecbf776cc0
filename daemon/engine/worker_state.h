/* What the worker's own files share. */
#ifndef GPUQ_ENGINE_WORKER_STATE_H
#define GPUQ_ENGINE_WORKER_STATE_H

#include "daemon/engine/blocks.h"
#include "daemon/engine/worker.h"

struct worker {
    struct worker_setting setting;
    struct backend *backend;
    unsigned index;
    struct blocks blocks;
    void *modules[MAX_KERNELS];
    char *inbox, *outbox; /* STAGING_BYTES each */
    uint64_t *cursors;    /* the next tile of each launch under way */
    size_t cursor_count;
    unsigned idle_pings;

    /* Of the current step. */
    u64 *words;
    const void *answer;
    struct worker_failure failure;
};

static inline void worker_set_answer(struct worker *worker, const void *data, uint64_t offset,
                                     size_t size)
{
    worker->answer = data;
    worker->words[WORD_ANSWER_OFFSET] = offset;
    worker->words[WORD_ANSWER_SIZE] = size;
}

gpuq_status worker_launch(struct worker *worker, const struct command *command, gpuq_error *err);

/* OP_ZERO, OP_WRITE, OP_READ and OP_COPY. */
gpuq_status worker_move(struct worker *worker, const struct command *command, gpuq_error *err);

#endif
