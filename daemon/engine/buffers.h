/* The head's record of the workers' memory. */
#ifndef GPUQ_ENGINE_BUFFERS_H
#define GPUQ_ENGINE_BUFFERS_H

#include "daemon/engine/step.h"

enum {
    RELEASES_PER_STEP = 256
};

struct buffer {
    struct engine *engine;
    struct buffer *next;
    uint32_t id;          /* never 0 */
    unsigned holder;      /* the one worker that has any of it, or else POOL_ALL_WORKERS */
    const void *mirrored; /* NULL unless the buffer is a mirror, whose holder may be NO_WORKER */
    uint64_t mirrored_size;
    struct buffer_part {
        uint64_t size;
        bool is_current; /* of a mirror */
    } on[];              /* each worker */
};

struct worker_range {
    unsigned first, end;
};

/* One worker, or POOL_ALL_WORKERS. */
static inline struct worker_range workers_named(const struct engine *engine, unsigned worker)
{
    return worker == POOL_ALL_WORKERS ? (struct worker_range){0, engine->pool.workers}
                                      : (struct worker_range){worker, worker + 1};
}

/* Brings a mirror up to date on a worker, or on POOL_ALL_WORKERS. */
gpuq_status buffers_fill_mirror(struct job *job, struct buffer *buffer, unsigned worker,
                                gpuq_error *err);

/* Freed buffers are released by the next command that reaches their workers. */
void buffers_add_releases(struct step *step);

/* Releases all that have been freed. */
gpuq_status buffers_flush(struct job *job, gpuq_error *err);
void buffers_close(struct engine *engine);

#endif
