#include "daemon/formula/lower/complex_parts.h"

#include "daemon/formula/eval/premises.h"
#include "daemon/formula/functions/functions.h"

#include <stdlib.h>
#include <string.h>

enum {
    DEEPEST_SEARCH = 64, /* bounds the stack */
    DEEPEST_LINEAR = 5,  /* bounds the time */
};

/* Each is zero until it is known, and then 1 more than its value. */
struct part_facts {
    expr_id lean, is_negative;
    int may_vanish;
};

void parts_release(struct complex_parts *parts)
{
    free(parts->facts);
}

static bool has_failed(const struct complex_parts *parts)
{
    return parts->builder->status != GPUQ_OK;
}

static const struct expr_node *node_of(const struct complex_parts *parts, expr_id id)
{
    return expr_node(parts->builder->graph, id);
}

static struct part_facts facts_of(const struct complex_parts *parts, expr_id id)
{
    return (size_t)id < parts->capacity ? parts->facts[id] : (struct part_facts){0};
}

/* Makes room for the facts of every node so far. */
static bool reserve(struct complex_parts *parts)
{
    struct expr_graph *graph = parts->builder->graph;
    if (has_failed(parts) || graph->size <= parts->capacity)
        return !has_failed(parts);
    size_t old_bytes = parts->capacity * sizeof *parts->facts;
    size_t bytes = graph->capacity * sizeof *parts->facts;
    struct part_facts *facts = pacer_grow(&graph->pacer, parts->facts, old_bytes, bytes);
    if (!facts) {
        parts->builder->status = error_no_memory(parts->builder->err, "a formula");
        return false;
    }
    pacer_fill(&graph->pacer, facts + parts->capacity, 0, bytes - old_bytes);
    parts->facts = facts;
    parts->capacity = graph->capacity;
    return true;
}

expr_id part_lean(const struct complex_parts *parts, expr_id part)
{
    expr_id lean = facts_of(parts, part).lean;
    return lean ? lean - 1 : part;
}

static bool is_exactly(const struct complex_parts *parts, expr_id id, double value)
{
    if (id == EXPR_NONE)
        return false;
    const struct expr_node *node = node_of(parts, id);
    return expr_is_number_in(node, value, value) && node->residue == 0 && node->doubt == 0;
}

bool part_vanishes(const struct complex_parts *parts, expr_id part)
{
    return is_exactly(parts, part_lean(parts, part), 0);
}

/* ---- Where a part may be zero ---- */

/* NaN if it is not known. */
static double value_of_parameter(const struct complex_parts *parts, const struct expr_node *node)
{
    bool is_known = parts->evaluator && !(node->uses & EXPR_USES_SWEPT);
    return is_known ? premises_read(parts->evaluator, node->slot) : NAN;
}

static bool may_vanish(struct complex_parts *parts, expr_id id, unsigned depth);

/* What varies smoothly is zero only at lone points, or by a cancellation, which gives +0. */
static bool find_may_vanish(struct complex_parts *parts, const struct expr_node *node,
                            unsigned depth)
{
    bool is_smooth = node->variables && !parts->variables_are_data;
    switch (node->op) {
    case EXPR_NUMBER:
        return node->number == 0;
    case EXPR_PARAMETER:
        return !(fabs(value_of_parameter(parts, node)) > 0);
    case EXPR_VARIABLE:
        return !is_smooth;
    case EXPR_INDEX:
        return expr_is_integer(node);
    case EXPR_NEGATE:
    case EXPR_ABS:
    case EXPR_FLOAT:
    case EXPR_DIVIDE:
    case EXPR_POWER:
        return may_vanish(parts, node->a, depth);
    case EXPR_MULTIPLY:
        return may_vanish(parts, node->a, depth) || may_vanish(parts, node->b, depth);
    case EXPR_ADD:
    case EXPR_SUBTRACT:
        return !is_smooth || node->a == node->b ||
               (may_vanish(parts, node->a, depth) && may_vanish(parts, node->b, depth));
    case EXPR_WHERE:
        return may_vanish(parts, node->c, depth) ||
               (!node->is_seamless && may_vanish(parts, node->b, depth));
    case EXPR_CALL:
        if (node->function->zeros == ZEROS_NONE)
            return false;
        return !is_smooth || function_is_exact(node->function) || may_vanish(parts, node->a, depth);
    default:
        return true;
    }
}

