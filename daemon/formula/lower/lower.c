#include "daemon/formula/graph/schedule.h"
#include "daemon/formula/lower/data.h"
#include "daemon/formula/lower/diff.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_WORK = 30000000,
    /* A request's formulas may together cost as much as this many, such as an integrand and its two
     * limits. */
    COSTLY_FORMULAS = 3,
};

bool lower_check(struct lowering *lowering, gpuq_status status, const struct token *token)
{
    if (status != GPUQ_OK) {
        lowering->builder->status = status;
        lowering->mistake.token = token;
    }
    return status == GPUQ_OK;
}

static const struct binary_operator {
    int token;
    enum expr_op op;
    bool swaps;
} binary_operators[] = {
    {'+', EXPR_ADD, false},
    {'-', EXPR_SUBTRACT, false},
    {'*', EXPR_MULTIPLY, false},
    {'/', EXPR_DIVIDE, false},
    {'%', EXPR_MODULO, false},
    {'^', EXPR_POWER, false},
    {'<', EXPR_LESS, false},
    {'>', EXPR_LESS, true},
    {TOKEN_LESS_EQUAL, EXPR_LESS_EQUAL, false},
    {TOKEN_GREATER_EQUAL, EXPR_LESS_EQUAL, true},
    {TOKEN_EQUAL, EXPR_EQUAL, false},
    {TOKEN_NOT_EQUAL, EXPR_NOT_EQUAL, false},
    {TOKEN_AND, EXPR_AND, false},
    {TOKEN_OR, EXPR_OR, false},
};

/* From the left, but that a < b < c is a < b && b < c. */
static expr_id lower_chain(struct lowering *lowering, const struct syntax *first)
{
    expr_id value = lower_value(lowering, first), previous = value;
    for (const struct syntax *link = first->next; link; link = link->next) {
        const struct binary_operator *sign = binary_operators;
        while (sign->token != link->joint->kind)
            sign++;
        bool continues_comparison =
            link != first->next && expr_is_comparison(&(struct expr_node){.op = sign->op});
        expr_id left = continues_comparison ? previous : value, right = lower_value(lowering, link);
        expr_id result = lower_binary(lowering, link->joint, sign->op, sign->swaps ? right : left,
                                      sign->swaps ? left : right);
        value = continues_comparison ? lower_binary(lowering, link->joint, EXPR_AND, value, result)
                                     : result;
        previous = right;
    }
    return value;
}

static expr_id lower_block(struct lowering *lowering, const struct syntax *part)
{
    uint32_t outer_bindings = lowering->binding_count;
    for (; part->next; part = part->next)
        if (part->kind == SYNTAX_FUNCTION)
            lower_define(lowering, part->token, EXPR_NONE, part);
        else
            lower_define(lowering, part->token,
                         lower_tag_definition(lowering, part->token, lower_value(lowering, part)),
                         NULL);
    expr_id value = lower_value(lowering, part);
    lower_end_block(lowering, outer_bindings);
    return value;
}

static expr_id lower_by_kind(struct lowering *lowering, const struct syntax *node)
{
    struct builder *builder = lowering->builder;
    struct int128 integer;
    expr_id value = EXPR_NONE;
    switch (node->kind) {
    case SYNTAX_NUMBER:
        if (node->token->is_imaginary)
            return build_binary(
                builder, EXPR_COMPLEX, build_real(builder, 0),
                build_compensated(builder, compensated_decimal(node->token->number)));
        return token_integer(node->token, &integer)
                   ? build_integer(builder, integer)
                   : build_compensated(builder, compensated_decimal(node->token->number));
    case SYNTAX_NAME:
        return lower_name(lowering, node);
    case SYNTAX_PREFIX:
        value = lower_value(lowering, node->children);
        if (node->token->kind == '+')
            return value;
        return lower_apply(
            lowering, node->token,
            (struct expr_node){.op = node->token->kind == '-' ? EXPR_NEGATE : EXPR_NOT,
                               .a = value});
    case SYNTAX_CHAIN:
        return lower_chain(lowering, node->children);
    case SYNTAX_CALL:
        return lower_call(lowering, node);
    case SYNTAX_BINDER:
        if (token_is(node->token, "vector"))
            return lower_vector(lowering, node);
        return lower_loop(lowering, node);
    case SYNTAX_LIST:
        return lower_list(lowering, node);
    case SYNTAX_BLOCK:
        return lower_block(lowering, node->children);
    case SYNTAX_DEFINITION:
        lowering->open_definitions++;
        value = lower_value(lowering, node->children);
        lowering->open_definitions--;
        break;
    case SYNTAX_RANGE:    /* which its binder reads */
    case SYNTAX_FUNCTION: /* and its calls */
        break;
    }
    return value;
}

