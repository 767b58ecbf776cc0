#include "daemon/formula/passes/linear.h"

#include "daemon/formula/functions/functions.h"
#include "daemon/formula/lower/lower.h"

enum {
    MOST_VISITS = 4 * MOST_SUMMANDS
};

/* What a long chain of compensated arithmetic may lose, as a share. Tuned. */
#define ARITHMETIC_DOUBT 1e-28
/* A function of two constants' sum keeps 19 digits, and so 13 of one this much smaller. */
#define SLIGHT_SHARE 1e-6

struct linear_reader {
    struct algebra *algebra;
    struct linear *sum;
    unsigned visits;
    expr_id slight; /* the sum of constants that are slight beside the others */
};

struct expr_node algebra_node(const struct algebra *algebra, expr_id id)
{
    return id == EXPR_NONE ? (struct expr_node){.op = EXPR_NUMBER}
                           : *expr_node(algebra->builder.graph, id);
}

static double value_of(struct evaluator *evaluator, expr_id constant)
{
    if (constant == EXPR_NONE)
        return 0;
    struct compensated found = evaluate_compensated(evaluator, constant);
    return found.value + found.residue;
}

double algebra_value(struct algebra *algebra, expr_id constant)
{
    return value_of(algebra->evaluator, constant);
}

static int ask(struct algebra *algebra, int (*test)(struct evaluator *, struct premise *),
               expr_id a, expr_id b, double number)
{
    return premise_ask(algebra->evaluator, &(struct premise){test, a, b, .number = number});
}

static int test_class(struct evaluator *evaluator, struct premise *p)
{
    return fpclassify(value_of(evaluator, p->a));
}

int algebra_classify(struct algebra *algebra, expr_id constant)
{
    return ask(algebra, test_class, constant, EXPR_NONE, 0);
}

static int test_rounding(struct evaluator *evaluator, struct premise *p)
{
    return value_of(evaluator, p->a) == value_of(evaluator, p->b) + p->number;
}

bool algebra_rounds_to(struct algebra *algebra, expr_id constant, double value)
{
    return ask(algebra, test_rounding, constant, EXPR_NONE, value);
}

bool algebra_round_alike(struct algebra *algebra, expr_id a, expr_id b)
{
    return ask(algebra, test_rounding, a, b, 0);
}

static int test_size(struct evaluator *evaluator, struct premise *p)
{
    return fabs(value_of(evaluator, p->a)) < p->number * fabs(value_of(evaluator, p->b));
}

bool algebra_is_below(struct algebra *algebra, expr_id a, double share, expr_id b)
{
    return ask(algebra, test_size, a, b, share);
}

/* A function's doubt is too wide to pass for zero, but the same call made twice cancels to the last
 * bit of its residue. */
static bool are_equal(struct compensated a, struct compensated b)
{
    double gap = (a.value - b.value) + (a.residue - b.residue), doubt = a.doubt + b.doubt;
    return (gap == 0 && a.residue != 0) ||
           (fabs(gap) <= 2 * doubt && doubt <= ARITHMETIC_DOUBT * fabs(a.value));
}

/* Whether a is `number` times b, or without b, that number. */
static int test_equality(struct evaluator *evaluator, struct premise *p)
{
    struct compensated second =
        p->b == EXPR_NONE ? (struct compensated){1, 0, 0} : evaluate_compensated(evaluator, p->b);
    second.value *= p->number;
    second.residue *= p->number;
    return are_equal(evaluate_compensated(evaluator, p->a), second);
}

bool algebra_are_equal(struct algebra *algebra, expr_id a, expr_id b, double sign)
{
    return a != EXPR_NONE && b != EXPR_NONE && ask(algebra, test_equality, a, b, sign);
}

bool algebra_is(struct algebra *algebra, expr_id constant, double value)
{
    return constant == EXPR_NONE || ask(algebra, test_equality, constant, EXPR_NONE, value);
}

expr_id algebra_add(struct algebra *algebra, expr_id a, expr_id b)
{
    return algebra_are_equal(algebra, a, b, -1) ? build_real(&algebra->builder, 0)
                                                : build_binary(&algebra->builder, EXPR_ADD, a, b);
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
    expr_id total = algebra_add(r->algebra, a, b);
    r->sum->has_cancelled |= algebra_is_below(r->algebra, total, CANCELLED_SHARE, b);
    return total;
}

static int test_slightness(struct evaluator *evaluator, struct premise *p)
{
    double size = fabs(value_of(evaluator, p->a)), other = value_of(evaluator, p->b);
    return size > 0 && isfinite(other) && size < SLIGHT_SHARE * fabs(other);
}

static bool is_slight(struct algebra *algebra, expr_id constant, expr_id beside)
{
    return !is_number(algebra, constant, 0) && !is_number(algebra, beside, 0) &&
           ask(algebra, test_slightness, constant, beside, 0);
}

static void take_constant(struct linear_reader *r, expr_id constant)
{
    expr_id *total = &r->sum->constant;
    if (is_slight(r->algebra, constant, *total)) {
        r->slight = add_constants(r, r->slight, constant);
    } else if (is_slight(r->algebra, *total, constant)) {
        r->slight = add_constants(r, r->slight, *total);
        *total = constant;
    } else {
        *total = add_constants(r, *total, constant);
    }
}

static bool add_summand(struct linear_reader *r, expr_id factor, expr_id node)
{
    struct linear *sum = r->sum;
    for (struct summand *old = sum->items; old < sum->items + sum->count; old++) {
        if (old->node != node)
            continue;
        old->factor = add_constants(r, old->factor, factor);
        if (algebra_is(r->algebra, old->factor, 0))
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
        take_constant(r, algebra_times(algebra, factor, id));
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
    struct linear_reader reader = {algebra, out, 0, out->constant};
    expr_id one = build_real(&algebra->builder, 1);
    bool is_read = read(&reader, one, root);
    if (is_slight(algebra, reader.slight, out->constant))
        is_read = is_read && add_summand(&reader, reader.slight, one);
    else if (!is_number(algebra, reader.slight, 0))
        out->constant = add_constants(&reader, out->constant, reader.slight);
    return is_read && algebra->builder.status == GPUQ_OK;
}

bool linear_read_gap_of_squares(struct algebra *algebra, expr_id root, expr_id other,
                                struct linear *out)
{
    const struct expr_node first = algebra_node(algebra, root),
                           second = algebra_node(algebra, other);
    const char *const gaps[] = {"a - b^2", "a - b*b"};
    for (size_t i = 0; i < COUNT_OF(gaps) && expr_calls(&first, "sqrt"); i++) {
        expr_id gap = expr_calls(&second, "sqrt")
                          ? build_binary(&algebra->builder, EXPR_SUBTRACT, first.a, second.a)
                          : BUILD(&algebra->builder, gaps[i], first.a, other);
        if (linear_read(algebra, gap, out) && out->has_cancelled)
            return true;
    }
    return false;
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
    return algebra_is(algebra, sum->constant, 0)
               ? total
               : build_binary(builder, EXPR_ADD, total, sum->constant);
}
