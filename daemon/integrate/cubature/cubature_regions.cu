/* Cubature's bookkeeping, a region to a lane: the same for every formula and dimension.
 *
 * Regions take their places in a buffer in whatever order threads reach them. Nothing depends on
 * that order: sums are exact, counts are integers, and a region is named by a hash of its sides.
 * Loops stay loops here, since compiling takes longer than running. */
#include "daemon/device/kernel.cuh"

#include "daemon/device/exact.cuh"
#include "daemon/device/exact_one.cuh"
#include "daemon/integrate/cubature/cubature_plan.cuh"

#define BUILT_FOR_TEAMS 256

struct region_store {
    const struct frame *frame;
    const struct cubature_region_args *args;
    const struct holding *holding;
};

DEVICE struct region *region_in(const struct region_store *store, int buffer, u64 index)
{
    return REGION_AT(store->frame->buffers[buffer],
                     REGION_BYTES(store->args->dims, store->args->summands), index);
}

/* NULL beyond those that are held. */
DEVICE struct region *region_number(const struct region_store *store, u64 number)
{
    const struct holding *holding = store->holding;
    if (number >= holding->fresh + holding->kept)
        return 0;
    u64 index = held_index(holding, store->args->fresh_at, number);
    return region_in(store, BUFFER_REGIONS, index);
}

#define FOR_BATCHES(first)                                                                         \
    FOR_TILES (tile)                                                                               \
        for (u64 first = (tile - frame->base_tile) * TILE_REGIONS + team_rank() * LANES,           \
                 tile_end = (tile - frame->base_tile + 1) * TILE_REGIONS;                          \
             first < tile_end; first += TEAM * LANES)

DEVICE u64 take_places(const struct region_store *store, int counter, u64 count)
{
    struct cubature_tables *tables = (struct cubature_tables *)store->frame->buffers[BUFFER_TABLES];
    return atomic_add(tables->counters + counter, count) - store->holding->counters[counter];
}

DEVICE void add_count(u64 *word, u64 count)
{
    if (count)
        atomic_add(word, count);
}

DEVICE u64 nonfinite_key(const struct region *region, u32 dims)
{
    return region->flags & REGION_NONFINITE ? region_hash(region, dims) : 0;
}

DEVICE u32 error_bin(double error)
{
    u32 exponent = (u32)(double_bits(error) >> 52) & 0x7ff;
    return exponent ? exponent + 52 : (u32)(double_bits(error * 4503599627370496.0) >> 52) & 0x7ff;
}

/* Orders regions by the leading bits of their errors. */
DEVICE u64 worst_key(const struct region *region, u32 dims)
{
    return (double_bits(region->error) << 1 >> 48 << 48) | region_hash(region, dims) >> 16;
}

DEVICE u64 later_key(u64 a, u64 b)
{
    return a > b ? a : b;
}

/* ---- Exact sums of the three quantities ---- */

struct region_totals {
    struct exact value, error, size;
};

struct region_batch {
    real value, error, size;
};

DEVICE struct region_totals totals_begin(struct region_sums *digits)
{
    struct region_totals totals = {exact_begin(digits->value), exact_begin(digits->error),
                                   exact_begin(digits->size)};
    return totals;
}

DEVICE void batch_set(struct region_batch *batch, int lane, const struct region *region)
{
    LANE(batch->value, lane) = region->value;
    LANE(batch->error, lane) = region->error;
    LANE(batch->size, lane) = region->size;
}

OUTLINED void totals_add(struct region_totals *totals, const struct region_batch *batch)
{
    exact_add(&totals->value, batch->value);
    exact_add(&totals->error, batch->error);
    exact_add(&totals->size, batch->size);
}

OUTLINED void totals_end(struct region_totals *totals, struct region_sums *words)
{
    exact_end(&totals->value, words->value);
    exact_end(&totals->error, words->error);
    exact_end(&totals->size, words->size);
}

/* ---- The tasks ---- */

