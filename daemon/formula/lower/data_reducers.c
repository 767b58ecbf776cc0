/* sum, prod, mean, min and max over a formula of arrays, at every point of an integrand or limit.
 * A short array is unrolled where that shows the integrators something. */
#include "daemon/formula/graph/schedule.h"
#include "daemon/formula/lower/data.h"

/* As for loops, to bound compile time. */
enum {
    MOST_UNROLLED_ELEMENTS = 256,
    MOST_UNROLLED_COST = 4000,
};

struct data_reducer {
    struct lowering *lowering;
    const struct token *name;
    uint64_t count;
};

/* What one element adds to an unrolled reducer. */
struct term_survey {
    const struct lowering *lowering;
    double cost;
    bool varies;       /* from point to point */
    bool has_features; /* it is no polynomial in the variables */
    bool has_binders;
};

static expr_id survey_node(void *context, expr_id id)
{
    struct term_survey *survey = context;
    const struct lowering *lowering = survey->lowering;
    if (!is_array_valued(lowering, id))
        return id;
    const struct expr_node *node = node_at(lowering, id);
    survey->cost += expr_node_cost(lowering->builder->graph, node);
    survey->has_binders |= node->op == EXPR_BINDER;
    /* An index may be the variable of an inner integral. */
    if (!node->variables && node->free_indices == EACH_ELEMENT)
        return EXPR_NONE;
    const struct expr_node *b = node->b == EXPR_NONE ? node : node_at(lowering, node->b);
    bool is_polynomial =
        expr_is_sum(node) || node->op == EXPR_MULTIPLY || node->op == EXPR_NEGATE ||
        (node->op == EXPR_POWER && expr_is_number_in(b, 2, 2)) ||
        (node->op == EXPR_DIVIDE && !b->variables && !(b->free_indices & ~EACH_ELEMENT));
    survey->varies = true;
    survey->has_features |= !is_polynomial;
    return EXPR_NONE;
}

static bool is_worth_unrolling(const struct data_reducer *reducer, enum expr_op combine,
                               expr_id term)
{
    if (reducer->count > MOST_UNROLLED_ELEMENTS)
        return false;
    struct term_survey survey = {.lowering = reducer->lowering};
    build_replacing(reducer->lowering->builder, term, survey_node, &survey);
    return survey.varies && (survey.has_features || combine != EXPR_ADD) && !survey.has_binders &&
           survey.cost * (double)reducer->count <= MOST_UNROLLED_COST;
}

static expr_id fold_elements(void *context, enum expr_op combine, expr_id term)
{
    const struct data_reducer *reducer = context;
    struct lowering *lowering = reducer->lowering;
    struct builder *builder = lowering->builder;
    if (reducer->count == 0)
        return build_real(builder, expr_identity_of(combine));
    if (!is_worth_unrolling(reducer, combine, term))
        return lower_loop_over_data(lowering, reducer->name, combine, term, reducer->count);
    expr_id total = EXPR_NONE;
    for (uint64_t i = 0; i < reducer->count && !has_failed(lowering); i++) {
        expr_id own = lower_element_of(lowering, reducer->name, term,
                                       build_integer(builder, int128_from_u64(i)));
        total = i ? build_binary(builder, combine, total, own) : own;
    }
    return total;
}

static expr_id refuse_without_array(struct lowering *lowering, const struct token *name,
                                    enum expr_reducer reducer)
{
    const struct excerpt word = shown(name);
    if (reducer == REDUCER_MIN || reducer == REDUCER_MAX)
        return refuse(lowering, name,
                      "%s takes 2 or more arguments, not 1, unless that is a formula of arrays",
                      word.text);
    return refuse(lowering, name,
                  "%s is a reducer, which needs a formula of arrays here; a loop is written "
                  "%s(i=1:n, ...)",
                  word.text, reducer == REDUCER_PROD ? "prod" : "sum");
}

expr_id lower_data_reducer(struct lowering *lowering, const struct syntax *call,
                           enum expr_reducer reducer)
{
    const struct token *name = call->token;
    if (!call->children || call->children->next)
        return refuse(lowering, name, "%s takes 1 argument, a formula of arrays", shown(name).text);
    expr_id term = lower_rows_as_arrays(lowering, lower_value(lowering, call->children));
    const struct expr_array *array = lower_shape_of(lowering, name, term);
    if (!array && lower_length(lowering, term) > 0)
        return refuse(lowering, name,
                      "%s goes over arrays, and this is a list; for a list c, write "
                      "%s(i=0:len(c)-1, c[i])",
                      shown(name).text, reducer == REDUCER_MEAN ? "sum" : shown(name).text);
    if (!array)
        return refuse_without_array(lowering, name, reducer);
    if (array->count == 0 && reducer != REDUCER_SUM && reducer != REDUCER_PROD)
        return refuse(lowering, name, "'%.80s' is empty, and so has no %s", array->name,
                      shown(name).text);
    enum expr_op combine = reducer == REDUCER_PROD  ? EXPR_MULTIPLY
                           : reducer == REDUCER_MIN ? EXPR_MIN
                           : reducer == REDUCER_MAX ? EXPR_MAX
                                                    : EXPR_ADD;
    struct data_reducer own = {lowering, name, array->count};
    expr_id total = lower_fold(lowering, name, combine, term, fold_elements, &own);
    return reducer == REDUCER_MEAN ? lower_binary(lowering, name, EXPR_DIVIDE, total,
                                                  lower_size(lowering, name, own.count))
                                   : total;
}
