/* Loop bounds and subscripts. Inside kept loops they are worked out for every value of the indices,
 * so that a kernel never meets a bound or a name that the parser has not checked. */
#include "daemon/formula/syntax/parser.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    DEEPEST_INDEX = 200,
    MOST_PICKED = 4096,
    LOOKUP_WORK = 20,
};

#define LARGEST_INDEX 1e15

/* A pass over all the values of one expression. */
struct index_scan {
    struct parser *parser;
    expr_id id;
    const struct token *token;
    const char *what;
    unsigned indices; /* those that it depends on, directly or through their bounds */
    struct index_range range;
    bool *is_taken; /* NULL, or by value from range.lowest, once that is known */
};

static double fixed_value(struct index_scan *scan, uint32_t slot)
{
    struct parser *parser = scan->parser;
    double value = slot < parser->fixed_count ? parser->fixed_values[slot] : NAN;
    if (isnan(value))
        fail(parser, scan->token, "%s cannot depend on a parameter that is swept or NaN",
             scan->what);
    return value;
}

static double value_of(struct index_scan *scan, expr_id id, unsigned depth)
{
    struct parser *parser = scan->parser;
    if (id == EXPR_NONE || has_failed(parser))
        return NAN;
    const struct expr_node *node = node_at(parser, id);
    parser->work_left -= 1 + operation_cost(parser->builder.graph, node);
    if (depth > DEEPEST_INDEX || parser->work_left < 0)
        fail_with(parser, GPUQ_ERR_LIMIT, scan->token,
                  "%s takes too long to work out: it is too complex, or its loops are too long",
                  scan->what);
    if (node->op == EXPR_NUMBER)
        return node->number;
    if (node->op == EXPR_PARAMETER)
        return fixed_value(scan, node->slot);
    if (node->op == EXPR_INDEX)
        return parser->loops[node->slot].index;
    if (node->op == EXPR_PICK && !(node->uses & EXPR_USES_VARIABLE))
        demand_unrolling(parser, node->free_indices, scan->token);
    if (node->op == EXPR_VARIABLE || node->op > EXPR_CALL)
        fail(parser, scan->token, "%s may use only numbers, parameters and loop indices",
             scan->what);
    double a = value_of(scan, node->a, depth + 1), b = value_of(scan, node->b, depth + 1);
    return expr_apply(node, a, b, value_of(scan, node->c, depth + 1));
}

static void note_value(struct index_scan *scan)
{
    double value = value_of(scan, scan->id, 0);
    if (value != floor(value))
        fail(scan->parser, scan->token, "%s must be a whole number", scan->what);
    if (fabs(value) > LARGEST_INDEX)
        fail_with(scan->parser, GPUQ_ERR_LIMIT, scan->token,
                  "%s must be finite, and at most 1e15 in size", scan->what);
    if (has_failed(scan->parser))
        return;
    scan->range.lowest = fmin(scan->range.lowest, value);
    scan->range.highest = fmax(scan->range.highest, value);
    if (scan->is_taken)
        scan->is_taken[(size_t)(value - scan->range.lowest)] = true;
}

/* Goes through the open loops from number `slot` inwards. */
static void scan_from(struct index_scan *scan, unsigned slot)
{
    struct parser *parser = scan->parser;
    while (slot < parser->loop_count && !(scan->indices >> slot & 1))
        slot++;
    if (slot == parser->loop_count) {
        note_value(scan);
        return;
    }
    struct open_loop *loop = &parser->loops[slot];
    loop->index = value_of(scan, loop->lower, 0);
    double last = value_of(scan, loop->upper, 0);
    while (loop->index <= last && !has_failed(parser)) {
        scan_from(scan, slot + 1);
        loop->index++;
    }
}

static struct index_scan scan_values(struct parser *parser, expr_id id, const struct token *token,
                                     const char *what)
{
    struct index_scan scan = {parser, id, token, what, 0, {INFINITY, -INFINITY}, NULL};
    if (has_failed(parser))
        return scan;
    scan.indices = node_at(parser, id)->free_indices;
    /* An inner loop that is empty for some of the outer indices keeps those from being used. */
    for (unsigned slot = parser->loop_count; scan.indices && slot-- > 0;) {
        unsigned in_bounds = node_at(parser, parser->loops[slot].lower)->free_indices |
                             node_at(parser, parser->loops[slot].upper)->free_indices;
        if (in_bounds)
            scan.indices |= in_bounds | 1U << slot;
    }
    scan_from(&scan, 0);
    return scan;
}

struct index_range index_range_of(struct parser *parser, expr_id id, const struct token *token,
                                  const char *what)
{
    return scan_values(parser, id, token, what).range;
}

static expr_id resolve_element(struct parser *parser, const struct token *name, double subscript)
{
    char full[MAX_NAME_BYTES + 24];
    (void)snprintf(full, sizeof full, "%.*s%lld", (int)name->length, name->text, (i64)subscript);
    return resolve_name(parser, name, full);
}

/* False unless the names are all real variables, or all parameters. The lowest is always taken,
 * and stands in for those that are not. */
static bool fill_pick(struct parser *parser, const struct token *name, const bool *is_taken,
                      struct pick *pick)
{
    for (uint32_t k = 0; k < pick->count; k++) {
        if (!is_taken[k]) {
            pick->slots[k] = pick->slots[0];
            continue;
        }
        expr_id id = resolve_element(parser, name, (double)(pick->first + k));
        if (has_failed(parser))
            return false;
        const struct expr_node *leaf = node_at(parser, id);
        if (k == 0)
            pick->kind = leaf->op == EXPR_PARAMETER ? EXPR_PARAMETER : EXPR_VARIABLE;
        if (leaf->op != pick->kind || leaf->is_integer)
            return false;
        pick->slots[k] = leaf->slot;
    }
    return true;
}

static expr_id build_pick(struct index_scan *scan, const struct token *name)
{
    struct parser *parser = scan->parser;
    unsigned free_indices = node_at(parser, scan->id)->free_indices;
    double span = scan->range.highest - scan->range.lowest + 1;
    if (span > MOST_PICKED)
        return demand_unrolling(parser, free_indices, name);
    bool is_taken[MOST_PICKED] = {0};
    scan->is_taken = is_taken;
    scan_from(scan, 0);
    scan->is_taken = NULL;
    parser->work_left -= LOOKUP_WORK * span;

    struct pick pick = {.first = (int64_t)scan->range.lowest, .count = (uint32_t)span};
    gpuq_error *err = parser->builder.err;
    pick.slots = calloc(pick.count, sizeof *pick.slots);
    if (!pick.slots)
        return fail_with(parser, GPUQ_ERR_NOMEM, name, "out of memory for a formula");
    if (has_failed(parser) || !fill_pick(parser, name, is_taken, &pick)) {
        free(pick.slots);
        return demand_unrolling(parser, free_indices, name);
    }
    struct expr_node node = {.op = EXPR_PICK, .a = scan->id};
    parser_check(parser, graph_add_pick(parser->builder.graph, &pick, &node.slot, err), name);
    return build_node(&parser->builder, node);
}

expr_id resolve_subscript(struct parser *parser, const struct token *name, expr_id subscript,
                          const struct token *subscript_token)
{
    struct index_scan scan = scan_values(parser, subscript, subscript_token, "a subscript");
    if (has_failed(parser))
        return EXPR_NONE;
    if (scan.range.lowest > scan.range.highest) /* in a loop that never runs */
        return subscript;
    if (scan.range.lowest == scan.range.highest)
        return resolve_element(parser, name, scan.range.lowest);
    return build_pick(&scan, name);
}
