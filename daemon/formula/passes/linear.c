#include "daemon/formula/passes/linear.h"

enum {
    MOST_VISITS = 4 * MOST_SUMMANDS
};

struct linear_reader {
    struct algebra *algebra;
    struct linear *sum;
    unsigned visits;
};

struct expr_node algebra_node(const struct algebra *algebra, expr_id id)
{
    return id == EXPR_NONE ? (struct expr_node){.op = EXPR_NUMBER}
                           : *expr_node(algebra->builder.graph, id);
}

double algebra_value(struct algebra *algebra, expr_id constant)
{
    if (constant == EXPR_NONE)
        return 0;
    struct compensated found = evaluate_compensated(algebra->evaluator, constant);
    double value = found.value + found.residue;
    return fabs(value) <= 2 * found.doubt ? 0 : value;
}

static bool is_number(const struct algebra *algebra, expr_id id, double value)
{
    struct expr_node node = algebra_node(algebra, id);
    return expr_is_number_in(&node, value, value) && node.residue == 0 && node.doubt == 0;
}

expr_id algebra_times(struct algebra *algebra, expr_id factor, expr_id node)
{
    if (is_number(algebra, factor, 1))
        return node;
    if (is_number(algebra, factor, -1))
        return build_unary(&algebra->builder, EXPR_NEGATE, node);
    return build_binary(&algebra->builder, EXPR_MULTIPLY, factor, node);
}

expr_id algebra_choose(struct algebra *algebra, expr_id condition, expr_id better, expr_id plain)
{
    return build_node(&algebra->builder, (struct expr_node){.op = EXPR_WHERE,
                                                            .operands = {condition, better, plain},
                                                            .is_seamless = true});
}

static expr_id add_constants(struct linear_reader *r, expr_id a, expr_id b)
{
    if (is_number(r->algebra, a, 0))
        return b;
    expr_id total = build_binary(&r->algebra->builder, EXPR_ADD, a, b);
    r->sum->has_cancelled |= fabs(algebra_value(r->algebra, total)) <
                             CANCELLED_SHARE * fabs(algebra_value(r->algebra, b));
    return total;
}

static bool add_summand(struct linear_reader *r, expr_id factor, expr_id node)
{
    struct linear *sum = r->sum;
    for (struct summand *old = sum->items; old < sum->items + sum->count; old++) {
        if (old->node != node)
            continue;
        old->factor = add_constants(r, old->factor, factor);
        if (algebra_value(r->algebra, old->factor) == 0)
            *old = sum->items[--sum->count];
        return true;
    }
    if (sum->count == MOST_SUMMANDS)
        return false;
    sum->items[sum->count++] = (struct summand){factor, node};
    return true;
}

static bool is_constant(const struct algebra *algebra, expr_id id)
{
    struct expr_node node = algebra_node(algebra, id);
    return expr_is_constant(&node);
}

/* x - c is exact near c, which 3x - 3c would not be. */
static bool is_offset_variable(const struct algebra *algebra, const struct expr_node *sum)
{
    bool is_left = is_constant(algebra, sum->b);
    return (is_left || is_constant(algebra, sum->a)) &&
           algebra_node(algebra, is_left ? sum->a : sum->b).op == EXPR_VARIABLE;
}

static bool read(struct linear_reader *r, expr_id factor, expr_id id)
{
    struct algebra *algebra = r->algebra;
    struct builder *builder = &algebra->builder;
    struct expr_node node = algebra_node(algebra, id);
    if (r->visits++ == MOST_VISITS)
        return false;
    if (expr_is_constant(&node)) {
        r->sum->constant = add_constants(r, r->sum->constant, algebra_times(algebra, factor, id));
        return true;
    }
    bool is_scaled = !is_number(algebra, factor, 1) && !is_number(algebra, factor, -1);
    if (expr_is_sum(&node) && !(is_scaled && is_offset_variable(algebra, &node)))
        return read(r, factor, node.a) &&
               read(r, node.op == EXPR_ADD ? factor : build_unary(builder, EXPR_NEGATE, factor),
                    node.b);
    if (node.op == EXPR_NEGATE)
        return read(r, build_unary(builder, EXPR_NEGATE, factor), node.a);
    if (node.op == EXPR_MULTIPLY && is_constant(algebra, node.a))
        return read(r, algebra_times(algebra, factor, node.a), node.b);
    if ((node.op == EXPR_MULTIPLY || node.op == EXPR_DIVIDE) && is_constant(algebra, node.b))
        return read(r, build_binary(builder, node.op, factor, node.b), node.a);
    return add_summand(r, factor, id);
}

bool linear_read(struct algebra *algebra, expr_id root, struct linear *out)
{
    out->constant = build_real(&algebra->builder, 0);
    out->count = 0;
    out->has_cancelled = false;
    struct linear_reader reader = {algebra, out, 0};
    return read(&reader, build_real(&algebra->builder, 1), root) &&
           algebra->builder.status == GPUQ_OK;
}

expr_id linear_build(struct algebra *algebra, const struct linear *sum)
{
    struct builder *builder = &algebra->builder;
    if (sum->count == 0)
        return sum->constant;
    expr_id total = algebra_times(algebra, sum->items[0].factor, sum->items[0].node);
    for (const struct summand *item = sum->items + 1; item < sum->items + sum->count; item++)
        total = is_number(algebra, item->factor, -1)
                    ? build_binary(builder, EXPR_SUBTRACT, total, item->node)
                    : build_binary(builder, EXPR_ADD, total,
                                   algebra_times(algebra, item->factor, item->node));
    return algebra_value(algebra, sum->constant) == 0
               ? total
               : build_binary(builder, EXPR_ADD, total, sum->constant);
}
