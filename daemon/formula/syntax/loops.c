/* sum(i=LO:HI, BODY) and prod(...). A short loop is unrolled, which folds what depends on the index
 * alone and shows its features to the integrators. A long one is kept, to bound compile time. Both
 * combine the terms in the same order. */
#include "daemon/formula/emit/emit.h"
#include "daemon/formula/syntax/parser.h"

#include <math.h>

enum {
    MOST_UNROLLED_TURNS = 256,
    MOST_UNROLLED_EFFORT = 3000,
};

struct written_loop {
    const struct token *name, *index, *body;
    bool is_sum;
    expr_id lower, upper;
    double first, last; /* the extremes, if the bounds depend on outer indices */
};

/* The reducer's argument in sum(d = x-y; d*d) starts as a loop does. */
bool starts_loop(const struct token *name)
{
    int separator = name[1].first_separator;
    return (token_is(name, "sum") || token_is(name, "prod")) && name[2].kind == TOKEN_NAME &&
           name[3].kind == '=' && separator && separator != ';';
}

expr_id demand_unrolling(struct parser *parser, unsigned free_indices, const struct token *token)
{
    if (!has_failed(parser))
        parser->must_unroll = free_indices & -free_indices;
    return fail_with(parser, GPUQ_ERR_INTERNAL, token, "this needs its loop unrolled");
}

static expr_id whole_number(struct parser *parser, double value)
{
    return build_integer(&parser->builder, int128_from_i64((i64)value));
}

static expr_id parse_body(struct parser *parser, const struct written_loop *loop, expr_id index)
{
    if (has_failed(parser))
        return EXPR_NONE;
    uint32_t outer_bindings = parser->binding_count;
    bind_name(parser, loop->index, index);
    parser->next = loop->body;
    expr_id term = parse_block(parser);
    unbind_names(parser, outer_bindings);
    return expect_token(parser, ')', loop->name + 1) ? term : EXPR_NONE;
}

/* Grows with the graph's cost, and with reading, since terms that fold away add no cost. */
static double effort_so_far(const struct parser *parser)
{
    return parser->builder.graph->total_cost - (double)parser->readings_left / 4;
}

/* Gives EXPR_NONE without failing once the terms promise to cost more than `most_effort`. */
static expr_id unroll(struct parser *parser, const struct written_loop *loop, double most_effort)
{
    double at_start = effort_so_far(parser);
    expr_id total = EXPR_NONE;
    for (i64 i = (i64)loop->first; i <= (i64)loop->last && !has_failed(parser); i++) {
        double before = effort_so_far(parser);
        expr_id term = parse_body(parser, loop, whole_number(parser, (double)i));
        if (total == EXPR_NONE) { /* the first term also pays for what all of them share */
            total = term;
            at_start = effort_so_far(parser);
            continue;
        }
        total =
            build_operation(&parser->builder, loop->is_sum ? EXPR_ADD : EXPR_MULTIPLY, total, term);
        double to_come = (loop->last - (double)i) * (effort_so_far(parser) - before);
        if (to_come > 0 && effort_so_far(parser) - at_start + to_come > most_effort)
            return EXPR_NONE;
    }
    return total;
}

static expr_id fold_if_constant(struct parser *parser, const struct written_loop *loop, expr_id id)
{
    if (has_failed(parser) || node_at(parser, id)->uses)
        return id;
    const struct expr_graph *graph = parser->builder.graph;
    double cost = expr_cost(graph, &id, 1), value;
    parser->work_left -= (double)id; /* what scheduling it takes */
    if (2 * cost > parser->work_left || cost > graph->limits.max_cost)
        return id;
    parser->work_left -= cost;
    if (!parser_check(parser,
                      expr_constant(graph, id, &(struct expr_env){0}, &value, parser->builder.err),
                      loop->name))
        return EXPR_NONE;
    const struct expr_node *node = node_at(parser, id);
    if (node->is_integer && !expr_is_wide(node))
        return whole_number(parser, value);
    if (node->is_integer && node->bits <= MAX_SAFE_INTEGER_BITS)
        return id; /* which kernels can compute exactly */
    return build_real(&parser->builder, value);
}

