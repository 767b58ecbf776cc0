#include "daemon/integrate/sweep/device_loop.h"

#include "daemon/integrate/adaptive/watch.h"
#include "daemon/integrate/sweep/items.h"
#include "daemon/quadrature/panel_rule.cuh"

enum {
    CUDA_TILE_ITEMS = 128,
    CPU_TILE_ITEMS = 8,
    MAX_ITEM_PANELS = 1024,
    LEAST_ITEM_PANELS = 16,
};

#define MAX_ITEM_COST 5e6 /* in additions, which keeps a tile to a few milliseconds at worst */
#define LARGE_FACTOR 1e15

struct device_loop {
    struct run run;
    struct kernel *kernel;
    struct sweep_args args;
    struct item_tiles tiles;
};

static double affordable_panels(const struct integral *integral)
{
    return fmin(MAX_ITEM_PANELS, MAX_ITEM_COST / (RULE_SAMPLES * fmax(integral->cost, 1)));
}

static bool suits_loop(const struct method *asked, const struct run *like)
{
    const struct analysis *analysis = like->analysis;
    return asked == &adaptive_method && watch_sees_all_places(analysis) &&
           analysis->integral->axes->break_count <= SWEEP_MAX_BREAKS &&
           affordable_panels(analysis->integral) >= LEAST_ITEM_PANELS;
}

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

static void add_formula_errors(const struct analysis *analysis, expr_id may_be_nonzero,
                               struct kernel_code *code)
{
    static const char *const names[][2] = {{"SWEEP_KNOWS_ZEROS", "sweep_may_be_nonzero"},
                                           {"SWEEP_CANCELS", "sweep_cancellation"},
                                           {"SWEEP_LOSES_RANGE", "sweep_range_loss"}};
    const expr_id roots[] = {may_be_nonzero, analysis->integral->rounding.absolute,
                             analysis->range_loss.error};
    for (size_t i = 0; i < COUNT_OF(roots); i++) {
        const bool exists = roots[i] != EXPR_NONE;
        code_set(code, names[i][0], exists);
        code_function(code, names[i][1], &(struct code_roots){&roots[i], .count = exists});
    }
}

static gpuq_status find_kernel(struct device_loop *loop, gpuq_error *err)
{
    const struct integral *integral = loop->run.integral;
    const struct axis *axis = integral->axes;
    expr_id limits[2 + SWEEP_MAX_BREAKS] = {axis->lower, axis->upper};
    for (size_t i = 0; i < axis->break_count; i++)
        limits[2 + i] = axis->breaks[i];
    expr_id may_be_nonzero = EXPR_NONE;
    TRY(integral_may_be_nonzero(integral, &may_be_nonzero, err));
    TRY(analysis_find_range_loss(loop->run.analysis, err));
    struct kernel_code code = integral_code(integral);
    watch_add_integrand(loop->run.analysis, loop->run.analysis->range_loss.is_possible, &code);
    watch_add_levels(loop->run.analysis, &code);
    add_formula_errors(loop->run.analysis, may_be_nonzero, &code);
    code.swept_count = (unsigned)loop->run.batch->swept->count;
    code_reserve(&code, code.swept_count + 2 * loop->run.analysis->features.break_count);
    code_set(&code, "SWEPT", (int)loop->run.batch->swept->count);
    code_set(&code, "SWEEP_BREAKS", (int)axis->break_count);
    code_function(&code, "sweep_limits",
                  &(struct code_roots){limits, .count = 2 + axis->break_count});
    return code_load(loop->run.job, &code, "daemon/integrate/sweep/sweep.cu", CUDA_TILE_ITEMS,
                     &loop->kernel, err);
}

static gpuq_status open_loop(struct run *run, gpuq_error *err)
{
    struct device_loop *loop = (struct device_loop *)run;
    const struct goal *goal = run->goal;
    double panels = affordable_panels(run->integral);
    if (goal->max_evaluations) /* half is kept for the full method */
        panels = fmin(panels, (double)goal->max_evaluations / (2 * RULE_SAMPLES));
    loop->args = (struct sweep_args){.rtol = goal->rtol,
                                     .atol = goal->atol,
                                     .rounding_share = integral_relative_rounding(run->integral),
                                     .max_panels = (u32)panels,
                                     .doubts_zero = doubts_zero(run->analysis)};
    loop->args.items.tile_items =
        pool_of(run->job)->backend == BACKEND_CUDA ? CUDA_TILE_ITEMS : CPU_TILE_ITEMS;
    return find_kernel(loop, err);
}

static void close_loop(struct run *run)
{
    item_tiles_release(&((struct device_loop *)run)->tiles);
}

static gpuq_status settle_batch(struct run *run, uint64_t limit, gpuq_error *err)
{
    (void)limit;
    struct device_loop *loop = (struct device_loop *)run;
    u64 panels = 0;
    const struct launch launch = {
        .kernel = loop->kernel,
        .args = &loop->args,
        .args_size = sizeof loop->args,
        .tile_cost = (double)loop->args.items.tile_items * loop->args.max_panels * RULE_SAMPLES *
                     (run->integral->cost + SAMPLE_COST),
        .layout = {.sums = 1},
        .words = &panels,
    };
    gpuq_status status = item_tiles_launch(&loop->tiles, run, launch, &loop->args.items, err);
    run->estimate.evaluations += panels * RULE_SAMPLES;
    return status;
}

const struct tier plain_loop_tier = {
    suits_loop,
    {sizeof(struct device_loop), .open = open_loop, .advance = settle_batch, .close = close_loop}};
