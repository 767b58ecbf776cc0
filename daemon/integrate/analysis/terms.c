#include "daemon/integrate/analysis/terms.h"

#include "daemon/formula/functions/functions.h"

#include <math.h>
#include <stdlib.h>

enum {
    MAX_DEPTH = 128,
    MAX_VISITS = 16384, /* shared nodes are visited once for each way to them */
    MAX_CROSS_TERMS = 8,
    MAX_GENTLE_POWER = 8,
};

struct rewriter {
    struct expr_graph *graph;
    bool *is_gentle; /* of each node up to the root */
    size_t known_nodes;
    unsigned visits;
    expr_id inner[MAX_INNER_TERMS];
    unsigned inner_count;
    gpuq_status status; /* the first failure, after which no node is added */
};

struct sum {
    expr_id terms[MAX_TERMS];
    unsigned count;
};

static expr_id add(struct rewriter *r, struct expr_node node)
{
    expr_id id = 0;
    node.c = node.op == EXPR_WHERE ? node.c : EXPR_NONE;
    node.d = EXPR_NONE;
    if (r->status == GPUQ_OK)
        r->status = expr_add(r->graph, &node, &id, NULL);
    return r->status == GPUQ_OK ? id : 0;
}

static expr_id number(struct rewriter *r, double value)
{
    return add(
        r, (struct expr_node){.op = EXPR_NUMBER, .a = EXPR_NONE, .b = EXPR_NONE, .number = value});
}

static expr_id apply(struct rewriter *r, enum expr_op op, expr_id a, expr_id b)
{
    return add(r, (struct expr_node){.op = op, .a = a, .b = b});
}

static expr_id call(struct rewriter *r, enum expr_function function, expr_id a, expr_id b)
{
    return add(r, (struct expr_node){.op = EXPR_CALL, .function = function, .a = a, .b = b});
}

static bool calls(const struct expr_node *node, enum expr_function function)
{
    return node->op == EXPR_CALL && node->function == function;
}

static bool varies(const struct rewriter *r, expr_id id)
{
    return (expr_node(r->graph, id)->uses & EXPR_USES_VARIABLE) != 0;
}

static bool is_number_in(const struct rewriter *r, expr_id id, double lowest, double highest)
{
    const struct expr_node *node = expr_node(r->graph, id);
    return node->op == EXPR_NUMBER && node->number >= lowest && node->number <= highest;
}

static bool is_gentle(const struct rewriter *r, expr_id id)
{
    return (size_t)id < r->known_nodes && r->is_gentle[id];
}

/* Polynomials and waves hide no narrow peak, so nothing is gained by taking them apart. */
static bool finds_gentle(const struct rewriter *r, expr_id id)
{
    const struct expr_node *node = expr_node(r->graph, id);
    if (!varies(r, id) || node->op == EXPR_VARIABLE)
        return true;
    if (node->op == EXPR_ADD || node->op == EXPR_SUBTRACT || node->op == EXPR_MULTIPLY)
        return is_gentle(r, node->a) && is_gentle(r, node->b);
    bool keeps_gentle = node->op == EXPR_NEGATE || calls(node, FUNCTION_ABS) ||
                        calls(node, FUNCTION_SQRT) || calls(node, FUNCTION_SIN) ||
                        calls(node, FUNCTION_COS) ||
                        (node->op == EXPR_DIVIDE && !varies(r, node->b)) ||
                        (node->op == EXPR_POWER && is_number_in(r, node->b, 0, MAX_GENTLE_POWER));
    return keeps_gentle && is_gentle(r, node->a);
}

static bool may_descend(struct rewriter *r, expr_id id, unsigned depth)
{
    return depth < MAX_DEPTH && r->visits++ < MAX_VISITS && varies(r, id) && !is_gentle(r, id);
}

static bool keeps_size(const struct expr_node *node)
{
    return node->op == EXPR_NEGATE || calls(node, FUNCTION_ABS) || calls(node, FUNCTION_FLOAT);
}

/* ---- Splitting ---- */

static struct sum split(struct rewriter *r, expr_id id, unsigned depth);

static struct sum split_each(struct rewriter *r, struct expr_node outer, unsigned depth)
{
    struct sum sum = split(r, outer.a, depth);
    for (unsigned i = 0; i < sum.count; i++) {
        outer.a = sum.terms[i];
        sum.terms[i] = add(r, outer);
    }
    return sum;
}

