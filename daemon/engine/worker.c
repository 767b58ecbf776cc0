#include "daemon/engine/worker.h"

#include "daemon/engine/blocks.h"
#include "proto/common/clock.h"

#include <stdlib.h>
#include <string.h>

/* Spare memory goes back after this many pings in a row, which come a second apart. */
enum {
    IDLE_PINGS = 10
};

struct worker_message {
    const void *data;
    size_t size;
};

struct worker {
    struct worker_setting setting;
    struct backend *backend;
    unsigned index;
    struct blocks blocks;
    void *modules[MAX_KERNELS];
    char *inbox, *outbox; /* STAGING_BYTES each */
    unsigned idle_pings;

    /* Of the current step. */
    struct worker_message answers[2];
    gpuq_error failure;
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
    worker->blocks.backend = backend;
    worker->blocks.limit_bytes = setting->memory_limit_bytes;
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

static char *address_of(const struct worker *worker, struct wire_place place)
{
    return blocks_find(&worker->blocks, place.buffer).memory + place.offset;
}

static gpuq_status receive_into(struct worker *worker, unsigned rank, char *memory, size_t size,
                                bool direct, gpuq_error *err)
{
    comm_receive(worker->setting.comm, rank, direct ? memory : worker->inbox, size);
    if (direct)
        return GPUQ_OK;
    return worker->backend->ops->copy(worker->backend, memory, worker->inbox, size, err);
}

/* The parcel is fit to send even after a failure, as its receiver will be waiting. */
static gpuq_status pack(struct worker *worker, const char *memory, size_t size, bool direct,
                        struct worker_message *parcel, gpuq_error *err)
{
    *parcel = (struct worker_message){direct ? memory : worker->outbox, size};
    if (direct)
        return GPUQ_OK;
    return worker->backend->ops->copy(worker->backend, worker->outbox, memory, size, err);
}

static gpuq_status copy(struct worker *worker, const struct command *command, gpuq_error *err)
{
    struct wire_place to = command->move.to, from = command->move.from;
    const struct pool_info *pool = worker->setting.pool;
    bool direct = pool->bulk_is_direct || worker->backend->ops->memory_is_host;
    size_t size = command->move.size;
    if (to.worker == worker->index && from.worker == worker->index)
        return worker->backend->ops->copy(worker->backend, address_of(worker, to),
                                          address_of(worker, from), size, err);
    if (to.worker == worker->index)
        return receive_into(worker, pool->first_worker_rank + from.worker, address_of(worker, to),
                            size, direct, err);
    if (from.worker != worker->index)
        return GPUQ_OK;
    struct worker_message parcel;
    gpuq_status status = pack(worker, address_of(worker, from), size, direct, &parcel, err);
    comm_post_send(worker->setting.comm, pool->first_worker_rank + to.worker, parcel.data, size);
    comm_finish_sends(worker->setting.comm);
    return status;
}

static gpuq_status zero(struct worker *worker, const struct command *command, gpuq_error *err)
{
    struct block block = blocks_find(&worker->blocks, command->move.to.buffer);
    uint64_t offset = command->move.to.offset, size = command->move.size;
    if (offset >= block.size)
        return GPUQ_OK;
    return worker->backend->ops->zero(worker->backend, block.memory + offset,
                                      size < block.size - offset ? size : block.size - offset, err);
}

static gpuq_status load(struct worker *worker, const struct command *command, u64 *words,
                        gpuq_error *err)
{
    const struct pool_info *pool = worker->setting.pool;
    const struct target *own = &pool->ranks[worker->setting.comm->rank].device.target;
    if (pool->backend == BACKEND_CUDA && own->arch != command->load.arch)
        return GPUQ_OK;
    unload(worker, command->load.kernel);
    uint64_t width = 0;
    TRY(worker->backend->ops->load(worker->backend, command->payload, command->payload_size,
                                   &worker->modules[command->load.kernel], &width, err));
    words[WORD_WIDTH] = width;
    return GPUQ_OK;
}

static const void *take(const char **cursor, size_t size)
{
    const char *part = *cursor;
    *cursor += padded_size(size);
    return part;
}

static struct tile_batch unpack_launch(struct worker *worker, const struct command *command,
                                       u64 *words)
{
    const struct wire_launch *launch = &command->launch;
    const char *cursor = command->payload;
    const struct tile_run *runs = take(&cursor, worker->setting.pool->workers * sizeof *runs);
    const struct tile_run *run = &runs[worker->index];
    struct tile_batch batch = {
        .frame = {.first_tile = run->first,
                  .end_tile = run->end,
                  .base_tile = run->base,
                  .worker = worker->index,
                  .word_count = launch->word_count,
                  .words = words,
                  .tile_input = worker->inbox,
                  .tile_output = launch->tile_output_size ? worker->outbox : NULL},
        .parameter_count = launch->parameter_count,
        .input_size = launch->input_size,
        .tile_input_size = (run->end - run->first) * launch->tile_input_size,
        .scratch_bytes = launch->scratch_bytes,
    };
    batch.args = take(&cursor, launch->args_size);
    batch.frame.parameters = take(&cursor, launch->parameter_count * sizeof(double));
    const uint32_t *buffers = take(&cursor, launch->buffer_count * sizeof *buffers);
    for (unsigned i = 0; i < launch->buffer_count; i++)
        batch.frame.buffers[i] = blocks_find(&worker->blocks, buffers[i]).memory;
    const uint32_t *tables = take(&cursor, launch->table_count * sizeof *tables);
    for (unsigned i = 0; i < launch->table_count; i++)
        batch.frame.tables[i] = (const double *)blocks_find(&worker->blocks, tables[i]).memory;
    batch.frame.input = cursor;
    return batch;
}

static gpuq_status launch(struct worker *worker, const struct command *command, u64 *words,
                          gpuq_error *err)
{
    u64 *own_words = words + STATUS_WORDS;
    struct tile_batch batch = unpack_launch(worker, command, own_words);
    uint64_t tiles = batch.frame.end_tile - batch.frame.first_tile;
    if (!tiles)
        return GPUQ_OK;
    size_t unsummed_bytes = (command->launch.word_count - command->summed_words) * sizeof(u64);
    memset(own_words + command->summed_words, 0, unsummed_bytes);
    worker->answers[0] = (struct worker_message){own_words + command->summed_words, unsummed_bytes};
    worker->answers[1] =
        (struct worker_message){worker->outbox, tiles * command->launch.tile_output_size};
    comm_receive(worker->setting.comm, HEAD_RANK, worker->inbox, batch.tile_input_size);
    if (comm_has_failed(worker->setting.comm))
        return GPUQ_OK;

    uint64_t start_ns = clock_now_ns();
    TRY(worker->backend->ops->run(worker->backend, worker->modules[command->launch.kernel], &batch,
                                  err));
    words[WORD_BUSY_NS] = clock_now_ns() - start_ns;
    return GPUQ_OK;
}

static gpuq_status call(struct worker *worker, const struct command *command, gpuq_error *err)
{
    const struct worker_task *task = worker->setting.tasks[command->id];
    worker->answers[0] = (struct worker_message){worker->outbox, task->reply_size};
    memset(worker->outbox, 0, task->reply_size);
    return task->run(worker, command->payload, command->payload_size, worker->outbox, err);
}

static gpuq_status execute(struct worker *worker, const struct command *command, u64 *words,
                           gpuq_error *err)
{
    bool is_host = worker->backend->ops->memory_is_host;
    const void *payload = command->payload;
    switch ((enum operation)command->operation) {
    case OP_STOP:
        break;
    case OP_PING:
        if (worker->idle_pings == IDLE_PINGS)
            blocks_drop_spare(&worker->blocks);
        break;
    case OP_DESCRIBE:
        worker->answers[0] = (struct worker_message){worker->outbox, sizeof(struct device_info)};
        return blocks_describe(&worker->blocks, (struct device_info *)worker->outbox, err);
    case OP_ALLOCATE:
        return blocks_allocate(&worker->blocks, command->id,
                               ((const uint64_t *)payload)[worker->index], err);
    case OP_RELEASE:
        for (size_t i = 0; i < command->payload_size / sizeof(uint64_t); i++)
            blocks_release(&worker->blocks, (uint32_t)((const uint64_t *)payload)[i]);
        break;
    case OP_ZERO:
        return zero(worker, command, err);
    case OP_WRITE:
        if (command->move.to.worker != worker->index && command->move.to.worker != POOL_ALL_WORKERS)
            break;
        return receive_into(worker, HEAD_RANK, address_of(worker, command->move.to),
                            command->move.size, is_host, err);
    case OP_READ:
        if (command->move.from.worker != worker->index)
            break;
        return pack(worker, address_of(worker, command->move.from), command->move.size, is_host,
                    &worker->answers[0], err);
    case OP_COPY:
        return copy(worker, command, err);
    case OP_LOAD:
        return load(worker, command, words, err);
    case OP_UNLOAD:
        unload(worker, command->id);
        break;
    case OP_LAUNCH:
        return launch(worker, command, words, err);
    case OP_CALL:
        return call(worker, command, err);
    }
    return GPUQ_OK;
}

void worker_execute(struct worker *worker, const struct command *command, u64 *words)
{
    worker->idle_pings = command->operation == OP_PING ? worker->idle_pings + 1 : 0;
    memset(worker->answers, 0, sizeof worker->answers);
    worker->failure.status = execute(worker, command, words, &worker->failure);
    if (worker->backend->is_poisoned && worker->failure.status == GPUQ_OK)
        error_describe(&worker->failure, GPUQ_ERR_DEVICE, 0, "the GPU has stopped working");
    words[WORD_FAILED] = worker->failure.status != GPUQ_OK;
    words[WORD_POISONED] = worker->backend->is_poisoned;
}

void worker_answer(struct worker *worker, bool step_failed)
{
    struct comm *comm = worker->setting.comm;
    if (step_failed) {
        comm_post_send(comm, HEAD_RANK, &worker->failure, sizeof worker->failure);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(worker->answers); i++)
        comm_post_send(comm, HEAD_RANK, worker->answers[i].data, worker->answers[i].size);
}
