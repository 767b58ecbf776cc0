/* Compiles on background threads, for every kind of worker, with fair turns between the jobs that
 * wait for them. Only the engine's thread calls this. */
#ifndef GPUQ_ENGINE_COMPILE_QUEUE_H
#define GPUQ_ENGINE_COMPILE_QUEUE_H

#include "daemon/engine/blocking_pool.h"
#include "daemon/engine/state.h"

struct compile_queue;

/* A job's wish for a compile's images. */
struct claim {
    struct job *job;
    struct claim *prev, *next;
};

/* Zero it and set `request`. Until it is at rest, the results are a compiling thread's. */
struct compile {
    struct jit_request request;
    struct text images[MAX_TARGETS];
    gpuq_error failure;

    /* The queue's own, changed under its lock. */
    struct claim *claims;
    enum {
        COMPILE_AT_REST,
        COMPILE_WAITING,
        COMPILE_RUNNING
    } state;
    struct compile *prev, *next;
    struct {
        char user[64];
        uint64_t connection;
    } sponsor; /* whose turn it takes; the job may end first */
    atomic_bool is_abandoned;
    struct compile_queue *queue;
    struct blocking_task task;
};

gpuq_status compile_queue_create(struct engine *engine, struct compile_queue **out,
                                 gpuq_error *err);

/* Cuts the running compiles short. No claim may be left. Accepts NULL. */
void compile_queue_destroy(struct compile_queue *queue);

/* What each of a compile's images is for. */
const struct target_list *compile_queue_targets(const struct compile_queue *queue);

/* Starts the compile if its images are needed and it has none, and wakes the job once it is at
 * rest. A failure is shared by the jobs that waited for it, and the next job tries afresh. */
void compile_queue_claim(struct compile_queue *queue, struct compile *compile, struct claim *claim,
                         bool needs_images);

/* A compile ends with its last claim, if that job was cancelled or other compiles are waiting. */
void compile_release(struct compile *compile, struct claim *claim, bool was_cancelled);

bool compile_is_at_rest(struct compile *compile);
void compile_free_images(struct compile *compile);

#endif
