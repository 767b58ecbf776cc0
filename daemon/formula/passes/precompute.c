#include "daemon/formula/passes/precompute.h"

#include "daemon/formula/eval/premises.h"
#include "daemon/formula/graph/build.h"

enum {
    MOST_PRECOMPUTED = 64
};

struct precomputing {
    struct builder builder;
    struct evaluator *evaluator;
    add_parameter_fn *add;
    void *context;
    unsigned count;
    expr_id replaced[MOST_PRECOMPUTED], parameters[MOST_PRECOMPUTED];
};

static int leaves_range(struct evaluator *evaluator, struct premise *constant)
{
    return evaluate_leaves_range(evaluator, constant->a, NULL, &constant->value);
}

/* Users come before their operands, so this meets the largest such subexpressions. */
static expr_id as_parameter(void *context, expr_id id)
{
    struct precomputing *p = context;
    const struct expr_node *node = expr_node(p->builder.graph, id);
    if (!(node->uses & EXPR_USES_PARAMETER) || !(node->uses & EXPR_USES_COSTLY) ||
        p->builder.status != GPUQ_OK)
        return id;
    for (unsigned i = 0; i < p->count; i++)
        if (p->replaced[i] == id)
            return p->parameters[i];
    if ((node->uses & (EXPR_USES_VARIABLE | EXPR_USES_REDUCER | EXPR_USES_SWEPT)) ||
        node->free_indices || expr_is_integer(node) || p->count == MOST_PRECOMPUTED)
        return EXPR_NONE;
    struct premise constant = {leaves_range, id, .b = EXPR_NONE};
    if (premise_ask(p->evaluator, &constant) && p->builder.graph->keeps_extreme_constants)
        return EXPR_NONE;
    struct expr_node parameter = {.op = EXPR_PARAMETER};
    p->replaced[p->count] = id;
    p->builder.status = p->add(p->context, constant.value, &parameter.slot, p->builder.err);
    if (p->builder.status == GPUQ_OK)
        premise_bind(p->evaluator, &constant, parameter.slot);
    return p->parameters[p->count++] = build_node(&p->builder, parameter);
}

gpuq_status expr_precompute(struct evaluator *evaluator, expr_id *roots, size_t count,
                            add_parameter_fn *add, void *context, gpuq_error *err)
{
    struct precomputing p = {
        {.graph = evaluator->graph, .err = err}, evaluator, add, .context = context};
    for (expr_id *root = roots; root < roots + count; root++) {
        if (!(expr_node(evaluator->graph, *root)->uses & EXPR_USES_PARAMETER))
            continue;
        expr_id replaced = build_replacing(&p.builder, *root, as_parameter, &p);
        if (p.builder.status == GPUQ_OK)
            *root = replaced;
    }
    TRY(evaluator_check(evaluator, err));
    return p.builder.status == GPUQ_ERR_LIMIT ? GPUQ_OK : p.builder.status;
}
