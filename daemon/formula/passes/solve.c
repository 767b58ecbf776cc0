#include "daemon/formula/passes/solve.h"

#include <stdlib.h>

enum {
    MAX_STEPS = 256
};

expr_id expr_substitute(struct builder *builder, expr_id root, const expr_id *values,
                        unsigned count)
{
    bool *is_needed = NULL;
    if (builder->status == GPUQ_OK)
        builder->status = graph_reach(builder->graph, root, &is_needed, builder->err);
    if (builder->status != GPUQ_OK)
        return EXPR_NONE;
    expr_id *images = calloc((size_t)root + 1, sizeof *images);
    if (!images)
        builder->status = error_no_memory(builder->err, "a formula");
    for (expr_id id = 0; images && id <= root; id++) {
        struct expr_node node = *expr_node(builder->graph, id);
        images[id] = id;
        if (!is_needed[id] || !(node.uses & EXPR_USES_VARIABLE))
            continue;
        for (int i = 0; i < MAX_OPERANDS && operand_of(&node, i) != EXPR_NONE; i++)
            *operand_place(&node, i) = images[operand_of(&node, i)];
        if (node.op != EXPR_VARIABLE)
            images[id] = build_node(builder, node);
        else if (node.slot < count && values[node.slot] != EXPR_NONE)
            images[id] = values[node.slot];
    }
    expr_id image = images ? images[root] : EXPR_NONE;
    free(images);
    free(is_needed);
    return image;
}

struct solver {
    struct builder *builder;
    bool *involves; /* the variable, for each node of g */
    struct expr_roots *roots;
    int steps_left;
};

static bool involves(const struct solver *s, expr_id id)
{
    return id != EXPR_NONE && s->involves[id];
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
    if (s->builder->status == GPUQ_OK && expr_node(s->builder->graph, b)->op != EXPR_NUMBER)
        s->roots->may_be_infinite |= expr_node(s->builder->graph, b)->uses & EXPR_USES_VARIABLE;
    return build_operation(s->builder, EXPR_DIVIDE, a, b);
}

static expr_id square(struct solver *s, expr_id a)
{
    return build_operation(s->builder, EXPR_MULTIPLY, a, a);
}

static expr_id square_root(struct solver *s, expr_id radicand)
{
    struct builder *b = s->builder;
    add_unique(s->roots->radicands, &s->roots->radicand_count, radicand);
    return build_call(b, FUNCTION_SQRT, build_call(b, FUNCTION_MAX, radicand, build_real(b, 0)),
                      EXPR_NONE);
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
        return op == EXPR_ADD ? b : build_operation(builder, EXPR_NEGATE, b, EXPR_NONE);
    return build_operation(builder, op, a, b);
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
            expr_id term = build_operation(builder, EXPR_MULTIPLY, a->terms[i], b->terms[j]);
            product->terms[i + j] = add_terms(builder, EXPR_ADD, product->terms[i + j], term);
        }
    }
    return true;
}

static bool is_square(const struct solver *s, const struct expr_node *node)
{
    if (node->op != EXPR_POWER)
        return node->op == EXPR_MULTIPLY && node->a == node->b;
    const struct expr_node *exponent = expr_node(s->builder->graph, node->b);
    return exponent->op == EXPR_NUMBER && exponent->number == 2;
}

static bool expand(struct solver *s, expr_id id, struct quadratic *out)
{
    struct expr_node node = *expr_node(s->builder->graph, id);
    *out = (struct quadratic){{EXPR_NONE, EXPR_NONE, EXPR_NONE}};
    if (!involves(s, id) || node.op == EXPR_VARIABLE) {
        out->terms[involves(s, id)] = involves(s, id) ? build_real(s->builder, 1) : id;
        return true;
    }
    struct quadratic a, b = *out;
    if (!may_step(s) || !expand(s, node.a, &a) || (node.b != EXPR_NONE && !expand(s, node.b, &b)))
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
        vertex = quotient(s, build_operation(b, EXPR_MULTIPLY, build_real(b, -0.5), q.terms[1]),
                          q.terms[2]);
    expr_id reach = square_root(
        s, build_operation(b, EXPR_ADD, square(s, vertex), quotient(s, rest, q.terms[2])));
    return add_root(s, build_operation(b, EXPR_SUBTRACT, vertex, reach)) &&
           add_root(s, build_operation(b, EXPR_ADD, vertex, reach));
}

