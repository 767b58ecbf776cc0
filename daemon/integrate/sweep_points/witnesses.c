#include "daemon/integrate/sweep_points/witnesses.h"

#include "daemon/formula/lower/lower.h"
#include "daemon/formula/passes/enclosure.h"
#include "daemon/formula/passes/features.h"

#include <stdlib.h>

enum {
    MOST_LONE_GATES = 8,
    MOST_VISITS = 1 << 14,
    MOST_DEPTH = 1024,
};

#define MILD_DEGREE 8.0 /* as for the terms of analysis/terms.h */

struct witnessed_node {
    double degree; /* 0 until it is known; infinite for what is no polynomial of mild functions */
    bool is_visited;
    expr_id gross; /* its size if no terms cancelled; EXPR_NONE for its own */
};

/* The largest of what cannot have a witness each; EXPR_NONE for none. */
struct pooled {
    expr_id steepness, pole;
};

struct witness_search {
    struct builder *builder;
    struct witnesses found;
    struct witnessed_node *nodes;
    bool has_even_weights;
    unsigned visits, depth;
    struct pooled pooled;
    /* Gates outside loops: their slopes while they are few, and the largest argument. */
    expr_id slopes[MOST_LONE_GATES], steepest;
    unsigned gate_count;
    expr_id breaks[MOST_WITNESSES];
    unsigned break_count;
    struct expr_features features; /* of the operation in hand */
};

static struct expr_node node_of(const struct witness_search *s, expr_id id)
{
    return *expr_node(s->builder->graph, id);
}

static bool varies(const struct witness_search *s, expr_id id)
{
    return expr_varies(s->builder->graph, id);
}

/* Operands come first, so their degrees are known. */
static double degree_of(const struct witness_search *s, const struct expr_node *node)
{
    const double a = node->a == EXPR_NONE ? 0 : s->nodes[node->a].degree;
    const double b = node->b == EXPR_NONE ? 0 : s->nodes[node->b].degree;
    if (!node->variables)
        return 0;
    if (node->op == EXPR_VARIABLE || node->op == EXPR_PICK)
        return 1;
    if (node->op == EXPR_MULTIPLY)
        return a + b;
    if (node->op == EXPR_WHERE && (a == 0 || node->is_seamless))
        return fmax(b, s->nodes[node->c].degree);
    if (node->op == EXPR_POWER &&
        expr_is_number_in(expr_node(s->builder->graph, node->b), 0, INFINITY))
        return a * fmax(1, node_of(s, node->b).number);
    const bool is_mild_call =
        node->op == EXPR_CALL && !node->function->breaks[0].g[0] &&
        function_arity(node->function) == 1 &&
        (node->function->variation <= VARIES_SLOWLY || node->function->variation == VARIES_AS_WAVE);
    const bool keeps_degree = expr_is_sum(node) || node->op == EXPR_NEGATE ||
                              node->op == EXPR_FLOAT || (node->op == EXPR_DIVIDE && b == 0) ||
                              is_mild_call ||
                              (node->op == EXPR_BINDER && node->combine == EXPR_ADD);
    return keeps_degree ? fmax(a, b) : INFINITY;
}

static void add(struct witness_search *s, expr_id root, enum witness_kind kind)
{
    struct witnesses *found = &s->found;
    for (unsigned i = 0; i < found->count; i++)
        if (found->roots[i] == root && found->kinds[i] == kind)
            return;
    if (root == EXPR_NONE)
        return;
    if (found->count == MOST_WITNESSES || node_of(s, root).free_indices) {
        found->is_complete = false;
        return;
    }
    found->weighted_count += kind <= WITNESS_OF_CANCELLING;
    found->bulk_count += kind >= WITNESS_OF_PRODUCT;
    unsigned at = found->count++;
    for (; at > 0 && found->kinds[at - 1] > kind; at--) {
        found->roots[at] = found->roots[at - 1];
        found->kinds[at] = found->kinds[at - 1];
    }
    found->roots[at] = root;
    found->kinds[at] = kind;
}

static void pool(struct witness_search *s, expr_id *largest, expr_id value)
{
    if (value == EXPR_NONE)
        return;
    value = build_unary(s->builder, EXPR_ABS, value);
    *largest = *largest == EXPR_NONE ? value : build_binary(s->builder, EXPR_MAX, *largest, value);
}

/* ---- An operation's own features ---- */

