/* The loop that every rank runs. */
#include "daemon/engine/scheduler.h"
#include "daemon/engine/state.h"
#include "proto/common/clock.h"
#include "proto/common/log.h"

#include <stdlib.h>

#define PING_NS NS_PER_S

bool engine_is_head(const struct engine *engine)
{
    return engine->comm.rank == HEAD_RANK;
}

const struct pool_info *engine_pool(const struct engine *engine)
{
    return &engine->pool;
}

uint64_t engine_compiles(const struct engine *engine)
{
    return jit_compiles(engine->jit);
}

uint64_t engine_heard_ns(const struct engine *engine)
{
    return engine->heard_ns;
}

bool engine_blames(const struct engine *engine, unsigned rank)
{
    return engine->comm.is_blamed[rank];
}

/* Between turns: free what jobs have let go of, and make sure that every rank is still there. */
static gpuq_status keep_house(struct engine *engine, gpuq_error *err)
{
    TRY(buffers_flush(engine, err));
    if (clock_now_ns() < engine->heard_ns + PING_NS)
        return GPUQ_OK;
    step_begin(engine, OP_PING);
    return step_run(engine, NULL, 0, err);
}

static void lead(struct engine *engine)
{
    gpuq_error err;
    while (scheduler_turn(engine->scheduler, engine->heard_ns + PING_NS)) {
        if (!engine_has_failed(engine) && keep_house(engine, &err) != GPUQ_OK &&
            !engine_has_failed(engine))
            log_warning("%s", err.message);
        if (engine_has_failed(engine))
            return;
    }
    step_begin(engine, OP_STOP);
    if (step_run(engine, NULL, 0, &err) != GPUQ_OK && !engine_has_failed(engine))
        log_warning("%s", err.message);
}

gpuq_status engine_run(struct engine *engine, gpuq_error *err)
{
    if (engine_is_head(engine))
        lead(engine);
    else
        step_follow(engine);
    if (comm_has_failed(&engine->comm))
        return error_set(err, GPUQ_ERR_INTERNAL, "%s", engine->comm.fault.message);
    if (engine_has_failed(engine))
        return error_set(err, GPUQ_ERR_DEVICE, "a GPU cannot go on: %s", engine->poison.message);
    return GPUQ_OK;
}

void engine_close(struct engine *engine)
{
    /* After a fault, jobs and MPI still point into all this, and the process is about to end. */
    if (!engine || engine_has_failed(engine))
        return;
    kernel_cache_destroy(engine->kernels);
    scheduler_destroy(engine->scheduler);
    jit_close(engine->jit);
    buffers_close(engine);
    comm_close(&engine->comm); /* before the device goes, which a CUDA-aware MPI may be using */
    worker_destroy(engine->worker);
    backend_close(engine->backend);
    free(engine->worker_words);
    free(engine->words);
    free(engine->command);
    free(engine->ranks);
    free(engine);
}
