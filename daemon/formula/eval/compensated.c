#include "daemon/formula/eval/compensated.h"

#include "daemon/formula/eval/integral.h"
#include "daemon/formula/eval/real.h"
#include "daemon/formula/functions/functions.h"
#include "daemon/formula/tables/blocks.h"

#include <stdlib.h>

enum {
    MOST_MULTIPLIED_POWER = 64,
    BLOCK_ELEMENTS = 64,
};

#define SLOPE_STEP 0x1p-40L  /* of an argument: its effect stands well clear of rounding */
#define SLOPE_ERROR 0x1p-16L /* a share: rounding gives 2^-23, and the rest is for curvature */

struct compensated compensated_decimal(double value)
{
    /* Powers of ten are exact up to 1e22. */
    double scale = 1;
    for (int digits = 0; digits < 22 && fabs(value) * scale < 1e14; digits++)
        scale *= 10;
    double whole = rint(value * scale);
    double residue = scale > 1 && whole / scale == value ? fma(-value, scale, whole) / scale : 0;
    return (struct compensated){value, residue + 0.0, DBL_EPSILON * fabs(residue)};
}

static double sum_error(double a, double b)
{
    double sum = a + b, b_taken = sum - a; /* Knuth's two-sum */
    return (a - (sum - b_taken)) + (b - b_taken);
}

struct compensated compensated_settled(struct compensated a)
{
    if (a.residue == 0)
        return a;
    return (struct compensated){a.value + a.residue, sum_error(a.value, a.residue), a.doubt};
}

static double size_of(struct compensated a)
{
    return fabs(a.value + a.residue);
}

static struct compensated add(struct compensated a, struct compensated b)
{
    double own = sum_error(a.value, b.value), carried = fabs(a.residue) + fabs(b.residue);
    return (struct compensated){a.value + b.value, own + (a.residue + b.residue),
                                a.doubt + b.doubt +
                                    (carried > 0 ? DBL_EPSILON * (carried + fabs(own)) : 0)};
}

static struct compensated opposite(struct compensated a)
{
    return (struct compensated){-a.value, -a.residue, a.doubt};
}

/* An underflow leaves a doubt, so that its zero is not taken for a true one. */
static double underflow_of(double result, bool may_be_nonzero)
{
    return fabs(result) < DBL_MIN && may_be_nonzero ? DBL_TRUE_MIN : 0;
}

static bool may_be_nonzero(struct compensated a)
{
    return size_of(a) + a.doubt > 0;
}

static struct compensated multiply(struct compensated a, struct compensated b)
{
    double product = a.value * b.value, own = fma(a.value, b.value, -product);
    double first = a.residue * b.value, second = b.residue * (a.value + a.residue);
    return (struct compensated){product, own + first + second,
                                a.doubt * (size_of(b) + b.doubt) + b.doubt * size_of(a) +
                                    2 * DBL_EPSILON * (fabs(first) + fabs(second)) +
                                    underflow_of(product, may_be_nonzero(a) && may_be_nonzero(b))};
}

static struct compensated divide(struct compensated a, struct compensated b)
{
    double quotient = a.value / b.value, own = fma(-quotient, b.value, a.value);
    double carried = quotient * b.residue;
    double residue = (own + a.residue - carried) / (b.value + b.residue);
    double doubt = a.doubt + fabs(quotient + residue) * b.doubt +
                   2 * DBL_EPSILON * (fabs(own) + fabs(a.residue) + fabs(carried));
    return (struct compensated){quotient, residue,
                                doubt / size_of(b) + underflow_of(quotient, may_be_nonzero(a))};
}

/* The same number as `a`, about another value. */
static struct compensated about(double value, struct compensated a)
{
    double shift = a.value - value;
    return (struct compensated){value, shift + a.residue, a.doubt + DBL_EPSILON * fabs(shift)};
}

static struct compensated whole_power(struct compensated a, int exponent)
{
    struct compensated one = {1, 0, 0}, power = one;
    for (int i = 0; i < exponent || i < -exponent; i++)
        power = multiply(power, a);
    return exponent < 0 ? divide(one, power) : power;
}

static long double in_long_doubles(const struct expr_node *node, const long double *x)
{
    if (node->op == EXPR_POWER)
        return powl(x[0], x[1]);
    unsigned last = function_arity(node->function) - 1;
    return wide_call_at(&(struct wide_call){node->function, {x[0], x[1]}, false}, x[last]);
}

/* What a result lacks because an operand was rounded to a long double, and its doubt from that
 * operand. Its value is zero. */