static void add_pole(struct witness_search *s, expr_id id)
{
    if (node_of(s, id).free_indices)
        pool(s, &s->pooled.pole, id);
    else
        add(s, id, WITNESS_OF_POLE);
}

static void add_gate(struct witness_search *s, expr_id id, expr_id g)
{
    const struct expr_node node = node_of(s, id);
    if (node.free_indices) {
        pool(s, &s->pooled.steepness, g);
        return;
    }
    pool(s, &s->steepest, g);
    if (s->gate_count++ >= MOST_LONE_GATES)
        return;
    const char *slope =
        node.op == EXPR_CALL ? node.function->derivatives[function_arity(node.function) - 1] : NULL;
    s->slopes[s->gate_count - 1] =
        slope ? build_formula(s->builder, slope, node.function->parameters, node.operands) : id;
}

/* Two breaks may all but coincide, and cancel except in the sliver between them. */
static void add_break(struct witness_search *s, expr_id g)
{
    struct builder *b = s->builder;
    for (unsigned i = 0; i < s->break_count; i++)
        if (s->breaks[i] == g)
            return;
    add(s, BUILD(b, "a < 0", g), WITNESS_OF_SIDE);
    add(s, BUILD(b, "a > 0", g), WITNESS_OF_SIDE);
    for (unsigned i = 0; i < s->break_count && s->found.is_complete; i++) {
        if (!(node_of(s, g).variables & node_of(s, s->breaks[i]).variables))
            continue;
        add(s, BUILD(b, "(a < 0) != (b < 0)", g, s->breaks[i]), WITNESS_OF_SIDE);
        add(s, BUILD(b, "(a < 0) == (b < 0)", g, s->breaks[i]), WITNESS_OF_SIDE);
    }
    if (s->break_count < MOST_WITNESSES)
        s->breaks[s->break_count++] = g;
}

/* A root or a logarithm makes nothing narrow by itself. */
static bool may_have_pole(const struct witness_search *s, const struct expr_node *node)
{
    if (node->op == EXPR_CALL)
        return node->function->variation > VARIES_SLOWLY || node->function->breaks[0].g[0];
    return node->op != EXPR_POWER ||
           !expr_is_number_in(expr_node(s->builder->graph, node->b), 0, INFINITY);
}

/* The gate of an exponential that `is_factor` of a witness needs none of its own. */
static void add_own(struct witness_search *s, expr_id id, bool is_factor)
{
    struct builder *b = s->builder;
    const struct expr_node node = node_of(s, id);
    expr_find_own_features(b, id, &s->features);
    s->found.is_complete &= !s->features.misses_breaks;
    if (node.op == EXPR_AND || node.op == EXPR_OR)
        add(s, node.op == EXPR_AND ? id : build_unary(b, EXPR_NOT, id), WITNESS_OF_SIDE);
    for (size_t i = 0; i < s->features.count && b->status == GPUQ_OK; i++) {
        const struct expr_feature *feature = &s->features.items[i];
        if (feature->place == FEATURE_STEEP) {
            if (!is_factor || !(expr_calls(&node, "exp") || node.op == EXPR_POWER))
                add_gate(s, id, feature->g);
        } else if (feature->place == FEATURE_PHASE) {
            if (node.function->variation != VARIES_AS_WAVE)
                add_pole(s, id);
        } else if (feature->effect == FEATURE_SINGULAR) {
            if (may_have_pole(s, &node))
                add_pole(s, node.op == EXPR_DIVIDE ? BUILD(b, "1/a", node.b) : id);
        } else if (feature->place == FEATURE_AT_ZERO) {
            add_break(s, feature->g);
        } else {
            s->found.is_complete = false;
        }
    }
}

/* ---- Terms ---- */

/* `weight` is what the node is multiplied by in the integrand, or EXPR_NONE inside a function. */
static void visit(struct witness_search *s, expr_id id, expr_id weight);

static expr_id weigh(struct witness_search *s, enum expr_op op, expr_id weight, expr_id factor)
{
    return weight == EXPR_NONE || !varies(s, factor) ? weight
                                                     : build_binary(s->builder, op, weight, factor);
}

static expr_id without_constant_factors(const struct witness_search *s, expr_id id)
{
    for (;;) {
        const struct expr_node node = node_of(s, id);
        const bool is_product = node.op == EXPR_MULTIPLY || node.op == EXPR_DIVIDE;
        if (node.op == EXPR_NEGATE || (is_product && !varies(s, node.b)))
            id = node.a;
        else if (node.op == EXPR_MULTIPLY && !varies(s, node.a))
            id = node.b;
        else
            return id;
    }
}

