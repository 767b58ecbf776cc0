#include "daemon/formula/passes/solve.h"

#include "daemon/formula/functions/functions.h"
#include "daemon/formula/lower/lower.h"

#include <string.h>

enum {
    MAX_STEPS = 256
};

expr_id expr_picks(struct builder *builder, const struct expr_node *pick, expr_id leaf)
{
    if (builder->status != GPUQ_OK)
        return EXPR_NONE;
    const struct pick *names = &builder->graph->picks[pick->slot];
    const struct expr_node *wanted = expr_node(builder->graph, leaf);
    graph_pace(builder->graph, names->count);
    for (uint32_t k = 0; k < names->count && names->kind == wanted->op; k++)
        if (names->slots[k] == wanted->slot)
            return build_binary(builder, EXPR_EQUAL, pick->a,
                                build_integer(builder, int128_from_i64(names->first + k)));
    return EXPR_NONE;
}

expr_id expr_variable(struct builder *builder, unsigned slot)
{
    return build_node(builder, (struct expr_node){.op = EXPR_VARIABLE, .slot = slot});
}

struct substitution {
    struct builder *builder;
    const expr_id *values;
    unsigned count;
};

static expr_id value_of_pick(const struct substitution *s, expr_id id, struct expr_node pick)
{
    for (unsigned k = 0; k < s->count; k++) {
        if (s->values[k] == EXPR_NONE)
            continue;
        expr_id is_picked = expr_picks(s->builder, &pick, expr_variable(s->builder, k));
        if (is_picked != EXPR_NONE)
            id = build_where(s->builder, is_picked, s->values[k], id);
    }
    return id;
}

static expr_id value_of_variable(void *context, expr_id id)
{
    const struct substitution *s = context;
    const struct expr_node *node = expr_node(s->builder->graph, id);
    if (node->op == EXPR_VARIABLE && node->slot < s->count)
        return s->values[node->slot];
    if (node->op == EXPR_PICK)
        return value_of_pick(s, id, *node);
    return node->variables ? EXPR_NONE : id;
}

expr_id expr_substitute(struct builder *builder, expr_id root, const expr_id *values,
                        unsigned count)
{
    return build_replacing(builder, root, value_of_variable,
                           &(struct substitution){builder, values, count});
}

struct solver {
    struct builder *builder;
    expr_id leaf;
    struct expr_roots *roots;
    int steps_left;
};

bool expr_involves(const struct expr_graph *graph, expr_id id, expr_id leaf)
{
    if (id == EXPR_NONE || leaf == EXPR_NONE)
        return false;
    const struct expr_node *node = expr_node(graph, id), *its = expr_node(graph, leaf);
    return (node->variables & its->variables) || (node->free_indices & its->free_indices);
}

static bool involves(const struct solver *s, expr_id id)
{
    return expr_involves(s->builder->graph, id, s->leaf);
}

static bool may_step(struct solver *s)
{
    return s->steps_left-- > 0 && s->builder->status == GPUQ_OK;
}

static bool add_unique(expr_id *items, unsigned *count, expr_id item)
{
    for (unsigned i = 0; i < *count; i++)
        if (items[i] == item)
            return true;
    if (*count == EXPR_MAX_ROOTS)
        return false;
    items[(*count)++] = item;
    return true;
}

static expr_id quotient(struct solver *s, expr_id a, expr_id b)
{
    s->roots->may_be_infinite |= expr_varies(s->builder->graph, b);
    return build_binary(s->builder, EXPR_DIVIDE, a, b);
}

static expr_id square(struct solver *s, expr_id a)
{
    return build_binary(s->builder, EXPR_MULTIPLY, a, a);
}

static expr_id square_root(struct solver *s, expr_id radicand)
{
    add_unique(s->roots->radicands, &s->roots->radicand_count, radicand);
    return BUILD(s->builder, "sqrt(max(a, 0.0))", radicand);
}

/* ---- Quadratics ---- */

/* EXPR_NONE stands for a coefficient of zero. */
struct quadratic {
    expr_id terms[3];
};

