#include "daemon/integrate/cubature/regions_state.h"

#include "daemon/device/exact_sum.h"
#include "daemon/integrate/problem/integral_code.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    LEAST_BUFFER_BYTES = 1 << 18
};

/* What the bookkeeping costs for each side of a region. */
static const double SIDE_COST = 100;

/* Parts and regions are numbered in 32 bits on each worker. */
#define MAX_WORKER_ITEMS (UINT64_C(1) << 31)

gpuq_status regions_reserve(struct regions *r, unsigned which, uint64_t items, uint64_t item_bytes,
                            gpuq_error *err)
{
    if (items > MAX_WORKER_ITEMS)
        return error_set(err, GPUQ_ERR_NOMEM, "too many regions for one worker");
    uint64_t bytes = items * item_bytes;
    if (r->buffers[which] && bytes <= r->buffer_bytes[which])
        return GPUQ_OK;
    pool_free(r->buffers[which]);
    r->buffers[which] = NULL;
    uint64_t roomy = LEAST_BUFFER_BYTES;
    while (roomy < bytes)
        roomy *= 2;
    r->buffer_bytes[which] = roomy;
    gpuq_status status = pool_alloc_on(r->job, r->holder, roomy, &r->buffers[which], err);
    if (status != GPUQ_ERR_NOMEM)
        return status;
    r->buffer_bytes[which] = bytes;
    return pool_alloc_on(r->job, r->holder, bytes, &r->buffers[which], err);
}

static gpuq_status compile_kernels(struct regions *r, gpuq_error *err)
{
    struct kernel_code code = integral_code(r->integral);
    code_set(&code, "MAY_SLICE", r->integral->cost > SLICED_FORMULA_COST || r->args.summands > 0);
    integral_add_box(r->integral, &code);
    TRY(code_load(r->job, &code, "daemon/integrate/cubature/cubature_rule.cu", PART_TEAM,
                  &r->rule_kernel, err));
    struct kernel_recipe bookkeeping = {.file = "daemon/integrate/cubature/cubature_regions.cu"};
    return pool_kernel(r->job, &bookkeeping, &r->regions_kernel, err);
}

/* That also starts the counters afresh. */
static gpuq_status send_tables(struct regions *r, gpuq_error *err)
{
    struct cubature_tables *tables = malloc(sizeof *tables);
    if (!tables)
        return error_no_memory(err, "cubature's rules");
    size_t bytes = cubature_fill_tables(r->rules, tables);
    for (unsigned w = 0; w < r->workers; w++)
        memset(r->holdings[w].counters, 0, sizeof r->holdings[w].counters);
    gpuq_status status = pool_alloc_on(r->job, r->holder, bytes, &r->buffers[BUFFER_TABLES], err);
    struct place everywhere = {r->buffers[BUFFER_TABLES], POOL_ALL_WORKERS, 0};
    if (status == GPUQ_OK)
        status = pool_write(r->job, everywhere, tables, bytes, err);
    free(tables);
    return status;
}

/* Leaves the job's home for the whole pool, if the next round is worth that. */
static gpuq_status spread_if_large(struct regions *r, uint64_t evaluations, gpuq_error *err)
{
    if (r->holder == POOL_ALL_WORKERS ||
        pool_is_small(r->job, regions_cost_of(r, (double)evaluations)))
        return GPUQ_OK;
    r->holder = POOL_ALL_WORKERS;
    for (unsigned i = 0; i < CUBATURE_BUFFERS; i++)
        if (i != BUFFER_REGIONS) {
            pool_free(r->buffers[i]);
            r->buffers[i] = NULL;
        }
    if (r->buffers[BUFFER_REGIONS])
        TRY(pool_spread(r->job, r->buffers[BUFFER_REGIONS], err));
    return send_tables(r, err);
}

