/* A kernel over any number of tiles, as steps of bounded length. */
#include "daemon/device/exact_sum.h"
#include "daemon/engine/kernel_cache.h"
#include "daemon/engine/scheduler.h"

#include <math.h>
#include <string.h>

/* A kernel's speed may depend on its data, so the first step of a launch, which is sized from an
 * earlier launch, is a short one, and no step is far longer than the one before. */
static const double FIRST_STEP_SHARE = 0.25, STEP_SHARE = 0.75, MAX_STEP_GROWTH = 16;

size_t word_layout_size(const struct word_layout *layout)
{
    return layout->exact_sums * EXACT_WORDS + layout->sums + layout->maxima;
}

static gpuq_status check_launch(const struct launch *launch, gpuq_error *err)
{
    if (launch->args_size > FRAME_MAX_ARGS_BYTES || launch->buffer_count > FRAME_MAX_BUFFERS ||
        (launch->bindings && launch->bindings->parameter_count > FRAME_MAX_PARAMETERS) ||
        launch->input_size > LAUNCH_MAX_INPUT_BYTES ||
        launch->tile_input_size > LAUNCH_MAX_INPUT_BYTES ||
        launch->tile_output_size > LAUNCH_MAX_INPUT_BYTES ||
        word_layout_size(&launch->layout) > LAUNCH_MAX_WORDS)
        return error_set(err, GPUQ_ERR_INTERNAL, "a launch passes the engine's limits");
    return GPUQ_OK;
}

static uint64_t first_tile(const struct launch *launch, unsigned worker, unsigned workers)
{
    if (launch->tile_starts)
        return launch->tile_starts[worker];
    return (uint64_t)((unsigned __int128)launch->tiles * worker / workers);
}

static uint64_t at_most(uint64_t value, uint64_t limit)
{
    return value < limit ? value : limit;
}

static double tile_work(const struct launch *launch)
{
    return launch->tile_work > 0 ? launch->tile_work : 1;
}

/* The tiles that each worker takes next. `previous` is 0 before the first step. */
static uint64_t choose_step(const struct engine *engine, const struct launch *launch,
                            uint64_t previous)
{
    const struct kernel *kernel = launch->kernel;
    double waves = 1;
    if (kernel->ns_per_work > 0) {
        double step_ns =
            (double)engine->options.step_ns * (previous ? STEP_SHARE : FIRST_STEP_SHARE);
        double tiles = step_ns / (kernel->ns_per_work * tile_work(launch));
        tiles = fmin(tiles, previous ? MAX_STEP_GROWTH * (double)previous : LAUNCH_MAX_STEP_TILES);
        waves = fmax(1, floor(tiles / (double)kernel->width));
    }
    uint64_t tiles = at_most((uint64_t)waves * kernel->width, LAUNCH_MAX_STEP_TILES);
    if (launch->max_step_tiles)
        tiles = at_most(tiles, launch->max_step_tiles);
    if (launch->tile_input_size)
        tiles = at_most(tiles, STAGING_BYTES / launch->tile_input_size);
    if (launch->tile_output_size)
        tiles = at_most(tiles, STAGING_BYTES / launch->tile_output_size);
    return tiles;
}

static void append_ids(struct engine *engine, struct buffer *const *buffers, unsigned count)
{
    uint32_t *ids = step_append(engine, NULL, count * sizeof *ids);
    for (unsigned i = 0; i < count; i++)
        ids[i] = buffer_id(buffers[i]);
}

/* Each worker's run is that from `done` to `done + step` of its own tiles. */
static const struct tile_run *write_command(struct engine *engine, const struct launch *launch,
                                            uint64_t done, uint64_t step)
{
    static const struct bindings no_bindings;
    const struct bindings *bindings = launch->bindings ? launch->bindings : &no_bindings;
    unsigned table_count = FRAME_MAX_TABLES, workers = engine->pool.workers;
    while (table_count && !bindings->tables[table_count - 1])
        table_count--;
    size_t word_count = word_layout_size(&launch->layout);

    struct command *command = step_begin(engine, OP_LAUNCH);
    command->summed_words = launch->per_worker ? 0 : (uint32_t)(word_count - launch->layout.maxima);
    command->launch = (struct wire_launch){
        .kernel = launch->kernel->id,
        .args_size = (uint32_t)launch->args_size,
        .parameter_count = bindings->parameter_count,
        .buffer_count = launch->buffer_count,
        .table_count = table_count,
        .input_size = (uint32_t)launch->input_size,
        .tile_input_size = (uint32_t)launch->tile_input_size,
        .tile_output_size = (uint32_t)launch->tile_output_size,
        .scratch_bytes = (uint32_t)launch->scratch_bytes,
        .word_count = (uint32_t)word_count,
    };
    struct tile_run *runs = step_append(engine, NULL, workers * sizeof *runs);
    for (unsigned worker = 0; worker < workers; worker++) {
        uint64_t base = first_tile(launch, worker, workers);
        uint64_t own = first_tile(launch, worker + 1, workers) - base;
        runs[worker] =
            (struct tile_run){base + at_most(done, own), base + at_most(done + step, own), base};
    }
    step_append(engine, launch->args, launch->args_size);
    step_append(engine, bindings->parameters, bindings->parameter_count * sizeof(double));
    append_ids(engine, launch->buffers, launch->buffer_count);
    append_ids(engine, bindings->tables, table_count);
    step_append(engine, launch->input, launch->input_size);
    return runs;
}

