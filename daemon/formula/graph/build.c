/* Making nodes: what each depends on, whether it is an integer, and folding. But for e^x, nothing
 * is rewritten in a way that would change an IEEE result, so there is no algebra here. */
#include "daemon/formula/graph/graph.h"

#include <math.h>

static unsigned operand_count(const struct expr_node *node)
{
    switch (node->op) {
    case EXPR_NUMBER:
    case EXPR_VARIABLE:
    case EXPR_PARAMETER:
    case EXPR_INDEX:
        return 0;
    case EXPR_NEGATE:
    case EXPR_NOT:
    case EXPR_INTERP:
    case EXPR_PICK:
        return 1;
    case EXPR_CALL:
        return expr_functions[node->function].arity;
    case EXPR_WHERE:
    case EXPR_SUM_LOOP:
    case EXPR_PRODUCT_LOOP:
        return 3;
    case EXPR_REDUCE:
        return 4;
    default:
        return 2;
    }
}

/* Stands for an absent operand: a constant that is no integer. */
static const struct expr_node absent = {.op = EXPR_NUMBER};

static const struct expr_node *operand(const struct expr_graph *graph, expr_id id)
{
    return id == EXPR_NONE ? &absent : expr_node(graph, id);
}

static unsigned own_uses(const struct expr_graph *graph, const struct expr_node *node)
{
    switch (node->op == EXPR_PICK ? graph->picks[node->slot].kind : node->op) {
    case EXPR_VARIABLE:
        return EXPR_USES_VARIABLE;
    case EXPR_PARAMETER:
    case EXPR_INTERP: /* a table, like a parameter, comes with the request */
        return EXPR_USES_PARAMETER;
    default:
        return 0;
    }
}

static void find_dependencies(const struct expr_graph *graph, struct expr_node *node)
{
    const struct expr_node *a = operand(graph, node->a), *b = operand(graph, node->b),
                           *c = operand(graph, node->c);
    node->free_indices =
        a->free_indices | b->free_indices | c->free_indices | operand(graph, node->d)->free_indices;
    if (node->op == EXPR_INDEX)
        node->free_indices = 1U << node->slot;
    if (is_loop(node))
        node->free_indices &= ~(1U << node->slot);

    unsigned inherited = (a->uses | b->uses | c->uses) & ~(unsigned)EXPR_USES_INDEX;
    node->uses = node->op == EXPR_REDUCE ? EXPR_USES_REDUCER : inherited | own_uses(graph, node);
    if (node->free_indices)
        node->uses |= EXPR_USES_INDEX;
}

/* Bounds on an integer's size are NaN for what is no integer, which arithmetic passes on. */
static double bound_of(const struct expr_node *node)
{
    return node->is_integer ? node->bound : NAN;
}

static double larger(double a, double b)
{
    return expr_function_value(FUNCTION_MAX, a, b);
}

static double reducer_bound(const struct expr_node *node, double element)
{
    switch (node->reducer) {
    case REDUCER_SUM:
        return element * 0x1p64;
    case REDUCER_MIN:
    case REDUCER_MAX:
        return element;
    case REDUCER_ARGMIN:
    case REDUCER_ARGMAX:
    case REDUCER_COUNT:
        return 0x1p63;
    case REDUCER_ANY:
    case REDUCER_ALL:
        return 1;
    default:
        return NAN;
    }
}

static double remainder_bound(const struct expr_node *dividend, const struct expr_node *divisor)
{
    if (!dividend->is_integer)
        return NAN;
    /* Only the wide arithmetic can report a zero divisor. */
    bool may_be_zero = divisor->op != EXPR_NUMBER || divisor->number == 0;
    return larger(bound_of(divisor), may_be_zero ? 0x1p53 : 0);
}