/* Where weights are uneven, even a constant may have its mass far from the points. */
static void visit_term(struct witness_search *s, expr_id id, expr_id weight)
{
    if (s->builder->status != GPUQ_OK || expr_is_number_in(expr_node(s->builder->graph, id), 0, 0))
        return;
    id = without_constant_factors(s, id);
    const struct expr_node node = node_of(s, id);
    /* Inside a function, any other operation has witnesses of its own. */
    const bool is_product = node.op == EXPR_MULTIPLY || node.op == EXPR_DIVIDE ||
                            node.op == EXPR_POWER ||
                            (node.op == EXPR_BINDER && node.combine != EXPR_ADD);
    const bool is_level = weight == EXPR_NONE || (s->has_even_weights && !varies(s, weight));
    if (is_level && (expr_calls(&node, "exp") || s->nodes[id].degree <= MILD_DEGREE)) {
        visit(s, id, EXPR_NONE);
        return;
    }
    if (!expr_is_sum(&node) && weight != EXPR_NONE)
        add(s, varies(s, id) ? build_binary(s->builder, EXPR_MULTIPLY, id, weight) : weight,
            WITNESS_OF_MASS);
    else if (is_product && node.free_indices)
        pool(s, &s->pooled.pole, id);
    else if (is_product)
        add(s, id, WITNESS_OF_PRODUCT);
    visit(s, id, weight);
}

static void visit_loop(struct witness_search *s, struct expr_node loop)
{
    const struct pooled outside = s->pooled;
    s->pooled = (struct pooled){EXPR_NONE, EXPR_NONE};
    s->found.is_complete &= !expr_is_integral(&loop);
    visit_term(s, loop.a, EXPR_NONE);
    const struct pooled inside = s->pooled;
    s->pooled = outside;
    pool(s, &s->pooled.steepness, build_largest_over(s->builder, loop, inside.steepness));
    pool(s, &s->pooled.pole, build_largest_over(s->builder, loop, inside.pole));
}

static void visit_operands(struct witness_search *s, const struct expr_node *node, expr_id weight)
{
    struct builder *b = s->builder;
    if (expr_is_sum(node) || node->op == EXPR_MIN || node->op == EXPR_MAX) {
        /* An operand of min or max need not be any part of the integrand where it is large. */
        weight = expr_is_sum(node) ? weight : EXPR_NONE;
        visit_term(s, node->a, weight);
        visit_term(s, node->b, weight);
    } else if (node->op == EXPR_MULTIPLY || node->op == EXPR_DIVIDE) {
        visit(s, node->a, weigh(s, node->op, weight, node->b));
        if (node->op == EXPR_MULTIPLY)
            visit(s, node->b, weigh(s, node->op, weight, node->a));
        else
            visit_term(s, node->b, EXPR_NONE);
    } else if (node->op == EXPR_NEGATE || node->op == EXPR_FLOAT || node->op == EXPR_ABS) {
        visit(s, node->a, weight);
    } else if (node->is_seamless) {
        visit(s, node->c, weight);
    } else if (node->op == EXPR_WHERE) {
        const expr_id fails = build_unary(b, EXPR_NOT, node->a),
                      holds = build_unary(b, EXPR_NOT, fails);
        visit(s, node->a, EXPR_NONE);
        if (varies(s, node->a)) {
            add(s, holds, WITNESS_OF_SIDE);
            add(s, fails, WITNESS_OF_SIDE);
        }
        visit_term(s, node->b, weigh(s, EXPR_MULTIPLY, weight, holds));
        visit_term(s, node->c, weigh(s, EXPR_MULTIPLY, weight, fails));
    } else if (node->op == EXPR_BINDER) {
        visit_loop(s, *node);
    } else {
        for (int i = 0; i < MAX_ARITY && node->operands[i] != EXPR_NONE; i++)
            visit_term(s, node->operands[i], EXPR_NONE);
    }
}

static void visit(struct witness_search *s, expr_id id, expr_id weight)
{
    if (s->builder->status != GPUQ_OK || !s->found.is_complete ||
        s->nodes[id].degree <= MILD_DEGREE || (weight == EXPR_NONE && s->nodes[id].is_visited))
        return;
    if (++s->visits > MOST_VISITS || s->depth == MOST_DEPTH) {
        s->found.is_complete = false;
        return;
    }
    const struct expr_node node = node_of(s, id);
    s->nodes[id].is_visited |= weight == EXPR_NONE && !node.free_indices;
    add_own(s, id, weight != EXPR_NONE);
    s->depth++;
    visit_operands(s, &node, weight);
    s->depth--;
}

