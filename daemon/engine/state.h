/* What the engine's own files share. */
#ifndef GPUQ_ENGINE_STATE_H
#define GPUQ_ENGINE_STATE_H

#include "daemon/engine/engine.h"
#include "daemon/engine/worker.h"

#include <stdatomic.h>

struct scheduler;
struct kernel_cache;

struct buffer_list {
    uint32_t last_id;
    struct buffer *freed;  /* the workers still have these */
    struct buffer *unused; /* ready to take a new block under their ids */
};

struct engine {
    struct engine_options options;
    struct comm comm;
    struct pool_info pool;
    struct rank_info *ranks;
    gpuq_error no_gpu; /* why `auto` chose the CPU */

    struct command *command; /* COMMAND_MAX_BYTES, and room to read args past its end */
    u64 *words;              /* STATUS_WORDS + LAUNCH_MAX_WORDS */
    bool is_busy;            /* the last command was more than a ping */

    /* On a rank that computes. */
    struct backend *backend;
    struct worker *worker;

    /* On the head. */
    struct jit *jit;
    struct scheduler *scheduler;
    struct kernel_cache *kernels;
    struct buffer_list buffers;
    u64 *worker_words; /* LAUNCH_MAX_WORDS, for one worker's own at a time */
    _Atomic uint64_t heard_ns;
    gpuq_error poison; /* the failure that left a GPU unusable */
};

static inline bool engine_has_failed(const struct engine *engine)
{
    return comm_has_failed(&engine->comm) || engine->poison.status != GPUQ_OK;
}

/* ---- step.c: on the head, a step is these in order ---- */

struct command *step_begin(struct engine *engine, enum operation operation);

/* Returns the place of `size` more bytes of payload, copied from `data` unless that is NULL. */
void *step_append(struct engine *engine, const void *data, size_t size);
void step_broadcast(struct engine *engine);
void step_send(struct engine *engine, unsigned worker, const void *data, size_t size);

/* Leaves the sums in engine->words. A failure ends the step. */
gpuq_status step_combine(struct engine *engine, gpuq_error *err);
void step_receive(struct engine *engine, unsigned worker, void *data, size_t size);
gpuq_status step_end(struct engine *engine, gpuq_error *err);

/* All that follows step_append, where nothing is sent and `size` bytes come from each worker. */
gpuq_status step_run(struct engine *engine, void *replies, size_t size, gpuq_error *err);

/* The other ranks' side. Returns once told to stop, or at a fault. */
void step_follow(struct engine *engine);

/* ---- buffers.c ---- */

gpuq_status buffers_flush(struct engine *engine, gpuq_error *err);
void buffers_close(struct engine *engine);

#endif
