#include "daemon/formula/lower/integral.h"

#include <stdio.h>

static expr_id lower_limit(struct lowering *lowering, const struct syntax *node)
{
    expr_id limit = lower_node(lowering, node);
    if (!has_failed(lowering) && node_at(lowering, limit)->op >= EXPR_COMPLEX)
        return refuse(lowering, node->token, "a limit of an integral must be one real number");
    return limit;
}

/* Each part of a complex value, and each entry of a list, is an integral of its own. */
static expr_id integrate_parts(struct lowering *lowering, const struct expr_node *like,
                               expr_id body)
{
    if (has_failed(lowering) || body == EXPR_NONE)
        return EXPR_NONE;
    struct expr_node node = *node_at(lowering, body);
    if (node.op < EXPR_COMPLEX)
        return build_sum_over(lowering->builder, *like, body);
    node.a = integrate_parts(lowering, like, node.a);
    node.b = integrate_parts(lowering, like, node.b);
    return build_node(lowering->builder, node);
}

static expr_id lower_body(struct lowering *lowering, const struct syntax *range,
                          const struct expr_node *integral)
{
    uint32_t outer_bindings = lowering->binding_count;
    lowering->loops[lowering->loop_count++] = (struct open_loop){integral->b, integral->c};
    lower_bind(lowering, range->token, build_inner_variable(lowering->builder, integral->slot));
    expr_id body = lower_node(lowering, range->next);
    lower_unbind(lowering, outer_bindings);
    lowering->loop_count--;
    if (lowering->must_unroll != 1U << integral->slot)
        return body;
    const struct token *place = lowering->mistake.token;
    lowering->must_unroll = 0;
    lowering->builder->status = GPUQ_OK;
    lowering->mistake.token = NULL;
    return refuse(lowering, place, "this cannot depend on '%s', the variable of an inner integral",
                  shown(range->token).text);
}

expr_id lower_integral(struct lowering *lowering, const struct syntax *binder)
{
    const struct syntax *range = binder->children;
    struct expr_node integral = {
        .op = EXPR_BINDER, .binds = BINDS_INTEGRAL, .slot = lowering->loop_count, .d = EXPR_NONE};
    (void)snprintf(integral.index_name, sizeof integral.index_name, "%.*s",
                   (int)sizeof integral.index_name - 1, shown(range->token).text);
    if (integral.slot == MAX_KEPT_LOOPS)
        return refuse_at_limit(lowering, binder->token,
                               "integrals and long loops are nested too deeply: the limit is %d",
                               MAX_KEPT_LOOPS);
    integral.b = lower_limit(lowering, range->children);
    integral.c = lower_limit(lowering, range->children->next);
    expr_id body = has_failed(lowering) ? EXPR_NONE : lower_body(lowering, range, &integral);
    if (has_failed(lowering))
        return EXPR_NONE;
    const struct expr_node *node = node_at(lowering, body);
    if (node->free_indices && node->nesting >= MAX_NESTED_INTEGRALS)
        return refuse_at_limit(lowering, binder->token,
                               "inner integrals are nested too deeply: the limit is %d",
                               MAX_NESTED_INTEGRALS);
    return integrate_parts(lowering, &integral, body);
}