/* Gives EXPR_NONE without failing if the body needs the loop unrolled. */
static expr_id keep(struct parser *parser, const struct written_loop *loop)
{
    unsigned slot = parser->loop_count;
    if (slot == MAX_KEPT_LOOPS)
        return fail_with(parser, GPUQ_ERR_LIMIT, loop->name,
                         "long loops are nested too deeply: the limit is %d", MAX_KEPT_LOOPS);
    struct expr_node index = {
        .op = EXPR_INDEX, .slot = slot, .number = fmax(fabs(loop->first), fabs(loop->last))};
    bool is_empty = loop->first > loop->last;
    if (is_empty)
        index.number = 0;
    parser->loops[parser->loop_count++] = (struct open_loop){loop->lower, loop->upper, 0};
    expr_id body = parse_body(parser, loop, build_node(&parser->builder, index));
    parser->loop_count--;
    if (parser->must_unroll == 1U << slot) {
        parser->must_unroll = 0;
        parser->builder.status = GPUQ_OK;
        parser->blamed = NULL;
        return EXPR_NONE;
    }
    if (is_empty)
        return whole_number(parser, !loop->is_sum);
    struct expr_node node = {.op = loop->is_sum ? EXPR_SUM_LOOP : EXPR_PRODUCT_LOOP,
                             .a = body,
                             .b = loop->lower,
                             .c = loop->upper,
                             .slot = slot,
                             .number = loop->last - loop->first + 1};
    return fold_if_constant(parser, loop, build_node(&parser->builder, node));
}

/* A bound that no index moves becomes a number. */
static expr_id parse_bound(struct parser *parser, int ending, const struct token *opening,
                           struct index_range *range)
{
    const struct token *start = parser->next;
    expr_id bound = parse_expression(parser);
    expect_token(parser, ending, opening);
    *range = index_range_of(parser, bound, start, "a loop's bound");
    if (has_failed(parser) || node_at(parser, bound)->free_indices)
        return bound;
    return whole_number(parser, range->lowest);
}

static expr_id skip_empty_body(struct parser *parser, const struct written_loop *loop)
{
    parser->next = loop->name[1].closing;
    expect_token(parser, ')', loop->name + 1);
    return whole_number(parser, !loop->is_sum);
}

expr_id parse_loop(struct parser *parser, const struct token *name)
{
    struct written_loop loop = {.name = name, .index = name + 2, .is_sum = token_is(name, "sum")};
    struct index_range lower, upper;
    parser->next = name + 4;
    loop.lower = parse_bound(parser, ':', name + 1, &lower);
    loop.upper = parse_bound(parser, ',', name + 1, &upper);
    if (has_failed(parser))
        return EXPR_NONE;
    loop.body = parser->next;
    loop.first = lower.lowest;
    loop.last = upper.highest;
    unsigned outer_indices =
        node_at(parser, loop.lower)->free_indices | node_at(parser, loop.upper)->free_indices;

    /* An empty loop is read as a kept one, so that mistakes in its body are still found. */
    bool is_empty = loop.first > loop.last;
    expr_id total = EXPR_NONE;
    if (!outer_indices && !is_empty && loop.last - loop.first < MOST_UNROLLED_TURNS)
        total = unroll(parser, &loop, MOST_UNROLLED_EFFORT);
    if (total == EXPR_NONE && !has_failed(parser))
        total = keep(parser, &loop);
    if (total != EXPR_NONE || has_failed(parser))
        return total;
    if (is_empty)
        return skip_empty_body(parser, &loop);
    return outer_indices ? demand_unrolling(parser, outer_indices, name)
                         : unroll(parser, &loop, INFINITY);
}
