/* Moving bytes to, from and between the workers, as many pieces in a step as its bounds allow. */
#include "daemon/engine/buffers.h"
#include "daemon/engine/scheduler.h"

#include <sys/param.h>

enum {
    MOST_STEP_MOVES = 1 << 14
};

struct transfer {
    enum operation operation;
    const struct pool_move *moves;
    size_t count;
    const char *written;
    char *read;

    size_t next;   /* the first move that is not done */
    uint64_t done; /* of that move */
};

/* As much as a device fills or copies well within a step. */
static uint64_t device_piece_bytes(const struct pool_info *pool)
{
    return pool->backend == BACKEND_CUDA ? 1U << 30 : 16U << 20;
}

static gpuq_status check_place(struct place place, uint64_t size, gpuq_error *err)
{
    if (!place.buffer)
        return GPUQ_OK;
    struct worker_range range = workers_named(place.buffer->engine, place.worker);
    bool fits = range.end <= place.buffer->engine->pool.workers;
    for (unsigned worker = range.first; fits && worker < range.end; worker++) {
        uint64_t limit = place.buffer->on[worker].size;
        fits = place.offset <= limit && size <= limit - place.offset;
    }
    return fits ? GPUQ_OK : error_set(err, GPUQ_ERR_INTERNAL, "a transfer lies outside its buffer");
}

/* The one worker that the moves concern, or POOL_ALL_WORKERS. */
static unsigned worker_of(const struct pool_move *moves, size_t count)
{
    unsigned worker = moves->to.buffer ? moves->to.worker : moves->from.worker;
    for (const struct pool_move *move = moves; move < moves + count; move++)
        if (move->size && ((move->to.buffer && move->to.worker != worker) ||
                           (move->from.buffer && move->from.worker != worker)))
            return POOL_ALL_WORKERS;
    return worker;
}

static struct wire_place on_wire(struct place place, uint64_t done)
{
    return (struct wire_place){buffer_id(place.buffer), place.worker, place.offset + done};
}

/* All that the head sends or takes in a step is one run of its data. */
static gpuq_status step_with_head(struct job *job, struct transfer *transfer, gpuq_error *err)
{
    const struct pool_move *first = transfer->moves + transfer->next;
    uint64_t room =
        transfer->operation == OP_ZERO ? device_piece_bytes(pool_of(job)) : STAGING_BYTES;
    uint64_t size = 0;
    size_t count = 0;
    for (; transfer->next + count < transfer->count && count < MOST_STEP_MOVES &&
           size < transfer->done + room;
         count++)
        size += first[count].size;
    struct step step;
    TRY(step_begin(job, worker_of(first, count), transfer->operation, &step, err));
    uint64_t used = 0;
    for (const struct pool_move *move = first; move < first + count; move++) {
        struct wire_move piece = {on_wire(move->to, transfer->done),
                                  on_wire(move->from, transfer->done),
                                  MIN(move->size - transfer->done, room - used)};
        (move->to.buffer ? &piece.from : &piece.to)->offset = used;
        step_append(&step, &piece, sizeof piece);
        used += piece.size;
        transfer->done += piece.size;
        if (transfer->done == move->size) {
            transfer->next++;
            transfer->done = 0;
        }
    }
    if (transfer->written) {
        step.command->bulk_size = (uint32_t)used;
        step.bulk = transfer->written;
        transfer->written += used;
    } else if (transfer->read) {
        step.answers = transfer->read;
        transfer->read += used;
    }
    return step_run(&step, err);
}

static gpuq_status check_moves(const struct pool_move *moves, size_t count, gpuq_error *err)
{
    for (const struct pool_move *move = moves; move < moves + count; move++) {
        TRY(check_place(move->to, move->size, err));
        TRY(check_place(move->from, move->size, err));
    }
    return GPUQ_OK;
}

