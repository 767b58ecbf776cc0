/* Operations on values. Those on lists go component by component, and those on complex numbers are
 * expanded, so that only real nodes ever have operations above them. */
#include "daemon/formula/functions/functions.h"
#include "daemon/formula/lower/data.h"

#include <stdlib.h>

enum {
    OUTPUTS_PER_LIMIT = 100
};

static bool is_list(const struct lowering *lowering, expr_id value)
{
    return value != EXPR_NONE && node_at(lowering, value)->op == EXPR_LIST;
}

unsigned lower_length(const struct lowering *lowering, expr_id value)
{
    unsigned length = 0;
    for (; is_list(lowering, value); value = node_at(lowering, value)->b)
        length++;
    return length;
}

static expr_id append(struct lowering *lowering, const struct token *token, expr_id list,
                      expr_id component)
{
    if (is_list(lowering, component))
        return refuse(lowering, token, "a list cannot hold a list; write one flat list");
    return build_binary(lowering->builder, EXPR_LIST, component, list);
}

/* The limit on operations is meant for one output, so each of several brings a share more. */
static void make_room(struct lowering *lowering, double length)
{
    struct expr_limits *limits = &lowering->builder->graph->limits;
    size_t wanted =
        (size_t)((double)lowering->nodes_for_one_output * (1 + length / OUTPUTS_PER_LIMIT));
    if (wanted > limits->max_nodes) {
        lowering->visits_left += VISITS_PER_NODE * (double)(wanted - limits->max_nodes);
        lowering->sure_visits_left += VISITS_PER_NODE * (double)(wanted - limits->max_nodes);
        limits->max_nodes = wanted;
    }
}

static expr_id refuse_length(struct lowering *lowering, const struct token *token, double length)
{
    return refuse_at_limit(lowering, token, "this list has %.0f components, and the limit is %d",
                           length, MAX_OUTPUTS);
}

expr_id lower_list(struct lowering *lowering, const struct syntax *written)
{
    unsigned length = syntax_count(written->children);
    if (length > MAX_OUTPUTS)
        return refuse_length(lowering, written->token, length);
    make_room(lowering, length);
    expr_id list = EXPR_NONE;
    for (const struct syntax *item = written->children; item; item = item->next)
        list = append(lowering, item->token, list, lower_value(lowering, item));
    return list;
}

/* A whole number that no open loop changes. */
static double fixed_number(struct lowering *lowering, const struct syntax *written)
{
    expr_id id = lower_node(lowering, written);
    struct interval range = lower_bound_range(lowering, id, written->token);
    if (!has_failed(lowering) && node_at(lowering, id)->free_indices)
        lower_demand_unrolling(lowering, node_at(lowering, id)->free_indices, written->token);
    return range.lower;
}

expr_id lower_vector(struct lowering *lowering, const struct syntax *binder)
{
    const struct syntax *range = binder->children;
    double first = fixed_number(lowering, range->children);
    double last = fixed_number(lowering, range->children->next);
    if (last < first)
        refuse(lowering, range->children->token, "a vector needs at least one component");
    if (last - first >= MAX_OUTPUTS)
        refuse_length(lowering, binder->token, last - first + 1);
    if (has_failed(lowering))
        return EXPR_NONE;
    make_room(lowering, last - first + 1);
    expr_id list = EXPR_NONE;
    uint32_t outer_bindings = lowering->binding_count;
    for (i64 k = (i64)first; k <= (i64)last && !has_failed(lowering); k++) {
        lower_bind(lowering, range->token, build_integer(lowering->builder, int128_from_i64(k)));
        list = append(lowering, range->next->token, list, lower_value(lowering, range->next));
        lower_unbind(lowering, outer_bindings);
    }
    return list;
}