static void fold_sums(const struct word_layout *layout, u64 *totals, const u64 *words)
{
    size_t at = 0;
    for (size_t i = 0; i < layout->exact_sums; i++, at += EXACT_WORDS)
        exact_sum_merge(totals + at, words + at);
    for (size_t i = 0; i < layout->sums; i++, at++)
        totals[at] += words[at];
}

static void receive_own_words(struct engine *engine, const struct launch *launch, unsigned worker)
{
    size_t count = word_layout_size(&launch->layout), summed = engine->command->summed_words;
    u64 *words = engine->worker_words;
    step_receive(engine, worker, words + summed, (count - summed) * sizeof *words);
    u64 *totals = launch->words;
    if (launch->per_worker) {
        totals += worker * count;
        fold_sums(&launch->layout, totals, words);
    }
    for (size_t i = count - launch->layout.maxima; i < count; i++)
        if (totals[i] < words[i])
            totals[i] = words[i];
}

/* A step that leaves much of the device idle says little about its speed. */
static void note_speed(const struct engine *engine, const struct launch *launch, uint64_t tiles)
{
    struct kernel *kernel = launch->kernel;
    double measured =
        (double)(engine->words[WORD_BUSY_NS] + 1) / ((double)tiles * tile_work(launch));
    if (tiles >= kernel->width || kernel->ns_per_work == 0 || measured < kernel->ns_per_work)
        kernel->ns_per_work = measured;
}

static gpuq_status run_step(struct engine *engine, const struct launch *launch,
                            const struct tile_run *runs, uint64_t *tiles_done, gpuq_error *err)
{
    unsigned workers = engine->pool.workers;
    size_t input_size = launch->tile_input_size, output_size = launch->tile_output_size;
    step_broadcast(engine);
    for (unsigned worker = 0; input_size && worker < workers; worker++)
        step_send(engine, worker,
                  (const char *)launch->tile_input + runs[worker].first * input_size,
                  (runs[worker].end - runs[worker].first) * input_size);
    TRY(step_combine(engine, err));
    if (!launch->per_worker)
        fold_sums(&launch->layout, launch->words, engine->words + STATUS_WORDS);

    uint64_t tiles = 0;
    for (unsigned worker = 0; worker < workers; worker++) {
        uint64_t own = runs[worker].end - runs[worker].first;
        if (own)
            receive_own_words(engine, launch, worker);
        if (output_size)
            step_receive(engine, worker,
                         (char *)launch->tile_output + runs[worker].first * output_size,
                         own * output_size);
        tiles += own;
    }
    note_speed(engine, launch, tiles);
    *tiles_done += tiles;
    return step_end(engine, err);
}

gpuq_status pool_launch(struct job *job, const struct launch *launch, gpuq_error *err)
{
    struct engine *engine = job_engine(job);
    TRY(check_launch(launch, err));
    size_t word_sets = launch->per_worker ? engine->pool.workers : 1;
    if (launch->words)
        memset(launch->words, 0, word_sets * word_layout_size(&launch->layout) * sizeof(u64));

    uint64_t tiles_done = 0, done_by_each = 0, step = 0;
    while (tiles_done < launch->tiles) {
        TRY(job_pause(job, err));
        step = choose_step(engine, launch, step);
        const struct tile_run *runs = write_command(engine, launch, done_by_each, step);
        TRY(run_step(engine, launch, runs, &tiles_done, err));
        job_charge_device(job, engine->words[WORD_BUSY_NS]);
        done_by_each += step;
        if (launch->on_step)
            launch->on_step(launch->context, tiles_done);
    }
    return GPUQ_OK;
}