static struct sum joined(struct sum a, struct sum b, expr_id whole)
{
    if (a.count + b.count > MAX_TERMS)
        return (struct sum){{whole}, 1};
    for (unsigned i = 0; i < b.count; i++)
        a.terms[a.count++] = b.terms[i];
    return a;
}

static struct sum multiplied(struct rewriter *r, struct sum a, struct sum b, expr_id whole)
{
    if (a.count > 1 && b.count > 1 && a.count * b.count > MAX_CROSS_TERMS)
        return (struct sum){{whole}, 1};
    struct sum product = {.count = 0};
    for (unsigned i = 0; i < a.count; i++)
        for (unsigned j = 0; j < b.count; j++)
            product.terms[product.count++] = apply(r, EXPR_MULTIPLY, a.terms[i], b.terms[j]);
    return product;
}

static struct sum split_where(struct rewriter *r, expr_id id, unsigned depth)
{
    struct expr_node node = *expr_node(r->graph, id);
    expr_id unmet = apply(r, EXPR_NOT, node.a, EXPR_NONE);
    struct sum if_unmet = {{unmet}, 1};
    struct sum if_met = expr_node(r->graph, node.a)->op == EXPR_OR
                            ? split(r, node.a, depth)
                            : (struct sum){{apply(r, EXPR_NOT, unmet, EXPR_NONE)}, 1};
    struct sum met_terms = multiplied(r, if_met, split(r, node.b, depth), id);
    return joined(met_terms, multiplied(r, if_unmet, split(r, node.c, depth), id), id);
}

static void note_inner_terms(struct rewriter *r, expr_id operand, unsigned depth)
{
    struct sum sum = split(r, operand, depth);
    for (unsigned i = 0; i < sum.count && r->inner_count < MAX_INNER_TERMS; i++) {
        bool is_new = varies(r, sum.terms[i]) && !is_gentle(r, sum.terms[i]);
        for (unsigned j = 0; j < r->inner_count; j++)
            is_new &= r->inner[j] != sum.terms[i];
        if (is_new)
            r->inner[r->inner_count++] = sum.terms[i];
    }
}

/* Terms whose sizes, added up, are large wherever the node's is. Signs are dropped. */
static struct sum split(struct rewriter *r, expr_id id, unsigned depth)
{
    struct expr_node node = *expr_node(r->graph, id);
    struct sum whole = {{id}, is_number_in(r, id, 0, 0) ? 0 : 1};
    if (!may_descend(r, id, depth++))
        return whole;
    bool picks_one = (calls(&node, FUNCTION_MAX) || calls(&node, FUNCTION_MIN)) &&
                     varies(r, node.a) && varies(r, node.b);
    if (node.op == EXPR_ADD || node.op == EXPR_SUBTRACT || node.op == EXPR_OR || picks_one) {
        struct sum first = split(r, node.a, depth);
        return joined(first, split(r, node.b, depth), id);
    }
    if (node.op == EXPR_MULTIPLY) {
        struct sum first = split(r, node.a, depth);
        return multiplied(r, first, split(r, node.b, depth), id);
    }
    if (node.op == EXPR_WHERE)
        return split_where(r, id, depth);
    if (keeps_size(&node))
        return split(r, node.a, depth);
    bool is_function = node.op == EXPR_CALL || node.op == EXPR_POWER;
    if ((is_function || node.op == EXPR_DIVIDE) && node.b != EXPR_NONE)
        note_inner_terms(r, node.b, depth);
    if (node.op == EXPR_DIVIDE || calls(&node, FUNCTION_SQRT) ||
        (node.op == EXPR_POWER && is_number_in(r, node.b, 0, INFINITY)))
        return split_each(r, node, depth);
    if (is_function)
        note_inner_terms(r, node.a, depth);
    return whole;
}

/* ---- What guides a search ---- */

static expr_id log_cosh(struct rewriter *r, expr_id a)
{
    expr_id size = call(r, FUNCTION_ABS, a, EXPR_NONE);
    expr_id small = call(r, FUNCTION_EXP, apply(r, EXPR_MULTIPLY, size, number(r, -2)), EXPR_NONE);
    expr_id sum = apply(r, EXPR_ADD, size, call(r, FUNCTION_LOG1P, small, EXPR_NONE));
    return apply(r, EXPR_SUBTRACT, sum, number(r, M_LN2));
}

