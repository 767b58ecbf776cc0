/* The loop that every rank runs. */
#include "daemon/engine/buffers.h"
#include "daemon/engine/scheduler.h"
#include "proto/common/clock.h"
#include "proto/common/log.h"

#include <stdlib.h>
#include <sys/param.h>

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
    return engine->jit ? jit_compiles(engine->jit) : 0;
}

struct kernel_counts engine_kernel_counts(const struct engine *engine)
{
    return (struct kernel_counts){engine->interpreted_launches, engine->compiled_launches,
                                  engine->compiles ? compile_queue_length(engine->compiles) : 0};
}

bool engine_take_building_news(struct engine *engine)
{
    return atomic_exchange(&engine->has_building_news, false);
}

uint64_t engine_heard_ns(const struct engine *engine)
{
    return engine->heard_ns;
}

bool engine_blames(const struct engine *engine, unsigned rank)
{
    return engine->comm.is_blamed[rank];
}

uint64_t engine_free_bytes(const struct engine *engine)
{
    return engine->free_bytes;
}

/* Says whether it went through. A fault that ends the daemon is engine_run's to report. */
static bool run_own_step(struct engine *engine, enum operation operation)
{
    gpuq_error err;
    bool has_run = step_run_alone(engine, operation, &err) == GPUQ_OK;
    if (!has_run && !engine_has_failed(engine))
        log_warning("%s", err.message);
    return has_run;
}

/* A ping shows that steps still go through, measures the free memory, and releases what is left
 * over. */
static void lead(struct engine *engine)
{
    uint64_t ping_ns = 0;
    for (bool goes_on = true; goes_on && !engine_has_failed(engine);) {
        if (engine->buffers.freed_count > RELEASES_PER_STEP)
            ping_ns = 0;
        if (clock_now_ns() >= ping_ns && scheduler_has_no_step(engine->scheduler)) {
            if (run_own_step(engine, OP_PING))
                engine->free_bytes = engine->words[WORD_AMOUNT];
            ping_ns = clock_now_ns() + PING_NS;
        }
        goes_on = !engine_has_failed(engine) && scheduler_turn(engine->scheduler, ping_ns);
    }
    if (!engine_has_failed(engine))
        (void)run_own_step(engine, OP_STOP);
}

gpuq_status engine_run(struct engine *engine, gpuq_error *err)
{
    comm_start_heartbeat(&engine->comm,
                         MIN(engine->options.heartbeat_ns, engine->options.stall_ns));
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
    compile_queue_destroy(engine->compiles);
    kernel_cache_destroy(engine->kernels);
    scheduler_destroy(engine->scheduler);
    jit_close(engine->jit);
    buffers_close(engine);
    comm_close(&engine->comm); /* before the device goes, which a CUDA-aware MPI may be using */
    worker_destroy(engine->worker);
    backend_close(engine->backend);
    free(engine->words);
    free(engine->command);
    free(engine->ranks);
    free(engine);
}
