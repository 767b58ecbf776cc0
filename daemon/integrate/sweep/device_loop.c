#include "daemon/integrate/sweep/device_loop.h"

#include "daemon/integrate/adaptive/watch.h"
#include "daemon/integrate/sweep/beside.h"
#include "daemon/integrate/sweep/items.h"
#include "daemon/integrate/sweep/loop_code.h"
#include "daemon/quadrature/panel_rule.cuh"

#include <stdlib.h>

enum {
    CPU_TILE_ITEMS = 8,
    CUDA_WARP = 32,
    SPREAD_ITEMS = 24, /* for each multiprocessor, which holds half as many warps at a time */
    /* Tuned: on a GPU the full method, which gives a point a whole team, does fewer sooner. */
    LEAST_COSTLY_ITEMS = 512,
};

/* An item that is hopeless holds up its launch for all its panels. So it gets more than the usual
 * only for waves and knots that are known to need them, and fewer if the next tier knows better. */
enum {
    LEAST_ITEM_PANELS = 16,
    PANELS_BEFORE_WAVES = 128,
    USUAL_ITEM_PANELS = 1024,
    MOST_ITEM_PANELS = 8192,
    SPREAD_GAIN = 16, /* of an item's speed, from a warp or a core's vectors of its own */
    PANELS_OF_KNOT = 2,
};

/* In additions, which keeps a tile to some milliseconds at worst. */
#define USUAL_ITEM_COST 5e6
#define MOST_ITEM_COST 2e7
#define LARGE_FACTOR 1e15

struct device_loop {
    struct run run;
    struct loop_kernel kernel;
    struct sweep_args args;
    bool is_costly; /* so that each item has a warp, or a tile of its own */
    struct item_tiles tiles;
    struct table_block_fit *blocks;
    struct buffer *mirror; /* of those */
};

/* ---- What each tier is for ---- */

static double affordable_panels(double item_cost, double sample_cost)
{
    return item_cost / (RULE_SAMPLES * fmax(sample_cost, 1));
}

static bool is_costly(double sample_cost)
{
    return affordable_panels(USUAL_ITEM_COST, sample_cost) < PANELS_BEFORE_WAVES;
}

static bool suits_any_loop(const struct method *asked, const struct run *like)
{
    /* The full method shares costly samples among the parts, which gains more on a CPU. */
    if (like->siblings && is_costly(like->integral->cost) &&
        pool_of(like->job)->backend != BACKEND_CUDA)
        return false;
    return asked == &adaptive_method && !like->analysis->features.is_full &&
           like->integral->axes->break_count <= SWEEP_MAX_BREAKS &&
           affordable_panels(SPREAD_GAIN * MOST_ITEM_COST, like->integral->cost) >=
               LEAST_ITEM_PANELS;
}

static bool may_be_endless(const struct integral *integral)
{
    const struct axis *axis = integral->axes;
    return isinf(axis->lower_value) || isinf(axis->upper_value) ||
           (expr_node(integral->graph, axis->lower)->uses & EXPR_USES_SWEPT) ||
           (expr_node(integral->graph, axis->upper)->uses & EXPR_USES_SWEPT);
}

static bool may_oscillate_for_ever(const struct analysis *analysis)
{
    const struct expr_features *features = &analysis->features;
    return features->count > 0 && features->items[features->count - 1].place == FEATURE_PHASE &&
           may_be_endless(analysis->integral);
}

/* Away from zero, if `is_far`. */
static bool may_be_singular(const struct analysis *analysis, bool is_far)
{
    const struct expr_features *features = &analysis->features;
    for (size_t i = 0; i < features->break_count; i++)
        if (features->items[i].effect == FEATURE_SINGULAR &&
            (!is_far ||
             expr_node(analysis->integral->graph, features->items[i].g)->op != EXPR_VARIABLE))
            return true;
    return false;
}

