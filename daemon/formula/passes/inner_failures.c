#include "daemon/formula/passes/inner_failures.h"

#include "daemon/formula/lower/lower.h"
#include "daemon/formula/passes/rounding.h"

#include <stdlib.h>

/* In these, EXPR_NONE is false. */
struct failure_finder {
    struct builder *builder;
    bool counts_misses;
    bool is_swallowed;
    expr_id *conditions; /* by node number */
};

static expr_id or_else(struct failure_finder *f, expr_id one, expr_id other)
{
    return one == EXPR_NONE || one == other ? other
           : other == EXPR_NONE             ? one
                                            : build_binary(f->builder, EXPR_OR, one, other);
}

static expr_id only_if(struct failure_finder *f, expr_id test, bool holds, expr_id condition)
{
    return condition == EXPR_NONE
               ? condition
               : BUILD(f->builder, holds ? "a && b" : "!a && b", test, condition);
}

static expr_id condition_of(struct failure_finder *f, expr_id id, const struct expr_node *node)
{
    const expr_id *of = f->conditions;
    if (expr_is_integral(node)) {
        const struct expr_node test = {.op = EXPR_IS_NAN, .a = id, .slot = f->counts_misses};
        return or_else(f, build_node(f->builder, test), or_else(f, of[node->b], of[node->c]));
    }
    if (node->op == EXPR_BINDER && of[node->a] != EXPR_NONE)
        return BUILD(f->builder, "a > 0", build_sum_over(f->builder, *node, of[node->a]));
    expr_id found = EXPR_NONE;
    for (int i = 0; i < MAX_OPERANDS && node->operands[i] != EXPR_NONE; i++) {
        expr_id own = of[node->operands[i]];
        bool is_choice = node->op == EXPR_WHERE || node->op == EXPR_AND || node->op == EXPR_OR;
        if (is_choice && i > 0)
            own = only_if(f, node->a, i == 1 && node->op != EXPR_OR, own);
        f->is_swallowed |=
            own != EXPR_NONE && (node->type == TYPE_BOOL || (node->op == EXPR_WHERE && i == 0));
        found = or_else(f, found, own);
    }
    return found;
}

static expr_id find_condition(struct failure_finder *f, expr_id root)
{
    struct builder *builder = f->builder;
    bool *reached = NULL;
    if (builder->status != GPUQ_OK || !(expr_node(builder->graph, root)->uses & EXPR_USES_INTEGRAL))
        return EXPR_NONE;
    builder->status =
        graph_reach(builder->graph, &root, 1, REACH_OUTSIDE_INTEGRALS, &reached, builder->err);
    f->conditions = malloc(((size_t)root + 1) * sizeof *f->conditions);
    if (!f->conditions)
        builder->status = error_no_memory(builder->err, "a formula");
    for (expr_id id = 0; f->conditions && id <= root && builder->status == GPUQ_OK; id++) {
        const struct expr_node node = *expr_node(builder->graph, id);
        f->conditions[id] = reached[id] ? condition_of(f, id, &node) : EXPR_NONE;
    }
    expr_id found = f->conditions && builder->status == GPUQ_OK ? f->conditions[root] : EXPR_NONE;
    free(f->conditions);
    free(reached);
    return found;
}

expr_id expr_inner_miss(struct builder *builder, expr_id root)
{
    return find_condition(&(struct failure_finder){builder, .counts_misses = true}, root);
}

expr_id expr_expose_failures(struct builder *builder, expr_id root)
{
    struct failure_finder finder = {.builder = builder};
    expr_id has_failed = find_condition(&finder, root);
    return finder.is_swallowed ? build_where(builder, has_failed, build_real(builder, NAN), root)
                               : root;
}

struct body_bounder {
    struct builder *builder;
    enum maths_library library;
};

static expr_id with_bounded_body(void *context, expr_id id)
{
    const struct body_bounder *bounder = context;
    struct builder *builder = bounder->builder;
    struct expr_node node = *expr_node(builder->graph, id);
    if (!expr_is_integral(&node))
        return node.uses & EXPR_USES_INTEGRAL ? EXPR_NONE : id;
    struct rounding_bound bound;
    expr_bound_rounding(builder, node.a, bounder->library, &bound);
    node.d = bound.absolute;
    node.b = expr_bound_bodies(builder, node.b, bounder->library);
    node.c = expr_bound_bodies(builder, node.c, bounder->library);
    expr_id bounded = build_node(builder, node);
    return bounded == EXPR_NONE ? id : bounded;
}

expr_id expr_bound_bodies(struct builder *builder, expr_id root, enum maths_library library)
{
    return build_replacing(builder, root, with_bounded_body,
                           &(struct body_bounder){builder, library});
}
