/* The formula is written a second time, with the logarithm of each value's size beside it. A step
 * with an operand that is out of range takes its result from the logarithms. */
#include "daemon/formula/passes/range_loss.h"

#include "daemon/formula/functions/functions.h"
#include "daemon/formula/lower/lower.h"

#include <stdlib.h>

#define LOG_RANGE 708.0 /* derived: exp of it, and of minus it, are normal doubles */
/* What a factor up to this brings back from beyond the range is still as good as lost. */
#define MODEST_FACTOR 1e16
#define PROBE_OCTAVES 300
#define LEAST_POWER 0.01 /* derived: over those octaves a logarithm passes for the power 1/300 */

struct shadow {
    bool may_leave; /* the range of doubles */
    bool may_return;
    bool needs_log;
    expr_id value, log_size;
    expr_id has_returned; /* here or in an operand; EXPR_NONE for never */
};

struct shadower {
    struct builder *builder;
    struct shadow *of; /* by node number */
};

/* ---- Which steps matter ---- */

/* So far from 1 that a function is level, a logarithm or a power. */
struct far_law {
    double log_argument, log_size, power;
};

static struct far_law far_law_of(const struct function *function, int direction)
{
    double near = ldexp(1, direction * PROBE_OCTAVES), far = near * near;
    double log_size = log(fabs(function->value.of_one(far)));
    double power = (log_size - log(fabs(function->value.of_one(near)))) / log(near);
    return (struct far_law){log(far), log_size, power};
}

static bool has_far_laws(const struct expr_node *node)
{
    return node->op == EXPR_CALL && function_arity(node->function) == 1 &&
           !function_repeats(node->function) && !function_leaves_range(node->function);
}

static bool shrinks_far_values(struct far_law law)
{
    return law.power != 0 && fabs(law.power) < 1 - LEAST_POWER;
}

static bool is_product_loop(const struct expr_node *node)
{
    return node->op == EXPR_BINDER && node->combine == EXPR_MULTIPLY;
}

static bool is_modest(const struct shadower *s, expr_id id)
{
    const struct expr_node *node = expr_node(s->builder->graph, id);
    return node->op == EXPR_NUMBER && fabs(node->number) <= MODEST_FACTOR &&
           fabs(node->number) >= 1 / MODEST_FACTOR;
}

static bool may_return(const struct shadower *s, const struct expr_node *node)
{
    if (node->op == EXPR_MULTIPLY || node->op == EXPR_DIVIDE)
        return node->a != node->b && !is_modest(s, node->a) && !is_modest(s, node->b);
    if (expr_calls(node, "atan2"))
        return true;
    if (node->op == EXPR_POWER)
        return !is_modest(s, node->b) || fabs(expr_node(s->builder->graph, node->b)->number) < 1;
    return has_far_laws(node) && (shrinks_far_values(far_law_of(node->function, -1)) ||
                                  shrinks_far_values(far_law_of(node->function, 1)));
}

static void classify(struct shadower *s, expr_id id)
{
    const struct expr_node *node = expr_node(s->builder->graph, id);
    struct shadow *own = &s->of[id];
    if (expr_is_integer(node))
        return;
    for (int i = 0; i < MAX_OPERANDS && node->operands[i] != EXPR_NONE; i++)
        own->may_leave |= s->of[node->operands[i]].may_leave;
    own->may_return = is_product_loop(node) || (own->may_leave && may_return(s, node));
    own->may_leave |= expr_may_leave_range(node) || is_product_loop(node) || expr_is_integral(node);
}

/* Returns whether any step may bring a value back. */
static bool classify_all(struct shadower *s, const bool *reached, expr_id root)
{
    const struct expr_graph *graph = s->builder->graph;
    for (expr_id id = 0; id <= root; id++)
        if (reached[id])
            classify(s, id);
    bool has_any = false;
    for (expr_id id = root; id >= 0; id--) {
        const expr_id *operands = expr_node(graph, id)->operands;
        struct shadow *own = &s->of[id];
        has_any |= own->may_return;
        own->needs_log |= own->may_return;
        for (int i = 0; i < MAX_OPERANDS && operands[i] != EXPR_NONE; i++)
            s->of[operands[i]].needs_log |= own->needs_log && own->may_leave;
    }
    return has_any;
}

/* ---- Logarithms of sizes ---- */

