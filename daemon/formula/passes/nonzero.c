#include "daemon/formula/passes/nonzero.h"

#include "daemon/formula/functions/functions.h"
#include "daemon/formula/lower/lower.h"

#include <stdlib.h>

struct nonzero_finder {
    struct builder *builder;
    expr_id *conditions; /* by node number */
};

static bool is_decided(const struct nonzero_finder *f, expr_id condition, bool answer)
{
    return condition != EXPR_NONE &&
           expr_is_number_in(expr_node(f->builder->graph, condition), answer, answer);
}

static expr_id joined(struct nonzero_finder *f, enum expr_op op, expr_id a, expr_id b)
{
    bool decisive = op == EXPR_OR;
    if (is_decided(f, a, decisive) || is_decided(f, b, !decisive))
        return a;
    if (is_decided(f, b, decisive) || is_decided(f, a, !decisive))
        return b;
    return build_binary(f->builder, op, a, b);
}

static expr_id compared_to_zero(struct nonzero_finder *f, enum expr_op op, expr_id id)
{
    return build_binary(f->builder, op, id, build_real(f->builder, 0));
}

static expr_id has_underflowed(struct nonzero_finder *f, expr_id id)
{
    if (f->conditions[id] == compared_to_zero(f, EXPR_NOT_EQUAL, id))
        return build_real(f->builder, 0);
    return joined(f, EXPR_AND, compared_to_zero(f, EXPR_EQUAL, id), f->conditions[id]);
}

static expr_id of_call(struct nonzero_finder *f, const struct expr_node *node, expr_id as_computed)
{
    const struct function *function = node->function;
    expr_id last = f->conditions[node->operands[function_arity(function) - 1]];
    if (function->zeros == ZEROS_NONE)
        return build_real(f->builder, 1);
    if (function->zeros == ZEROS_OF_ARGUMENTS)
        return joined(f, EXPR_OR, f->conditions[node->a], last);
    if (function_leaves_range(function)) /* its logarithm tells a zero from an underflow */
        as_computed = joined(f, EXPR_OR, as_computed,
                             BUILD(f->builder, "a > -inf",
                                   build_formula(f->builder, function->log_size,
                                                 function->parameters, node->operands)));
    /* A wave is exactly zero at no double but 0. */
    bool is_wave = function_repeats(function) && !function_is_exact(function);
    return is_wave ? joined(f, EXPR_OR, as_computed, last) : as_computed;
}

static expr_id of_node(struct nonzero_finder *f, expr_id id, struct expr_node node)
{
    const expr_id *conditions = f->conditions;
    if (node.op == EXPR_NUMBER)
        return build_real(f->builder, node.number != 0 || node.doubt > 0);
    if (node.op == EXPR_MULTIPLY)
        return joined(f, EXPR_AND, conditions[node.a], conditions[node.b]);
    if (node.op == EXPR_NEGATE || node.op == EXPR_ABS || node.op == EXPR_FLOAT)
        return conditions[node.a];
    if (node.op == EXPR_WHERE)
        return conditions[node.b] == conditions[node.c] || node.is_seamless
                   ? joined(f, EXPR_OR, conditions[node.b], conditions[node.c])
                   : build_where(f->builder, node.a, conditions[node.b], conditions[node.c]);
    expr_id as_computed = compared_to_zero(f, EXPR_NOT_EQUAL, id);
    if (expr_is_integer(&node))
        return as_computed;
    if (node.op == EXPR_DIVIDE || node.op == EXPR_POWER)
        return joined(f, EXPR_OR, conditions[node.a], as_computed);
    if (node.op == EXPR_CALL)
        return of_call(f, &node, as_computed);
    if (expr_is_sum(&node) || node.op == EXPR_MIN || node.op == EXPR_MAX) {
        expr_id hidden = joined(f, EXPR_OR, has_underflowed(f, node.a), has_underflowed(f, node.b));
        return joined(f, EXPR_OR, as_computed, hidden);
    }
    if (node.op != EXPR_BINDER)
        return as_computed;
    if (expr_is_integral(&node))
        return is_decided(f, conditions[node.a], false)
                   ? conditions[node.a]
                   : build_binary(f->builder, EXPR_NOT_EQUAL, node.b, node.c);
    node.a = conditions[node.a];
    node.combine = node.combine == EXPR_MULTIPLY ? EXPR_MULTIPLY : EXPR_ADD;
    return compared_to_zero(f, EXPR_NOT_EQUAL, build_node(f->builder, node));
}

expr_id expr_may_be_nonzero(struct builder *builder, expr_id root)
{
    bool *reached = NULL;
    if (builder->status == GPUQ_OK)
        builder->status = graph_reach(builder->graph, &root, 1, REACH_ALL, &reached, builder->err);
    if (builder->status != GPUQ_OK)
        return EXPR_NONE;
    struct nonzero_finder finder = {builder, calloc((size_t)root + 1, sizeof *finder.conditions)};
    if (!finder.conditions)
        builder->status = error_no_memory(builder->err, "a formula");
    for (expr_id id = 0; finder.conditions && id <= root && builder->status == GPUQ_OK; id++)
        if (reached[id])
            finder.conditions[id] = of_node(&finder, id, *expr_node(builder->graph, id));
    expr_id condition =
        finder.conditions && builder->status == GPUQ_OK ? finder.conditions[root] : EXPR_NONE;
    free(finder.conditions);
    free(reached);
    return condition;
}
