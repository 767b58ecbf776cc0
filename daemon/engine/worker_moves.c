/* A worker's part in one step of a transfer. */
#include "daemon/engine/worker_state.h"

#include <sys/param.h>

struct move_list {
    const struct wire_move *first, *end;
};

static struct move_list moves_of(const struct command *command)
{
    const struct wire_move *first = (const struct wire_move *)command->payload;
    return (struct move_list){first, first + command->payload_size / sizeof *first};
}

static bool is_here(const struct worker *worker, struct wire_place place)
{
    return place.worker == worker->index || place.worker == POOL_ALL_WORKERS;
}

static char *address_of(const struct worker *worker, struct wire_place place)
{
    return blocks_find(&worker->blocks, place.buffer).memory + place.offset;
}

static gpuq_status copy(struct worker *worker, void *to, const void *from, size_t size,
                        gpuq_error *err)
{
    return size ? worker->backend->ops->copy(worker->backend, to, from, size, err) : GPUQ_OK;
}

/* Whether MPI can take the step's one piece straight to or from its place. */
static bool needs_no_staging(const struct worker *worker, struct move_list moves)
{
    return worker->backend->ops->memory_is_host && moves.end - moves.first == 1;
}

void *worker_bulk(struct worker *worker, const struct command *command)
{
    struct move_list moves = moves_of(command);
    bool is_direct =
        command->bulk_size && needs_no_staging(worker, moves) && is_here(worker, moves.first->to);
    return is_direct ? address_of(worker, moves.first->to) : worker->inbox;
}

static gpuq_status write_pieces(struct worker *worker, struct move_list moves, gpuq_error *err)
{
    for (const struct wire_move *move = moves.first; move < moves.end; move++)
        if (move->size && is_here(worker, move->to) && !needs_no_staging(worker, moves))
            TRY(copy(worker, address_of(worker, move->to), worker->inbox + move->from.offset,
                     move->size, err));
    return GPUQ_OK;
}

/* A worker's pieces follow each other, and so make one answer. */
static gpuq_status read_pieces(struct worker *worker, struct move_list moves, gpuq_error *err)
{
    size_t size = 0;
    for (const struct wire_move *move = moves.first; move < moves.end; move++) {
        if (!move->size || !is_here(worker, move->from))
            continue;
        const char *answer = address_of(worker, move->from);
        if (!needs_no_staging(worker, moves)) {
            TRY(copy(worker, worker->outbox + size, answer, move->size, err));
            answer = worker->outbox;
        }
        worker_set_answer(worker, answer, move->to.offset - size, size + move->size);
        size += move->size;
    }
    return GPUQ_OK;
}

static gpuq_status zero_piece(struct worker *worker, const struct wire_move *move, gpuq_error *err)
{
    struct block block = blocks_find(&worker->blocks, move->to.buffer);
    if (move->to.offset >= block.size)
        return GPUQ_OK;
    return worker->backend->ops->zero(worker->backend, block.memory + move->to.offset,
                                      MIN(move->size, block.size - move->to.offset), err);
}

/* After a failure it still sends and receives everything, as the others will be waiting. */
static gpuq_status exchange_pieces(struct worker *worker, struct move_list moves, gpuq_error *err)
{
    struct comm *comm = worker->setting.comm;
    const struct pool_info *pool = worker->setting.pool;
    bool is_direct = pool->bulk_is_direct || worker->backend->ops->memory_is_host;
    gpuq_status status = GPUQ_OK;
    char *staged = worker->outbox;
    for (const struct wire_move *move = moves.first; move < moves.end; move++) {
        if (!is_here(worker, move->from) || is_here(worker, move->to))
            continue;
        const char *piece = address_of(worker, move->from);
        if (!is_direct) {
            status = status ? status : copy(worker, staged, piece, move->size, err);
            piece = staged;
            staged += move->size;
        }
        comm_post_send(comm, pool->first_worker_rank + move->to.worker, piece, move->size);
    }
    for (const struct wire_move *move = moves.first; move < moves.end; move++) {
        if (!is_here(worker, move->to))
            continue;
        char *place = address_of(worker, move->to);
        bool is_own = is_here(worker, move->from);
        if (!is_own)
            comm_receive(comm, pool->first_worker_rank + move->from.worker,
                         is_direct ? place : worker->inbox, move->size);
        if (status == GPUQ_OK && (is_own || !is_direct))
            status = copy(worker, place, is_own ? address_of(worker, move->from) : worker->inbox,
                          move->size, err);
    }
    comm_finish_sends(comm);
    return status;
}

gpuq_status worker_move(struct worker *worker, const struct command *command, gpuq_error *err)
{
    struct move_list moves = moves_of(command);
    if (command->operation == OP_ZERO)
        return zero_piece(worker, moves.first, err);
    if (command->operation == OP_WRITE)
        return write_pieces(worker, moves, err);
    if (command->operation == OP_READ)
        return read_pieces(worker, moves, err);
    return exchange_pieces(worker, moves, err);
}