/* ---- Undoing one operation at a time ---- */

static bool solve(struct solver *s, expr_id id, expr_id target);

static bool solve_for_size(struct solver *s, expr_id id, expr_id size)
{
    return solve(s, id, size) &&
           solve(s, id, build_operation(s->builder, EXPR_NEGATE, size, EXPR_NONE));
}

static bool solve_call(struct solver *s, const struct expr_node *node, expr_id target)
{
    struct builder *b = s->builder;
    expr_id own = involves(s, node->a) ? node->a : node->b;
    expr_id other = own == node->a ? node->b : node->a;
    switch (node->function) {
    case FUNCTION_MIN:
    case FUNCTION_MAX:
        return solve(s, own, target) && (!involves(s, other) || solve(s, other, target));
    case FUNCTION_ABS:
        return solve_for_size(s, own, target);
    case FUNCTION_SQRT:
        return solve(s, own, square(s, target));
    case FUNCTION_HYPOT:
        target = build_operation(b, EXPR_SUBTRACT, square(s, target), square(s, other));
        return !involves(s, other) && solve_for_size(s, own, square_root(s, target));
    case FUNCTION_EXP:
    case FUNCTION_LOG:
        s->roots->may_be_infinite = true;
        return solve(s, own,
                     build_call(b, node->function == FUNCTION_EXP ? FUNCTION_LOG : FUNCTION_EXP,
                                target, EXPR_NONE));
    default:
        return false;
    }
}

static bool solve(struct solver *s, expr_id id, expr_id target)
{
    if (!may_step(s))
        return false;
    struct builder *b = s->builder;
    struct expr_node node = *expr_node(b->graph, id);
    if (node.op == EXPR_VARIABLE)
        return add_root(s, target);
    if (node.op == EXPR_CALL)
        return solve_call(s, &node, target);
    if (is_square(s, &node))
        return solve_for_size(s, node.a, square_root(s, target));
    if (involves(s, node.a) && involves(s, node.b))
        return solve_quadratic(s, id, target);
    bool is_left = involves(s, node.a);
    expr_id own = is_left ? node.a : node.b, other = is_left ? node.b : node.a;
    switch (node.op) {
    case EXPR_NEGATE:
        return solve(s, own, build_operation(b, EXPR_NEGATE, target, EXPR_NONE));
    case EXPR_ADD:
        return solve(s, own, build_operation(b, EXPR_SUBTRACT, target, other));
    case EXPR_SUBTRACT:
        return solve(s, own, build_operation(b, is_left ? EXPR_ADD : EXPR_SUBTRACT, other, target));
    case EXPR_MULTIPLY:
        return solve(s, own, quotient(s, target, other));
    case EXPR_DIVIDE:
        return solve(s, own,
                     is_left ? build_operation(b, EXPR_MULTIPLY, target, other)
                             : quotient(s, other, target));
    default:
        return false;
    }
}

bool expr_solve(struct builder *builder, expr_id g, unsigned variable, struct expr_roots *roots)
{
    *roots = (struct expr_roots){0};
    if (builder->status != GPUQ_OK)
        return false;
    struct solver s = {builder, calloc((size_t)g + 1, sizeof(bool)), roots, MAX_STEPS};
    if (!s.involves) {
        builder->status = error_no_memory(builder->err, "a formula");
        return false;
    }
    for (expr_id id = 0; id <= g; id++) {
        const struct expr_node *node = expr_node(builder->graph, id);
        s.involves[id] = node->op == EXPR_VARIABLE && node->slot == variable;
        for (int i = 0; i < MAX_OPERANDS; i++)
            s.involves[id] |= involves(&s, operand_of(node, i));
    }
    bool is_solved = !s.involves[g] || solve(&s, g, build_real(builder, 0));
    free(s.involves);
    return is_solved && builder->status == GPUQ_OK;
}
