/* Launching cubature_rule.cu in tiles that suit the formula's cost. */
#include "daemon/integrate/cubature/regions_state.h"

#include <sys/param.h>

/* In additions for each lane: the size of a slice, and of an item that needs no slicing. */
static const double SLICE_COST = 1e6, WHOLE_ITEM_COST = 4e6;
/* The tiles that fill a large GPU; and the least ratio of a slice's own work to that of skipping
 * the other points. */
static const double GPU_TILES = 4096, SKIPPING_RATIO = 4;

/* Each worker's items from `first` on, `count` at most, as `slices` tiles each. */
static gpuq_status launch_items(struct regions *r, struct launch launch, uint64_t first,
                                uint64_t count, uint64_t slices, u64 *failures, gpuq_error *err)
{
    for (unsigned w = 0; w < r->workers; w++)
        r->tile_starts[w + 1] =
            r->tile_starts[w] + MIN(count, r->items[w] - MIN(first, r->items[w])) * slices;
    u64 failed = 0;
    launch.tiles = r->tile_starts[r->workers];
    launch.layout.sums = failures != NULL;
    launch.words = &failed;
    TRY(pool_launch(r->job, &launch, err));
    if (failures)
        *failures += failed;
    return GPUQ_OK;
}

/* Gives the items of a worker whose values there is room for at once. */
static gpuq_status reserve_values(struct regions *r, uint64_t rounds, uint64_t *items,
                                  gpuq_error *err)
{
    uint64_t item_bytes = rounds * PART_TEAM * (2 + r->args.summands) * sizeof(double);
    uint64_t most_bytes = pool_of(r->job)->backend == BACKEND_CUDA ? 1 << 30 : 1 << 26;
    for (*items = MIN(*items, most_bytes / item_bytes);; *items /= 2) {
        gpuq_status status = regions_reserve(r, BUFFER_VALUES, *items, item_bytes, err);
        if (status != GPUQ_ERR_NOMEM || *items == 1)
            return status;
    }
}

/* Of the integrand, by each thread of a team. */
static u32 calls_in_round(const struct regions *r)
{
    const struct pool_info *pool = pool_of(r->job);
    return pool->backend == BACKEND_CUDA ? 1 : PART_TEAM / pool->lanes;
}

/* Short enough for a step, and for a GPU to be filled. The bits do not depend on it. */
static u32 choose_slice_calls(const struct regions *r, uint64_t items, uint64_t rounds)
{
    double cost = r->integral->cost, all = (double)rounds;
    if (cost <= SLICED_FORMULA_COST)
        return (u32)rounds * calls_in_round(r);
    double most = all * cost <= WHOLE_ITEM_COST ? all : SLICE_COST / cost;
    double filling =
        pool_of(r->job)->backend == BACKEND_CUDA ? (double)items * all / GPU_TILES : all;
    double least = SKIPPING_RATIO * all * CUBATURE_NODE_COST / cost;
    double fitting = fmin(most, fmax(filling, least));
    return (u32)fmax((most < 1 ? most : fmax(floor(fitting), 1)) * calls_in_round(r), 1);
}

gpuq_status regions_launch_rule(struct regions *r, struct cubature_rule_args args, uint64_t rounds,
                                u64 *failures, gpuq_error *err)
{
    double cost = r->integral->cost, skipping_cost = (double)rounds * CUBATURE_NODE_COST;
    uint64_t most_items = 0;
    for (unsigned w = 0; w < r->workers; w++)
        most_items = MAX(most_items, r->items[w]);
    struct launch launch = {.kernel = r->rule_kernel,
                            .args = &args,
                            .args_size = sizeof args,
                            .bindings = &r->integral->bindings,
                            .buffers = r->buffers,
                            .buffer_count = CUBATURE_BUFFERS,
                            .tile_starts = r->tile_starts,
                            .tile_cost = regions_cost_of(r, (double)(rounds * PART_TEAM)),
                            .input = r->holdings,
                            .input_size = args.check_tiles ? r->workers * sizeof *r->holdings : 0};
    u32 planes = args.check_tiles ? 1 : 1 + (u32)r->args.summands;
    u32 calls = (u32)rounds * calls_in_round(r);
    u32 slice_calls = choose_slice_calls(r, most_items, rounds);
    args.plane_parts = r->args.plane_parts;
    if (!most_items || (planes == 1 && slice_calls == calls))
        return launch_items(r, launch, 0, most_items, 1, failures, err);

    uint64_t window = most_items;
    TRY(reserve_values(r, rounds, &window, err));
    u32 slices = (calls - 1) / slice_calls + 1;
    for (uint64_t first = 0; first < most_items; first += window) {
        args.slicing = (struct slicing){(u32)first, slices, (u32)rounds, slice_calls, planes};
        launch.tile_cost = PART_TEAM * (slice_calls * cost / calls_in_round(r) + skipping_cost);
        TRY(launch_items(r, launch, first, window, slices, NULL, err));
        args.slicing.slice_calls = 0;
        launch.tile_cost = PART_TEAM * skipping_cost;
        TRY(launch_items(r, launch, first, window, planes, failures, err));
    }
    return GPUQ_OK;
}