static gpuq_status transfer_with_head(struct job *job, struct transfer *transfer, gpuq_error *err)
{
    while (transfer->next < transfer->count)
        if (transfer->moves[transfer->next].size)
            TRY(step_with_head(job, transfer, err));
        else
            transfer->next++;
    return GPUQ_OK;
}

gpuq_status pool_scatter(struct job *job, const struct pool_move *moves, size_t count,
                         const void *data, gpuq_error *err)
{
    struct transfer transfer = {OP_WRITE, moves, count, .written = data};
    TRY(check_moves(moves, count, err));
    return transfer_with_head(job, &transfer, err);
}

gpuq_status pool_gather(struct job *job, const struct pool_move *moves, size_t count, void *data,
                        gpuq_error *err)
{
    struct transfer transfer = {OP_READ, moves, count, .read = data};
    TRY(check_moves(moves, count, err));
    return transfer_with_head(job, &transfer, err);
}

gpuq_status pool_write(struct job *job, struct place to, const void *data, uint64_t size,
                       gpuq_error *err)
{
    if (to.worker == POOL_ALL_WORKERS)
        to.worker = to.buffer->holder;
    return pool_scatter(job, &(struct pool_move){.to = to, .size = size}, 1, data, err);
}

gpuq_status pool_read(struct job *job, struct place from, void *data, uint64_t size,
                      gpuq_error *err)
{
    return pool_gather(job, &(struct pool_move){.from = from, .size = size}, 1, data, err);
}

gpuq_status pool_zero(struct job *job, struct buffer *buffer, gpuq_error *err)
{
    struct pool_move all = {.to = {buffer, buffer->holder, 0}};
    for (unsigned worker = 0; worker < pool_of(job)->workers; worker++)
        all.size = MAX(all.size, buffer->on[worker].size);
    return transfer_with_head(job, &(struct transfer){OP_ZERO, &all, .count = 1}, err);
}

/* The most bytes that one worker sends. */
static uint64_t busiest_sender_bytes(const struct pool_move *moves, size_t count)
{
    uint64_t most = 0, own = 0;
    for (size_t i = 0; i < count; i++) {
        own = moves[i].size + (i && moves[i].from.worker == moves[i - 1].from.worker ? own : 0);
        most = MAX(most, own);
    }
    return most;
}

/* Each sender works through its own moves, `room` bytes in a step. */
static gpuq_status copy_step(struct job *job, unsigned worker, const struct pool_move *moves,
                             size_t count, uint64_t done, uint64_t room, gpuq_error *err)
{
    struct step step;
    TRY(step_begin(job, worker, OP_COPY, &step, err));
    uint64_t before = 0;
    for (size_t i = 0; i < count; before += moves[i++].size) {
        if (i && moves[i].from.worker != moves[i - 1].from.worker)
            before = 0;
        uint64_t start = MAX(before, done), end = MIN(before + moves[i].size, done + room);
        if (start < end)
            step_append(&step,
                        &(struct wire_move){on_wire(moves[i].to, start - before),
                                            on_wire(moves[i].from, start - before), end - start},
                        sizeof(struct wire_move));
    }
    return step_run(&step, err);
}

gpuq_status pool_exchange(struct job *job, const struct pool_move *moves, size_t count,
                          gpuq_error *err)
{
    uint64_t total = busiest_sender_bytes(moves, count);
    TRY(check_moves(moves, count, err));
    if (!total)
        return GPUQ_OK;
    const struct pool_info *pool = pool_of(job);
    unsigned worker = worker_of(moves, count);
    uint64_t room = worker != POOL_ALL_WORKERS ? device_piece_bytes(pool)
                    : pool->bulk_is_direct     ? 8 * STAGING_BYTES
                                               : STAGING_BYTES;
    for (uint64_t done = 0; done < total; done += room)
        TRY(copy_step(job, worker, moves, count, done, room, err));
    return GPUQ_OK;
}

gpuq_status pool_copy(struct job *job, struct place to, struct place from, uint64_t size,
                      gpuq_error *err)
{
    return pool_exchange(job, &(struct pool_move){to, from, size}, 1, err);
}
