/* One step, from both sides: see command.h. */
#include "daemon/engine/scheduler.h"
#include "daemon/engine/state.h"
#include "proto/common/clock.h"

#include <assert.h>
#include <string.h>

struct command *step_begin(struct engine *engine, enum operation operation)
{
    *engine->command = (struct command){.operation = operation};
    return engine->command;
}

void *step_append(struct engine *engine, const void *data, size_t size)
{
    struct command *command = engine->command;
    assert(sizeof *command + command->payload_size + size <= COMMAND_MAX_BYTES);
    char *place = command->payload + padded_size(command->payload_size);
    if (data)
        memcpy(place, data, size);
    command->payload_size = (size_t)(place - command->payload) + size;
    return place;
}

static void share_command(struct engine *engine)
{
    comm_broadcast(&engine->comm, engine->command, COMMAND_FIRST_BYTES,
                   engine->is_busy ? WAIT_COMMAND : WAIT_IDLE);
    engine->is_busy = engine->command->operation != OP_PING;
    size_t size = sizeof *engine->command + engine->command->payload_size;
    if (size > COMMAND_FIRST_BYTES)
        comm_broadcast(&engine->comm, (char *)engine->command + COMMAND_FIRST_BYTES,
                       size - COMMAND_FIRST_BYTES, WAIT_TRANSFER);
}

/* The part that every rank has in common. */
static void work_and_sum(struct engine *engine)
{
    if (comm_has_failed(&engine->comm))
        return;
    size_t count = STATUS_WORDS + engine->command->summed_words;
    memset(engine->words, 0, count * sizeof *engine->words);
    if (engine->worker)
        worker_execute(engine->worker, engine->command, engine->words);
    comm_sum(&engine->comm, engine->words, count);
    if (engine->worker)
        worker_answer(engine->worker, engine->words[WORD_FAILED]);
}

void step_follow(struct engine *engine)
{
    do {
        share_command(engine);
        work_and_sum(engine);
        comm_finish_sends(&engine->comm);
    } while (engine->command->operation != OP_STOP && !comm_has_failed(&engine->comm));
}

void step_broadcast(struct engine *engine)
{
    share_command(engine);
}

void step_send(struct engine *engine, unsigned worker, const void *data, size_t size)
{
    comm_post_send(&engine->comm, engine->pool.first_worker_rank + worker, data, size);
}

void step_receive(struct engine *engine, unsigned worker, void *data, size_t size)
{
    comm_receive(&engine->comm, engine->pool.first_worker_rank + worker, data, size);
}

gpuq_status step_end(struct engine *engine, gpuq_error *err)
{
    comm_finish_sends(&engine->comm);
    if (comm_has_failed(&engine->comm))
        return error_set(err, GPUQ_ERR_INTERNAL, "%s", engine->comm.fault.message);
    engine->heard_ns = clock_now_ns();
    return GPUQ_OK;
}

/* Reports the first worker's failure, unless a later one's is a device's, which is graver. */
static gpuq_status collect_failure(struct engine *engine, gpuq_error *err)
{
    gpuq_error chosen = {0};
    unsigned chosen_rank = 0;
    for (unsigned worker = 0; worker < engine->pool.workers; worker++) {
        gpuq_error failure = {0};
        step_receive(engine, worker, &failure, sizeof failure);
        bool is_graver = failure.status == GPUQ_ERR_DEVICE && chosen.status != GPUQ_ERR_DEVICE;
        if (failure.status == GPUQ_OK || (chosen.status != GPUQ_OK && !is_graver))
            continue;
        unsigned rank = engine->pool.first_worker_rank + worker;
        chosen = failure;
        chosen_rank = rank;
        error_prefix(&chosen, "rank %u on %s: ", rank, engine->ranks[rank].host);
    }
    TRY(step_end(engine, err));
    if (engine->words[WORD_POISONED]) {
        engine->poison = chosen;
        engine->comm.is_blamed[chosen_rank] = true;
    }
    return error_set(err, chosen.status, "%s", chosen.message);
}

gpuq_status step_combine(struct engine *engine, gpuq_error *err)
{
    work_and_sum(engine);
    if (comm_has_failed(&engine->comm))
        return step_end(engine, err);
    return engine->words[WORD_FAILED] ? collect_failure(engine, err) : GPUQ_OK;
}

gpuq_status step_run(struct engine *engine, void *replies, size_t size, gpuq_error *err)
{
    step_broadcast(engine);
    TRY(step_combine(engine, err));
    for (unsigned worker = 0; size && worker < engine->pool.workers; worker++)
        step_receive(engine, worker, (char *)replies + worker * size, size);
    return step_end(engine, err);
}

const struct pool_info *pool_of(const struct job *job)
{
    return &job_engine(job)->pool;
}

gpuq_status pool_devices(struct job *job, struct device_info *devices, gpuq_error *err)
{
    struct engine *engine = job_engine(job);
    TRY(job_pause(job, err));
    TRY(buffers_flush(engine, err));
    step_begin(engine, OP_DESCRIBE);
    return step_run(engine, devices, sizeof *devices, err);
}

gpuq_status pool_call(struct job *job, const struct worker_task *task, const void *request,
                      size_t request_size, void *replies, gpuq_error *err)
{
    struct engine *engine = job_engine(job);
    const struct worker_task *const *tasks = engine->options.tasks;
    uint32_t id = 0;
    while (tasks && tasks[id] && tasks[id] != task)
        id++;
    if (!tasks || !tasks[id] || request_size > STAGING_BYTES || task->reply_size > STAGING_BYTES)
        return error_set(err, GPUQ_ERR_INTERNAL, "a worker's task is unlisted or too large");
    TRY(job_pause(job, err));
    step_begin(engine, OP_CALL)->id = id;
    step_append(engine, request, request_size);
    return step_run(engine, replies, task->reply_size, err);
}