gpuq_status regions_create(struct job *job, const struct box *box, const struct rule_choice *rules,
                           struct regions **out, gpuq_error *err)
{
    struct regions *r = *out = malloc(sizeof *r);
    if (!r)
        return error_no_memory(err, "the regions");
    *r = (struct regions){.job = job,
                          .integral = box->integral,
                          .workers = pool_of(job)->workers,
                          .holder = pool_home(job),
                          .region_bytes = REGION_BYTES(box->dims, box->integral->summand_count),
                          .rules = rules,
                          .args = {.dims = box->dims, .summands = box->integral->summand_count}};
    for (unsigned k = 0; k < box->dims; k++)
        r->args.widths[k] = side_is_finite(box->sides[k]) ? side_length(box->sides[k]) : 1;
    r->holdings = calloc(r->workers, sizeof *r->holdings);
    r->schedules = calloc(r->workers, sizeof *r->schedules);
    r->proposed = calloc(r->workers, sizeof *r->proposed);
    r->tile_starts = calloc(r->workers + 1, sizeof *r->tile_starts);
    r->items = calloc(r->workers, sizeof *r->items);
    r->moves = calloc(r->workers, 2 * sizeof *r->moves);
    if (!r->holdings || !r->schedules || !r->proposed || !r->tile_starts || !r->items || !r->moves)
        return error_no_memory(err, "the regions' counts");
    TRY(compile_kernels(r, err));
    return send_tables(r, err);
}

void regions_destroy(struct regions *regions)
{
    if (!regions)
        return;
    for (unsigned i = 0; i < CUBATURE_BUFFERS; i++)
        pool_free(regions->buffers[i]);
    free(regions->holdings);
    free(regions->schedules);
    free(regions->proposed);
    free(regions->tile_starts);
    free(regions->items);
    free(regions->moves);
    free(regions);
}

static struct place place_of(const struct regions *r, unsigned worker, uint64_t index)
{
    return (struct place){r->buffers[BUFFER_REGIONS], worker, index * r->region_bytes};
}

/* Copies each worker's kept and then fresh regions to or from one list. */
static gpuq_status transfer(struct regions *r, struct region_list list, bool is_write,
                            gpuq_error *err)
{
    size_t count = 0;
    for (unsigned run = list.is_fresh_only; run < 2 * r->workers; run += 1 + list.is_fresh_only) {
        const struct holding *holding = &r->holdings[run / 2];
        struct pool_move move = {.size =
                                     (run % 2 ? holding->fresh : holding->kept) * r->region_bytes};
        *(is_write ? &move.to : &move.from) = place_of(r, run / 2, run % 2 ? r->args.fresh_at : 0);
        if (move.size)
            r->moves[count++] = move;
    }
    return is_write ? pool_scatter(r->job, r->moves, count, list.data, err)
                    : pool_gather(r->job, r->moves, count, list.data, err);
}

static uint64_t count_held(const struct regions *r, bool fresh_only)
{
    uint64_t count = 0;
    for (unsigned w = 0; w < r->workers; w++)
        count += (fresh_only ? 0 : r->holdings[w].kept) + r->holdings[w].fresh;
    return count;
}

gpuq_status regions_read(struct regions *regions, bool fresh_only, struct region_list *list,
                         gpuq_error *err)
{
    list->count = count_held(regions, fresh_only);
    list->is_fresh_only = fresh_only;
    list->summands = regions->integral->summand_count;
    list->data = calloc(list->count + 1, regions->region_bytes);
    if (!list->data)
        return error_no_memory(err, "a copy of the regions");
    return transfer(regions, *list, false, err);
}

gpuq_status regions_write(struct regions *regions, struct region_list list, gpuq_error *err)
{
    return transfer(regions, list, true, err);
}

static uint64_t share_of(const struct regions *r, uint64_t total, unsigned worker)
{
    if (r->holder != POOL_ALL_WORKERS)
        return worker == r->holder ? total : 0;
    return pool_first_item(total, worker + 1, r->workers) -
           pool_first_item(total, worker, r->workers);
}

