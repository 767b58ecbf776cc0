#include "daemon/integrate/sweep/loop_code.h"

#include "daemon/formula/graph/schedule.h"
#include "daemon/formula/lower/lower.h"
#include "daemon/formula/passes/derivative.h"
#include "daemon/formula/passes/solve.h"
#include "daemon/integrate/adaptive/watch.h"
#include "daemon/integrate/problem/item_limits.h"
#include "daemon/integrate/sweep/beside.h"
#include "daemon/integrate/sweep/lines.h"
#include "daemon/integrate/sweep/term_rates.h"

#include <stdlib.h>

/* The integral and its analysis as a kernel sees them: shallow copies, with other formulas. */
struct loop_formulas {
    struct integral integral;
    struct analysis analysis;
    expr_id may_be_nonzero;
    struct beside beside;
    struct wave_lines lines;
    expr_id term_rates[2];
    bool is_watched; /* every kink, pole and peak would show */
    expr_id line_errors[SWEEP_MAX_LINES];
    expr_id table_samples[SWEEP_MAX_TABLES * TABLE_SAMPLE_COUNT], integrand_of_tables;
};

static void add_formula(struct kernel_code *code, const char *name, const expr_id *roots,
                        size_t count)
{
    code_function(code, name, &(struct code_roots){roots, .count = count});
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
        code_set(code, names[i][0], roots[i] != EXPR_NONE);
        add_formula(code, names[i][1], &roots[i], roots[i] != EXPR_NONE);
    }
}

/* SWEEP_CODE in sweep_item.cuh. */
static struct kernel_code common_code(const struct run *run, const struct analysis *analysis,
                                      expr_id may_be_nonzero)
{
    const struct axis *axis = run->integral->axes;
    expr_id limits[2 + SWEEP_MAX_BREAKS] = {axis->lower, axis->upper};
    for (size_t i = 0; i < axis->break_count; i++)
        limits[2 + i] = axis->breaks[i];
    struct kernel_code code = integral_code(run->integral);
    code.swept_count = (unsigned)run->batch->swept->count;
    code_reserve(&code, SWEEP_LIMIT_REALS + code.swept_count + 2 * analysis->features.break_count);
    watch_add_integrand(analysis, analysis->range_loss.is_possible, &code);
    watch_add_levels(analysis, &code);
    add_formula_errors(analysis, may_be_nonzero, &code);
    code_set(&code, "SWEPT", (int)code.swept_count);
    code_set(&code, "SWEEP_BREAKS", (int)axis->break_count);
    add_formula(&code, "sweep_limits", limits, 2 + axis->break_count);
    return code;
}

gpuq_status loop_kernel_load(const struct run *run, struct loop_kernel *out, gpuq_error *err)
{
    expr_id may_be_nonzero = EXPR_NONE;
    TRY(integral_may_be_nonzero(run->integral, &may_be_nonzero, err));
    TRY(analysis_find_range_loss(run->analysis, err));
    out->cost = run->integral->cost;
    out->rounding_share = tiers_relative_rounding(run->integral);
    struct kernel_code code = common_code(run, run->analysis, may_be_nonzero);
    code_reserve(&code, PLAIN_ITEM_REALS);
    return code_load(run->job, &code, "daemon/integrate/sweep/sweep.cu", LOOP_TEAM, &out->kernel,
                     err);
}

/* ---- The later tiers ---- */

/* At the origin 0 the variable is exact, so the integral's own bound on rounding is the closer. */
static void take_from_origins(struct builder *b, struct loop_formulas *formulas)
{
    struct integral *integral = &formulas->integral;
    struct range_loss *loss = &formulas->analysis.range_loss;
    expr_id *const roots[BESIDE_MOST_ROOTS] = {&integral->integrand, &formulas->may_be_nonzero,
                                               &loss->error, &loss->is_possible};
    for (size_t i = 0; i < COUNT_OF(roots); i++)
        formulas->beside.roots[i] = *roots[i];
    beside_rewrite(b, integral, &formulas->beside);
    if (b->status != GPUQ_OK)
        return;
    for (size_t i = 0; i < COUNT_OF(roots); i++)
        *roots[i] = formulas->beside.roots[i];
    formulas->analysis.features = formulas->beside.features;
    struct rounding_bound own, *whole = &integral->rounding;
    expr_bound_rounding(b, integral->integrand, integral->library, &own);
    whole->relative = fmax(whole->relative, own.relative);
    whole->absolute =
        BUILD(b, "where(a == 0, b, c)", expr_variable(b, SWEEP_ORIGIN),
              derivative_or_zero(b, whole->absolute), derivative_or_zero(b, own.absolute));
}

/* The error of a constant that has lost digits is in the integral's own bound alone. */
static void find_line_errors(struct builder *b, struct loop_formulas *formulas)
{
    for (size_t i = 0; i < formulas->lines.count; i++) {
        struct rounding_bound own, *whole = &formulas->integral.rounding;
        expr_bound_rounding(b, formulas->lines.items[i].value, formulas->integral.library, &own);
        whole->relative = fmax(whole->relative, own.relative);
        formulas->line_errors[i] = derivative_or_zero(
            b, derivative_sum(b, EXPR_ADD, own.absolute,
                              whole->has_lost_constant ? whole->absolute : EXPR_NONE));
    }
}

static void find_table_formulas(struct builder *b, const struct smooth_tables *tables,
                                struct loop_formulas *formulas)
{
    const struct integral *integral = &formulas->integral;
    for (size_t i = 0; i < tables->count; i++) {
        expr_id *samples = formulas->table_samples + i * TABLE_SAMPLE_COUNT;
        samples[TABLE_VALUE] = tables->nodes[i];
        samples[TABLE_PLACE] = samples[TABLE_ARGUMENT] = expr_node(b->graph, tables->nodes[i])->a;
        samples[TABLE_RATE] = rate_or_nan(b, integral, samples[TABLE_ARGUMENT]);
    }
    formulas->integrand_of_tables = smooth_tables_replace(b, tables, integral->integrand);
}

