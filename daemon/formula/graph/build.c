/* Making nodes: what each depends on, its type, and folding. But for e^x, nothing is rewritten in a
 * way that would change an IEEE result, so there is no algebra here. */
#include "daemon/formula/graph/build.h"

#include "daemon/formula/eval/compensated.h"
#include "daemon/formula/eval/exact.h"
#include "daemon/formula/functions/functions.h"
#include "daemon/formula/graph/schedule.h"
#include "daemon/formula/passes/features.h"

#include <stdlib.h>

enum {
    FOLDING_WORK = 30 /* times that of the same operation on doubles */
};

static unsigned operand_count(const struct expr_node *node)
{
    if (node->op <= EXPR_PARAMETER || node->op == EXPR_INDEX)
        return 0;
    if (node->op <= EXPR_IS_NAN || node->op == EXPR_ELEMENT || node->op == EXPR_PICK)
        return 1;
    if (node->op == EXPR_INTERP)
        return node->axes;
    if (expr_is_integral(node))
        return 4;
    if (node->op >= EXPR_WATCH)
        return 2;
    if (node->op == EXPR_CALL)
        return function_arity(node->function);
    return node->op < EXPR_WHERE ? 2 : node->op == EXPR_REDUCE ? 4 : 3;
}

static const struct expr_node *operand(const struct expr_graph *graph, expr_id id)
{
    static const struct expr_node absent = {.op = EXPR_NUMBER, .type = TYPE_INTEGER};
    return id == EXPR_NONE ? &absent : expr_node(graph, id);
}

static bool gives_truth(const struct expr_node *node)
{
    return node->op >= EXPR_NOT && node->op <= EXPR_OR;
}

static void find_dependencies(const struct expr_graph *graph, struct expr_node *node)
{
    node->uses = node->op == EXPR_PARAMETER ? node->uses | EXPR_USES_PARAMETER : 0;
    node->free_indices = node->op == EXPR_INDEX ? 1U << node->slot : 0;
    node->variables = node->op == EXPR_VARIABLE ? 1ULL << (node->slot < 63 ? node->slot : 63) : 0;
    node->nesting = 0;
    if (node->binds == BINDS_INTEGRAL)
        node->uses |= EXPR_USES_INTEGRAL;
    for (int i = 0; i < MAX_OPERANDS; i++) {
        const struct expr_node *its = operand(graph, node->operands[i]);
        /* What depends on no index is computed outside every loop. */
        int nesting = (its->free_indices ? its->nesting : 0) + (i == 0 && expr_is_integral(node));
        node->nesting = nesting > node->nesting ? (uint8_t)nesting : node->nesting;
        node->uses |= its->uses;
        node->free_indices |= its->free_indices;
        node->variables |= its->variables;
    }
    if (node->op == EXPR_BINDER) {
        node->uses |= EXPR_USES_BINDER;
        node->free_indices &= ~(1U << node->slot);
    }
    /* A table and a tolerance come with the request, as a parameter does. A tag must not be taken
     * for a constant. */
    if (expr_reads_table(node) || expr_is_integral(node) || expr_is_tag(node))
        node->uses |= EXPR_USES_PARAMETER;
    if (node->op == EXPR_PICK) {
        node->uses |= graph->picks[node->slot].uses;
        node->variables |= graph->picks[node->slot].variables;
    }
    if (node->op == EXPR_BINDER || expr_node_cost(graph, node) >= DIVISION_COST)
        node->uses |= EXPR_USES_COSTLY;
    if (node->op == EXPR_REDUCE) {
        node->uses = EXPR_USES_REDUCER;
        node->variables = 0;
    }
    bool repeats =
        node->op == EXPR_MODULO || (node->op == EXPR_CALL && function_repeats(node->function));
    if (node->variables)
        node->uses |= EXPR_USES_VARIABLE | (repeats ? EXPR_USES_PERIODIC : 0);
}

/* Bounds on an integer's size are NaN for what is no integer, which arithmetic passes on. */
static double bound_of(const struct expr_node *node)
{
    return expr_is_integer(node) ? node->bound : NAN;
}

static double larger(double a, double b)
{
    return a > b || isnan(a) ? a : b;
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
    if (!expr_is_integer(dividend))
        return NAN;
    /* Only int128 arithmetic can report a zero divisor. */
    bool may_be_zero = divisor->op != EXPR_NUMBER || divisor->number == 0;
    return larger(bound_of(divisor), may_be_zero ? 0x1p53 : 0);
}

