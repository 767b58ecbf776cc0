/* Calls of reducers. */
#include "daemon/formula/lower/lowering.h"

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

bool lower_is_reducer(const char *name)
{
    return reducer_named(name) != NULL;
}

bool lower_takes_for_reducer(const struct lowering *lowering, const struct syntax *call)
{
    return wants_reducers(lowering) && !(call->children && call->children->next);
}

void lower_offer_reducers(const struct lowering *lowering, struct suggestion *nearest)
{
    for (size_t i = 0; i < COUNT_OF(reducer_names) && wants_reducers(lowering); i++)
        suggestion_offer(nearest, reducer_names[i].name);
}

expr_id lower_reducer(struct lowering *lowering, const struct syntax *call)
{
    const struct reducer_name *named = reducer_named(token_name(call->token).text);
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