/* Gives each fresh region a run of parts. */
DEVICE void schedule(const struct frame *frame, const struct region_store *store)
{
    u32 *owners = (u32 *)frame->buffers[BUFFER_OWNERS];
    struct schedule_words own = {0, 0, 0}, *words = (struct schedule_words *)frame->words;
    FOR_BATCHES (first) {
        NO_UNROLL
        for (u64 number = first; number < first + LANES && number < store->holding->fresh;
             number++) {
            struct region *region = region_number(store, number);
            struct region_work work = region_work(SIDES_OF(region), store->args->dims);
            u32 first_part = (u32)take_places(store, COUNTER_PARTS, work.parts);
            region->first_part = first_part;
            NO_UNROLL
            for (u32 i = 0; i < work.parts; i++)
                owners[first_part + i] = (u32)(store->args->fresh_at + number);
            own.parts += work.parts;
            own.evaluations += work.evaluations;
            own.most_rounds = later_key(own.most_rounds, work.rounds);
        }
    }
    add_count(&words->parts, own.parts);
    add_count(&words->evaluations, own.evaluations);
    if (own.most_rounds)
        atomic_max(&words->most_rounds, own.most_rounds);
}

/* Estimates the fresh regions, and sums up all that are held. */
DEVICE void assess(const struct frame *frame, const struct region_store *store,
                   struct region_sums *digits)
{
    TEAM_SHARED u64 bins[ERROR_BINS];
    const u32 dims = store->args->dims;
    struct assess_words *words = (struct assess_words *)frame->words;
    NO_UNROLL
    for (int i = team_rank(); i < ERROR_BINS; i += TEAM)
        bins[i] = 0;
    struct region_totals totals = totals_begin(digits);
    u64 suspects = 0, rough = 0, probe_nodes = 0, worst = 0, nonfinite = 0;
    FOR_BATCHES (first) {
        struct region_batch batch = {splat(0), splat(0), splat(0)};
        NO_UNROLL
        FOR_LANES (lane) {
            struct region *region = region_number(store, first + lane);
            if (!region)
                break;
            if (first + lane < store->holding->fresh) {
                estimate_region(region, dims, frame->buffers[BUFFER_PARTS]);
                nonfinite = later_key(nonfinite, nonfinite_key(region, dims));
            }
            batch_set(&batch, lane, region);
            worst = later_key(worst, worst_key(region, dims));
            suspects += (region->flags & REGION_SUSPECT) != 0;
            rough += (region->flags & REGION_ROUGH) != 0;
            NO_UNROLL
            for (u32 k = 0; k < dims; k++)
                probe_nodes += PROBE_NODES((u32)SIDES_OF(region)[k].order);
            if (!(region->flags & REGION_STUCK))
                team_add(bins + error_bin(region->error), 1);
        }
        totals_add(&totals, &batch);
    }
    totals_end(&totals, &words->sums);
    NO_UNROLL
    for (int i = team_rank(); i < ERROR_BINS; i += TEAM)
        add_count(words->bins + i, bins[i]);
    add_count(&words->suspects, suspects);
    add_count(&words->rough, rough);
    add_count(&words->probe_nodes, probe_nodes);
    if (worst)
        atomic_max(&words->worst_key, worst);
    if (nonfinite)
        atomic_max(&words->nonfinite_key, nonfinite);
}

/* The same for each summand. The words are an exact sum of its values, and one of its errors. */
DEVICE void assess_summands(const struct frame *frame, const struct region_store *store)
{
    const struct cubature_region_args *args = store->args;
    FOR_BATCHES (first) {
        NO_UNROLL
        for (u64 at = 0; at < LANES * args->summands; at++) {
            u64 number = first + at / args->summands, which = at % args->summands;
            struct region *region = region_number(store, number);
            if (!region)
                break;
            struct summand_share *share = SUMMANDS_OF(region, args->dims) + which;
            if (number < store->holding->fresh)
                *share = estimate_summand(region, args->dims,
                                          PART_AT(frame->buffers[BUFFER_PARTS], args->dims,
                                                  (1 + which) * args->plane_parts));
            exact_add_one(frame->words + 2 * which * EXACT_WORDS, share->value);
            exact_add_one(frame->words + (2 * which + 1) * EXACT_WORDS, share->error);
        }
    }
}

struct refine_counts {
    u64 kept, fresh, parts, evaluations;
};