static double integer_bound(const struct expr_graph *graph, const struct expr_node *node)
{
    double a = bound_of(operand(graph, node->a)), b = bound_of(operand(graph, node->b));
    switch (node->op) {
    case EXPR_NUMBER:
        return node->is_integer ? fabs(node->number) : NAN;
    case EXPR_VARIABLE:
        return node->bits ? ldexp(1, (int)node->bits) : NAN;
    case EXPR_INDEX:
        return node->number;
    case EXPR_NEGATE:
        return a;
    case EXPR_ADD:
    case EXPR_SUBTRACT:
        return a + b;
    case EXPR_MULTIPLY:
        return a * b;
    case EXPR_MODULO:
        return remainder_bound(operand(graph, node->a), operand(graph, node->b));
    case EXPR_WHERE:
        return larger(b, bound_of(operand(graph, node->c)));
    case EXPR_SUM_LOOP:
        return a * node->number;
    case EXPR_PRODUCT_LOOP:
        return isnan(a) ? a : pow(fmax(a, 1), node->number);
    case EXPR_REDUCE:
        return reducer_bound(node, a);
    default:
        if (is_call(node, FUNCTION_MIN) || is_call(node, FUNCTION_MAX))
            return larger(a, b);
        return is_call(node, FUNCTION_ABS) ? a : is_truth(node) ? 1 : NAN;
    }
}

static unsigned bits_for(double bound)
{
    if (bound == 0x1p53) /* which may be 2^53 + 1, rounded */
        return 54;
    return bound > 2 ? (unsigned)ilogb(nextafter(bound, 0)) + 1 : 1;
}

static void find_type(const struct expr_graph *graph, struct expr_node *node)
{
    double bound = integer_bound(graph, node);
    /* The k^20 of a series is no data to keep exact, and must not fail as an overflow. */
    bool is_series_term = node->free_indices && !(node->uses & EXPR_USES_VARIABLE);
    node->is_integer = !isnan(bound) && !(is_series_term && bound >= 0x1p53);
    node->bound = node->is_integer ? fmin(bound, 0x1p200) : 0;
    node->bits = node->is_integer ? bits_for(node->bound) : 0;
}

static bool exact_power(struct int128 base, double exponent, struct int128 *out)
{
    if (exponent < 0 || exponent > 127)
        return false;
    int overflow = 0;
    *out = int128_from_i64(1);
    for (int i = 0; i < (int)exponent; i++)
        *out = int128_multiply(*out, base, &overflow);
    return !overflow;
}

static bool exact_call(const struct expr_node *node, struct int128 a, struct int128 b,
                       struct int128 *out)
{
    if (is_call(node, FUNCTION_ABS)) {
        *out = int128_negate_if(a.high < 0, a);
        return out->high >= 0;
    }
    *out = int128_less(a, b) == is_call(node, FUNCTION_MIN) ? a : b;
    return is_call(node, FUNCTION_MIN) || is_call(node, FUNCTION_MAX);
}

/* False where integers give no integer, or one beyond 128 bits. */
static bool exact_value(const struct expr_node *node, struct int128 a, struct int128 b,
                        struct int128 *out)
{
    int overflow = 0;
    switch (node->op) {
    case EXPR_NEGATE:
        *out = int128_subtract(int128_from_i64(0), a, &overflow);
        break;
    case EXPR_ADD:
        *out = int128_add(a, b, &overflow);
        break;
    case EXPR_SUBTRACT:
        *out = int128_subtract(a, b, &overflow);
        break;
    case EXPR_MULTIPLY:
        *out = int128_multiply(a, b, &overflow);
        break;
    case EXPR_MODULO:
        *out = int128_modulo(a, b, &overflow);
        break;
    case EXPR_POWER:
        return exact_power(a, int128_to_double(b), out);
    case EXPR_LESS:
    case EXPR_LESS_EQUAL:
        *out = int128_from_i64(node->op == EXPR_LESS ? int128_less(a, b) : !int128_less(b, a));
        break;
    case EXPR_EQUAL:
    case EXPR_NOT_EQUAL:
        *out = int128_from_i64(int128_equal(a, b) == (node->op == EXPR_EQUAL));
        break;
    default:
        return exact_call(node, a, b, out);
    }
    return !overflow;
}