static bool may_vanish(struct complex_parts *parts, expr_id id, unsigned depth)
{
    if (!parts->facts[id].may_vanish)
        parts->facts[id].may_vanish =
            1 + (depth == DEEPEST_SEARCH || find_may_vanish(parts, node_of(parts, id), depth + 1));
    return parts->facts[id].may_vanish - 1;
}

bool part_may_vanish(struct complex_parts *parts, expr_id part)
{
    return reserve(parts) && may_vanish(parts, part_lean(parts, part), 0);
}

/* ---- How large a part may be ---- */

static bool is_fixed(const struct expr_node *node)
{
    return !node->variables && !node->free_indices;
}

static bool is_modest(double value)
{
    return !(fabs(value) > 1e30 || (value != 0 && fabs(value) < 1e-30));
}

/* Whether it grows no faster than a modest multiple of the variables. */
static bool is_linear(const struct complex_parts *parts, expr_id id, unsigned depth)
{
    const struct expr_node *node = node_of(parts, id);
    switch (depth > DEEPEST_LINEAR ? EXPR_REDUCE : node->op) {
    case EXPR_NUMBER:
        return is_modest(node->number);
    case EXPR_PARAMETER:
        return is_modest(value_of_parameter(parts, node));
    case EXPR_VARIABLE:
    case EXPR_INDEX:
    case EXPR_ELEMENT:
        return true;
    case EXPR_CALL:
        return !is_unbounded(node->function->range);
    case EXPR_NEGATE:
    case EXPR_FLOAT:
        return is_linear(parts, node->a, depth + 1);
    case EXPR_MULTIPLY:
    case EXPR_DIVIDE:
        if (!is_fixed(node_of(parts, node->b)) &&
            !(node->op == EXPR_MULTIPLY && is_fixed(node_of(parts, node->a))))
            return false;
        /* fall through */
    case EXPR_ADD:
    case EXPR_SUBTRACT:
        return is_linear(parts, node->a, depth + 1) && is_linear(parts, node->b, depth + 1);
    default:
        return false;
    }
}

bool parts_keep_range(const struct complex_parts *parts, expr_id x, expr_id y)
{
    x = part_lean(parts, x);
    y = part_lean(parts, y);
    return parts->evaluator && !parts->variables_are_data &&
           is_fixed(node_of(parts, x)) != is_fixed(node_of(parts, y)) && is_linear(parts, x, 0) &&
           is_linear(parts, y, 0);
}

/* ---- Lean forms ---- */

static expr_id truth(struct complex_parts *parts, bool value)
{
    return build_integer(parts->builder, int128_from_i64(value));
}

static expr_id opposite(struct complex_parts *parts, expr_id id)
{
    const struct expr_node *node = node_of(parts, id);
    return node->op == EXPR_NEGATE ? node->a : build_unary(parts->builder, EXPR_NEGATE, id);
}

/* `other` times or over `unit`, if that is 1 or -1; or else EXPR_NONE. */
static expr_id without_unit(struct complex_parts *parts, expr_id other, expr_id unit)
{
    if (expr_is_integer(node_of(parts, other)))
        return EXPR_NONE;
    return is_exactly(parts, unit, 1)    ? other
           : is_exactly(parts, unit, -1) ? opposite(parts, other)
                                         : EXPR_NONE;
}

/* A condition of which one side is decided; or else EXPR_NONE. */
static expr_id decided(struct complex_parts *parts, enum expr_op op, expr_id known, expr_id other)
{
    if (node_of(parts, known)->op != EXPR_NUMBER || node_of(parts, other)->type != TYPE_BOOL)
        return EXPR_NONE;
    bool holds = node_of(parts, known)->number != 0;
    return holds == (op == EXPR_OR) ? truth(parts, holds) : other;
}