static bool may_visit(struct lowering *lowering)
{
    lowering->sure_visits_left -= lowering->sure_repeats;
    return lowering->visits_left-- > 0 && lowering->sure_visits_left > -1;
}

bool lower_visit(struct lowering *lowering, const struct syntax *node)
{
    graph_pace(lowering->builder->graph, TOKEN_WORK);
    if (node->kind != SYNTAX_CHAIN && !may_visit(lowering))
        refuse_at_limit(lowering, node->token,
                        "the formula's loops and calls unroll too far: the limit is %zu operations",
                        lowering->builder->graph->limits.max_nodes);
    return !has_failed(lowering);
}

expr_id lower_value(struct lowering *lowering, const struct syntax *node)
{
    if (!lower_visit(lowering, node))
        return EXPR_NONE;
    lowering->depth++;
    expr_id value = lower_by_kind(lowering, node);
    lowering->depth--;
    if (has_failed(lowering) && !lowering->mistake.token)
        lowering->mistake.token = node->token;
    return has_failed(lowering) ? EXPR_NONE : value;
}

expr_id lower_node(struct lowering *lowering, const struct syntax *node)
{
    expr_id value = lower_value(lowering, node);
    if (is_complex(lowering, value))
        return refuse(lowering, node->token,
                      "this is complex, and a real number is needed; take real(...), imag(...) "
                      "or abs(...)");
    if (lower_length(lowering, value) > 0)
        return refuse(lowering, node->token,
                      "this is a list, and one number is needed; only an integrand may have "
                      "several outputs");
    return value;
}

static expr_id as_it_is(void *context, enum expr_op combine, expr_id part)
{
    (void)context, (void)combine;
    return part;
}

/* The value with the lean forms of its parts, as it leaves lowering. */
static expr_id lean_value(struct lowering *lowering, expr_id value)
{
    return lowering->parts->facts ? lower_fold(lowering, NULL, EXPR_ADD, value, as_it_is, NULL)
                                  : value;
}

static expr_id lower_tree(struct lowering *lowering, const struct syntax_tree *tree)
{
    struct builder *builder = lowering->builder;
    expr_id root = EXPR_NONE;
    lowering->mistake = (struct mistake){&builder->status, builder->err, NULL};
    if (!has_failed(lowering)) {
        lowering->visits_left += (double)tree->token_count;
        lowering->sure_visits_left = lowering->visits_left;
        lowering->sure_repeats = 1;
        if (lowering->scope)
            lower_find_diffs(lowering, tree);
        root = (lowering->scope && !lowering->nodes_for_one_output ? lower_node : lower_value)(
            lowering, tree->root);
        root = lower_refuse_bare_array(lowering, tree->root, root);
        if (lowering->scope)
            root = lower_end_diffs(lowering, lean_value(lowering, root));
    }
    lower_forget_calls(lowering);
    free(lowering->bindings);
    return root;
}

static expr_id lower_text(struct lowering *lowering, const char *text, unsigned max_depth)
{
    struct builder *builder = lowering->builder;
    struct syntax_tree tree;
    builder->status = syntax_parse(text, max_depth, lower_is_callable, &builder->graph->pacer,
                                   &tree, builder->err);
    expr_id root = lower_tree(lowering, &tree);
    if (lowering->mistake.token)
        mistake_point_at(builder->err, text, lowering->mistake.token->text);
    syntax_release(&tree);
    return root;
}

expr_id lower_own_formula(struct lowering *lowering, const char *text, const char *const *names,
                          const expr_id *arguments, bool is_expanding)
{
    struct lowering own = {.builder = lowering->builder,
                           .visits_left = INFINITY,
                           .work_left = INFINITY,
                           .parts = lowering->parts,
                           .is_expanding = is_expanding};
    for (size_t i = 0; names[i]; i++)
        lower_define(&own, &(struct token){.text = names[i], .length = strlen(names[i])},
                     arguments[i], NULL);
    const struct syntax_tree *tree = NULL;
    if (!has_failed(&own))
        own.builder->status = lower_own_tree(text, &tree, own.builder->err);
    expr_id value = lower_tree(&own, tree);
    /* Most of an expansion is passed over, as it serves other cases. */
    double visits = own.inner_visits + (double)strlen(text) / (is_expanding ? 16 : 2);
    lowering->inner_visits += visits;
    lowering->visits_left -= visits;
    return value;
}

