/* Threads for work that blocks, so that the engine's thread never does. */
#ifndef GPUQ_ENGINE_BLOCKING_POOL_H
#define GPUQ_ENGINE_BLOCKING_POOL_H

#include "proto/common/error.h"

/* The caller's memory. It is not touched once `work` has started. */
struct blocking_task {
    void (*work)(void *argument);
    void *argument;
    struct blocking_task *prev, *next;
};

struct blocking_pool;

gpuq_status blocking_pool_create(unsigned threads, struct blocking_pool **out, gpuq_error *err);

/* Waits for the tasks under way, and drops the rest. */
void blocking_pool_destroy(struct blocking_pool *pool);

/* They start in the order given. */
void blocking_pool_add(struct blocking_pool *pool, struct blocking_task *task);

#endif