static expr_id gross_of(struct witness_search *s, expr_id id)
{
    const expr_id gross = s->nodes[id].gross;
    return gross == EXPR_NONE ? build_unary(s->builder, EXPR_ABS, id) : gross;
}

/* Through the sums and products at the top of the formula. */
static void add_cancelling(struct witness_search *s, expr_id root)
{
    struct builder *b = s->builder;
    bool *is_on_top = calloc((size_t)root + 1, sizeof *is_on_top);
    if (!is_on_top) {
        b->status = error_no_memory(b->err, "a sweep");
        return;
    }
    is_on_top[root] = true;
    for (expr_id id = root; id >= 0; id--) {
        const struct expr_node node = node_of(s, id);
        const bool is_linear =
            node.op == EXPR_NEGATE || (node.op >= EXPR_ADD && node.op <= EXPR_DIVIDE);
        if (!(is_on_top[id] = is_on_top[id] && node.variables && is_linear))
            continue;
        is_on_top[node.a] = true;
        if (node.op != EXPR_NEGATE && node.op != EXPR_DIVIDE)
            is_on_top[node.b] = true;
    }
    for (expr_id id = 0; id <= root; id++) {
        const struct expr_node node = node_of(s, id);
        s->nodes[id].gross = EXPR_NONE;
        if (!is_on_top[id])
            continue;
        const expr_id first = gross_of(s, node.a);
        const expr_id second = node.op == EXPR_NEGATE   ? EXPR_NONE
                               : node.op == EXPR_DIVIDE ? build_unary(b, EXPR_ABS, node.b)
                                                        : gross_of(s, node.b);
        s->nodes[id].gross =
            node.op == EXPR_NEGATE
                ? first
                : build_binary(b, expr_is_sum(&node) ? EXPR_ADD : node.op, first, second);
    }
    free(is_on_top);
    add(s, s->nodes[root].gross, WITNESS_OF_CANCELLING);
}

/* Of the features that has_jumps has found. */
static bool has_several_singularities(const struct witness_search *s)
{
    unsigned count = 0;
    for (size_t i = 0; i < s->features.break_count; i++)
        count += s->features.items[i].effect == FEATURE_SINGULAR;
    return count > 1;
}

static bool has_jumps(struct witness_search *s, expr_id root)
{
    struct builder *b = s->builder;
    if (b->status == GPUQ_OK)
        b->status = expr_find_features(b->graph, &root, 1, &s->features, b->err);
    bool found = s->features.misses_breaks;
    for (size_t i = 0; i < s->features.break_count; i++)
        found |= s->features.items[i].effect == FEATURE_JUMP;
    return found;
}

void witnesses_find(struct builder *builder, expr_id root, bool has_even_weights,
                    struct witnesses *out)
{
    *out = (struct witnesses){.has_jumps = true};
    if (builder->status != GPUQ_OK)
        return;
    struct witness_search *s = calloc(1, sizeof *s);
    struct witnessed_node *nodes = calloc((size_t)root + 1, sizeof *nodes);
    if (s && nodes) {
        s->builder = builder, s->nodes = nodes, s->has_even_weights = has_even_weights;
        s->pooled.steepness = s->pooled.pole = s->steepest = EXPR_NONE;
        s->found.is_complete = true;
        for (expr_id id = 0; id <= root; id++)
            nodes[id].degree = degree_of(s, expr_node(builder->graph, id));
        visit(s, root, build_real(builder, 1));
        add(s, s->pooled.pole, WITNESS_OF_POLE);
        for (unsigned i = 0; i < s->gate_count && s->gate_count <= MOST_LONE_GATES; i++)
            add(s, s->slopes[i], WITNESS_OF_SLOPE);
        pool(s, &s->pooled.steepness, s->gate_count > MOST_LONE_GATES ? s->steepest : EXPR_NONE);
        add(s, s->pooled.steepness, WITNESS_OF_STEEPNESS);
        s->found.has_jumps = has_jumps(s, root);
        if (has_several_singularities(s))
            add_cancelling(s, root);
        *out =
            s->found.is_complete ? s->found : (struct witnesses){.has_jumps = s->found.has_jumps};
    } else {
        builder->status = error_no_memory(builder->err, "a sweep");
    }
    free(nodes);
    free(s);
}
