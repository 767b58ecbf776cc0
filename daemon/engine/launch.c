/* A kernel over any number of tiles, as steps of bounded length, on one worker or on all. */
#include "daemon/device/exact_sum.h"
#include "daemon/engine/buffers.h"
#include "daemon/engine/kernel_forms.h"
#include "daemon/engine/scheduler.h"

#include <string.h>
#include <sys/param.h>
#include <utlist.h>

/* Of step_time, after which a kernel starts no tile. The rest is for the tiles under way. */
static const double STEP_SHARE = 0.75;

/* Additions a nanosecond, roughly: of a multiprocessor that has 64 units for doubles, and of one
 * lane of a core. */
static const double GPU_RATE = 100, CPU_RATE = 2;

/* Less work than this gains less from more workers than it costs to wake them and wait for all. */
static const double SMALL_WORK_NS = 200e3;

struct cursor_claim {
    uint32_t number;
    struct cursor_claim *next;
};

struct launch_run {
    struct job *job;
    const struct launch *launch;
    unsigned worker;
    struct cursor_claim cursor;
    uint64_t tiles_done;
    bool is_compiled; /* in the step at hand */
};

size_t word_layout_size(const struct word_layout *layout)
{
    return layout->exact_sums * EXACT_WORDS + layout->sums + layout->maxima;
}

void word_layout_combine(const struct word_layout *layout, u64 *totals, const u64 *words)
{
    size_t at = 0;
    for (size_t i = 0; i < layout->exact_sums; i++, at += EXACT_WORDS)
        exact_sum_merge(totals + at, words + at);
    for (size_t i = 0; i < layout->sums; i++, at++)
        totals[at] += words[at];
    for (size_t i = 0; i < layout->maxima; i++, at++)
        totals[at] = MAX(totals[at], words[at]);
}

static size_t word_sets(const struct job *job, const struct launch *launch)
{
    return launch->per_worker ? pool_of(job)->workers : 1;
}

static gpuq_status check_launch(const struct job *job, const struct launch *launch, gpuq_error *err)
{
    if (launch->args_size > FRAME_MAX_ARGS_BYTES || launch->buffer_count > FRAME_MAX_BUFFERS ||
        (launch->bindings && launch->bindings->parameter_count > FRAME_MAX_PARAMETERS) ||
        launch->input_size > LAUNCH_MAX_INPUT_BYTES ||
        launch->tile_input_size > LAUNCH_MAX_INPUT_BYTES ||
        (launch->tile_input_size && (launch->tile_starts || launch->shard_tiles)) ||
        launch->tile_output_size * pool_of(job)->workers > STAGING_BYTES ||
        word_layout_size(&launch->layout) * word_sets(job, launch) > LAUNCH_MAX_WORDS)
        return error_set(err, GPUQ_ERR_INTERNAL, "a launch passes the engine's limits");
    return GPUQ_OK;
}

/* ---- Where it runs ---- */

/* The teams that a worker runs at once without their slowing each other. */
static unsigned parallel_teams(const struct pool_info *pool)
{
    return pool->backend == BACKEND_CUDA ? pool->multiprocessors
                                         : pool->ranks[pool->first_worker_rank].device.threads;
}

static double team_rate(const struct pool_info *pool)
{
    return pool->backend == BACKEND_CUDA ? GPU_RATE : CPU_RATE * pool->lanes;
}

bool pool_is_small(const struct job *job, double cost)
{
    const struct pool_info *pool = pool_of(job);
    double ns = cost / (team_rate(pool) * parallel_teams(pool));
    return pool->workers == 1 || ns < SMALL_WORK_NS ||
           (ns < (double)job_engine(job)->options.step_ns && job_finds_pool_busy(job));
}

static unsigned sole_owner_of_tiles(const struct launch *launch, unsigned workers)
{
    if (launch->shard_tiles)
        return workers == 1 || launch->tiles <= launch->shard_tiles ? 0 : POOL_ALL_WORKERS;
    unsigned owner = 0;
    while (launch->tile_starts[owner + 1] == 0)
        owner++;
    return launch->tile_starts[owner + 1] == launch->tiles ? owner : POOL_ALL_WORKERS;
}