/* From a list that has none for the summands. */
static gpuq_status write_with_room(struct regions *r, struct region_list list, gpuq_error *err)
{
    char *roomy = calloc(list.count + 1, r->region_bytes);
    if (!roomy)
        return error_no_memory(err, "the first regions");
    size_t bytes = REGION_BYTES(r->args.dims, 0);
    for (size_t i = 0; i < list.count; i++)
        memcpy(roomy + i * r->region_bytes, REGION_AT(list.data, bytes, i), bytes);
    list.data = roomy;
    gpuq_status status = regions_write(r, list, err);
    free(roomy);
    return status;
}

gpuq_status regions_seed(struct regions *regions, struct region_list list, gpuq_error *err)
{
    struct regions *r = regions;
    memset(&r->retired, 0, sizeof r->retired);
    r->args.fresh_at = 0;
    r->fresh_parts = 0;
    uint64_t evaluations = 0, most_fresh = 0;
    for (size_t i = 0; i < list.count; i++) {
        const struct region *region = REGION_AT(list.data, REGION_BYTES(r->args.dims, 0), i);
        struct region_work work = region_work(SIDES_OF(region), r->args.dims);
        r->fresh_parts += work.parts;
        evaluations += work.evaluations;
    }
    TRY(spread_if_large(r, evaluations, err));
    for (unsigned w = 0; w < r->workers; w++) {
        r->holdings[w].kept = 0;
        r->holdings[w].fresh = share_of(r, list.count, w);
        most_fresh = MAX(most_fresh, r->holdings[w].fresh);
    }
    TRY(regions_reserve(r, BUFFER_REGIONS, most_fresh, r->region_bytes, err));
    return r->args.summands > 0 ? write_with_room(r, list, err) : regions_write(r, list, err);
}

/* `launch` brings the words and their layout. */
static gpuq_status run_task(struct regions *r, enum region_task task, struct launch launch,
                            gpuq_error *err)
{
    for (unsigned w = 0; w < r->workers; w++) {
        uint64_t count = r->holdings[w].fresh + (task == TASK_SCHEDULE ? 0 : r->holdings[w].kept);
        r->tile_starts[w + 1] = r->tile_starts[w] + (count + TILE_REGIONS - 1) / TILE_REGIONS;
    }
    r->args.task = task;
    launch.kernel = r->regions_kernel;
    launch.args = &r->args;
    launch.args_size = sizeof r->args;
    launch.buffers = r->buffers;
    launch.buffer_count = CUBATURE_BUFFERS;
    launch.tiles = r->tile_starts[r->workers];
    launch.tile_starts = r->tile_starts;
    launch.tile_cost = TILE_REGIONS * r->args.dims * SIDE_COST *
                       (double)(task == TASK_ASSESS_SUMMANDS ? r->args.summands : 1);
    launch.input = r->holdings;
    launch.input_size = r->workers * sizeof *r->holdings;
    return pool_launch(r->job, &launch, err);
}

static gpuq_status schedule(struct regions *r, gpuq_error *err)
{
    TRY(regions_reserve(r, BUFFER_OWNERS, r->fresh_parts, sizeof(u32), err));
    struct launch launch = {
        .layout = {.sums = 2, .maxima = 1}, .words = (u64 *)r->schedules, .per_worker = true};
    TRY(run_task(r, TASK_SCHEDULE, launch, err));
    uint64_t most_parts = 0;
    for (unsigned w = 0; w < r->workers; w++) {
        r->holdings[w].counters[COUNTER_PARTS] += r->schedules[w].parts;
        most_parts = MAX(most_parts, r->schedules[w].parts);
    }
    r->args.plane_parts = most_parts;
    return regions_reserve(r, BUFFER_PARTS, most_parts,
                           (1 + r->args.summands) * PART_BYTES(r->args.dims), err);
}

static gpuq_status apply_rules(struct regions *r, const struct cubature_rule_args *rule,
                               uint64_t *evaluations, gpuq_error *err)
{
    uint64_t rounds = 0;
    *evaluations = 0;
    for (unsigned w = 0; w < r->workers; w++) {
        r->items[w] = r->schedules[w].parts;
        *evaluations += r->schedules[w].evaluations;
        rounds = MAX(rounds, r->schedules[w].most_rounds);
    }
    return regions_launch_rule(r, *rule, rounds, NULL, err);
}

