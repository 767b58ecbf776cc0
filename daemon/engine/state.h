/* What the engine's own files share. */
#ifndef GPUQ_ENGINE_STATE_H
#define GPUQ_ENGINE_STATE_H

#include "daemon/engine/engine.h"
#include "daemon/engine/worker.h"

#include <stdatomic.h>

struct scheduler;
struct compile_queue;
struct kernel_cache;
struct cursor_claim;

struct buffer_list {
    uint32_t last_id;
    struct buffer *freed; /* the workers still have these */
    size_t freed_count;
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

    /* On a rank that computes. */
    struct backend *backend;
    struct worker *worker;

    /* On the head. */
    struct target_list targets;
    struct jit *jit; /* these two are NULL where there is no compiler */
    struct compile_queue *compiles;
    gpuq_error no_compiler, compile_failure; /* of the last in the background */
    bool has_interpreters, is_checking_compiler;
    atomic_bool has_building_news;
    _Atomic uint64_t interpreted_launches, compiled_launches;
    struct scheduler *scheduler;
    struct kernel_cache *kernels;
    struct buffer_list buffers;
    struct cursor_claim *cursors; /* of the launches under way on all workers, by number */
    _Atomic uint64_t heard_ns, free_bytes;
    gpuq_error poison; /* the failure that left a GPU unusable */
};

static inline bool engine_has_failed(const struct engine *engine)
{
    return comm_has_failed(&engine->comm) || engine->poison.status != GPUQ_OK;
}

#endif
