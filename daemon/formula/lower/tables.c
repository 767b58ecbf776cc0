/* Calls that interpolate in a table. */
#include "daemon/formula/lower/lowering.h"

#include <string.h>

bool lower_is_table(const char *name)
{
    return strcmp(name, "interp") == 0;
}

void lower_offer_tables(struct suggestion *nearest)
{
    suggestion_offer(nearest, "interp");
}

static bool is_plain_name(const struct syntax *node)
{
    return node && node->kind == SYNTAX_NAME && !node->children;
}

expr_id lower_table(struct lowering *lowering, const struct syntax *call)
{
    const struct syntax *xs = call->children ? call->children->next : NULL;
    if (!is_plain_name(xs) || !is_plain_name(xs->next) || xs->next->next)
        return refuse(lowering, call->token,
                      "interp takes a value and the names of two arrays: interp(x, XS, YS)");
    struct expr_node node = {
        .op = EXPR_INTERP, .a = lower_node(lowering, call->children), .axes = 1, .degree = 1};
    /* After y = log(y), the table would still be y as it was. */
    for (const struct syntax *name = xs; name; name = name->next)
        if (lower_find_binding(lowering, token_name(name->token).text) != EXPR_NONE)
            refuse(lowering, name->token,
                   "'%s' is a definition, and interp needs an array: make one with eval, or "
                   "rename the definition",
                   shown(name->token).text);
    const struct expr_scope *scope = lowering->scope;
    if (!has_failed(lowering))
        lower_check(lowering,
                    scope->find_table(scope->context, token_name(xs->token).text,
                                      token_name(xs->next->token).text, &node.slot,
                                      lowering->builder->err),
                    xs->token);
    return build_node(lowering->builder, node);
}