static expr_id add_terms(struct builder *builder, enum expr_op op, expr_id a, expr_id b)
{
    if (b == EXPR_NONE)
        return a;
    if (a == EXPR_NONE)
        return op == EXPR_ADD ? b : build_unary(builder, EXPR_NEGATE, b);
    return build_binary(builder, op, a, b);
}

static bool multiply(struct builder *builder, const struct quadratic *a, const struct quadratic *b,
                     struct quadratic *product)
{
    for (unsigned i = 0; i < 3; i++) {
        for (unsigned j = 0; j < 3; j++) {
            if (a->terms[i] == EXPR_NONE || b->terms[j] == EXPR_NONE)
                continue;
            if (i + j > 2)
                return false;
            expr_id term = build_binary(builder, EXPR_MULTIPLY, a->terms[i], b->terms[j]);
            product->terms[i + j] = add_terms(builder, EXPR_ADD, product->terms[i + j], term);
        }
    }
    return true;
}

static bool is_square(const struct solver *s, const struct expr_node *node)
{
    if (node->op != EXPR_POWER)
        return node->op == EXPR_MULTIPLY && node->a == node->b;
    return expr_is_number_in(expr_node(s->builder->graph, node->b), 2, 2);
}

static bool expand(struct solver *s, expr_id id, struct quadratic *out)
{
    struct expr_node node = *expr_node(s->builder->graph, id);
    *out = (struct quadratic){{EXPR_NONE, EXPR_NONE, EXPR_NONE}};
    if (!involves(s, id) || id == s->leaf) {
        out->terms[involves(s, id)] = involves(s, id) ? build_real(s->builder, 1) : id;
        return true;
    }
    if (node.op == EXPR_FLOAT)
        return may_step(s) && expand(s, node.a, out);
    struct quadratic a, b = *out;
    if (!may_step(s) || node.a == EXPR_NONE || !expand(s, node.a, &a) ||
        (node.b != EXPR_NONE && !expand(s, node.b, &b)))
        return false;
    if (is_square(s, &node) || node.op == EXPR_MULTIPLY)
        return multiply(s->builder, &a, is_square(s, &node) ? &a : &b, out);
    for (unsigned i = 0; i < 3; i++) {
        if (node.op == EXPR_ADD || node.op == EXPR_SUBTRACT)
            out->terms[i] = add_terms(s->builder, node.op, a.terms[i], b.terms[i]);
        else if (node.op == EXPR_NEGATE)
            out->terms[i] = add_terms(s->builder, EXPR_SUBTRACT, EXPR_NONE, a.terms[i]);
        else if (node.op != EXPR_DIVIDE || involves(s, node.b))
            return false;
        else if (a.terms[i] != EXPR_NONE)
            out->terms[i] = quotient(s, a.terms[i], node.b);
    }
    return true;
}

bool expr_expand_quadratic(struct builder *builder, expr_id g, unsigned variable, expr_id terms[3])
{
    struct solver s = {builder, expr_variable(builder, variable), &(struct expr_roots){0},
                       MAX_STEPS};
    struct quadratic q;
    if (builder->status != GPUQ_OK || !expand(&s, g, &q))
        return false;
    memcpy(terms, q.terms, sizeof q.terms);
    return builder->status == GPUQ_OK;
}

static bool add_root(struct solver *s, expr_id root)
{
    return add_unique(s->roots->items, &s->roots->count, root);
}

static bool solve_quadratic(struct solver *s, expr_id id, expr_id target)
{
    struct builder *b = s->builder;
    struct quadratic q;
    if (!expand(s, id, &q))
        return false;
    expr_id rest = add_terms(b, EXPR_SUBTRACT, target, q.terms[0]);
    if (q.terms[2] == EXPR_NONE)
        return add_root(s, quotient(s, rest, q.terms[1]));
    expr_id vertex = build_real(b, 0);
    if (q.terms[1] != EXPR_NONE)
        vertex = quotient(s, build_binary(b, EXPR_MULTIPLY, build_real(b, -0.5), q.terms[1]),
                          q.terms[2]);
    expr_id reach =
        square_root(s, build_binary(b, EXPR_ADD, square(s, vertex), quotient(s, rest, q.terms[2])));
    return add_root(s, build_binary(b, EXPR_SUBTRACT, vertex, reach)) &&
           add_root(s, build_binary(b, EXPR_ADD, vertex, reach));
}

