#include "daemon/integrate/sweep_boxes/box_kernel.h"

#include "daemon/formula/graph/schedule.h"
#include "daemon/formula/lower/lower.h"
#include "daemon/formula/passes/roughness.h"
#include "daemon/formula/passes/solve.h"
#include "daemon/integrate/fixed/gauss_legendre.h"
#include "daemon/integrate/problem/integral_code.h"
#include "daemon/integrate/problem/item_limits.h"
#include "daemon/integrate/problem/prepare.h"
#include "daemon/integrate/sweep_boxes/cells.h"

#include <string.h>

enum {
    LEAST_NODES = 6,
    MOST_OPERATIONS = 400, /* each takes some dozens for its bounds */
    NODE_COST = 8,         /* in additions, beside the formula */
    TRIAL_COST = 150,      /* the same, for each axis */
};

#define TILE_WORK 3e7 /* in additions, which keeps a tile to a few milliseconds */

_Static_assert(MAYBE_UNDEFINED == 2, "box_bounds.cuh compares with it");

static double rule_work(const struct integral *integral, unsigned nodes)
{
    return pow(nodes, integral->dims) * (integral->cost + NODE_COST);
}

unsigned box_kernel_nodes(const struct integral *integral, const struct goal *goal)
{
    /* Tuned: a smooth integrand then takes one box or a few. */
    const double digits = goal->rtol > 0 ? -log10(goal->rtol) : 6;
    unsigned nodes = (unsigned)fmax(LEAST_NODES + 2, fmin(4 + 2 * digits, 16));
    while (nodes >= LEAST_NODES && rule_work(integral, nodes) > TILE_WORK / (nodes > 8 ? 32 : 2.5))
        nodes--;
    return nodes >= LEAST_NODES ? nodes : 0;
}

static void fill_rule(unsigned count, struct box_node *nodes)
{
    struct gauss_node gauss[BOX_MOST_NODES];
    gauss_legendre(count, gauss);
    for (unsigned i = 0; i < count; i++) {
        const double x = 2 * gauss[i].place - 1;
        double before = 1, legendre = x;
        for (unsigned degree = 2; degree < count; degree++) {
            const double next = ((2 * degree - 1) * x * legendre - (degree - 1) * before) / degree;
            before = legendre, legendre = next;
        }
        nodes[i] =
            (struct box_node){gauss[i].place,
                              gauss[i].weight,
                              {sqrt(2 * count - 1) * legendre, sqrt(2 * count - 3) * before}};
    }
}

struct box_formulas {
    expr_id layout[BOX_MOST_DIMS * (2 + BOX_MOST_CUTS)];
    expr_id integrand, doubts[2], range_loss, bounds[BOUND_RESULTS];
    unsigned cuts;
    bool has_doubts;
};

static void build_layout(struct builder *b, const struct box_cells *cells, unsigned dims,
                         struct box_formulas *out)
{
    for (unsigned k = 0; k < dims; k++)
        out->cuts = cells->axes[k].cut_count > out->cuts ? cells->axes[k].cut_count : out->cuts;
    expr_id *next = out->layout;
    for (const struct cell_axis *axis = cells->axes; axis < cells->axes + dims; axis++) {
        *next++ = axis->lower;
        *next++ = axis->upper;
        for (unsigned i = 0; i < out->cuts; i++)
            *next++ = i < axis->cut_count ? axis->cuts[i] : build_real(b, NAN);
    }
}

static void build_bounds(struct builder *b, const struct box_cells *cells, unsigned dims,
                         expr_id weighted, expr_id *out)
{
    struct bounds variables[3 * BOX_MOST_DIMS];
    for (unsigned k = 0; k < dims; k++) {
        const expr_id lower = expr_variable(b, k), upper = expr_variable(b, dims + k);
        const expr_id inside = expr_variable(b, 2 * dims + k);
        variables[dims + k] = (struct bounds){lower, upper};
        variables[2 * dims + k] = (struct bounds){inside, inside};
    }
    struct enclosure enclosure = {b, variables, cells->stand_ins,
                                  .stand_in_count = cells->stand_in_count};
    struct roughness_terms terms = {expr_variable(b, 3 * dims + BOUNDS_SPAN), cells->cut,
                                    .cut_count = cells->cut_count};
    terms.log_blur = expr_variable(b, 3 * dims + BOUNDS_LOG_BLUR);
    const struct rough_part roughness = expr_find_roughness(&enclosure, &terms, weighted);
    out[BOUND_LOG_MOST] = enclosure_logs(&enclosure, weighted).upper;
    out[BOUND_LOG_ROUGH] = roughness.log_rough;
    out[BOUND_UNDEFINED] = roughness.undefined;
    out[BOUND_SPREAD] = roughness.spread;
    out[BOUND_LOG_POLES] = roughness.log_poles;
    enclosure_release(&enclosure);
}

/* A formula of the variables, or zero for EXPR_NONE, times the Jacobian, at a position. */
static expr_id weighted_at(struct builder *b, const struct box_cells *cells, unsigned dims,
                           const char *product, expr_id formula)
{
    if (formula == EXPR_NONE || b->status != GPUQ_OK)
        return build_real(b, 0);
    if (!expr_is_number_in(expr_node(b->graph, cells->jacobian), 1, 1))
        formula = BUILD(b, product, formula, cells->jacobian);
    return cells_place(b, cells, dims, formula);
}