static unsigned choose_worker(const struct job *job, const struct launch *launch)
{
    const struct pool_info *pool = pool_of(job);
    if (launch->tile_starts || launch->shard_tiles)
        return sole_owner_of_tiles(launch, pool->workers);
    for (unsigned i = 0; i < launch->buffer_count; i++)
        if (launch->buffers[i] && !launch->buffers[i]->mirrored &&
            launch->buffers[i]->holder != POOL_ALL_WORKERS)
            return launch->buffers[i]->holder;
    if (launch->per_worker || launch->tile_cost == 0)
        return POOL_ALL_WORKERS;
    bool is_small = launch->tiles <= parallel_teams(pool) ||
                    pool_is_small(job, (double)launch->tiles * launch->tile_cost);
    return is_small ? ANY_WORKER : POOL_ALL_WORKERS;
}

/* A launch that could go anywhere goes to the job's home if it reads a mirror. */
static gpuq_status fill_mirrors(struct launch_run *run, struct buffer *const *buffers,
                                unsigned count, gpuq_error *err)
{
    for (unsigned i = 0; i < count; i++) {
        if (!buffers[i] || !buffers[i]->mirrored)
            continue;
        if (run->worker == ANY_WORKER)
            run->worker = pool_home(run->job);
        TRY(buffers_fill_mirror(run->job, buffers[i], run->worker, err));
    }
    return GPUQ_OK;
}

/* ---- Its steps ---- */

static void claim_cursor(struct engine *engine, struct cursor_claim *claim)
{
    struct cursor_claim **link = &engine->cursors;
    for (claim->number = 0; *link && (*link)->number == claim->number; claim->number++)
        link = &(*link)->next;
    claim->next = *link;
    *link = claim;
}

static void append_ids(struct step *step, struct buffer *const *buffers, unsigned count)
{
    uint32_t *ids = step_append(step, NULL, count * sizeof *ids);
    for (unsigned i = 0; i < count; i++)
        ids[i] = buffer_id(buffers[i]);
}

/* Returns how many the kernel gets. */
static unsigned append_parameters(struct step *step, const struct kernel *kernel,
                                  const struct bindings *bindings)
{
    unsigned own = kernel->literal_count ? kernel->parameter_count
                                         : MAX(kernel->parameter_count, bindings->parameter_count);
    double *values = step_append(step, NULL, (own + kernel->literal_count) * sizeof *values);
    for (unsigned i = 0; i < own; i++)
        values[i] = i < bindings->parameter_count ? bindings->parameters[i] : 0;
    memcpy(values + own, kernel->literals, kernel->literal_count * sizeof *values);
    return own + kernel->literal_count;
}

static void append_form(struct step *step, const struct cached_kernel *entry, bool is_compiled)
{
    struct wire_launch *wire = &step->command->launch;
    wire->kernel = is_compiled ? entry->module : entry->interpreter;
    if (is_compiled || !entry->has_formula)
        return;
    wire->tile_cost *= INTERPRETED_SLOWDOWN;
    wire->program_serial = entry->serial;
    wire->program_size = (uint32_t)entry->program.bytes.size;
    wire->thread_reals = entry->program.thread_reals;
    step_append(step, entry->program.bytes.data, wire->program_size);
}

static void write_command(struct step *step, const struct launch_run *run, uint64_t first_tile,
                          uint64_t end_tile)
{
    static const struct bindings no_bindings;
    const struct launch *launch = run->launch;
    const struct bindings *bindings = launch->bindings ? launch->bindings : &no_bindings;
    unsigned table_count = FRAME_MAX_TABLES, workers = step->engine->pool.workers;
    while (table_count && !bindings->tables[table_count - 1])
        table_count--;
    size_t word_count = word_layout_size(&launch->layout);

    struct command *command = step->command;
    struct wire_launch *wire = &command->launch;
    *wire = (struct wire_launch){
        .first_tile = command->is_for_all ? first_tile : run->tiles_done,
        .end_tile = end_tile,
        .shard_tiles = launch->shard_tiles,
        .max_team_tiles = launch->max_team_tiles,
        .time_ns = (uint64_t)(STEP_SHARE * (double)step->engine->options.step_ns),
        .tile_cost = launch->tile_cost,
        .args_size = (uint32_t)launch->args_size,
        .buffer_count = launch->buffer_count,
        .table_count = table_count,
        .input_size = (uint32_t)launch->input_size,
        .tile_input_size = (uint32_t)launch->tile_input_size,
        .tile_output_size = (uint32_t)launch->tile_output_size,
        .scratch_bytes = (uint32_t)launch->scratch_bytes,
        .word_count = (uint32_t)word_count,
        .cursor = run->cursor.number,
        .has_starts = command->is_for_all && launch->tile_starts,
        .is_resumed = run->tiles_done > first_tile,
        .is_per_worker = command->is_for_all && launch->per_worker,
    };
    /* A worker's own set is added to the zeros of the others. */
    command->maximal_words = wire->is_per_worker ? 0 : (uint32_t)launch->layout.maxima;
    command->summed_words =
        (uint32_t)word_count * (wire->is_per_worker ? workers : 1) - command->maximal_words;

    append_form(step, launch->kernel->hold->entry, run->is_compiled);
    if (wire->has_starts)
        step_append(step, launch->tile_starts, (workers + 1) * sizeof *launch->tile_starts);
    step_append(step, launch->args, launch->args_size);
    wire->parameter_count = append_parameters(step, launch->kernel, bindings);
    append_ids(step, launch->buffers, launch->buffer_count);
    append_ids(step, bindings->tables, table_count);
    step_append(step, launch->input, launch->input_size);
    if (launch->tile_input_size)
        step_append(step,
                    (const char *)launch->tile_input + wire->first_tile * launch->tile_input_size,
                    (end_tile - wire->first_tile) * launch->tile_input_size);
}