static struct compensated effect_of(const struct expr_node *node, const long double *x,
                                    long double result, struct compensated operand, int which)
{
    long double lost = operand.residue - (x[which] - operand.value);
    long double blur = operand.doubt + SLOPE_ERROR * fabsl(lost);
    if (blur == 0)
        return (struct compensated){0};
    long double moved[] = {x[0], x[1], x[2]};
    long double step = copysignl(fmaxl(blur, SLOPE_STEP * fabsl(x[which])), x[which]);
    moved[which] -= step;
    long double slope = (result - in_long_doubles(node, moved)) / step;
    if (isnan(slope))
        return (struct compensated){0};
    return (struct compensated){0, lost == 0 ? 0 : (double)(slope * lost),
                                (double)(fabsl(slope) * blur)};
}

static struct compensated call(const struct expr_node *node, double value,
                               const struct compensated *operands)
{
    long double x[3], residue = 0, doubt = 0;
    for (int i = 0; i < 3; i++)
        x[i] = (long double)operands[i].value + operands[i].residue;
    long double result = in_long_doubles(node, x);
    bool is_of_order = node->op == EXPR_CALL && node->function->max_order;
    for (int i = is_of_order; i < 3; i++) {
        struct compensated effect = effect_of(node, x, result, operands[i], i);
        residue += effect.residue;
        doubt += effect.doubt;
    }
    /* As cos(0), log(1) and sqrt(4) are. */
    bool is_exact = result == value && (x[0] == 0 || x[0] == 1 || fma(value, value, 0) == x[0]);
    if (!is_exact)
        doubt += 2 * WIDE_EPSILON * fabsl(result) + underflow_of(value, true);
    return (struct compensated){value, (double)(result - value + residue), (double)doubt};
}

static struct compensated operate(const struct expr_node *node, double value,
                                  const struct compensated *operands)
{
    const struct compensated a = operands[0], b = operands[1], plain = {value, 0, 0};
    switch (node->op) {
    case EXPR_NEGATE:
    case EXPR_ABS:
    case EXPR_FLOAT:
        return (struct compensated){
            value, signbit(value) == signbit(a.value) ? a.residue : -a.residue, a.doubt};
    case EXPR_ADD:
        return add(a, b);
    case EXPR_SUBTRACT:
        return add(a, opposite(b));
    case EXPR_MULTIPLY:
        return multiply(a, b);
    case EXPR_DIVIDE:
        return divide(a, b);
    case EXPR_POWER:
        if (fabs(b.value) <= MOST_MULTIPLIED_POWER && b.value == rint(b.value))
            return about(value, whole_power(a, (int)b.value));
        return call(node, value, operands);
    case EXPR_CALL:
        return function_is_exact(node->function) ? plain : call(node, value, operands);
    case EXPR_MIN:
    case EXPR_MAX:
        return value == a.value ? a : b;
    case EXPR_WHERE:
        return operands[a.value != 0 ? 1 : 2];
    /* A choice stands as doubles make it, and a table is only as good as they are. */
    case EXPR_NOT:
    case EXPR_IS_NAN:
    case EXPR_LESS:
    case EXPR_LESS_EQUAL:
    case EXPR_EQUAL:
    case EXPR_NOT_EQUAL:
    case EXPR_AND:
    case EXPR_OR:
    case EXPR_MODULO:
    case EXPR_INTERP:
    case EXPR_ELEMENT:
    case NOT_OPERATIONS:
        break;
    }
    return plain;
}

static struct compensated plain_unless_finite(double value, struct compensated result)
{
    if (!isfinite(value + result.residue) || isnan(result.doubt))
        return (struct compensated){value, 0, 0};
    return (struct compensated){value, result.residue + 0.0, result.doubt};
}

struct compensated compensated_apply(const struct expr_node *node,
                                     const struct compensated operands[3],
                                     const struct expr_table *tables)
{
    double value =
        real_apply(node, operands[0].value, operands[1].value, operands[2].value, tables);
    return plain_unless_finite(value, operate(node, value, operands));
}

static void set_whole(void *out, double whole)
{
    *(struct compensated *)out = (struct compensated){whole, 0, 0};
}

static double get_whole(const void *number)
{
    return ((const struct compensated *)number)->value;
}

static void load(void *out, const struct expr_node *leaf, double value, void *tables)
{
    (void)tables;
    *(struct compensated *)out =
        leaf->op == EXPR_NUMBER ? compensated_of(leaf) : compensated_decimal(value);
}

static void apply(void *out, const struct expr_node *step, const void *a, const void *b,
                  const void *c, void *tables)
{
    const struct compensated operands[] = {*(const struct compensated *)a,
                                           *(const struct compensated *)b,
                                           *(const struct compensated *)c};
    *(struct compensated *)out = compensated_apply(step, operands, tables);
}

static void from_result(void *out, struct inner_result result, void *tables)
{
    (void)tables;
    *(struct compensated *)out =
        (struct compensated){result.value, 0, isfinite(result.value) ? result.error : 0};
}

static bool integrate(const struct integral_walk *walk)
{
    static const struct number_bridge bridge = {get_whole, from_result, false};
    return walk_quadrature(walk, &bridge);
}