DEVICE void keep(const struct region_store *store, const struct region *region, u32 flags,
                 struct refine_counts *counts)
{
    const u32 dims = store->args->dims;
    struct region *copy =
        region_in(store, BUFFER_NEXT_REGIONS, take_places(store, COUNTER_KEPT, 1));
    *copy = *region;
    copy->flags = flags;
    copy->blind_axes = copy->check_units = copy->check_key = 0;
    NO_UNROLL
    for (u32 k = 0; k < dims; k++)
        SIDES_OF(copy)[k] = SIDES_OF(region)[k];
    NO_UNROLL
    for (u32 i = 0; i < store->args->summands; i++)
        SUMMANDS_OF(copy, dims)[i] = SUMMANDS_OF(region, dims)[i];
    counts->kept++;
}

/* Children that do not fit are only counted, and the host tries again with more room. */
DEVICE void replace(const struct region_store *store, const struct region *region,
                    const struct region_plan *plan, struct refine_counts *counts)
{
    const struct cubature_region_args *args = store->args;
    const u32 children = 1U << plan->halved_count;
    struct side sides[CUBATURE_MAX_DIMS];
    NO_UNROLL
    for (u32 k = 0; k < args->dims; k++)
        sides[k].order = (unsigned short)plan->orders[k];
    struct region_work work = region_work(sides, args->dims);
    counts->fresh += children;
    counts->parts += (u64)children * work.parts;
    counts->evaluations += children * work.evaluations;

    u64 first = args->next_fresh_at + take_places(store, COUNTER_FRESH, children);
    NO_UNROLL
    for (u32 i = 0; i < children && first + i < args->next_capacity; i++)
        write_child(region, args->dims, plan, i, region_in(store, BUFFER_NEXT_REGIONS, first + i));
}

DEVICE void keep_or_replace(const struct region_store *store, const struct region *region,
                            struct refine_counts *counts)
{
    int is_wanted = region->error >= store->args->refinement.threshold;
    if (!region_is_suspect(region) && (!is_wanted || region->flags & REGION_STUCK)) {
        keep(store, region, region->flags, counts);
        return;
    }
    struct region_plan plan = plan_region(region, store->args);
    if (plan.changes)
        replace(store, region, &plan, counts);
    else
        keep(store, region, REGION_STUCK, counts);
}

/* Retires, keeps or replaces each region, from one buffer into the other. */
DEVICE void refine(const struct frame *frame, const struct region_store *store,
                   struct region_sums *digits)
{
    struct refine_words *words = (struct refine_words *)frame->words;
    struct region_totals retired = totals_begin(digits);
    struct refine_counts counts = {0, 0, 0, 0};
    FOR_BATCHES (first) {
        struct region_batch batch = {splat(0), splat(0), splat(0)};
        NO_UNROLL
        FOR_LANES (lane) {
            const struct region *region = region_number(store, first + lane);
            if (!region)
                break;
            if (region->error < store->args->refinement.retire_below && !region_is_suspect(region))
                batch_set(&batch, lane, region);
            else
                keep_or_replace(store, region, &counts);
        }
        totals_add(&retired, &batch);
    }
    totals_end(&retired, &words->retired);
    add_count(&words->kept, counts.kept);
    add_count(&words->fresh, counts.fresh);
    add_count(&words->parts, counts.parts);
    add_count(&words->evaluations, counts.evaluations);
}

/* Copies the region with the given key to the words. */
DEVICE void locate(const struct frame *frame, const struct region_store *store)
{
    const struct cubature_region_args *args = store->args;
    FOR_BATCHES (first) {
        NO_UNROLL
        FOR_LANES (lane) {
            const struct region *region = region_number(store, first + lane);
            if (!region)
                break;
            if (args->key != (args->key_is_of_nonfinite ? nonfinite_key(region, args->dims)
                                                        : worst_key(region, args->dims)))
                continue;
            NO_UNROLL
            for (u32 i = 0; i < REGION_BYTES(args->dims, 0); i++)
                ((char *)frame->words)[i] = ((const char *)region)[i];
        }
    }
}

KERNEL(struct cubature_region_args)
{
    TEAM_SHARED struct region_sums digits;
    const struct region_store store = {frame, args,
                                       (const struct holding *)frame->input + frame->worker};
    (void)env;
    if (args->task == TASK_SCHEDULE)
        schedule(frame, &store);
    else if (args->task == TASK_ASSESS)
        assess(frame, &store, &digits);
    else if (args->task == TASK_ASSESS_SUMMANDS)
        assess_summands(frame, &store);
    else if (args->task == TASK_REFINE)
        refine(frame, &store, &digits);
    else
        locate(frame, &store);
}