gpuq_status regions_check(struct regions *regions, struct cubature_rule_args check,
                          uint64_t *failures, gpuq_error *err)
{
    struct regions *r = regions;
    for (unsigned w = 0; w < r->workers; w++)
        r->items[w] = (r->holdings[w].fresh + r->holdings[w].kept) * check.check_tiles;
    check.fresh_at = r->args.fresh_at;
    u64 failed = 0;
    TRY(regions_launch_rule(r, check, (uint64_t)r->args.dims * PROBE_MAX_NODES, &failed, err));
    *failures = failed;
    return GPUQ_OK;
}

static void add_sums(struct region_sums *to, const struct region_sums *from)
{
    exact_sum_merge(to->value, from->value);
    exact_sum_merge(to->error, from->error);
    exact_sum_merge(to->size, from->size);
}

static gpuq_status assess_summands(struct regions *r, struct summand_share *out, gpuq_error *err)
{
    u64 sums[MOST_SUMMED][2][EXACT_WORDS];
    struct launch launch = {.layout.exact_sums = 2 * r->args.summands, .words = sums[0][0]};
    TRY(run_task(r, TASK_ASSESS_SUMMANDS, launch, err));
    for (size_t i = 0; i < r->args.summands; i++)
        out[i] = (struct summand_share){exact_sum_round(sums[i][0]), exact_sum_round(sums[i][1])};
    return GPUQ_OK;
}

gpuq_status regions_evaluate(struct regions *regions, const struct cubature_rule_args *rule,
                             struct assessment *assessment, gpuq_error *err)
{
    TRY(schedule(regions, err));
    TRY(apply_rules(regions, rule, &assessment->evaluations, err));
    struct assess_words *words = &assessment->words;
    size_t counts = (sizeof *words - sizeof words->sums) / sizeof(u64) - 2;
    struct launch launch = {.layout = {3, counts, 2}, .words = (u64 *)words};
    TRY(run_task(regions, TASK_ASSESS, launch, err));
    add_sums(&words->sums, &regions->retired);
    assessment->value = exact_sum_round(words->sums.value);
    assessment->error = exact_sum_round(words->sums.error);
    assessment->size = exact_sum_round(words->sums.size);
    assessment->retired_error = exact_sum_round(regions->retired.error);
    assessment->held = count_held(regions, false);
    return regions->args.summands > 0 ? assess_summands(regions, assessment->summands, err)
                                      : GPUQ_OK;
}

/* Sets *most_fresh to the room that the fullest worker needs. */
static gpuq_status try_refining(struct regions *r, uint64_t *most_fresh, gpuq_error *err)
{
    TRY(regions_reserve(r, BUFFER_NEXT_REGIONS, r->args.next_fresh_at + *most_fresh,
                        r->region_bytes, err));
    r->args.next_capacity = r->buffer_bytes[BUFFER_NEXT_REGIONS] / r->region_bytes;
    size_t counts = (sizeof *r->proposed - sizeof r->proposed->retired) / sizeof(u64);
    struct launch launch = {
        .layout = {3, counts, 0}, .words = (u64 *)r->proposed, .per_worker = true};
    TRY(run_task(r, TASK_REFINE, launch, err));
    for (unsigned w = 0; w < r->workers; w++) {
        r->holdings[w].counters[COUNTER_KEPT] += r->proposed[w].kept;
        r->holdings[w].counters[COUNTER_FRESH] += r->proposed[w].fresh;
        *most_fresh = MAX(w > 0 ? *most_fresh : 0, r->proposed[w].fresh);
    }
    return GPUQ_OK;
}

