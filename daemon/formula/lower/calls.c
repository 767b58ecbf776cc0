/* What a call means, and calls of built-in functions. */
#include "daemon/formula/functions/functions.h"
#include "daemon/formula/lower/lowering.h"

#include <stdio.h>
#include <string.h>

bool lower_is_callable(const char *name)
{
    return function_named(name) || lower_is_reducer(name) || lower_is_table(name);
}

static expr_id refuse_unknown(struct lowering *lowering, const struct token *token,
                              const char *name)
{
    if (lower_look_up(lowering, token, name) != EXPR_NONE)
        return refuse(lowering, token, "'%s' is not a function; to multiply, write %s*(...)",
                      shown(token).text, shown(token).text);
    struct suggestion nearest = {.wanted = name};
    for (size_t i = 0; function_at(i); i++)
        suggestion_offer(&nearest, function_at(i)->name);
    lower_offer_tables(&nearest);
    lower_offer_reducers(lowering, &nearest);
    if (!nearest.best[0])
        return refuse(lowering, token, "unknown function '%s'", shown(token).text);
    return refuse(lowering, token, "unknown function '%s'; did you mean '%s'?", shown(token).text,
                  nearest.best);
}

bool lower_arguments(struct lowering *lowering, const struct syntax *call,
                     const char *const *parameters, bool takes_more, struct expr_node *node)
{
    size_t count = 0, wanted = 0;
    for (const struct syntax *argument = call->children; argument; argument = argument->next) {
        if (takes_more && count == 2) {
            node->a = build_node(lowering->builder, *node);
            count = 1;
        }
        node->operands[count++ % MAX_OPERANDS] = lower_node(lowering, argument);
    }
    while (parameters[wanted])
        wanted++;
    if (count == wanted)
        return !has_failed(lowering);

    char list[64] = ""; /* where they are not obvious */
    for (size_t i = 0; i < wanted && (wanted > 2 || (wanted > 1 && node->op == EXPR_REDUCE)); i++)
        (void)snprintf(list + strlen(list), sizeof list - strlen(list), "%s%s%s", i ? ", " : " (",
                       parameters[i], i + 1 == wanted ? ")" : "");
    refuse(lowering, call->token, "%s takes %zu%s argument%s%s, not %zu", shown(call->token).text,
           wanted, takes_more ? " or more" : "", wanted == 1 ? "" : "s", list, count);
    return false;
}

static expr_id lower_function(struct lowering *lowering, const struct syntax *call,
                              const struct function *function)
{
    struct expr_node node = {.op = function->op ? function->op : EXPR_CALL,
                             .function = function->op ? NULL : function};
    if (!lower_arguments(lowering, call, function->parameters, function->takes_more, &node))
        return EXPR_NONE;
    if (function->definition) {
        lowering->visits_left -= (double)strlen(function->definition) / 2;
        return build_formula(lowering->builder, function->definition, function->parameters,
                             node.operands);
    }
    const struct expr_node *order = node_at(lowering, node.a);
    if (function->max_order > 0 && call->children && order->op == EXPR_NUMBER &&
        (fabs(order->number) > function->max_order || order->number != floor(order->number)))
        return refuse(lowering, call->children->token,
                      "the order in %s(n, x) must be a whole number from -%u to %u", function->name,
                      function->max_order, function->max_order);
    return build_node(lowering->builder, node);
}

expr_id lower_call(struct lowering *lowering, const struct syntax *call)
{
    const struct name_text name = token_name(call->token);
    const struct function *function = function_named(name.text);
    if (lower_is_reducer(name.text) && (!function || lower_takes_for_reducer(lowering, call)))
        return lower_reducer(lowering, call);
    if (function)
        return lower_function(lowering, call, function);
    return lower_is_table(name.text) ? lower_table(lowering, call)
                                     : refuse_unknown(lowering, call->token, name.text);
}
