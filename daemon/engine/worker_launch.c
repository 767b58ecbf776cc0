/* A worker's part in one step of a launch. */
#include "daemon/engine/worker_state.h"
#include "proto/common/clock.h"

#include <stdlib.h>
#include <sys/param.h>

static const void *take(const char **payload, size_t size)
{
    const char *part = *payload;
    *payload += padded_size(size);
    return part;
}

static uint64_t first_tile_of(const struct wire_launch *launch, const uint64_t *starts,
                              unsigned worker, unsigned workers)
{
    if (launch->has_starts)
        return starts[worker];
    uint64_t tiles = launch->end_tile - launch->first_tile, block = MAX(launch->shard_tiles, 1);
    uint64_t before = block * pool_first_item((tiles + block - 1) / block, worker, workers);
    return launch->first_tile + MIN(before, tiles);
}

static gpuq_status reach_cursor(struct worker *worker, uint32_t number, gpuq_error *err)
{
    if (number < worker->cursor_count)
        return GPUQ_OK;
    size_t count = 2 * ((size_t)number + 1);
    uint64_t *cursors = realloc(worker->cursors, count * sizeof *cursors);
    if (!cursors)
        return error_no_memory(err, "the list of launches");
    worker->cursors = cursors;
    worker->cursor_count = count;
    return GPUQ_OK;
}

/* Those that are left of its own, as far as their outputs fit a step. */
static gpuq_status choose_tiles(struct worker *worker, const struct command *command,
                                const char **payload, struct frame *frame, gpuq_error *err)
{
    const struct wire_launch *launch = &command->launch;
    unsigned workers = command->is_for_all ? worker->setting.pool->workers : 1;
    frame->first_tile = launch->first_tile;
    frame->end_tile = launch->end_tile;
    if (command->is_for_all) {
        const uint64_t *starts = take(payload, launch->has_starts * (workers + 1) * sizeof *starts);
        TRY(reach_cursor(worker, launch->cursor, err));
        frame->base_tile = first_tile_of(launch, starts, worker->index, workers);
        frame->end_tile = first_tile_of(launch, starts, worker->index + 1, workers);
        if (!launch->is_resumed)
            worker->cursors[launch->cursor] = frame->base_tile;
        frame->first_tile = worker->cursors[launch->cursor];
    }
    uint64_t most = LAUNCH_MAX_STEP_TILES;
    if (launch->tile_output_size)
        most = MIN(most, STAGING_BYTES / workers / launch->tile_output_size);
    frame->end_tile = MIN(frame->end_tile, frame->first_tile + most);
    return GPUQ_OK;
}

static void unpack_inputs(const struct worker *worker, const struct wire_launch *launch,
                          const char *payload, struct tile_batch *batch)
{
    struct frame *frame = &batch->frame;
    batch->args = take(&payload, launch->args_size);
    frame->parameters = take(&payload, launch->parameter_count * sizeof(double));
    const uint32_t *buffers = take(&payload, launch->buffer_count * sizeof *buffers);
    for (unsigned i = 0; i < launch->buffer_count; i++)
        frame->buffers[i] = blocks_find(&worker->blocks, buffers[i]).memory;
    const uint32_t *tables = take(&payload, launch->table_count * sizeof *tables);
    for (unsigned i = 0; i < launch->table_count; i++)
        frame->tables[i] = (const double *)blocks_find(&worker->blocks, tables[i]).memory;
    frame->input = take(&payload, launch->input_size);
    frame->tile_input =
        payload + (frame->first_tile - launch->first_tile) * launch->tile_input_size;
    batch->tile_input_size = (frame->end_tile - frame->first_tile) * launch->tile_input_size;
}

gpuq_status worker_launch(struct worker *worker, const struct command *command, gpuq_error *err)
{
    const struct wire_launch *launch = &command->launch;
    size_t words_before = launch->is_per_worker ? (size_t)worker->index * launch->word_count : 0;
    u64 *tiles_done = &worker->words[WORD_AMOUNT];
    struct tile_batch batch = {
        .frame = {.worker = worker->index,
                  .thread_reals = launch->thread_reals,
                  .word_count = launch->word_count,
                  .words = worker->words + STATUS_WORDS + words_before,
                  .tile_output = launch->tile_output_size ? worker->outbox : NULL},
        .parameter_count = launch->parameter_count,
        .program_size = launch->program_size,
        .program_serial = launch->program_serial,
        .input_size = launch->input_size,
        .scratch_bytes = launch->scratch_bytes,
        .time_ns = launch->time_ns,
        .tile_cost = MAX(launch->tile_cost, 1),
        .max_team_tiles = launch->max_team_tiles ? launch->max_team_tiles : LAUNCH_MAX_STEP_TILES,
        .tiles_done = tiles_done,
    };
    const char *payload = command->payload;
    batch.frame.program = take(&payload, launch->program_size);
    TRY(choose_tiles(worker, command, &payload, &batch.frame, err));
    if (batch.frame.first_tile == batch.frame.end_tile)
        return GPUQ_OK;
    unpack_inputs(worker, launch, payload, &batch);

    uint64_t start_ns = clock_now_ns();
    TRY(worker->backend->ops->run(worker->backend, worker->modules[launch->kernel], &batch, err));
    worker->words[WORD_BUSY_NS] = clock_now_ns() - start_ns;
    if (command->is_for_all)
        worker->cursors[launch->cursor] += *tiles_done;
    worker_set_answer(worker, worker->outbox, batch.frame.first_tile * launch->tile_output_size,
                      *tiles_done * launch->tile_output_size);
    return GPUQ_OK;
}
