#include "daemon/integrate/problem/shift.h"

#include "daemon/formula/passes/solve.h"

#include <stdio.h>
#include <stdlib.h>

/* A limit, as what stays and what moves with earlier variables. */
struct limit_parts {
    expr_id fixed, moving; /* the last is EXPR_NONE if nothing does */
    bool is_infinite;
};

static struct limit_parts parts_of(struct algebra *algebra, expr_id limit)
{
    struct linear sum;
    if (!expr_varies(algebra->builder.graph, limit) || !linear_read(algebra, limit, &sum))
        sum = (struct linear){.constant = limit};
    struct linear fixed = {.constant = sum.constant};
    struct linear moving = {.constant = build_real(&algebra->builder, 0)};
    for (unsigned i = 0; i < sum.count; i++) {
        struct linear *part =
            expr_varies(algebra->builder.graph, sum.items[i].node) ? &moving : &fixed;
        part->items[part->count++] = sum.items[i];
    }
    struct expr_node constant = algebra_node(algebra, sum.constant);
    bool is_infinite =
        expr_is_constant(&constant) && algebra_classify(algebra, sum.constant) == FP_INFINITE;
    return (struct limit_parts){is_infinite ? sum.constant : linear_build(algebra, &fixed),
                                moving.count ? linear_build(algebra, &moving) : EXPR_NONE,
                                is_infinite};
}

static bool is_used(struct builder *builder, expr_id root, expr_id node)
{
    bool *reached = NULL;
    if (builder->status == GPUQ_OK)
        builder->status = graph_reach(builder->graph, &root, 1, REACH_ALL, &reached, builder->err);
    bool is_reached = !reached || reached[node];
    free(reached);
    return is_reached;
}

static void rename_axis(struct integral *integral, unsigned k, expr_id variable, expr_id by,
                        struct builder *builder)
{
    struct text name = {0};
    expr_id difference = build_binary(builder, EXPR_SUBTRACT, variable, by);
    if (difference != EXPR_NONE)
        integral_describe(integral, difference, AXIS_NAME_BYTES / 2, &name);
    if (name.data)
        (void)snprintf(integral->axes[k].name, AXIS_NAME_BYTES, "(%.61s)", name.data);
    text_free(&name);
}

/* Says whether it did. A finite length is then exact, which is worth it in any case. A half line
 * gains only if no trace of the shift is left in the integrand. */
static bool try_shift(struct integral *integral, struct stabilizer *stabilizer, unsigned k,
                      expr_id by, bool is_finite)
{
    struct builder *builder = &stabilizer->algebra.builder;
    expr_id values[MAX_DIMS];
    for (unsigned j = 0; j < k; j++)
        values[j] = EXPR_NONE;
    expr_id variable = build_node(builder, (struct expr_node){.op = EXPR_VARIABLE, .slot = k});
    values[k] = build_binary(builder, EXPR_ADD, variable, by);
    expr_id shifted =
        expr_stabilize(stabilizer, expr_substitute(builder, integral->integrand, values, k + 1));
    if (!is_finite && is_used(builder, shifted, values[k]))
        return false;
    integral->integrand = shifted;
    for (struct axis *later = integral->axes + k + 1; later < integral->axes + integral->dims;
         later++) {
        later->lower =
            expr_stabilize(stabilizer, expr_substitute(builder, later->lower, values, k + 1));
        later->upper =
            expr_stabilize(stabilizer, expr_substitute(builder, later->upper, values, k + 1));
    }
    rename_axis(integral, k, variable, by, builder);
    return true;
}

void integral_shift_axes(struct integral *integral, struct stabilizer *stabilizer)
{
    struct algebra *algebra = &stabilizer->algebra;
    for (unsigned k = 0; k < integral->dims && algebra->builder.status == GPUQ_OK; k++) {
        struct axis *axis = &integral->axes[k];
        if (!axis->is_dependent)
            continue;
        struct limit_parts lower = parts_of(algebra, axis->lower);
        struct limit_parts upper = parts_of(algebra, axis->upper);
        axis->lower = lower.is_infinite ? lower.fixed : axis->lower;
        axis->upper = upper.is_infinite ? upper.fixed : axis->upper;
        expr_id by = lower.is_infinite && !upper.is_infinite ? upper.moving : lower.moving;
        bool move_together = lower.is_infinite || upper.is_infinite || lower.moving == upper.moving;
        /* A subscript in a long loop names the variable in a way that cannot be replaced. */
        if (by == EXPR_NONE || !move_together || axis->break_count > 0 ||
            integral->graph->pick_count > 0 ||
            !try_shift(integral, stabilizer, k, by, !lower.is_infinite && !upper.is_infinite))
            continue;
        axis->lower = lower.fixed;
        axis->upper = upper.fixed;
    }
}