static void build_formulas(struct builder *b, const struct analysis *analysis,
                           struct box_formulas *out)
{
    const struct integral *integral = analysis->integral;
    const struct range_loss *loss = &analysis->range_loss;
    const unsigned dims = integral->dims;
    struct box_cells cells;
    cells_find(b, integral, &cells);
    if (b->status != GPUQ_OK)
        return;
    build_layout(b, &cells, dims, out);
    out->integrand = weighted_at(b, &cells, dims, "where(b == 0, 0.0, a*b)", integral->integrand);
    out->doubts[0] = weighted_at(b, &cells, dims, "a*abs(b)", integral->rounding.absolute);
    out->doubts[1] = weighted_at(b, &cells, dims, "a*abs(b)", loss->is_possible);
    out->range_loss = weighted_at(b, &cells, dims, "a*abs(b)", loss->error);
    out->has_doubts = integral->rounding.absolute != EXPR_NONE || loss->error != EXPR_NONE;
    build_bounds(b, &cells, dims,
                 build_binary(b, EXPR_MULTIPLY, integral->integrand, cells.jacobian), out->bounds);
}

static gpuq_status load(const struct run *run, const struct box_formulas *formulas,
                        struct kernel **out, gpuq_error *err)
{
    const unsigned dims = run->integral->dims;
    struct kernel_code code = integral_code(run->integral);
    code.swept_count = (unsigned)run->batch->swept->count;
    code_set(&code, "DIMS", (int)dims);
    code_set(&code, "CUTS", (int)formulas->cuts);
    code_set(&code, "SWEPT", (int)code.swept_count);
    code_set(&code, "HAS_DOUBTS", formulas->has_doubts);
    code_function(&code, "box_layout",
                  &(struct code_roots){formulas->layout, .count = dims * (2 + formulas->cuts)});
    code_function(&code, "box_integrand", &(struct code_roots){&formulas->integrand, .count = 1});
    code_function(&code, "box_doubts", &(struct code_roots){formulas->doubts, .count = 2});
    code_function(&code, "box_range_loss",
                  &(struct code_roots){&formulas->range_loss, 1, .is_outlined = true});
    code_function(&code, "box_bounds",
                  &(struct code_roots){formulas->bounds, BOUND_RESULTS, .is_outlined = true});
    return code_load(run->job, &code, "daemon/integrate/sweep_boxes/boxes.cu", BOX_TEAM, out, err);
}

gpuq_status box_kernel_load(const struct run *run, struct box_kernel *out, gpuq_error *err)
{
    const struct integral *integral = run->integral;
    struct expr_graph *graph = integral->graph;
    const unsigned dims = integral->dims, nodes = box_kernel_nodes(integral, run->goal);
    const size_t swept = run->batch->swept->count;
    bool is_taken = false;
    TRY(enclosure_takes(graph, integral->roots, integral_root_count(integral), MOST_OPERATIONS,
                        &is_taken, err));
    if (!is_taken || nodes == 0)
        return GPUQ_OK;
    TRY(analysis_find_range_loss(run->analysis, err));
    sweep_values_get(run->batch->swept, run->batch->first + run->batch->count / 2,
                     integral->parameters);
    struct builder builder = {.graph = graph, .err = err};
    struct box_formulas formulas = {.cuts = 0};
    const size_t room = graph_lift_limit(graph);
    build_formulas(&builder, run->analysis, &formulas);
    TRY(graph_restore_limit(graph, room, builder.status));

    const double points = pow(nodes, dims);
    out->args = (struct box_args){
        .nodes = nodes,
        .lines = (u32)(points / nodes),
        .node_divider = UINT32_MAX / nodes + 1,
        .rounding_share = tiers_relative_rounding(integral),
        .rule_work = points * (expr_cost(graph, &formulas.integrand, 1) + NODE_COST +
                               expr_cost(graph, formulas.doubts, 2) / nodes),
        .trial_work = expr_cost(graph, formulas.bounds, BOUND_RESULTS) + TRIAL_COST * dims,
        .most_work = TILE_WORK,
    };
    if (out->args.rule_work + BOX_TRIALS_AT_ONCE * out->args.trial_work > 0.75 * TILE_WORK)
        return GPUQ_OK;
    fill_rule(nodes, out->nodes);
    out->scratch_bytes = box_team_bytes(dims, formulas.cuts, (u32)swept);
    out->order_bytes = sizeof(struct box_order) + swept * sizeof(double);
    return load(run, &formulas, &out->kernel, err);
}

gpuq_status box_kernel_launch(const struct run *run, const struct box_kernel *kernel,
                              const void *orders, size_t count, struct box_report *reports,
                              gpuq_error *err)
{
    memset(reports, 0, count * sizeof *reports);
    const struct launch launch = {
        .kernel = kernel->kernel,
        .args = &kernel->args,
        .args_size = sizeof kernel->args,
        .bindings = &run->integral->bindings,
        .scratch_bytes = kernel->scratch_bytes,
        .tiles = count,
        .tile_cost = kernel->args.most_work,
        .input = kernel->nodes,
        .input_size = kernel->args.nodes * sizeof *kernel->nodes,
        .tile_input = orders,
        .tile_input_size = kernel->order_bytes,
        .tile_output = reports,
        .tile_output_size = sizeof *reports,
    };
    return pool_launch(run->job, &launch, err);
}