/* The limit on a graph's size is for what the client wrote. */
static gpuq_status find_formulas(const struct run *run, const struct hardships *hardships,
                                 struct loop_formulas *formulas, gpuq_error *err)
{
    struct expr_graph *graph = run->integral->graph;
    TRY(integral_may_be_nonzero(run->integral, &formulas->may_be_nonzero, err));
    TRY(analysis_find_range_loss(run->analysis, err));
    formulas->integral = *run->integral;
    formulas->analysis = *run->analysis;
    formulas->analysis.integral = &formulas->integral;
    const size_t room = graph->limits.max_nodes - graph->size;
    graph->limits.max_nodes = SIZE_MAX;
    struct builder builder = {graph, err, GPUQ_OK};
    if (hardships->has_waves)
        lines_find(&builder, run->analysis, &formulas->lines);
    find_line_errors(&builder, formulas);
    find_table_formulas(&builder, &hardships->tables, formulas);
    if (hardships->has_origins)
        take_from_origins(&builder, formulas);
    formulas->is_watched = hardships->has_unwatched_terms
                               ? term_rates_find(&builder, run->analysis, formulas->term_rates)
                               : watch_sees_all_places(&formulas->analysis);
    graph->limits.max_nodes = graph->size + room;
    return builder.status;
}

static void add_origins(const struct loop_formulas *formulas, bool has_origins,
                        struct kernel_code *code)
{
    const struct beside *beside = &formulas->beside;
    const struct axis *axis = formulas->integral.axes;
    const expr_id limits[] = {axis->lower, axis->upper, beside->limit_rates[0],
                              beside->limit_rates[1]};
    code_set(code, "HAS_ORIGINS", has_origins);
    add_formula(code, "snapping_is_doubtful", &beside->is_doubtful, has_origins);
    add_formula(code, "limits_and_rates", limits, has_origins ? COUNT_OF(limits) : 0);
}

static void add_lines(const struct loop_formulas *formulas, struct kernel_code *code)
{
    const struct wave_lines *lines = &formulas->lines;
    struct code_roots values[SWEEP_MAX_LINES], shapes[SWEEP_MAX_LINES], errors[SWEEP_MAX_LINES];
    expr_id pairs[SWEEP_MAX_LINES][2];
    for (size_t i = 0; i < lines->count; i++) {
        pairs[i][0] = lines->items[i].value;
        pairs[i][1] = lines->items[i].shape[LINE_PHASE];
        values[i] = (struct code_roots){pairs[i], .count = 2};
        shapes[i] = (struct code_roots){lines->items[i].shape, .count = LINE_SHAPE_COUNT};
        errors[i] = (struct code_roots){&formulas->line_errors[i], .count = 1};
    }
    code_set(code, "LINES", (int)lines->count);
    code_cases(code, "line_value", values, lines->count);
    code_cases(code, "line_shape", shapes, lines->count);
    code_cases(code, "line_cancellation", errors, lines->count);
}

static void add_tables(const struct loop_formulas *formulas, const struct smooth_tables *tables,
                       struct kernel_code *code)
{
    const struct expr_features *features = &formulas->analysis.features;
    const size_t count = tables->count * TABLE_SAMPLE_COUNT;
    int slots[SWEEP_MAX_TABLES * TABLE_SAMPLE_COUNT], watched = 0;
    for (size_t i = 0; i < features->break_count; i++)
        watched += features->items[i].place == FEATURE_AT_KNOTS;
    for (size_t i = 0; i < count; i++)
        slots[i] = i % TABLE_SAMPLE_COUNT == TABLE_PLACE
                       ? (int)expr_node(code->graph, tables->nodes[i / TABLE_SAMPLE_COUNT])->slot
                       : -1;
    code_set(code, "WATCHED_KNOTS", watched);
    code_set(code, "TABLES", (int)tables->count);
    code_function(
        code, "table_samples",
        &(struct code_roots){formulas->table_samples, count, .knot_tables = count ? slots : NULL});
    add_formula(code, "integrand_of_tables", &formulas->integrand_of_tables, count > 0);
}

gpuq_status loop_kernel_load_hard(const struct run *run, const struct hardships *hardships,
                                  struct loop_kernel *out, gpuq_error *err)
{
    struct loop_formulas *formulas = calloc(1, sizeof *formulas);
    if (!formulas)
        return error_no_memory(err, "a sweep");
    gpuq_status status = find_formulas(run, hardships, formulas, err);
    if (status == GPUQ_OK && formulas->is_watched) {
        const size_t rates = hardships->has_unwatched_terms ? COUNT_OF(formulas->term_rates) : 0;
        out->cost = expr_cost(run->integral->graph, &formulas->integral.integrand, 1) +
                    (rates ? expr_cost(run->integral->graph, formulas->term_rates, rates) : 0);
        out->rounding_share = tiers_relative_rounding(&formulas->integral);
        struct kernel_code code = common_code(run, &formulas->analysis, formulas->may_be_nonzero);
        code_reserve(&code, HARD_ITEM_REALS);
        add_origins(formulas, hardships->has_origins, &code);
        code_set(&code, "WATCHES_TERMS", rates > 0);
        add_formula(&code, "term_rates", formulas->term_rates, rates);
        add_lines(formulas, &code);
        add_tables(formulas, &hardships->tables, &code);
        status = code_load(run->job, &code, "daemon/integrate/sweep/sweep_hard.cu", LOOP_TEAM,
                           &out->kernel, err);
    }
    free(formulas);
    return status;
}
