/* Calls of functions, reducers and interp. */
#include "daemon/formula/functions/functions.h"
#include "daemon/formula/lower/lowering.h"

#include <stdio.h>
#include <string.h>

static const struct reducer_name {
    const char *name;
    enum expr_reducer reducer;
    const char *parameters[MAX_OPERANDS + 1];
} reducer_names[] = {
    {"sum", REDUCER_SUM, {"x"}},
    {"prod", REDUCER_PROD, {"x"}},
    {"mean", REDUCER_MEAN, {"x"}},
    {"var", REDUCER_VAR, {"x"}},
    {"std", REDUCER_STD, {"x"}},
    {"min", REDUCER_MIN, {"x"}},
    {"max", REDUCER_MAX, {"x"}},
    {"argmin", REDUCER_ARGMIN, {"x"}},
    {"argmax", REDUCER_ARGMAX, {"x"}},
    {"count", REDUCER_COUNT, {"x"}},
    {"any", REDUCER_ANY, {"x"}},
    {"all", REDUCER_ALL, {"x"}},
    {"norm", REDUCER_NORM, {"x"}},
    {"median", REDUCER_MEDIAN, {"x"}},
    {"quantile", REDUCER_QUANTILE, {"x", "q"}},
    {"hist", REDUCER_HIST, {"x", "lo", "hi", "bins"}},
    {"nansum", REDUCER_SUM, {"x"}},
    {"nanmean", REDUCER_MEAN, {"x"}},
    {"nanvar", REDUCER_VAR, {"x"}},
    {"nanstd", REDUCER_STD, {"x"}},
    {"nanmin", REDUCER_MIN, {"x"}},
    {"nanmax", REDUCER_MAX, {"x"}},
    {"nanmedian", REDUCER_MEDIAN, {"x"}},
};

static const struct reducer_name *reducer_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(reducer_names); i++)
        if (strcmp(name, reducer_names[i].name) == 0)
            return &reducer_names[i];
    return NULL;
}

bool lower_is_callable(const char *name)
{
    return function_named(name) || reducer_named(name) || strcmp(name, "interp") == 0;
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
    suggestion_offer(&nearest, "interp");
    for (size_t i = 0; i < COUNT_OF(reducer_names) && wants_reducers(lowering); i++)
        suggestion_offer(&nearest, reducer_names[i].name);
    if (!nearest.best[0])
        return refuse(lowering, token, "unknown function '%s'", shown(token).text);
    return refuse(lowering, token, "unknown function '%s'; did you mean '%s'?", shown(token).text,
                  nearest.best);
}

/* Lowers the arguments into the node's operands, and refuses any other number than there are
 * parameters. With `takes_more`, f(a, b, c) is f(f(a, b), c). */
static bool lower_arguments(struct lowering *lowering, const struct syntax *call,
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

static expr_id lower_reducer(struct lowering *lowering, const struct syntax *call,
                             const struct reducer_name *named)
{
    const char *name = named->name;
    if (!wants_reducers(lowering) && (strcmp(name, "sum") == 0 || strcmp(name, "prod") == 0))
        return refuse(lowering, call->token,
                      "%s(x) is a reducer, which cannot be used here; a loop is "
                      "written %s(i=1:n, ...)",
                      name, name);
    if (!wants_reducers(lowering))
        return refuse(lowering, call->token, "%s is a reducer, which cannot be used here", name);

    struct expr_node node = {.op = EXPR_REDUCE,
                             .operands = {EXPR_NONE, EXPR_NONE, EXPR_NONE, EXPR_NONE},
                             .reducer = named->reducer,
                             .skips_nan = strncmp(name, "nan", 3) == 0};
    lowering->open_reducers++;
    if (call->children || node.reducer != REDUCER_COUNT)
        lower_arguments(lowering, call, named->parameters, false, &node);
    lowering->open_reducers--;

    const struct syntax *argument = call->children;
    for (int i = 0; argument && !has_failed(lowering); i++, argument = argument->next) {
        const struct expr_node *operand = node_at(lowering, node.operands[i]);
        if (i == 0 && (operand->uses & EXPR_USES_REDUCER))
            refuse(lowering, argument->token,
                   "a reducer cannot be used inside %s; ask for it first, and pass the result as a "
                   "parameter",
                   name);
        if (i > 0 && (operand->uses & EXPR_USES_VARIABLE))
            refuse(lowering, argument->token, "the %s of %s must be the same for all rows",
                   named->parameters[i], name);
        if (operand->free_indices)
            lower_demand_unrolling(lowering, operand->free_indices, call->token);
    }
    return build_node(lowering->builder, node);
}

static bool is_plain_name(const struct syntax *node)
{
    return node && node->kind == SYNTAX_NAME && !node->children;
}

static expr_id lower_interp(struct lowering *lowering, const struct syntax *call)
{
    const struct syntax *xs = call->children ? call->children->next : NULL;
    if (!is_plain_name(xs) || !is_plain_name(xs->next) || xs->next->next)
        return refuse(lowering, call->token,
                      "interp takes a value and the names of two arrays: interp(x, XS, YS)");
    struct expr_node node = {.op = EXPR_INTERP, .a = lower_node(lowering, call->children)};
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

expr_id lower_call(struct lowering *lowering, const struct syntax *call)
{
    const struct name_text name = token_name(call->token);
    const struct function *function = function_named(name.text);
    /* min(x) is a reducer, and min(x, y) is not. */
    bool prefers_reducer = wants_reducers(lowering) && !(call->children && call->children->next);
    const struct reducer_name *reducer =
        !function || prefers_reducer ? reducer_named(name.text) : NULL;
    if (reducer)
        return lower_reducer(lowering, call, reducer);
    if (function)
        return lower_function(lowering, call, function);
    return token_is(call->token, "interp") ? lower_interp(lowering, call)
                                           : refuse_unknown(lowering, call->token, name.text);
}