static expr_id log_of_value(struct builder *builder, expr_id value)
{
    return build_call(builder, "log", build_unary(builder, EXPR_ABS, value));
}

static expr_id is_out_of_range(struct builder *builder, expr_id log_size)
{
    return build_binary(builder, EXPR_LESS, build_real(builder, LOG_RANGE),
                        build_unary(builder, EXPR_ABS, log_size));
}

static expr_id by_far_law(struct builder *builder, struct far_law law, expr_id log_argument)
{
    expr_id start = build_real(builder, law.log_argument), size = build_real(builder, law.log_size);
    if (law.power != 0 && fabs(law.power) < LEAST_POWER)
        return BUILD(builder, "c + log(a/b)", log_argument, start, size);
    return law.power == 0 ? size
                          : BUILD(builder, "c + d*(a - b)", log_argument, start, size,
                                  build_real(builder, law.power));
}

static expr_id log_of_call(struct shadower *s, const struct expr_node *call, expr_id value)
{
    struct builder *builder = s->builder;
    const struct function *function = call->function;
    const struct shadow *argument = &s->of[call->a];
    expr_id values[MAX_ARITY];
    for (unsigned i = 0; i < function_arity(function); i++)
        values[i] = s->of[call->operands[i]].value;
    if (function_leaves_range(function))
        return build_formula(builder, function->log_size, function->parameters, values);
    if (!has_far_laws(call) || !argument->may_leave)
        return log_of_value(builder, value);
    expr_id far = build_where(
        builder, build_binary(builder, EXPR_LESS, argument->log_size, build_real(builder, 0)),
        by_far_law(builder, far_law_of(function, -1), argument->log_size),
        by_far_law(builder, far_law_of(function, 1), argument->log_size));
    return build_where(builder, is_out_of_range(builder, argument->log_size), far,
                       log_of_value(builder, value));
}

/* `value` is the step's result from its operands' shadows. */
static expr_id log_of_step(struct shadower *s, expr_id id, const struct expr_node *node,
                           expr_id value)
{
    struct builder *builder = s->builder;
    if (!s->of[id].may_leave || expr_is_integral(node))
        return log_of_value(builder, value);
    const struct shadow *a = &s->of[node->a], *b = node->b == EXPR_NONE ? a : &s->of[node->b];
    if (node->op == EXPR_MULTIPLY || node->op == EXPR_DIVIDE)
        return build_binary(builder, node->op == EXPR_MULTIPLY ? EXPR_ADD : EXPR_SUBTRACT,
                            a->log_size, b->log_size);
    if (node->op == EXPR_POWER)
        return build_binary(builder, EXPR_MULTIPLY, b->value, a->log_size);
    if (node->op == EXPR_NEGATE || node->op == EXPR_ABS || node->op == EXPR_FLOAT)
        return a->log_size;
    if (node->op == EXPR_WHERE)
        return build_where(builder, a->value, b->log_size, s->of[node->c].log_size);
    if (node->op == EXPR_MIN || node->op == EXPR_MAX)
        return build_where(builder, build_binary(builder, EXPR_EQUAL, value, b->value), b->log_size,
                           a->log_size);
    if (expr_is_sum(node) || expr_calls(node, "hypot")) {
        expr_id larger = build_binary(builder, EXPR_MAX, a->log_size, b->log_size);
        return build_where(builder, is_out_of_range(builder, larger), larger,
                           log_of_value(builder, value));
    }
    if (is_product_loop(node))
        return build_sum_over(builder, *node, a->log_size);
    return node->op == EXPR_CALL ? log_of_call(s, node, value) : log_of_value(builder, value);
}

/* ---- The second formula ---- */

/* In this, EXPR_NONE is false. */
static expr_id either(struct builder *builder, expr_id one, expr_id other)
{
    return one == EXPR_NONE || one == other ? other
           : other == EXPR_NONE             ? one
                                            : build_binary(builder, EXPR_OR, one, other);
}

static expr_id is_abnormal(struct builder *builder, expr_id value)
{
    expr_id size = build_unary(builder, EXPR_ABS, value);
    return either(builder,
                  build_binary(builder, EXPR_LESS, size, build_real(builder, exp(-LOG_RANGE))),
                  build_binary(builder, EXPR_LESS, build_real(builder, exp(LOG_RANGE)), size));
}

