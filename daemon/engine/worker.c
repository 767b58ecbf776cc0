#include "daemon/engine/worker_state.h"

#include <stdlib.h>
#include <string.h>

/* Spare memory goes back after this many pings in a row, which come a second apart. */
enum {
    IDLE_PINGS = 10
};

gpuq_status worker_create(const struct worker_setting *setting, struct worker **out,
                          gpuq_error *err)
{
    struct worker *worker = calloc(1, sizeof *worker);
    if (!worker)
        return error_no_memory(err, "a worker");
    struct backend *backend = setting->backend;
    void *staging;
    gpuq_status status = backend->ops->allocate_staging(backend, 2 * STAGING_BYTES, &staging, err);
    if (status != GPUQ_OK) {
        free(worker);
        return status;
    }
    worker->setting = *setting;
    worker->backend = backend;
    worker->index = setting->comm->rank - setting->pool->first_worker_rank;
    worker->failure.rank = setting->comm->rank;
    worker->blocks.backend = backend;
    worker->blocks.limit_bytes = setting->memory_limit_bytes;
    blocks_restock(&worker->blocks);
    worker->inbox = staging;
    worker->outbox = worker->inbox + STAGING_BYTES;
    *out = worker;
    return GPUQ_OK;
}

static void unload(struct worker *worker, uint32_t kernel)
{
    if (worker->modules[kernel])
        worker->backend->ops->unload(worker->backend, worker->modules[kernel]);
    worker->modules[kernel] = NULL;
}

void worker_destroy(struct worker *worker)
{
    if (!worker)
        return;
    for (uint32_t kernel = 0; kernel < MAX_KERNELS; kernel++)
        unload(worker, kernel);
    blocks_close(&worker->blocks);
    worker->backend->ops->release_staging(worker->backend, worker->inbox);
    free(worker->cursors);
    free(worker);
}

unsigned worker_index(const struct worker *worker)
{
    return worker->index;
}

gpuq_status worker_write(struct worker *worker, uint32_t buffer, uint64_t offset, const void *data,
                         size_t size, gpuq_error *err)
{
    struct block block = blocks_find(&worker->blocks, buffer);
    if (offset > block.size || size > block.size - offset)
        return error_set(err, GPUQ_ERR_INTERNAL, "a write passes the end of its buffer");
    if (!size)
        return GPUQ_OK;
    return worker->backend->ops->copy(worker->backend, block.memory + offset, data, size, err);
}

static gpuq_status load(struct worker *worker, const struct command *command, gpuq_error *err)
{
    const struct pool_info *pool = worker->setting.pool;
    const struct target *own = &pool->ranks[worker->setting.comm->rank].device.target;
    if (pool->backend == BACKEND_CUDA && own->arch != command->load.target.arch)
        return GPUQ_OK;
    unload(worker, command->load.kernel);
    const struct kernel_image image = {command->payload, command->payload_size,
                                       command->load.target, command->load.is_interpreter};
    return worker->backend->ops->load(worker->backend, &image,
                                      &worker->modules[command->load.kernel], err);
}

static gpuq_status allocate(struct worker *worker, const struct command *command, gpuq_error *err)
{
    const uint64_t *sizes = (const uint64_t *)command->payload;
    if (blocks_find(&worker->blocks, command->id).memory)
        return GPUQ_OK;
    return blocks_allocate(&worker->blocks, command->id,
                           sizes[command->payload_size > sizeof *sizes ? worker->index : 0], err);
}

/* Zeroed room for a reply, which lands at this worker's place in the head's list. */
static void *start_reply(struct worker *worker, size_t size)
{
    worker_set_answer(worker, worker->outbox, worker->index * size, size);
    return memset(worker->outbox, 0, size);
}

static gpuq_status answer_ping(struct worker *worker, gpuq_error *err)
{
    if (worker->idle_pings == IDLE_PINGS)
        blocks_restock(&worker->blocks);
    struct device_info info;
    TRY(blocks_describe(&worker->blocks, &info, err));
    worker->words[WORD_AMOUNT] = info.free_memory_bytes;
    return GPUQ_OK;
}

static gpuq_status call(struct worker *worker, const struct command *command, gpuq_error *err)
{
    const struct worker_task *task = worker->setting.tasks[command->id];
    return task->run(worker, command->payload, command->payload_size,
                     start_reply(worker, task->reply_size), err);
}

static gpuq_status execute(struct worker *worker, const struct command *command, gpuq_error *err)
{
    switch ((enum operation)command->operation) {
    case OP_STOP:
        break;
    case OP_PING:
        return answer_ping(worker, err);
    case OP_DESCRIBE:
        return blocks_describe(&worker->blocks, start_reply(worker, sizeof(struct device_info)),
                               err);
    case OP_ALLOCATE:
        return allocate(worker, command, err);
    case OP_ZERO:
    case OP_WRITE:
    case OP_READ:
    case OP_COPY:
        return worker_move(worker, command, err);
    case OP_LOAD:
        return load(worker, command, err);
    case OP_LAUNCH:
        return worker_launch(worker, command, err);
    case OP_CALL:
        return call(worker, command, err);
    }
    return GPUQ_OK;
}

void worker_execute(struct worker *worker, const struct command *command, u64 *words)
{
    worker->words = words;
    worker->idle_pings = command->operation == OP_PING ? worker->idle_pings + 1 : 0;
    for (uint32_t i = 0; i < command->release_count; i++)
        blocks_release(&worker->blocks, command_releases(command)[i]);
    gpuq_error *error = &worker->failure.error;
    error->status = execute(worker, command, error);
    worker->failure.is_poisoned = worker->backend->is_poisoned;
    if (worker->backend->is_poisoned && error->status == GPUQ_OK)
        error_describe(error, GPUQ_ERR_DEVICE, 0, "the GPU has stopped working");
    words[WORD_FAILED] = error->status != GPUQ_OK;
    if (words[WORD_FAILED])
        worker_set_answer(worker, &worker->failure, 0, sizeof worker->failure);
}

const void *worker_answer(const struct worker *worker)
{
    return worker->answer;
}