static void take_words(const struct step *step, const struct launch *launch)
{
    const u64 *words = step->engine->words + STATUS_WORDS;
    size_t size = word_layout_size(&launch->layout);
    bool is_one_set_of_many = launch->per_worker && step->worker != POOL_ALL_WORKERS;
    size_t first = is_one_set_of_many ? step->worker : 0;
    size_t sets = is_one_set_of_many ? 1 : word_sets(step->job, launch);
    for (size_t set = 0; size && set < sets; set++)
        word_layout_combine(&launch->layout, launch->words + (first + set) * size,
                            words + set * size);
}

static gpuq_status run_step(struct launch_run *run, uint64_t first_tile, uint64_t end_tile,
                            gpuq_error *err)
{
    const struct launch *launch = run->launch;
    struct kernel_hold *hold = launch->kernel->hold;
    struct step step;
    TRY(job_check_slice(run->job, err));
    TRY(forms_prepare_step(run->job, hold, launch->tile_cost / team_rate(pool_of(run->job)), err));
    TRY(step_begin(run->job, run->worker, OP_LAUNCH, &step, err));
    run->is_compiled = forms_is_compiled(step.engine, hold);
    write_command(&step, run, first_tile, end_tile);
    step.answers = launch->tile_output_size ? launch->tile_output : NULL;
    TRY(step_run(&step, err));
    job_charge_device(run->job, step.engine->words[WORD_BUSY_NS]);
    forms_note_step(step.engine, hold, run->is_compiled, step.engine->words[WORD_BUSY_NS]);
    run->tiles_done += step.engine->words[WORD_AMOUNT];
    take_words(&step, launch);
    if (launch->on_step)
        launch->on_step(launch->context, run->tiles_done);
    return GPUQ_OK;
}

/* Tiles that have inputs go in windows, whose inputs fit a command. */
static gpuq_status run_steps(struct launch_run *run, gpuq_error *err)
{
    const struct launch *launch = run->launch;
    uint64_t window =
        launch->tile_input_size ? LAUNCH_MAX_INPUT_BYTES / launch->tile_input_size : launch->tiles;
    for (uint64_t first = 0; first < launch->tiles; first += window) {
        uint64_t end = MIN(first + window, launch->tiles);
        while (run->tiles_done < end)
            TRY(run_step(run, first, end, err));
    }
    return GPUQ_OK;
}

gpuq_status pool_launch(struct job *job, const struct launch *launch, gpuq_error *err)
{
    TRY(check_launch(job, launch, err));
    if (launch->words)
        memset(launch->words, 0,
               word_sets(job, launch) * word_layout_size(&launch->layout) * sizeof(u64));
    if (!launch->tiles)
        return GPUQ_OK;
    struct launch_run run = {.job = job, .launch = launch, .worker = choose_worker(job, launch)};
    TRY(fill_mirrors(&run, launch->buffers, launch->buffer_count, err));
    if (launch->bindings)
        TRY(fill_mirrors(&run, launch->bindings->tables, FRAME_MAX_TABLES, err));
    if (run.worker != POOL_ALL_WORKERS)
        return run_steps(&run, err);
    claim_cursor(job_engine(job), &run.cursor);
    gpuq_status status = run_steps(&run, err);
    LL_DELETE(job_engine(job)->cursors, &run.cursor);
    return status;
}