/* ---- Undoing one operation at a time ---- */

static bool solve(struct solver *s, expr_id id, expr_id target);

static bool solve_for_size(struct solver *s, expr_id id, expr_id size)
{
    return solve(s, id, size) && solve(s, id, build_unary(s->builder, EXPR_NEGATE, size));
}

static bool solve_call(struct solver *s, const struct expr_node *node, expr_id own, expr_id other,
                       expr_id target)
{
    if (expr_calls(node, "sqrt"))
        return solve(s, own, square(s, target));
    if (expr_calls(node, "hypot"))
        return solve_for_size(s, own,
                              square_root(s, BUILD(s->builder, "a*a - b*b", target, other)));
    s->roots->may_be_infinite = true;
    return (expr_calls(node, "exp") || expr_calls(node, "log")) &&
           solve(s, own, build_call(s->builder, expr_calls(node, "exp") ? "log" : "exp", target));
}

static bool solve_power(struct solver *s, expr_id base, expr_id exponent, expr_id target)
{
    const struct expr_node power = *expr_node(s->builder->graph, exponent);
    if (!expr_is_number_in(&power, 0.1, 64))
        return false;
    if (power.number == 1)
        return solve(s, base, target);
    bool is_whole = power.number == floor(power.number), is_odd = fmod(power.number, 2) == 1;

    expr_id root =
        BUILD(s->builder, is_odd ? "sign(a)*abs(a)^(1/b)" : "max(a, 0.0)^(1/b)", target, exponent);
    add_unique(s->roots->radicands, &s->roots->radicand_count, target);
    return is_whole && !is_odd ? solve_for_size(s, base, root) : solve(s, base, root);
}

static bool solve(struct solver *s, expr_id id, expr_id target)
{
    if (!may_step(s))
        return false;
    struct builder *b = s->builder;
    struct expr_node node = *expr_node(b->graph, id);
    if (id == s->leaf)
        return add_root(s, target);
    if (node.op == EXPR_MIN || node.op == EXPR_MAX)
        return (!involves(s, node.a) || solve(s, node.a, target)) &&
               (!involves(s, node.b) || solve(s, node.b, target));
    if (is_square(s, &node))
        return solve_for_size(s, node.a, square_root(s, target));
    if (involves(s, node.a) && involves(s, node.b))
        return solve_quadratic(s, id, target);
    bool is_left = involves(s, node.a);
    expr_id own = is_left ? node.a : node.b, other = is_left ? node.b : node.a;
    switch (node.op) {
    case EXPR_CALL:
        return solve_call(s, &node, own, other, target);
    case EXPR_POWER:
        return is_left && solve_power(s, own, other, target);
    case EXPR_ABS:
        return solve_for_size(s, own, target);
    case EXPR_FLOAT:
        return solve(s, own, target);
    case EXPR_NEGATE:
        return solve(s, own, build_unary(b, EXPR_NEGATE, target));
    case EXPR_ADD:
        return solve(s, own, build_binary(b, EXPR_SUBTRACT, target, other));
    case EXPR_SUBTRACT:
        return solve(s, own, build_binary(b, is_left ? EXPR_ADD : EXPR_SUBTRACT, other, target));
    case EXPR_MULTIPLY:
        return solve(s, own, quotient(s, target, other));
    case EXPR_DIVIDE:
        return solve(s, own,
                     is_left ? build_binary(b, EXPR_MULTIPLY, target, other)
                             : quotient(s, other, target));
    default:
        return false;
    }
}

bool expr_solve_for(struct builder *builder, expr_id g, expr_id level, expr_id leaf,
                    struct expr_roots *roots)
{
    *roots = (struct expr_roots){0};
    if (builder->status != GPUQ_OK)
        return false;
    struct solver s = {builder, leaf, roots, MAX_STEPS};
    bool is_solved = !involves(&s, g) || solve(&s, g, level);
    return is_solved && builder->status == GPUQ_OK;
}

bool expr_solve(struct builder *builder, expr_id g, unsigned variable, struct expr_roots *roots)
{
    expr_id zero = build_real(builder, 0);
    return expr_solve_for(builder, g, zero, expr_variable(builder, variable), roots);
}