static expr_id log_size(struct rewriter *r, expr_id id, unsigned depth)
{
    struct expr_node node = *expr_node(r->graph, id);
    if (calls(&node, FUNCTION_EXP))
        return node.a;
    if (may_descend(r, id, depth++)) {
        if (node.op == EXPR_MULTIPLY || node.op == EXPR_DIVIDE) {
            expr_id first = log_size(r, node.a, depth);
            return apply(r, node.op == EXPR_MULTIPLY ? EXPR_ADD : EXPR_SUBTRACT, first,
                         log_size(r, node.b, depth));
        }
        if (node.op == EXPR_POWER || calls(&node, FUNCTION_SQRT)) {
            expr_id power = node.op == EXPR_POWER ? node.b : number(r, 0.5);
            return apply(r, EXPR_MULTIPLY, power, log_size(r, node.a, depth));
        }
        if (calls(&node, FUNCTION_COSH))
            return log_cosh(r, node.a);
        if (keeps_size(&node))
            return log_size(r, node.a, depth);
    }
    return call(r, FUNCTION_LOG, call(r, FUNCTION_ABS, id, EXPR_NONE), EXPR_NONE);
}

/* Squared, so that a sum of several has no kinks for a search along the axes to stick in. */
static expr_id excess(struct rewriter *r, expr_id a, expr_id b)
{
    expr_id difference = apply(r, EXPR_SUBTRACT, a, b);
    expr_id over = call(r, FUNCTION_MAX, difference, number(r, 0));
    return apply(r, EXPR_MULTIPLY, over, over);
}

/* How far the node is from being non-zero, or from being zero. */
static expr_id shortfall(struct rewriter *r, expr_id id, bool wants_zero, unsigned depth)
{
    struct expr_node node = *expr_node(r->graph, id);
    if (!may_descend(r, id, depth++))
        return EXPR_NONE;
    if (node.op == EXPR_LESS || node.op == EXPR_LESS_EQUAL)
        return wants_zero ? excess(r, node.b, node.a) : excess(r, node.a, node.b);
    if (node.op == EXPR_MULTIPLY || node.op == EXPR_AND || node.op == EXPR_OR) {
        expr_id a = shortfall(r, node.a, wants_zero, depth);
        expr_id b = shortfall(r, node.b, wants_zero, depth);
        if (a == EXPR_NONE || b == EXPR_NONE)
            return a == EXPR_NONE ? b : a;
        bool needs_both = (node.op == EXPR_OR) == wants_zero;
        return needs_both ? apply(r, EXPR_ADD, a, b) : call(r, FUNCTION_MIN, a, b);
    }
    if (!wants_zero && (calls(&node, FUNCTION_MAX) || calls(&node, FUNCTION_MIN)) &&
        varies(r, node.a) != varies(r, node.b)) {
        bool wants_a_larger = varies(r, node.a) == calls(&node, FUNCTION_MAX);
        return wants_a_larger ? excess(r, node.b, node.a) : excess(r, node.a, node.b);
    }
    if (node.op == EXPR_NOT)
        return shortfall(r, node.a, !wants_zero, depth);
    if (node.op == EXPR_DIVIDE || node.op == EXPR_POWER || calls(&node, FUNCTION_SQRT) ||
        keeps_size(&node))
        return shortfall(r, node.a, wants_zero, depth);
    return EXPR_NONE;
}

static void add_term(struct rewriter *r, expr_id id, struct terms *terms)
{
    r->visits = 0;
    struct term term = {.log_size = log_size(r, id, 0)};
    term.shortfall = shortfall(r, id, false, 0);
    if (r->status == GPUQ_OK)
        terms->items[terms->count++] = term;
}

gpuq_status terms_find(struct expr_graph *graph, expr_id root, struct terms *out, gpuq_error *err)
{
    struct rewriter r = {.graph = graph, .known_nodes = (size_t)root + 1};
    r.is_gentle = calloc(r.known_nodes, sizeof *r.is_gentle);
    if (!r.is_gentle)
        return error_no_memory(err, "the integrand's terms");
    for (expr_id id = 0; id <= root; id++)
        r.is_gentle[id] = finds_gentle(&r, id);

    struct sum sum = split(&r, root, 0);
    out->count = 0;
    add_term(&r, sum.count == 1 ? sum.terms[0] : root, out);
    for (unsigned i = 0; sum.count > 1 && i < sum.count; i++)
        add_term(&r, sum.terms[i], out);
    out->first_inner = out->count;
    for (unsigned i = 0; i < r.inner_count; i++)
        add_term(&r, r.inner[i], out);
    free(r.is_gentle);
    return r.status == GPUQ_ERR_NOMEM ? error_no_memory(err, "the integrand's terms") : GPUQ_OK;
}