static struct hardships find_hardships(const struct run *run, bool wants_origins)
{
    struct hardships hardships = {may_oscillate_for_ever(run->analysis),
                                  .has_unwatched_terms = !watch_sees_all_places(run->analysis)};
    if (hardships.has_unwatched_terms)
        return hardships;
    hardships.has_origins =
        wants_origins && may_be_singular(run->analysis, true) && beside_suits(run->integral);
    if (count_watched_knots(run->analysis) > 0)
        smooth_tables_find(run->integral, &hardships.tables);
    return hardships;
}

static bool suits_plain_loop(const struct method *asked, const struct run *like)
{
    return suits_any_loop(asked, like) && watch_sees_all_places(like->analysis) &&
           affordable_panels(USUAL_ITEM_COST, like->integral->cost) >= LEAST_ITEM_PANELS &&
           find_hardships(like, false).tables.count == 0;
}

static bool suits_wide_loop(const struct method *asked, const struct run *like)
{
    return suits_any_loop(asked, like) &&
           (!suits_plain_loop(asked, like) || may_oscillate_for_ever(like->analysis) ||
            is_costly(like->integral->cost));
}

/* Without origins, it adds only the caps, which the tier before it has too. */
static bool suits_singular_loop(const struct method *asked, const struct run *like)
{
    if (!suits_any_loop(asked, like) || !watch_sees_all_places(like->analysis))
        return false;
    return suits_wide_loop(asked, like)
               ? may_be_singular(like->analysis, true)
               : may_be_singular(like->analysis, false) || may_be_endless(like->integral);
}

/* ---- Opening ---- */

/* Whether one factor of the integrand could underflow while another is huge. */
static bool doubts_zero(const struct analysis *analysis)
{
    const struct integral *integral = analysis->integral;
    size_t gates = 0;
    for (size_t i = 0; i < analysis->features.count; i++)
        gates += analysis->features.items[i].place == FEATURE_STEEP;
    bool has_large_factor = gates > 1;
    for (expr_id id = 0; id <= integral->integrand; id++) {
        const struct expr_node *node = expr_node(integral->graph, id);
        double size = node->op == EXPR_NUMBER      ? fabs(node->number)
                      : node->op == EXPR_PARAMETER ? fabs(integral->parameters[node->slot])
                                                   : 0;
        has_large_factor |= isfinite(size) && size > LARGE_FACTOR;
    }
    return gates > 0 && has_large_factor;
}

/* Once there is a kernel. Of the user's budget it takes `share`. */
static void set_args(struct device_loop *loop, double panels, double most_panels, double share)
{
    const struct goal *goal = loop->run.goal;
    most_panels =
        fmin(most_panels, affordable_panels((loop->is_costly ? SPREAD_GAIN : 1) * MOST_ITEM_COST,
                                            loop->kernel.cost));
    if (goal->max_evaluations)
        most_panels = fmin(most_panels, share * (double)goal->max_evaluations / RULE_SAMPLES);
    struct sweep_args *args = &loop->args;
    args->rtol = goal->rtol;
    args->atol = goal->atol;
    args->rounding_share = loop->kernel.rounding_share;
    args->max_panels = (u32)fmin(panels, most_panels);
    args->most_panels = (u32)most_panels;
    args->doubts_zero =
        !watch_sees_all_places(loop->run.analysis) || doubts_zero(loop->run.analysis);
}

static gpuq_status open_plain_loop(struct run *run, gpuq_error *err)
{
    struct device_loop *loop = (struct device_loop *)run;
    TRY(loop_kernel_load(run, &loop->kernel, err));
    double panels = fmin(USUAL_ITEM_PANELS, affordable_panels(USUAL_ITEM_COST, loop->kernel.cost));
    if (may_oscillate_for_ever(run->analysis))
        panels = fmin(panels, PANELS_BEFORE_WAVES);
    set_args(loop, panels, panels, 0.5);
    return GPUQ_OK;
}