/* What the operation on lean nodes comes to without a step of its own; or else EXPR_NONE. */
static expr_id simplified(struct complex_parts *parts, const struct expr_node *node)
{
    expr_id a = node->a, b = node->b, result;
    bool a_is_zero = is_exactly(parts, a, 0), b_is_zero = is_exactly(parts, b, 0);
    switch (node->op) {
    case EXPR_NEGATE:
        return opposite(parts, a);
    case EXPR_ADD:
        return b_is_zero ? a : a_is_zero ? b : EXPR_NONE;
    case EXPR_SUBTRACT:
        return b_is_zero ? a : a_is_zero ? opposite(parts, b) : EXPR_NONE;
    case EXPR_MULTIPLY:
        if (a_is_zero || b_is_zero)
            return build_real(parts->builder, 0);
        result = without_unit(parts, a, b);
        return result != EXPR_NONE ? result : without_unit(parts, b, a);
    case EXPR_DIVIDE:
        return a_is_zero && !b_is_zero ? build_real(parts->builder, 0) : without_unit(parts, a, b);
    case EXPR_POWER:
        return b_is_zero ? build_real(parts->builder, 1) : is_exactly(parts, b, 1) ? a : EXPR_NONE;
    case EXPR_AND:
    case EXPR_OR:
        result = decided(parts, node->op, a, b);
        return result != EXPR_NONE ? result : decided(parts, node->op, b, a);
    case EXPR_WHERE:
        return b == node->c || (b_is_zero && is_exactly(parts, node->c, 0)) ? b : EXPR_NONE;
    default:
        return EXPR_NONE;
    }
}

expr_id part_build(struct complex_parts *parts, struct expr_node node)
{
    if (has_failed(parts))
        return EXPR_NONE;
    struct expr_node of_leans = node;
    for (int i = 0; i < MAX_OPERANDS; i++)
        of_leans.operands[i] = part_lean(parts, node.operands[i]);
    expr_id lean = simplified(parts, &of_leans);
    if (lean == EXPR_NONE)
        lean = build_node(parts->builder, of_leans);
    if (!part_may_vanish(parts, lean) || node_of(parts, lean)->type == TYPE_BOOL)
        return lean;

    expr_id part = build_node(parts->builder, node);
    if (!reserve(parts))
        return EXPR_NONE;
    const struct expr_node *full = node_of(parts, part);
    if (full->op == EXPR_NUMBER)
        return isnan(full->number) ? lean : part; /* as 0*inf is */
    if (node.op != EXPR_WHERE || node_of(parts, node.a)->op != EXPR_NUMBER)
        parts->facts[part].lean = lean + 1;
    return part;
}

expr_id part_signed_as(struct complex_parts *parts, expr_id condition, expr_id model, expr_id part)
{
    expr_id choice = build_where(parts->builder, condition, model, part);
    if (!reserve(parts) || node_of(parts, condition)->op == EXPR_NUMBER)
        return part;
    parts->facts[choice].lean = part_lean(parts, part) + 1;
    parts->facts[part_lean(parts, part)].may_vanish = true + 1;
    return choice;
}

/* ---- Signs ---- */

static expr_id compared_to_zero(struct complex_parts *parts, enum expr_op op, expr_id id)
{
    return build_binary(parts->builder, op, id, build_real(parts->builder, 0));
}

static expr_id joined(struct complex_parts *parts, enum expr_op op, expr_id a, expr_id b)
{
    return part_build(parts,
                      (struct expr_node){.op = op, .operands = {a, b, EXPR_NONE, EXPR_NONE}});
}

static expr_id differ(struct complex_parts *parts, expr_id a, expr_id b)
{
    if (a == b)
        return truth(parts, false);
    if (is_exactly(parts, a, 0) || is_exactly(parts, b, 0))
        return is_exactly(parts, a, 0) ? b : a;
    if (is_exactly(parts, a, 1) || is_exactly(parts, b, 1))
        return build_unary(parts->builder, EXPR_NOT, is_exactly(parts, a, 1) ? b : a);
    return build_binary(parts->builder, EXPR_NOT_EQUAL, a, b);
}

/* 1 or -1; or 0 if it is not plain to see. */
static int fixed_sign(const struct complex_parts *parts, expr_id id)
{
    const struct expr_node *node = node_of(parts, id);
    if (node->op == EXPR_NUMBER)
        return node->number < 0 ? -1 : 1;
    if (node->op == EXPR_POWER)
        return node_of(parts, node->b)->op == EXPR_NUMBER &&
               fmod(node_of(parts, node->b)->number, 2) == 0;
    return node->op == EXPR_ABS || (node->op == EXPR_MULTIPLY && node->a == node->b) ||
           (node->op == EXPR_CALL && node->function->range.lower >= 0);
}

/* Of a lean node that is zero only at lone points. It passes over the factors of a fixed sign,
 * which may underflow. */