expr_id build_formula(struct builder *builder, const char *text, const char *const *names,
                      const expr_id *arguments)
{
    struct complex_parts parts = {.builder = builder};
    struct lowering lowering = {
        .builder = builder, .mistake = {&builder->status, builder->err, NULL}, .parts = &parts};
    expr_id value =
        lean_value(&lowering, lower_own_formula(&lowering, text, names, arguments, false));
    parts_release(&parts);
    return value;
}

static gpuq_status check_cost(struct expr_graph *graph, expr_id root, double added_cost,
                              double spent, gpuq_error *err)
{
    double limit = graph->limits.max_cost, cost = added_cost, data_cost = 0;
    const struct expr_node *node = expr_node(graph, root);
    if (node->op <= EXPR_PARAMETER)
        cost = 0;
    else if (graph->total_cost > limit ||
             (graph->has_binders && (node->uses & (EXPR_USES_BINDER | EXPR_USES_REDUCER))))
        cost = expr_cost_with_data(graph, &root, 1, &data_cost);
    cost -= data_cost;
    if (data_cost > graph->limits.max_data_cost)
        return error_set(err, GPUQ_ERR_LIMIT,
                         "the formula's reducers over data are too costly: at one point they are "
                         "worth %.3g additions, and the limit is %.3g",
                         data_cost, graph->limits.max_data_cost);
    if (cost > limit)
        return error_set(err, GPUQ_ERR_LIMIT,
                         "the formula is too costly: one evaluation is worth %.0f additions, and "
                         "the limit is %.0f",
                         cost, limit);
    graph->formulas_cost += fmin(cost + spent, limit);
    if (graph->formulas_cost > COSTLY_FORMULAS * limit)
        return error_set(err, GPUQ_ERR_LIMIT,
                         "the request's formulas are too costly together: up to this one they are "
                         "worth %.0f additions, and the limit is %.0f",
                         graph->formulas_cost, COSTLY_FORMULAS * limit);
    return GPUQ_OK;
}

static gpuq_status parse(struct evaluator *evaluator, const char *text,
                         const struct expr_scope *scope, bool wants_real, expr_id *root,
                         gpuq_error *err)
{
    struct expr_graph *graph = evaluator->graph;
    const struct expr_limits *limits = &graph->limits;
    size_t length = strlen(text);
    if (length > limits->max_text_bytes)
        return error_set(err, GPUQ_ERR_LIMIT,
                         "the formula is too long: it has %zu bytes, and the limit is %zu", length,
                         limits->max_text_bytes);
    struct builder builder = {.graph = graph, .err = err};
    struct complex_parts parts = {.builder = &builder,
                                  .evaluator = evaluator,
                                  .variables_are_data = scope->find_rows != NULL};
    struct lowering lowering = {.builder = &builder,
                                .parts = &parts,
                                .scope = scope,
                                .evaluator = evaluator,
                                .nodes_for_one_output = wants_real ? 0 : limits->max_nodes,
                                .visits_left = VISITS_PER_NODE * (double)limits->max_nodes,
                                .work_left = MOST_WORK};
    double cost_before = graph->total_cost, all_visits = lowering.visits_left;
    expr_id lowered = lower_text(&lowering, text, limits->max_depth);
    parts_release(&parts);
    TRY(evaluator_check(evaluator, err));
    TRY(builder.status);

    /* Folding constants and unrolling loops count, though a kernel has neither left to do. */
    double spent = MOST_WORK - lowering.work_left + fmax(all_visits - lowering.visits_left, 0);
    gpuq_status status = check_cost(graph, lowered, graph->total_cost - cost_before, spent, err);
    if (status != GPUQ_OK) {
        mistake_point_at(err, text, text);
        return status;
    }
    *root = lowered;
    return GPUQ_OK;
}

gpuq_status expr_parse(struct evaluator *evaluator, const char *text,
                       const struct expr_scope *scope, expr_id *root, gpuq_error *err)
{
    return parse(evaluator, text, scope, true, root, err);
}

gpuq_status expr_parse_outputs(struct evaluator *evaluator, const char *text,
                               const struct expr_scope *scope, expr_id *root, gpuq_error *err)
{
    return parse(evaluator, text, scope, false, root, err);
}