/* An angle depends on the ratio alone, so both sides are scaled by the larger. */
static expr_id angle_of_logs(struct shadower *s, const struct expr_node *node)
{
    const struct shadow *y = &s->of[node->a], *x = &s->of[node->b];
    return BUILD(
        s->builder,
        "m = max(c, d); atan2(where(a < 0, -1, 1)*exp(c - m), where(b < 0, -1, 1)*exp(d - m))",
        y->value, x->value, y->log_size, x->log_size);
}

static void bring_back(struct shadower *s, expr_id id, const struct expr_node *node)
{
    struct builder *builder = s->builder;
    struct shadow *own = &s->of[id];
    expr_id is_spoilt = EXPR_NONE;
    /* A product of many factors may leave the range and come back by itself. */
    if (is_product_loop(node)) {
        is_spoilt = is_abnormal(builder, own->value);
        own->has_returned = either(builder, own->has_returned, is_abnormal(builder, id));
    }
    for (int i = 0; i < 2 && node->op != EXPR_BINDER && node->operands[i] != EXPR_NONE; i++) {
        expr_id operand = node->operands[i];
        if (!s->of[operand].may_leave)
            continue;
        is_spoilt = either(builder, is_spoilt, is_out_of_range(builder, s->of[operand].log_size));
        own->has_returned = either(builder, own->has_returned, is_abnormal(builder, operand));
    }
    if (expr_calls(node, "atan2")) {
        own->value = BUILD(builder, "where(a && b == b, b, c)", is_spoilt, angle_of_logs(s, node),
                           own->value);
        return;
    }
    expr_id size = build_call(builder, "exp", own->log_size);
    expr_id is_negative = build_binary(builder, EXPR_LESS, own->value, build_real(builder, 0));
    expr_id is_known = build_binary(builder, EXPR_EQUAL, size, size);
    own->value = build_where(
        builder, build_binary(builder, EXPR_AND, is_spoilt, is_known),
        build_where(builder, is_negative, build_unary(builder, EXPR_NEGATE, size), size),
        own->value);
}

static void shadow_node(struct shadower *s, expr_id id)
{
    struct builder *builder = s->builder;
    const struct expr_node node = *expr_node(builder->graph, id);
    struct expr_node copy = node;
    struct shadow *own = &s->of[id];
    own->has_returned = EXPR_NONE;
    /* An inner integral's rule sees to its own body. */
    for (int i = 0; i < MAX_OPERANDS && node.operands[i] != EXPR_NONE && !expr_is_integral(&node);
         i++) {
        copy.operands[i] = s->of[node.operands[i]].value;
        own->has_returned =
            either(builder, own->has_returned, s->of[node.operands[i]].has_returned);
    }
    own->value = own->has_returned == EXPR_NONE ? id : build_node(builder, copy);
    if (node.op == EXPR_BINDER && own->has_returned != EXPR_NONE)
        own->has_returned = build_binary(builder, EXPR_LESS, build_real(builder, 0),
                                         build_sum_over(builder, node, own->has_returned));
    if (own->needs_log)
        own->log_size = log_of_step(s, id, &node, own->value);
    if (own->may_return)
        bring_back(s, id, &node);
}

struct range_loss expr_find_range_loss(struct builder *builder, expr_id root)
{
    struct range_loss loss = {EXPR_NONE, EXPR_NONE};
    bool *reached = NULL;
    if (builder->status == GPUQ_OK)
        builder->status = graph_reach(builder->graph, &root, 1, REACH_ALL, &reached, builder->err);
    if (builder->status != GPUQ_OK)
        return loss;
    struct shadower s = {builder, calloc((size_t)root + 1, sizeof *s.of)};
    if (!s.of) {
        builder->status = error_no_memory(builder->err, "a formula");
    } else if (classify_all(&s, reached, root)) {
        for (expr_id id = 0; id <= root && builder->status == GPUQ_OK; id++)
            if (reached[id])
                shadow_node(&s, id);
        expr_id error = BUILD(builder, "where(abs(a) < inf && b == b, abs(a - b), 0.0)", root,
                              s.of[root].value);
        if (builder->status == GPUQ_OK && s.of[root].has_returned != EXPR_NONE)
            loss = (struct range_loss){error, s.of[root].has_returned};
    }
    free(s.of);
    free(reached);
    return loss;
}
