/* The head's side of the workers' memory. */
#include "daemon/engine/scheduler.h"
#include "daemon/engine/state.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum {
    RELEASES_PER_STEP = 256
};

struct buffer {
    struct engine *engine;
    struct buffer *next;
    uint32_t id; /* never 0 */
    uint64_t sizes[];
};

uint32_t buffer_id(const struct buffer *buffer)
{
    return buffer ? buffer->id : 0;
}

void pool_free(struct buffer *buffer)
{
    if (buffer)
        LL_PREPEND(buffer->engine->buffers.freed, buffer);
}

gpuq_status buffers_flush(struct engine *engine, gpuq_error *err)
{
    struct buffer_list *list = &engine->buffers;
    while (list->freed) {
        step_begin(engine, OP_RELEASE);
        for (int i = 0; i < RELEASES_PER_STEP && list->freed; i++) {
            struct buffer *buffer = list->freed;
            list->freed = buffer->next;
            LL_PREPEND(list->unused, buffer);
            uint64_t id = buffer->id;
            step_append(engine, &id, sizeof id);
        }
        TRY(step_run(engine, NULL, 0, err));
    }
    return GPUQ_OK;
}

static void free_list(struct buffer *list)
{
    struct buffer *buffer, *next;
    LL_FOREACH_SAFE (list, buffer, next)
        free(buffer);
}

void buffers_close(struct engine *engine)
{
    free_list(engine->buffers.freed);
    free_list(engine->buffers.unused);
}

static gpuq_status allocate(struct job *job, const uint64_t *sizes, size_t stride,
                            struct buffer **out, gpuq_error *err)
{
    struct engine *engine = job_engine(job);
    size_t sizes_bytes = engine->pool.workers * sizeof *sizes;
    TRY(job_pause(job, err));
    TRY(buffers_flush(engine, err));

    struct buffer *buffer = engine->buffers.unused;
    if (buffer)
        engine->buffers.unused = buffer->next;
    else if ((buffer = malloc(sizeof *buffer + sizes_bytes)))
        *buffer = (struct buffer){.engine = engine, .id = ++engine->buffers.last_id};
    else
        return error_no_memory(err, "a buffer");
    for (unsigned worker = 0; worker < engine->pool.workers; worker++)
        buffer->sizes[worker] = sizes[worker * stride];

    step_begin(engine, OP_ALLOCATE)->id = buffer->id;
    step_append(engine, buffer->sizes, sizes_bytes);
    gpuq_status status = step_run(engine, NULL, 0, err);
    if (status == GPUQ_OK)
        *out = buffer;
    else
        pool_free(buffer); /* some workers may have their part */
    return status;
}

gpuq_status pool_alloc(struct job *job, const uint64_t *sizes, struct buffer **out, gpuq_error *err)
{
    return allocate(job, sizes, 1, out, err);
}

gpuq_status pool_alloc_each(struct job *job, uint64_t size, struct buffer **out, gpuq_error *err)
{
    return allocate(job, &size, 0, out, err);
}

/* As much as a device fills or copies well within a step. */
static uint64_t device_piece_bytes(const struct engine *engine)
{
    return engine->pool.backend == BACKEND_CUDA ? 1U << 30 : 16U << 20;
}

static bool reaches(struct place place, unsigned worker)
{
    return place.worker == worker || place.worker == POOL_ALL_WORKERS;
}

static gpuq_status check_place(struct place place, uint64_t size, bool may_be_all, gpuq_error *err)
{
    unsigned workers = place.buffer->engine->pool.workers;
    bool fits = place.worker < workers || (may_be_all && place.worker == POOL_ALL_WORKERS);
    for (unsigned worker = 0; worker < workers; worker++) {
        uint64_t limit = place.buffer->sizes[worker];
        if (reaches(place, worker) && (place.offset > limit || size > limit - place.offset))
            fits = false;
    }
    return fits ? GPUQ_OK : error_set(err, GPUQ_ERR_INTERNAL, "a transfer lies outside its buffer");
}

static struct wire_place on_wire(struct place place, uint64_t done)
{
    return (struct wire_place){buffer_id(place.buffer), place.worker, place.offset + done};
}

struct transfer {
    enum operation operation;
    struct place to, from;
    uint64_t size, piece_bytes;
    const char *written;
    char *read;
};

static gpuq_status transfer_run(struct job *job, const struct transfer *transfer, gpuq_error *err)
{
    struct engine *engine = job_engine(job);
    for (uint64_t done = 0; done < transfer->size; done += transfer->piece_bytes) {
        uint64_t left = transfer->size - done;
        uint64_t size = left < transfer->piece_bytes ? left : transfer->piece_bytes;
        TRY(job_pause(job, err));
        struct command *command = step_begin(engine, transfer->operation);
        command->move.to = on_wire(transfer->to, done);
        command->move.from = on_wire(transfer->from, done);
        command->move.size = size;
        step_broadcast(engine);
        for (unsigned worker = 0; transfer->written && worker < engine->pool.workers; worker++)
            if (reaches(transfer->to, worker))
                step_send(engine, worker, transfer->written + done, size);
        TRY(step_combine(engine, err));
        if (transfer->read)
            step_receive(engine, transfer->from.worker, transfer->read + done, size);
        TRY(step_end(engine, err));
    }
    return GPUQ_OK;
}

gpuq_status pool_zero(struct job *job, struct buffer *buffer, gpuq_error *err)
{
    struct transfer transfer = {.operation = OP_ZERO,
                                .to = {.buffer = buffer},
                                .piece_bytes = device_piece_bytes(buffer->engine)};
    for (unsigned worker = 0; worker < buffer->engine->pool.workers; worker++)
        if (transfer.size < buffer->sizes[worker])
            transfer.size = buffer->sizes[worker];
    return transfer_run(job, &transfer, err);
}

gpuq_status pool_write(struct job *job, struct place to, const void *data, uint64_t size,
                       gpuq_error *err)
{
    TRY(check_place(to, size, true, err));
    struct transfer transfer = {.operation = OP_WRITE,
                                .to = to,
                                .size = size,
                                .piece_bytes = STAGING_BYTES,
                                .written = data};
    return transfer_run(job, &transfer, err);
}

gpuq_status pool_read(struct job *job, struct place from, void *data, uint64_t size,
                      gpuq_error *err)
{
    TRY(check_place(from, size, false, err));
    struct transfer transfer = {.operation = OP_READ,
                                .from = from,
                                .size = size,
                                .piece_bytes = STAGING_BYTES,
                                .read = data};
    return transfer_run(job, &transfer, err);
}

gpuq_status pool_copy(struct job *job, struct place to, struct place from, uint64_t size,
                      gpuq_error *err)
{
    TRY(check_place(to, size, false, err));
    TRY(check_place(from, size, false, err));
    const struct engine *engine = job_engine(job);
    struct transfer transfer = {.operation = OP_COPY, .to = to, .from = from, .size = size};
    transfer.piece_bytes = to.worker == from.worker      ? device_piece_bytes(engine)
                           : engine->pool.bulk_is_direct ? 8 * STAGING_BYTES
                                                         : STAGING_BYTES;
    return transfer_run(job, &transfer, err);
}