expr_id lower_component(struct lowering *lowering, const struct syntax *name)
{
    expr_id list = lower_find_binding(lowering, token_name(name->token).text);
    unsigned length = lower_length(lowering, list);
    if (length == 0)
        return EXPR_NONE;
    lowering->visits_left -= (double)length / TOKEN_WORK;
    const struct syntax *subscript = name->children;
    if (subscript->next)
        return refuse(lowering, subscript->next->token, "a list takes one subscript");
    expr_id id = lower_node(lowering, subscript);
    struct interval range = lower_subscript_range(lowering, id, subscript->token);
    if (has_failed(lowering) || is_empty(range)) /* in a loop that never runs */
        return id;
    if (range.lower < range.upper)
        return lower_demand_unrolling(lowering, node_at(lowering, id)->free_indices, name->token);
    if (range.lower < 0 || range.lower >= length)
        return refuse(lowering, subscript->token,
                      "the subscript %.0f is out of range: those of '%s' run from 0 to %u",
                      range.lower, shown(name->token).text, length - 1);
    for (unsigned k = length - 1; k > range.lower; k--)
        list = node_at(lowering, list)->b;
    return node_at(lowering, list)->a;
}

/* The node for each component in turn: an operand that is no list stands in all. Free them. */
static struct expr_node *spread(struct lowering *lowering, struct expr_node node, unsigned length)
{
    lowering->visits_left -= length;
    struct expr_node *nodes = malloc(length * sizeof *nodes);
    if (!nodes) {
        lower_check(lowering, error_no_memory(lowering->builder->err, "a formula"), NULL);
        return NULL;
    }
    for (unsigned k = length; k-- > 0;) {
        nodes[k] = node;
        for (int i = 0; i < MAX_OPERANDS; i++) {
            if (is_list(lowering, node.operands[i])) {
                nodes[k].operands[i] = node_at(lowering, node.operands[i])->a;
                node.operands[i] = node_at(lowering, node.operands[i])->b;
            }
        }
    }
    return nodes;
}

static unsigned operand_count(const struct expr_node *node)
{
    if (node->op == EXPR_CALL)
        return function_arity(node->function);
    if (node->op == EXPR_INTERP)
        return node->axes;
    return node->op <= EXPR_IS_NAN ? 1 : node->op == EXPR_WHERE ? 3 : 2;
}

expr_id lower_apply(struct lowering *lowering, const struct token *token, struct expr_node node)
{
    unsigned length = 0;
    for (unsigned i = operand_count(&node); i < MAX_OPERANDS; i++)
        node.operands[i] = EXPR_NONE;
    for (int i = 0; i < MAX_OPERANDS && !has_failed(lowering); i++) {
        unsigned its = lower_length(lowering, node.operands[i]);
        if (its && length && its != length)
            refuse(lowering, token, "these lists differ in length: %u and %u", length, its);
        length = its ? its : length;
    }
    if (has_failed(lowering))
        return EXPR_NONE;
    if (length == 0) {
        expr_id value = lower_scalar(lowering, token, node);
        for (int i = 0; i < MAX_OPERANDS; i++)
            value = lower_keep_shape(lowering, token, node.operands[i], value);
        return value;
    }
    struct expr_node *nodes = spread(lowering, node, length);
    expr_id list = EXPR_NONE;
    for (unsigned k = 0; nodes && k < length; k++)
        list = append(lowering, token, list, lower_apply(lowering, token, nodes[k]));
    free(nodes);
    return list;
}

expr_id lower_fold(struct lowering *lowering, const struct token *token, enum expr_op combine,
                   expr_id term, fold_fn *fold, void *context)
{
    if (has_failed(lowering) || term == EXPR_NONE)
        return EXPR_NONE;
    if (is_complex(lowering, term))
        return lower_fold_complex(lowering, token, combine, term, fold, context);
    unsigned length = lower_length(lowering, term);
    if (length == 0)
        return fold(context, combine, term);
    struct expr_node whole = {.operands = {term, EXPR_NONE, EXPR_NONE, EXPR_NONE}};
    struct expr_node *nodes = spread(lowering, whole, length);
    expr_id list = EXPR_NONE;
    for (unsigned k = 0; nodes && k < length; k++)
        list = append(lowering, token, list,
                      lower_fold(lowering, token, combine, nodes[k].a, fold, context));
    free(nodes);
    return list;
}
