#include "daemon/formula/lower/integral.h"

#include "daemon/formula/passes/inner_failures.h"

#include <stdio.h>

struct written_integral {
    struct lowering *lowering;
    const struct token *name;
    struct expr_node node;
};

static expr_id integrate_part(void *context, enum expr_op combine, expr_id body)
{
    (void)combine;
    const struct written_integral *integral = context;
    struct lowering *lowering = integral->lowering;
    if (has_failed(lowering))
        return EXPR_NONE;
    const struct expr_node *node = node_at(lowering, body);
    if (node->free_indices && node->nesting >= MAX_NESTED_INTEGRALS)
        return refuse_at_limit(lowering, integral->name,
                               "inner integrals are nested too deeply: the limit is %d",
                               MAX_NESTED_INTEGRALS);
    return build_sum_over(lowering->builder, integral->node,
                          expr_expose_failures(lowering->builder, body));
}

static expr_id lower_body(struct lowering *lowering, const struct syntax *range,
                          const struct expr_node *integral)
{
    uint32_t outer_bindings = lowering->binding_count;
    expr_id zero =
        build_integer(lowering->builder, int128_from_i64(0)); /* it has no turns to scan */
    lowering->loops[lowering->loop_count++] = (struct open_loop){zero, zero};
    lower_bind(lowering, range->token, build_inner_variable(lowering->builder, integral->slot));
    expr_id body = lower_value(lowering, range->next);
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
    integral.b = lower_node(lowering, range->children);
    integral.c = lower_node(lowering, range->children->next);
    expr_id body = has_failed(lowering) ? EXPR_NONE : lower_body(lowering, range, &integral);
    return lower_fold(lowering, binder->token, EXPR_ADD, body, integrate_part,
                      &(struct written_integral){lowering, binder->token, integral});
}
