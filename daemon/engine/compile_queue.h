/* Compiles on background threads, for every kind of worker, with fair turns between the jobs that
 * want them. Only the engine's thread calls this. */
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
    _Atomic enum {
        COMPILE_AT_REST,
        COMPILE_DEFERRED, /* it has no claim, and waits for a quiet time */
        COMPILE_WAITING,
        COMPILE_RUNNING
    } state;
    bool is_deferred; /* it began so, and runs at a low priority */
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

/* Those that run or wait. Any thread may ask. */
unsigned compile_queue_length(struct compile_queue *queue);

/* Cuts the running compiles short. No claim may be left. Accepts NULL. */
void compile_queue_destroy(struct compile_queue *queue);

/* Starts the compile unless it has its images, and wakes the job once it is no longer pending. A
 * failure is shared by the jobs that waited for it, and the next job tries afresh. */
void compile_queue_claim(struct compile_queue *queue, struct compile *compile, struct claim *claim);

/* The same for no job: it runs at a low priority, and gives way to those with claims. Does nothing
 * while the queue has too many of these, in all or of this user. */
void compile_queue_defer(struct compile_queue *queue, struct compile *compile,
                         const struct caller *sponsor);

/* A compile ends with its last claim, if that job was cancelled or other compiles are waiting. */
void compile_release(struct compile *compile, struct claim *claim, bool was_cancelled);

enum compile_progress {
    COMPILE_NOT_BEGUN, /* or cut short, or its images have been freed */
    COMPILE_PENDING,
    COMPILE_DONE,
    COMPILE_FAILED
};

enum compile_progress compile_outcome(const struct compile *compile);
void compile_free_images(struct compile *compile);

#endif