static double integer_bound(const struct expr_graph *graph, const struct expr_node *node)
{
    double a = bound_of(operand(graph, node->a)), b = bound_of(operand(graph, node->b));
    switch (node->op) {
    case EXPR_NUMBER:
        return expr_is_integer(node) ? fabs(node->number) : NAN;
    case EXPR_VARIABLE:
        return node->bits ? ldexp(1, (int)node->bits) : NAN;
    case EXPR_INDEX:
        return node->binds == BINDS_INTEGRAL ? NAN : node->number;
    case EXPR_NEGATE:
    case EXPR_ABS:
        return a;
    case EXPR_ADD:
    case EXPR_SUBTRACT:
        return a + b;
    case EXPR_MULTIPLY:
        return a * b;
    case EXPR_MODULO:
        return remainder_bound(operand(graph, node->a), operand(graph, node->b));
    case EXPR_MIN:
    case EXPR_MAX:
        return larger(a, b);
    case EXPR_WHERE:
        return larger(b, bound_of(operand(graph, node->c)));
    case EXPR_BINDER:
        if (node->binds != BINDS_TURNS || node->combine == EXPR_MIN || node->combine == EXPR_MAX)
            return NAN; /* an empty loop's extreme is infinite */
        return node->combine == EXPR_ADD || isnan(a) ? a * node->number
                                                     : pow(fmax(a, 1), node->number);
    case EXPR_REDUCE:
        return reducer_bound(node, a);
    default:
        return gives_truth(node) ? 1 : NAN;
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
    bool is_integer = !isnan(bound) && !(is_series_term && bound >= 0x1p53);
    node->type = gives_truth(node) ? TYPE_BOOL : is_integer ? TYPE_INTEGER : TYPE_REAL;
    node->bound = is_integer ? fmin(bound, 0x1p200) : 0;
    node->bits = is_integer ? bits_for(node->bound) : 0;
}

static bool is_integer_power(const struct expr_node *base, const struct expr_node *exponent)
{
    return expr_is_integer(base) && expr_is_integer(exponent) &&
           expr_is_number_in(exponent, 0, 127);
}

static struct expr_node number_node(struct compensated value)
{
    return (struct expr_node){
        .op = EXPR_NUMBER, .number = value.value, .residue = value.residue, .doubt = value.doubt};
}

/* The number that an operation on numbers gives. */
static struct expr_node folded(const struct expr_node *node, const struct expr_node *a,
                               const struct expr_node *b, const struct expr_node *c)
{
    const struct compensated operands[] = {compensated_of(a), compensated_of(b), compensated_of(c)};
    struct expr_node result = number_node(compensated_apply(node, operands, NULL));
    bool may_be_integer = node->op == EXPR_POWER ? is_integer_power(a, b) : expr_is_integer(node);
    if (may_be_integer && exact_fold(node, a, b, &result.exact)) {
        result.type = TYPE_INTEGER;
        result.residue = result.doubt = 0;
        if (int128_to_double(result.exact) != result.number) /* or else a zero keeps its sign */
            result.number = int128_to_double(result.exact);
    }
    return result;
}

static bool has_left_range(const struct expr_node *node, const struct expr_node *a,
                           const struct expr_node *b, double result)
{
    return expr_may_leave_range(node) && !expr_is_integer(node) && isnormal(a->number) &&
           (node->b == EXPR_NONE || isnormal(b->number)) && !isnormal(result) && !isnan(result);
}

/* A square of an integer is exact as x*x is, and so is any higher power that cannot overflow. */
static bool stays_integer(const struct expr_node *base, const struct expr_node *exponent)
{
    return is_integer_power(base, exponent) && exponent->number >= 1 &&
           (base->uses & (EXPR_USES_VARIABLE | EXPR_USES_REDUCER)) &&
           (exponent->number <= 2 || exponent->number * base->bits <= MAX_SAFE_INTEGER_BITS);
}

static expr_id build_integer_power(struct builder *builder, expr_id base, unsigned exponent)
{
    if (exponent <= 1)
        return base;
    expr_id half = build_integer_power(builder, base, exponent / 2);
    expr_id square = build_binary(builder, EXPR_MULTIPLY, half, half);
    return exponent % 2 ? build_binary(builder, EXPR_MULTIPLY, square, base) : square;
}

expr_id build_node(struct builder *builder, struct expr_node node)
{
    if (builder->status != GPUQ_OK)
        return EXPR_NONE;
    for (unsigned i = operand_count(&node); i < MAX_OPERANDS; i++)
        node.operands[i] = EXPR_NONE;

    const struct expr_graph *graph = builder->graph;
    const struct expr_node *a = operand(graph, node.a), *b = operand(graph, node.b),
                           *c = operand(graph, node.c);
    if (node.op == EXPR_WHERE && a->op == EXPR_NUMBER)
        return a->number != 0 ? node.b : node.c;
    /* A power of the rounded constant would be off by about x/4 ulps. */
    if (node.op == EXPR_POWER && expr_is_number_in(a, M_E, M_E))
        return build_call(builder, "exp", node.b);
    if (node.op == EXPR_POWER && stays_integer(a, b))
        return build_integer_power(builder, node.a, (unsigned)b->number);

    find_dependencies(graph, &node);
    find_type(graph, &node);
    if (node.op >= EXPR_NEGATE && node.op <= EXPR_CALL && a->op == EXPR_NUMBER &&
        b->op == EXPR_NUMBER && c->op == EXPR_NUMBER && !expr_is_tag(&node)) {
        graph_pace(graph, FOLDING_WORK * (size_t)expr_node_cost(graph, &node));
        struct expr_node number = folded(&node, a, b, c);
        if (!graph->keeps_extreme_constants || !has_left_range(&node, a, b, number.number))
            return build_node(builder, number);
    }
    if (expr_is_integral(&node) && graph_find(graph, &node) == EXPR_NONE)
        expr_watch_integral(builder, &node);
    expr_id id = EXPR_NONE;
    if (builder->status == GPUQ_OK)
        builder->status = graph_intern(builder->graph, &node, &id, builder->err);
    return id;
}

expr_id build_unary(struct builder *builder, enum expr_op op, expr_id a)
{
    return build_node(builder, (struct expr_node){.op = op, .a = a});
}

expr_id build_binary(struct builder *builder, enum expr_op op, expr_id a, expr_id b)
{
    return build_node(builder, (struct expr_node){.op = op, .operands = {a, b}});
}

expr_id build_where(struct builder *builder, expr_id condition, expr_id then, expr_id otherwise)
{
    return build_node(
        builder, (struct expr_node){.op = EXPR_WHERE, .operands = {condition, then, otherwise}});
}

expr_id build_call(struct builder *builder, const char *function, expr_id a)
{
    return build_node(
        builder, (struct expr_node){.op = EXPR_CALL, .function = function_named(function), .a = a});
}

expr_id build_real(struct builder *builder, double value)
{
    return build_node(builder, (struct expr_node){.op = EXPR_NUMBER, .number = value});
}

expr_id build_compensated(struct builder *builder, struct compensated value)
{
    return build_node(builder, number_node(value));
}

expr_id build_integer(struct builder *builder, struct int128 value)
{
    return build_node(builder, (struct expr_node){.op = EXPR_NUMBER,
                                                  .number = int128_to_double(value),
                                                  .type = TYPE_INTEGER,
                                                  .exact = value});
}

expr_id build_sum_over(struct builder *builder, struct expr_node loop, expr_id body)
{
    loop.a = body;
    loop.combine = EXPR_ADD;
    return build_node(builder, loop);
}

expr_id build_inner_variable(struct builder *builder, uint32_t slot)
{
    return build_node(builder,
                      (struct expr_node){.op = EXPR_INDEX, .binds = BINDS_INTEGRAL, .slot = slot});
}

struct rebuilding {
    bool is_needed;
    expr_id image;
};

expr_id build_replacing(struct builder *builder, expr_id root,
                        expr_id (*replace)(void *context, expr_id id), void *context)
{
    if (builder->status != GPUQ_OK)
        return EXPR_NONE;
    struct rebuilding *nodes = calloc((size_t)root + 1, sizeof *nodes);
    if (!nodes) {
        builder->status = error_no_memory(builder->err, "a formula");
        return EXPR_NONE;
    }
    nodes[root].is_needed = true;
    for (expr_id id = root; id >= 0; id--) {
        graph_pace(builder->graph, 2);
        if (!nodes[id].is_needed || (nodes[id].image = replace(context, id)) != EXPR_NONE)
            continue;
        const expr_id *operands = expr_node(builder->graph, id)->operands;
        for (int i = 0; i < MAX_OPERANDS && operands[i] != EXPR_NONE; i++)
            nodes[operands[i]].is_needed = true;
    }
    for (expr_id id = 0; id <= root; id++) {
        graph_pace(builder->graph, 2);
        if (nodes[id].image != EXPR_NONE)
            continue;
        struct expr_node node = *expr_node(builder->graph, id);
        for (int i = 0; i < MAX_OPERANDS && node.operands[i] != EXPR_NONE; i++)
            node.operands[i] = nodes[node.operands[i]].image;
        nodes[id].image = build_node(builder, node);
    }
    expr_id image = builder->status == GPUQ_OK ? nodes[root].image : EXPR_NONE;
    free(nodes);
    return image;
}

struct index_value {
    const struct expr_graph *graph;
    uint32_t slot;
    expr_id value;
};

static expr_id value_of_index(void *context, expr_id id)
{
    const struct index_value *index = context;
    const struct expr_node *node = expr_node(index->graph, id);
    if (!(node->free_indices >> index->slot & 1))
        return id;
    return node->op == EXPR_INDEX ? index->value : EXPR_NONE;
}

expr_id build_at_index(struct builder *builder, expr_id root, uint32_t slot, expr_id value)
{
    return build_replacing(builder, root, value_of_index,
                           &(struct index_value){builder->graph, slot, value});
}