gpuq_status regions_propose(struct regions *regions, const struct refinement *refinement,
                            struct proposal *proposal, gpuq_error *err)
{
    struct regions *r = regions;
    r->args.refinement = *refinement;
    r->args.next_fresh_at = 0;
    uint64_t most_fresh = 0;
    for (unsigned w = 0; w < r->workers; w++) {
        const struct holding *holding = &r->holdings[w];
        r->args.next_fresh_at = MAX(r->args.next_fresh_at, holding->kept + holding->fresh);
        most_fresh = MAX(most_fresh, 2 * holding->fresh);
    }
    TRY(try_refining(r, &most_fresh, err));
    if (r->args.next_fresh_at + most_fresh > r->args.next_capacity)
        TRY(try_refining(r, &most_fresh, err));
    *proposal = (struct proposal){0};
    for (unsigned w = 0; w < r->workers; w++) {
        proposal->fresh += r->proposed[w].fresh;
        proposal->evaluations += r->proposed[w].evaluations;
    }
    return GPUQ_OK;
}

/* Moves fresh regions from the ends of the longest runs to the ends of the shortest. Every buffer
 * has room for the longest. */
static gpuq_status balance(struct regions *r, gpuq_error *err)
{
    uint64_t total = 0, most = 0;
    for (unsigned w = 0; w < r->workers; w++) {
        total += r->holdings[w].fresh;
        most = MAX(most, r->holdings[w].fresh);
    }
    assert(r->workers > 0);
    uint64_t share = (total + r->workers - 1) / r->workers;
    if (r->holder != POOL_ALL_WORKERS || most <= share + share / 8)
        return GPUQ_OK;
    size_t moves = 0;
    for (unsigned from = 0, to = 0; from < r->workers; from++) {
        struct holding *giver = &r->holdings[from];
        while (giver->fresh > share) {
            while (r->holdings[to].fresh >= share)
                to++;
            struct holding *taker = &r->holdings[to];
            uint64_t count = MIN(giver->fresh - share, share - taker->fresh);
            giver->fresh -= count;
            r->moves[moves++] = (struct pool_move){
                place_of(r, to, r->args.fresh_at + taker->fresh),
                place_of(r, from, r->args.fresh_at + giver->fresh), count * r->region_bytes};
            taker->fresh += count;
        }
    }
    return pool_exchange(r->job, r->moves, moves, err);
}

gpuq_status regions_accept(struct regions *regions, gpuq_error *err)
{
    struct regions *r = regions;
    struct buffer *old = r->buffers[BUFFER_REGIONS];
    uint64_t old_bytes = r->buffer_bytes[BUFFER_REGIONS];
    r->buffers[BUFFER_REGIONS] = r->buffers[BUFFER_NEXT_REGIONS];
    r->buffer_bytes[BUFFER_REGIONS] = r->buffer_bytes[BUFFER_NEXT_REGIONS];
    r->buffers[BUFFER_NEXT_REGIONS] = old;
    r->buffer_bytes[BUFFER_NEXT_REGIONS] = old_bytes;
    r->args.fresh_at = r->args.next_fresh_at;
    r->fresh_parts = 0;
    uint64_t evaluations = 0;
    for (unsigned w = 0; w < r->workers; w++) {
        evaluations += r->proposed[w].evaluations;
        r->holdings[w].kept = r->proposed[w].kept;
        r->holdings[w].fresh = r->proposed[w].fresh;
        r->fresh_parts += r->proposed[w].parts;
        add_sums(&r->retired, &r->proposed[w].retired);
    }
    TRY(spread_if_large(r, evaluations, err));
    return balance(r, err);
}

gpuq_status regions_locate(struct regions *regions, u64 key, bool is_nonfinite_key,
                           struct any_region *found, gpuq_error *err)
{
    u64 words[sizeof *found / sizeof(u64)];
    regions->args.key = key;
    regions->args.key_is_of_nonfinite = is_nonfinite_key;
    struct launch launch = {.layout.maxima = COUNT_OF(words), .words = words};
    TRY(run_task(regions, TASK_LOCATE, launch, err));
    memcpy(found, words, sizeof *found);
    return GPUQ_OK;
}
