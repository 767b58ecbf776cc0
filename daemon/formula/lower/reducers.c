/* Calls of reducers, and of len, which also makes a number of an array. */
#include "daemon/formula/lower/data.h"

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
        if (*name == *reducer_names[i].name && strcmp(name, reducer_names[i].name) == 0)
            return &reducer_names[i];
    return NULL;
}

static bool goes_over_data(const struct reducer_name *named)
{
    enum expr_reducer reducer = named->reducer;
    return strncmp(named->name, "nan", 3) != 0 &&
           (reducer <= REDUCER_MEAN || reducer == REDUCER_MIN || reducer == REDUCER_MAX);
}

/* In integrands and limits, and in the arguments of tables anywhere. */
static bool takes_reducers_over_data(const struct lowering *lowering)
{
    const struct expr_scope *scope = lowering->scope;
    return scope && !scope->wants_reducers && (!scope->find_rows || scope->outer);
}

bool lower_is_reducer(const char *name)
{
    return reducer_named(name) || strcmp(name, "len") == 0;
}

bool lower_takes_for_reducer(const struct lowering *lowering, const struct syntax *call)
{
    if (call->children && call->children->next)
        return false;
    return wants_reducers(lowering) || (call->children && takes_reducers_over_data(lowering));
}

void lower_offer_reducers(const struct lowering *lowering, struct suggestion *nearest)
{
    suggestion_offer(nearest, "len");
    for (size_t i = 0; i < COUNT_OF(reducer_names); i++)
        if (wants_reducers(lowering) ||
            (takes_reducers_over_data(lowering) && goes_over_data(&reducer_names[i])))
            suggestion_offer(nearest, reducer_names[i].name);
}

static expr_id refuse_reducer(struct lowering *lowering, const struct token *token,
                              const struct reducer_name *named)
{
    const char *name = named->name;
    if (takes_reducers_over_data(lowering))
        return refuse(lowering, token,
                      "%s is a reducer, which cannot be used here; those over data are sum, prod, "
                      "mean, min and max",
                      name);
    if (strcmp(name, "sum") == 0 || strcmp(name, "prod") == 0)
        return refuse(lowering, token,
                      "%s(x) is a reducer, which cannot be used here; a loop is "
                      "written %s(i=1:n, ...)",
                      name, name);
    return refuse(lowering, token, "%s is a reducer, which cannot be used here", name);
}

struct row_fold {
    struct builder *builder;
    struct expr_node node;
};

static expr_id reduce_part(void *context, enum expr_op combine, expr_id part)
{
    const struct row_fold *fold = context;
    struct expr_node node = fold->node;
    node.a = part;
    if (node.reducer == REDUCER_PROD && combine == EXPR_ADD) /* of a complex product's angles */
        node.reducer = REDUCER_SUM;
    return build_node(fold->builder, node);
}

expr_id lower_reducer(struct lowering *lowering, const struct syntax *call)
{
    const struct reducer_name *named = reducer_named(token_name(call->token).text);
    if (!named)
        return lower_len(lowering, call);
    if (takes_reducers_over_data(lowering) && goes_over_data(named))
        return lower_data_reducer(lowering, call, named->reducer);
    if (!wants_reducers(lowering))
        return refuse_reducer(lowering, call->token, named);

    const char *name = named->name;
    struct expr_node node = {.op = EXPR_REDUCE,
                             .operands = {EXPR_NONE, EXPR_NONE, EXPR_NONE, EXPR_NONE},
                             .reducer = named->reducer,
                             .skips_nan = strncmp(name, "nan", 3) == 0};
    bool takes_complex =
        !node.skips_nan && node.reducer <= REDUCER_MEAN && syntax_count(call->children) == 1;
    lowering->open_reducers++;
    if (takes_complex)
        node.a = lower_value(lowering, call->children);
    else if (call->children || node.reducer != REDUCER_COUNT)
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
    if (!takes_complex)
        return build_node(lowering->builder, node);
    return lower_fold(lowering, call->token,
                      node.reducer == REDUCER_PROD ? EXPR_MULTIPLY : EXPR_ADD, node.a, reduce_part,
                      &(struct row_fold){lowering->builder, node});
}