static gpuq_status open_hard_loop(struct run *run, const struct hardships *hardships,
                                  gpuq_error *err)
{
    struct device_loop *loop = (struct device_loop *)run;
    TRY(loop_kernel_load_hard(run, hardships, &loop->kernel, err));
    loop->is_costly = is_costly(loop->kernel.cost);
    double panels = USUAL_ITEM_PANELS;
    double knots = (double)count_watched_knots(run->analysis);
    if (knots < 0.75 * MOST_ITEM_PANELS)
        panels += PANELS_OF_KNOT * knots;
    set_args(loop, panels, hardships->has_waves ? MOST_ITEM_PANELS : fmin(panels, MOST_ITEM_PANELS),
             0.25);
    if (hardships->tables.count == 0)
        return GPUQ_OK;
    size_t bytes = 0;
    TRY(table_blocks_fit(run->job, run->integral, &hardships->tables, loop->args.tables,
                         &loop->blocks, &bytes, err));
    return pool_mirror(run->job, loop->blocks, bytes, &loop->mirror, err);
}

static gpuq_status open_wide_loop(struct run *run, gpuq_error *err)
{
    const struct hardships hardships = find_hardships(run, false);
    return open_hard_loop(run, &hardships, err);
}

static gpuq_status open_singular_loop(struct run *run, gpuq_error *err)
{
    const struct hardships hardships = find_hardships(run, true);
    return open_hard_loop(run, &hardships, err);
}

static void close_loop(struct run *run)
{
    struct device_loop *loop = (struct device_loop *)run;
    item_tiles_release(&loop->tiles);
    pool_free(loop->mirror);
    free(loop->blocks);
}

/* Few items leave a GPU idle, and are done sooner with a warp each. The bits are the same. */
static u32 choose_tile_items(const struct device_loop *loop)
{
    const struct run *run = &loop->run;
    const struct pool_info *pool = pool_of(run->job);
    if (pool->backend != BACKEND_CUDA)
        return loop->is_costly ? 1 : CPU_TILE_ITEMS;
    bool are_few = batch_count_open(run->batch) <= (size_t)pool->multiprocessors * SPREAD_ITEMS;
    return are_few || loop->is_costly ? LOOP_TEAM / CUDA_WARP : LOOP_TEAM;
}

static gpuq_status settle_batch(struct run *run, uint64_t limit, gpuq_error *err)
{
    (void)limit;
    struct device_loop *loop = (struct device_loop *)run;
    bool is_in_vain = loop->is_costly && pool_of(run->job)->backend == BACKEND_CUDA &&
                      run->batch->swept->items < LEAST_COSTLY_ITEMS;
    if (!loop->kernel.kernel || is_in_vain)
        return GPUQ_OK;
    loop->args.items.tile_items = choose_tile_items(loop);
    u64 panels = 0;
    const struct launch launch = {
        .kernel = loop->kernel.kernel,
        .args = &loop->args,
        .args_size = sizeof loop->args,
        .buffers = &loop->mirror,
        .buffer_count = loop->mirror != NULL,
        .tile_cost = (double)loop->args.items.tile_items * loop->args.most_panels * RULE_SAMPLES *
                     (loop->kernel.cost + SAMPLE_COST),
        .layout = {.sums = 1},
        .words = &panels,
    };
    gpuq_status status = item_tiles_launch(&loop->tiles, run, launch, &loop->args.items, err);
    run->estimate.evaluations += panels * RULE_SAMPLES;
    return status;
}

#define LOOP_TIER(suits, opener)                                                                   \
    {                                                                                              \
        suits,                                                                                     \
        {                                                                                          \
            sizeof(struct device_loop), .open = (opener), .advance = settle_batch,                 \
                                        .close = close_loop                                        \
        }                                                                                          \
    }

const struct tier plain_loop_tier = LOOP_TIER(suits_plain_loop, open_plain_loop);
const struct tier wide_loop_tier = LOOP_TIER(suits_wide_loop, open_wide_loop);
const struct tier singular_loop_tier = LOOP_TIER(suits_singular_loop, open_singular_loop);