/* ---- Long loops over data, a step at a time over a block of elements ---- */

/* A stride of 0 repeats a value from outside the loop. */
struct compensated_column {
    const struct compensated *values;
    size_t stride;
};

static void apply_to_block(const struct expr_node *step, const struct compensated_column in[3],
                           const struct expr_table *tables, size_t count, struct compensated *out)
{
    const struct compensated *a = in[0].values, *b = in[1].values, *c = in[2].values;
    for (size_t i = 0; i < count; i++, a += in[0].stride, b += in[1].stride, c += in[2].stride) {
        if (step->op == EXPR_ELEMENT)
            out[i] = (struct compensated){table_element(&tables[step->slot], a->value), 0, 0};
        else if (step->op == EXPR_ADD)
            out[i] = plain_unless_finite(a->value + b->value, add(*a, *b));
        else if (step->op == EXPR_SUBTRACT)
            out[i] = plain_unless_finite(a->value - b->value, add(*a, opposite(*b)));
        else if (step->op == EXPR_MULTIPLY)
            out[i] = plain_unless_finite(a->value * b->value, multiply(*a, *b));
        else if (step->op == EXPR_POWER && b->value == 2)
            out[i] = plain_unless_finite(a->value * a->value, multiply(*a, *a));
        else
            out[i] = compensated_apply(step, (const struct compensated[]){*a, *b, *c}, tables);
    }
}

static struct compensated fold_block(const struct expr_node *closing, struct compensated total,
                                     struct compensated_column terms, size_t count)
{
    const struct compensated *term = terms.values;
    for (size_t i = 0; i < count; i++, term += terms.stride) {
        if (closing->op == EXPR_ADD)
            total = plain_unless_finite(total.value + term->value, add(total, *term));
        else if (!(closing->op == EXPR_MIN ? total.value < term->value : total.value > term->value))
            total = compensated_apply(closing, (const struct compensated[3]){total, *term}, NULL);
    }
    return total;
}

static struct compensated_column column_of(const struct integral_walk *walk, expr_id step,
                                           const struct compensated *block)
{
    if (step < walk->opening)
        return (struct compensated_column){walk_value(walk->kind, walk->evaluator, step), 0};
    return (struct compensated_column){block + (size_t)(step - walk->opening) * BLOCK_ELEMENTS, 1};
}

static bool fold_data(const struct integral_walk *walk)
{
    const struct expr_node *steps = walk->program->steps, *opening = &steps[walk->opening];
    size_t first = (size_t)get_whole(walk_value(walk->kind, walk->evaluator, opening->b)),
           end = (size_t)get_whole(walk_value(walk->kind, walk->evaluator, opening->c)) + 1,
           step_count = (size_t)(opening->d - walk->opening);
    struct compensated *block =
        blocks_suit(walk, end - first) ? malloc(step_count * BLOCK_ELEMENTS * sizeof *block) : NULL;
    if (!block)
        return false; /* and the walker takes the loop */
    const struct expr_node *closing = &steps[opening->d];
    const struct expr_graph *graph = walk->evaluator->graph;
    struct compensated total = {expr_identity_of(closing->op), 0, 0};
    for (; first < end && !pacer_has_failed(&graph->pacer); first += BLOCK_ELEMENTS) {
        size_t count = end - first < BLOCK_ELEMENTS ? end - first : BLOCK_ELEMENTS;
        for (size_t i = 0; i < count; i++)
            set_whole(&block[i], (double)(first + i));
        for (size_t at = 1; at < step_count; at++) {
            const struct expr_node *step = opening + at;
            const struct compensated_column in[] = {column_of(walk, step->a, block),
                                                    column_of(walk, step->b, block),
                                                    column_of(walk, step->c, block)};
            apply_to_block(step, in, walk->point, count, block + at * BLOCK_ELEMENTS);
            graph_pace(graph, count * (size_t)(walk->kind->cost + walk->program->costliest_step));
        }
        total = fold_block(closing, total, column_of(walk, closing->b, block), count);
    }
    free(block);
    *(struct compensated *)walk_value(walk->kind, walk->evaluator, opening->d) = total;
    return first >= end;
}

struct compensated evaluate_compensated(struct evaluator *evaluator, expr_id root)
{
    static const struct number_kind compensated = {
        sizeof(struct compensated), 10, set_whole, get_whole, load, apply, integrate, fold_data};
    const struct expr_node *node = expr_node(evaluator->graph, root);
    struct compensated leaf = {NAN, 0, 0};
    if (node->op == EXPR_NUMBER || node->op == EXPR_PARAMETER) {
        walk_leaf(&compensated, evaluator, &leaf, node, NULL);
        return leaf;
    }
    const struct compensated *value =
        walk_formula(&compensated, evaluator, root, (void *)evaluator->tables);
    return value ? *value : leaf;
}