/* The number that an operation on numbers gives. */
static struct expr_node folded(const struct expr_node *node, const struct expr_node *a,
                               const struct expr_node *b)
{
    struct expr_node result = {.op = EXPR_NUMBER};
    result.number = expr_apply(node, a->number, b->number, 0);
    struct int128 exact;
    if (a->is_integer && (b == &absent || b->is_integer) &&
        exact_value(node, a->exact, b->exact, &exact)) {
        result.is_integer = true;
        result.exact = exact;
        if (int128_to_double(exact) != result.number) /* or else a zero keeps its sign */
            result.number = int128_to_double(exact);
    } else if (is_truth(node)) {
        result.is_integer = true;
        result.exact = int128_from_i64(result.number != 0);
    }
    return result;
}

/* A square of an integer is exact as x*x is, and so is any higher power that cannot overflow. */
static bool stays_integer(const struct expr_node *base, const struct expr_node *exponent)
{
    return base->is_integer && exponent->op == EXPR_NUMBER && exponent->is_integer &&
           exponent->number >= 1 && (base->uses & (EXPR_USES_VARIABLE | EXPR_USES_REDUCER)) &&
           (exponent->number <= 2 || exponent->number * base->bits <= MAX_SAFE_INTEGER_BITS);
}

static expr_id build_integer_power(struct builder *builder, expr_id base, unsigned exponent)
{
    if (exponent == 1)
        return base;
    expr_id half = build_integer_power(builder, base, exponent / 2);
    expr_id square = build_operation(builder, EXPR_MULTIPLY, half, half);
    return exponent % 2 ? build_operation(builder, EXPR_MULTIPLY, square, base) : square;
}

expr_id build_node(struct builder *builder, struct expr_node node)
{
    if (builder->status != GPUQ_OK)
        return EXPR_NONE;
    for (int i = (int)operand_count(&node); i < MAX_OPERANDS; i++)
        *operand_place(&node, i) = EXPR_NONE;

    const struct expr_node *a = operand(builder->graph, node.a);
    const struct expr_node *b = operand(builder->graph, node.b);
    if (node.op == EXPR_WHERE && a->op == EXPR_NUMBER)
        return a->number != 0 ? node.b : node.c;
    /* A power of the rounded constant would be off by about x/4 ulps. */
    if (node.op == EXPR_POWER && a->op == EXPR_NUMBER && a->number == M_E)
        return build_call(builder, FUNCTION_EXP, node.b, EXPR_NONE);
    if (node.op >= EXPR_NEGATE && node.op <= EXPR_CALL && a->op == EXPR_NUMBER &&
        b->op == EXPR_NUMBER)
        return build_node(builder, folded(&node, a, b));
    if (node.op == EXPR_POWER && stays_integer(a, b))
        return build_integer_power(builder, node.a, (unsigned)b->number);

    find_dependencies(builder->graph, &node);
    find_type(builder->graph, &node);
    expr_id id = EXPR_NONE;
    builder->status = graph_intern(builder->graph, &node, &id, builder->err);
    return id;
}

expr_id build_operation(struct builder *builder, enum expr_op op, expr_id a, expr_id b)
{
    return build_node(builder, (struct expr_node){.op = op, .a = a, .b = b});
}

expr_id build_call(struct builder *builder, enum expr_function function, expr_id a, expr_id b)
{
    return build_node(builder,
                      (struct expr_node){.op = EXPR_CALL, .function = function, .a = a, .b = b});
}

expr_id build_real(struct builder *builder, double value)
{
    return build_node(builder, (struct expr_node){.op = EXPR_NUMBER, .number = value});
}

expr_id build_integer(struct builder *builder, struct int128 value)
{
    return build_node(builder, (struct expr_node){.op = EXPR_NUMBER,
                                                  .number = int128_to_double(value),
                                                  .is_integer = true,
                                                  .exact = value});
}

gpuq_status expr_add(struct expr_graph *graph, const struct expr_node *node, expr_id *out,
                     gpuq_error *err)
{
    struct builder builder = {.graph = graph, .err = err};
    expr_id id = build_node(&builder, (struct expr_node){.op = node->op,
                                                         .a = node->a,
                                                         .b = node->b,
                                                         .c = node->c,
                                                         .d = node->d,
                                                         .number = node->number,
                                                         .slot = node->slot,
                                                         .function = node->function});
    if (builder.status == GPUQ_OK)
        *out = id;
    return builder.status;
}