static expr_id is_below_zero(struct complex_parts *parts, expr_id id)
{
    int sign = 1;
    while (!fixed_sign(parts, id)) {
        const struct expr_node *node = node_of(parts, id);
        bool is_product = node->op == EXPR_MULTIPLY || node->op == EXPR_DIVIDE;
        if (node->op == EXPR_NEGATE || (is_product && fixed_sign(parts, node->b))) {
            sign *= is_product ? fixed_sign(parts, node->b) : -1;
            id = node->a;
        } else if (is_product && fixed_sign(parts, node->a)) {
            sign *= fixed_sign(parts, node->a);
            id = node->b;
        } else {
            expr_id zero = build_real(parts->builder, 0);
            return build_binary(parts->builder, EXPR_LESS, sign > 0 ? id : zero,
                                sign > 0 ? zero : id);
        }
    }
    return truth(parts, sign * fixed_sign(parts, id) < 0);
}

/* Whether the function of a zero first argument is that zero. */
static bool keeps_zero(const struct expr_node *call)
{
    if (function_arity(call->function) > 1)
        return expr_calls(call, "atan2");
    double value = call->function->value.of_one(-0.0);
    return value == 0 && signbit(value);
}

static expr_id is_negative(struct complex_parts *parts, expr_id part, unsigned depth);

static expr_id sign_of_leaf(struct complex_parts *parts, expr_id id)
{
    const struct expr_node node = *node_of(parts, id);
    if (node.op == EXPR_PARAMETER && signbit(value_of_parameter(parts, &node)))
        return compared_to_zero(parts, EXPR_LESS_EQUAL, id);
    if (parts->variables_are_data && !expr_is_integer(&node)) {
        expr_id one = build_real(parts->builder, 1);
        id = build_binary(parts->builder, EXPR_ADD, id,
                          build_binary(parts->builder, EXPR_DIVIDE, one, id));
    }
    return compared_to_zero(parts, EXPR_LESS, id);
}

/* By the rules of IEEE 754. */
static expr_id find_is_negative(struct complex_parts *parts, expr_id part, unsigned depth)
{
    const struct expr_node node = *node_of(parts, part);
    expr_id lean = part_lean(parts, part);
    if (node.op == EXPR_NUMBER)
        return truth(parts, signbit(node.number));
    if (!part_may_vanish(parts, part) || fixed_sign(parts, part))
        return is_below_zero(parts, lean);
    bool follows_operands = node.op == EXPR_NEGATE || node.op == EXPR_FLOAT ||
                            (node.op >= EXPR_ADD && node.op <= EXPR_DIVIDE) ||
                            node.op == EXPR_WHERE || (node.op == EXPR_CALL && keeps_zero(&node));
    if (!follows_operands || expr_is_integer(&node) || depth == DEEPEST_SEARCH)
        return sign_of_leaf(parts, lean);
    if (node.op == EXPR_WHERE) {
        expr_id plain = is_negative(parts, node.c, depth + 1);
        expr_id then = node.is_seamless ? plain : is_negative(parts, node.b, depth + 1);
        return then == plain ? plain
                             : compared_to_zero(parts, EXPR_NOT_EQUAL,
                                                build_where(parts->builder,
                                                            part_lean(parts, node.a), then, plain));
    }

    expr_id a = is_negative(parts, node.a, depth + 1);
    if (node.op == EXPR_NEGATE || node.op == EXPR_FLOAT)
        return node.op == EXPR_FLOAT ? a : build_unary(parts->builder, EXPR_NOT, a);
    expr_id b = node.op == EXPR_CALL ? compared_to_zero(parts, EXPR_EQUAL, lean)
                                     : is_negative(parts, node.b, depth + 1);
    if (node.op == EXPR_MULTIPLY || node.op == EXPR_DIVIDE)
        return differ(parts, a, b);
    if (node.op == EXPR_SUBTRACT)
        b = build_unary(parts->builder, EXPR_NOT, b);
    expr_id is_below = compared_to_zero(parts, EXPR_LESS, lean);
    return joined(parts, EXPR_OR, is_below, joined(parts, EXPR_AND, a, b));
}

static expr_id is_negative(struct complex_parts *parts, expr_id part, unsigned depth)
{
    if (!reserve(parts))
        return EXPR_NONE;
    if (!parts->facts[part].is_negative) {
        expr_id condition = find_is_negative(parts, part, depth);
        parts->facts[part].is_negative = condition + 1;
    }
    return parts->facts[part].is_negative - 1;
}

expr_id part_is_negative(struct complex_parts *parts, expr_id part)
{
    return is_negative(parts, part, 0);
}
