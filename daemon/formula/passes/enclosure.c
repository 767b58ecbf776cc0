#include "daemon/formula/passes/enclosure.h"

#include "daemon/formula/functions/functions.h"
#include "daemon/formula/lower/lower.h"
#include "daemon/formula/passes/solve.h"

#include <stdlib.h>
#include <string.h>

#define LOG_OF_RANGE                                                                               \
    700.0 /* derived: within it, a double has neither overflowed nor underflowed                   \
           */
/* Of what a completed square takes from the rest: far above the rounding of its coefficients. */
#define SQUARE_MARGIN 1e-12

enum {
    MOST_COMPLETED_VARIABLES = 8
};

struct enclosed_node {
    struct bounds values, logs;
};

void enclosure_release(struct enclosure *enclosure)
{
    free(enclosure->nodes);
}

static bool has_rule(const struct expr_node *node)
{
    if (node->op == EXPR_BINDER)
        return !expr_is_integral(node) && node->combine == EXPR_ADD;
    return node->op <= EXPR_CALL && node->op != EXPR_IS_NAN;
}

gpuq_status enclosure_takes(const struct expr_graph *graph, const expr_id *roots, size_t count,
                            size_t most_operations, bool *out, gpuq_error *err)
{
    bool *reached;
    TRY(graph_reach(graph, roots, count, REACH_ALL, &reached, err));
    size_t operations = 0;
    *out = true;
    for (expr_id id = 0; (size_t)id < graph->size && *out; id++)
        if (reached[id] && expr_varies(graph, id))
            *out = has_rule(expr_node(graph, id)) && ++operations <= most_operations;
    free(reached);
    return GPUQ_OK;
}

/* ---- Arithmetic on bounds ---- */

static bool is_point(struct bounds a)
{
    return a.lower == a.upper;
}

static struct bounds point(expr_id value)
{
    return (struct bounds){value, value};
}

static struct bounds numbers(struct builder *b, double lower, double upper)
{
    return (struct bounds){build_real(b, lower), build_real(b, upper)};
}

static bool is_number_in(const struct builder *b, expr_id id, double lowest, double highest)
{
    return id != EXPR_NONE && expr_is_number_in(expr_node(b->graph, id), lowest, highest);
}

static struct bounds each(struct builder *b, enum expr_op op, struct bounds x, struct bounds y)
{
    expr_id lower = build_binary(b, op, x.lower, y.lower);
    return (struct bounds){lower, build_binary(b, op, x.upper, y.upper)};
}

static struct bounds swapped(struct bounds x)
{
    return (struct bounds){x.upper, x.lower};
}

static struct bounds joined(struct builder *b, struct bounds x, struct bounds y)
{
    if (x.lower == y.lower && x.upper == y.upper)
        return x;
    expr_id lower = build_binary(b, EXPR_MIN, x.lower, y.lower);
    return (struct bounds){lower, build_binary(b, EXPR_MAX, x.upper, y.upper)};
}

static struct bounds chosen(struct builder *b, expr_id condition, struct bounds then,
                            struct bounds otherwise)
{
    expr_id lower = build_where(b, condition, then.lower, otherwise.lower);
    return (struct bounds){lower, build_where(b, condition, then.upper, otherwise.upper)};
}

static struct bounds opposite(struct builder *b, struct bounds x)
{
    expr_id lower = build_unary(b, EXPR_NEGATE, x.upper);
    return (struct bounds){lower, build_unary(b, EXPR_NEGATE, x.lower)};
}

static struct bounds sizes_of(struct builder *b, struct bounds x)
{
    if (is_point(x))
        return point(build_unary(b, EXPR_ABS, x.lower));
    struct bounds sizes = each(b, EXPR_MAX, x, opposite(b, x));
    sizes.lower = build_binary(b, EXPR_MAX, sizes.lower, build_real(b, 0));
    return sizes;
}

static expr_id equals(struct builder *b, expr_id x, double number)
{
    return build_binary(b, EXPR_EQUAL, x, build_real(b, number));
}

/* An infinite bound stands for values that are finite, so zero times it is zero. */
static expr_id corner(struct builder *b, enum expr_op op, expr_id x, expr_id y)
{
    expr_id value = build_binary(b, op, x, y);
    if (op != EXPR_MULTIPLY || is_number_in(b, x, -DBL_MAX, -DBL_MIN) ||
        is_number_in(b, x, DBL_MIN, DBL_MAX) || is_number_in(b, y, -DBL_MAX, -DBL_MIN) ||
        is_number_in(b, y, DBL_MIN, DBL_MAX))
        return value;
    expr_id x_is_zero = equals(b, x, 0),
            has_zero = build_binary(b, EXPR_OR, x_is_zero, equals(b, y, 0));
    return build_where(b, has_zero, build_real(b, 0), value);
}

/* For an operation that is monotonic in each operand. */
static struct bounds corners(struct builder *b, enum expr_op op, struct bounds x, struct bounds y)
{
    struct bounds result = NO_BOUNDS;
    for (int i = 0; i < 4; i++) {
        if ((i & 1 && is_point(x)) || (i & 2 && is_point(y)))
            continue;
        expr_id value = corner(b, op, i & 1 ? x.upper : x.lower, i & 2 ? y.upper : y.lower);
        result = i == 0 ? point(value) : joined(b, result, point(value));
    }
    return result;
}

static struct bounds reciprocal(struct builder *b, struct bounds x)
{
    expr_id lower =
        BUILD(b, "where(a >= 0, 1/abs(b), where(b <= 0, -1/abs(b), -inf))", x.lower, x.upper);
    return (struct bounds){lower, BUILD(b, "where(a >= 0, 1/abs(a), where(b <= 0, -1/abs(a), inf))",
                                        x.lower, x.upper)};
}

static struct bounds clipped_to(struct builder *b, struct bounds x, struct interval range)
{
    if (isfinite(range.lower))
        x = each(b, EXPR_MAX, x, point(build_real(b, range.lower)));
    return isfinite(range.upper) ? each(b, EXPR_MIN, x, point(build_real(b, range.upper))) : x;
}

static struct bounds power(struct builder *b, struct bounds base, struct bounds exponent)
{
    const double n = is_number_in(b, exponent.lower, -INFINITY, INFINITY) && is_point(exponent)
                         ? expr_node(b->graph, exponent.lower)->number
                         : NAN;
    if (n != floor(n))
        return corners(b, EXPR_POWER, clipped_to(b, base, (struct interval){0, INFINITY, false}),
                       exponent);
    struct bounds rising = each(b, EXPR_POWER, fmod(n, 2) == 0 ? sizes_of(b, base) : base,
                                point(build_real(b, fabs(n))));
    return n < 0 ? reciprocal(b, rising) : rising;
}

static struct bounds remainder_of(struct builder *b, struct bounds x, struct bounds y)
{
    struct bounds any = joined(b, y, numbers(b, 0, 0));
    if (!is_point(y))
        return any;
    expr_id has_no_jump = BUILD(b, "floor(a/c) == floor(b/c)", x.lower, x.upper, y.lower);
    return chosen(b, has_no_jump, corners(b, EXPR_MODULO, x, y), any);
}

static struct bounds denied(struct builder *b, struct bounds truth)
{
    expr_id lower = build_unary(b, EXPR_NOT, truth.upper);
    return (struct bounds){lower, build_unary(b, EXPR_NOT, truth.lower)};
}

static struct bounds compared(struct builder *b, enum expr_op op, struct bounds x, struct bounds y)
{
    if (op == EXPR_NOT_EQUAL)
        return denied(b, compared(b, EXPR_EQUAL, x, y));
    if (op == EXPR_EQUAL) {
        struct bounds at_most = compared(b, EXPR_LESS_EQUAL, x, y);
        return each(b, EXPR_AND, at_most, compared(b, EXPR_LESS_EQUAL, y, x));
    }
    expr_id surely = build_binary(b, op, x.upper, y.lower);
    expr_id never =
        build_binary(b, op == EXPR_LESS ? EXPR_LESS_EQUAL : EXPR_LESS, y.upper, x.lower);
    return (struct bounds){surely, build_unary(b, EXPR_NOT, never)};
}

/* ---- Functions ---- */

/* The call, or a formula of its parameters, at the corners of its arguments. */
static struct bounds at_corners(struct builder *b, struct expr_node call, const char *formula,
                                const struct bounds *arguments)
{
    const unsigned arity = function_arity(call.function);
    struct bounds result = NO_BOUNDS;
    for (unsigned which = 0; which < 1U << arity; which++) {
        bool is_new = true;
        for (unsigned i = 0; i < arity; i++) {
            call.operands[i] = which >> i & 1 ? arguments[i].upper : arguments[i].lower;
            is_new &= !(which >> i & 1) || !is_point(arguments[i]);
        }
        if (!is_new)
            continue;
        expr_id value = formula
                            ? build_formula(b, formula, call.function->parameters, call.operands)
                            : build_node(b, call);
        result = which == 0 ? point(value) : joined(b, result, point(value));
    }
    return result;
}

/* Whether its extremes lie at the corners of what this leaves in `arguments`. */
static bool lay_out_call(struct enclosure *e, const struct expr_node *call,
                         struct bounds *arguments)
{
    const struct function *function = call->function;
    const unsigned arity = function_arity(function);
    for (unsigned i = 0; i < arity; i++)
        arguments[i] = function->enclose == enclose_even ? enclosure_sizes(e, call->operands[i])
                                                         : enclosure_of(e, call->operands[i]);
    arguments[arity - 1] = clipped_to(e->builder, arguments[arity - 1], function->domain);
    return function->enclose == enclose_even || function->enclose == enclose_monotonic;
}

static struct bounds of_call(struct enclosure *e, const struct expr_node *call)
{
    struct builder *b = e->builder;
    const struct interval range = call->function->range;
    struct bounds x[MAX_ARITY] = {NO_BOUNDS};
    if (lay_out_call(e, call, x))
        return at_corners(b, *call, NULL, x);
    if (call->function->variation != VARIES_AS_WAVE)
        return numbers(b, range.lower, range.upper);
    const double crest = expr_calls(call, "sin") ? 0.25 : 0; /* in turns */
    const struct bounds ends = at_corners(b, *call, NULL, x);
    const struct bounds turns = each(b, EXPR_MULTIPLY, x[0], point(build_real(b, 0.5 / M_PI)));
    expr_id lower = BUILD(b, "where(floor(b - c) >= a - c, -1.0, d)", turns.lower, turns.upper,
                          build_real(b, crest + 0.5), ends.lower);
    return (struct bounds){lower, BUILD(b, "where(floor(b - c) >= a - c, 1.0, d)", turns.lower,
                                        turns.upper, build_real(b, crest), ends.upper)};
}

/* ---- Quadratic forms ---- */

/* Whether a sum has a variable in several terms, which makes its bounds loose. */
static bool repeats_variables(const struct expr_graph *graph, expr_id id)
{
    const struct expr_node *node = expr_node(graph, id);
    if (!node->variables || node->op < EXPR_NEGATE || node->op > EXPR_DIVIDE)
        return false;
    const uint64_t first = expr_node(graph, node->a)->variables;
    const uint64_t second = node->b == EXPR_NONE ? 0 : expr_node(graph, node->b)->variables;
    if (first && second && (!expr_is_sum(node) || (first & second)))
        return expr_is_sum(node);
    return repeats_variables(graph, node->a) || (second && repeats_variables(graph, node->b));
}

/* Lowers the bound on a concave quadratic by completing its squares. Far out, that alone shows
 * that a slanted Gaussian has died away. */
static expr_id upper_by_squares(struct enclosure *e, expr_id g, expr_id upper)
{
    struct builder *b = e->builder;
    if (b->status != GPUQ_OK || !repeats_variables(b->graph, g))
        return upper;
    expr_id squares = build_real(b, 0), is_concave = build_real(b, 1), terms[3];
    for (unsigned k = MOST_COMPLETED_VARIABLES; k-- > 0 && b->status == GPUQ_OK;) {
        if (g == EXPR_NONE || !(expr_node(b->graph, g)->variables >> k & 1))
            continue;
        if (!expr_expand_quadratic(b, g, k, terms) || terms[2] == EXPR_NONE ||
            expr_varies(b->graph, terms[2]))
            return upper;
        for (int i = 0; i < 2; i++)
            terms[i] = terms[i] == EXPR_NONE ? build_real(b, 0) : terms[i];
        squares =
            BUILD(b, "a + b*(c + d/(2*b))^2", squares, terms[2], expr_variable(b, k), terms[1]);
        is_concave = BUILD(b, "a && b < 0", is_concave, terms[2]);
        g = BUILD(b, "a - b^2*(d/c)", terms[0], terms[1], terms[2],
                  build_real(b, (1 + SQUARE_MARGIN) / 4));
    }
    expr_id tighter = enclosure_of(e, build_binary(b, EXPR_ADD, squares, g)).upper;
    return BUILD(b, "where(a && (b < c || isnan(c)), b, c)", is_concave, tighter, upper);
}

/* ---- Values ---- */

/* Valid until the next call. NULL after a failure. */
static struct enclosed_node *entry_of(struct enclosure *e, expr_id id)
{
    if (e->builder->status != GPUQ_OK)
        return NULL;
    if ((size_t)id >= e->room) {
        const size_t room = 2 * e->builder->graph->size;
        struct enclosed_node *more = realloc(e->nodes, room * sizeof *more);
        if (!more) {
            e->builder->status = error_no_memory(e->builder->err, "a formula's bounds");
            return NULL;
        }
        _Static_assert(EXPR_NONE == -1, "bytes of 0xff make it");
        memset(more + e->room, 0xff, (room - e->room) * sizeof *more);
        e->nodes = more;
        e->room = room;
    }
    return &e->nodes[id];
}

expr_id enclosure_resolve(const struct enclosure *enclosure, expr_id id)
{
    if (enclosure->builder->status != GPUQ_OK)
        return EXPR_NONE;
    graph_pace(enclosure->builder->graph, enclosure->stand_in_count);
    for (size_t i = 0; i < enclosure->stand_in_count; i++)
        if (enclosure->stand_ins[i].node == id)
            return enclosure->stand_ins[i].formula;
    return id;
}

struct bounds enclosure_sizes(struct enclosure *enclosure, expr_id id)
{
    return sizes_of(enclosure->builder, enclosure_of(enclosure, id));
}

struct bounds enclosure_truth(struct enclosure *enclosure, expr_id id)
{
    struct builder *b = enclosure->builder;
    const struct bounds x = enclosure_of(enclosure, id);
    if (b->status != GPUQ_OK || expr_node(b->graph, id)->type == TYPE_BOOL)
        return x;
    return compared(b, EXPR_NOT_EQUAL, x, numbers(b, 0, 0));
}

/* Of the branches' values or logarithms. */
static struct bounds of_choice(struct enclosure *e, const struct expr_node *node,
                               struct bounds (*of)(struct enclosure *, expr_id))
{
    struct builder *b = e->builder;
    const struct bounds truth = enclosure_truth(e, node->a), then = of(e, node->b);
    struct bounds otherwise = of(e, node->c);
    if (!is_point(truth) && !node->is_seamless)
        otherwise = chosen(b, truth.upper, joined(b, then, otherwise), otherwise);
    return chosen(b, truth.lower, then, otherwise);
}

static struct bounds of_operation(struct enclosure *e, const struct expr_node *node)
{
    struct builder *b = e->builder;
    const bool is_logic = node->op == EXPR_NOT || node->op == EXPR_AND || node->op == EXPR_OR;
    struct bounds (*of)(struct enclosure *, expr_id) = is_logic ? enclosure_truth : enclosure_of;
    const struct bounds x = of(e, node->a), y = node->b == EXPR_NONE ? x : of(e, node->b);
    switch (node->op) {
    case EXPR_NEGATE:
        return opposite(b, x);
    case EXPR_ABS:
        return sizes_of(b, x);
    case EXPR_FLOAT:
        return x;
    case EXPR_NOT:
        return denied(b, x);
    case EXPR_LESS:
    case EXPR_LESS_EQUAL:
    case EXPR_EQUAL:
    case EXPR_NOT_EQUAL:
        return is_point(x) && is_point(y) ? each(b, node->op, x, y) : compared(b, node->op, x, y);
    case EXPR_AND:
    case EXPR_OR:
    case EXPR_ADD:
    case EXPR_MIN:
    case EXPR_MAX:
        return each(b, node->op, x, y);
    case EXPR_SUBTRACT:
        return each(b, node->op, x, swapped(y));
    case EXPR_MULTIPLY:
        return node->a == node->b ? power(b, x, numbers(b, 2, 2)) : corners(b, node->op, x, y);
    case EXPR_DIVIDE:
        return is_point(y) ? corners(b, node->op, x, y)
                           : corners(b, EXPR_MULTIPLY, x, reciprocal(b, y));
    case EXPR_MODULO:
        return remainder_of(b, x, y);
    case EXPR_POWER:
        return power(b, x, y);
    case EXPR_IS_NAN:
    case EXPR_WHERE:
    case EXPR_CALL:
    case EXPR_INTERP:
    case EXPR_ELEMENT:
    case NOT_OPERATIONS:
        break;
    }
    return numbers(b, -INFINITY, INFINITY);
}

/* A formula for a variable may overflow far out, where the other variables decide. */
static struct bounds of_variable(struct enclosure *e, expr_id formula)
{
    struct builder *b = e->builder;
    const struct bounds x = enclosure_of(e, formula);
    if (b->status != GPUQ_OK || expr_node(b->graph, formula)->op == EXPR_VARIABLE)
        return x;
    const expr_id lower = BUILD(b, "where(a < inf, a, -inf)", x.lower);
    return (struct bounds){lower, BUILD(b, "where(a > -inf, a, inf)", x.upper)};
}

static struct bounds find_values(struct enclosure *e, expr_id id)
{
    struct builder *b = e->builder;
    const struct expr_node node = *expr_node(b->graph, id);
    if (!node.variables)
        return point(id);
    const expr_id formula = enclosure_resolve(e, id);
    if (formula != id)
        return node.op == EXPR_VARIABLE ? of_variable(e, formula) : enclosure_of(e, formula);
    if (node.op == EXPR_VARIABLE)
        return e->variables[node.slot];
    if (node.op == EXPR_WHERE)
        return of_choice(e, &node, enclosure_of);
    if (node.op == EXPR_CALL)
        return of_call(e, &node);
    if (!has_rule(&node))
        return numbers(b, -INFINITY, INFINITY);
    if (node.op == EXPR_BINDER) {
        const struct bounds term = enclosure_of(e, node.a);
        expr_id lower = build_sum_over(b, node, term.lower);
        return (struct bounds){lower, build_sum_over(b, node, term.upper)};
    }
    return of_operation(e, &node);
}

struct bounds enclosure_of(struct enclosure *enclosure, expr_id id)
{
    struct enclosed_node *entry = entry_of(enclosure, id);
    if (entry && entry->values.lower == EXPR_NONE) {
        const struct bounds values = find_values(enclosure, id);
        if ((entry = entry_of(enclosure, id)))
            entry->values = values;
    }
    return entry ? entry->values : NO_BOUNDS;
}

expr_id build_largest_over(struct builder *builder, struct expr_node loop, expr_id body)
{
    if (body == EXPR_NONE)
        return EXPR_NONE;
    loop.a = body;
    loop.combine = EXPR_MAX;
    return build_node(builder, loop);
}

/* ---- Logarithms ---- */

expr_id build_log_of_product(struct builder *builder, expr_id log_a, expr_id log_b)
{
    expr_id sum = build_binary(builder, EXPR_ADD, log_a, log_b);
    if (is_number_in(builder, log_a, -DBL_MAX, DBL_MAX) ||
        is_number_in(builder, log_b, -DBL_MAX, DBL_MAX))
        return sum;
    expr_id least = build_binary(builder, EXPR_MIN, log_a, log_b);
    return build_where(builder, equals(builder, least, -INFINITY), least, sum);
}

/* A size that has overflowed is only known to be large. */
static struct bounds logs_of_sizes(struct builder *b, struct bounds sizes)
{
    expr_id lower = build_call(b, "log", sizes.lower), upper = build_call(b, "log", sizes.upper);
    return (struct bounds){
        is_point(sizes) ? lower : build_binary(b, EXPR_MIN, lower, build_real(b, LOG_OF_RANGE)),
        upper};
}

/* It may have cancelled to rounding, or have a term that overflows. */
static struct bounds logs_of_sum(struct enclosure *e, expr_id id, const struct expr_node *sum)
{
    struct builder *b = e->builder;
    const struct bounds own = logs_of_sizes(b, enclosure_sizes(e, id));
    const struct bounds x = enclosure_logs(e, sum->a), y = enclosure_logs(e, sum->b);
    expr_id larger = build_binary(b, EXPR_MAX, x.upper, y.upper);
    expr_id lower = BUILD(b, "where(b > c + 1, max(a, b - 1), a)", own.lower, x.lower, y.upper);
    lower = BUILD(b, "where(b > c + 1, max(a, b - 1), a)", lower, y.lower, x.upper);
    const struct bounds first = enclosure_of(e, sum->a), second = enclosure_of(e, sum->b);
    expr_id is_positive = BUILD(b, sum->op == EXPR_ADD ? "a >= 0 && b >= 0" : "a >= 0 && c <= 0",
                                first.lower, second.lower, second.upper);
    lower = BUILD(b, "where(a, max(b, c, d), b)", is_positive, lower, x.lower, y.lower);
    return (struct bounds){lower, BUILD(b, "where(abs(b) > c, b + log(2), max(a, b - 52*log(2)))",
                                        own.upper, larger, build_real(b, LOG_OF_RANGE))};
}

/* It is one of its operands, even where their values have overflowed. */
static struct bounds logs_of_extreme(struct enclosure *e, expr_id id, const struct expr_node *node)
{
    struct builder *b = e->builder;
    struct bounds logs = logs_of_sizes(b, enclosure_sizes(e, id));
    const expr_id first = enclosure_logs(e, node->a).upper;
    logs.upper = BUILD(b, "where(a < inf, a, max(b, c))", logs.upper, first,
                       enclosure_logs(e, node->b).upper);
    return logs;
}

static struct bounds logs_of_call(struct enclosure *e, expr_id id, const struct expr_node *call)
{
    struct builder *b = e->builder;
    const struct function *function = call->function;
    struct bounds x[MAX_ARITY] = {NO_BOUNDS};
    if (expr_calls(call, "sqrt"))
        return each(b, EXPR_MULTIPLY, enclosure_logs(e, call->a), numbers(b, 0.5, 0.5));
    if (!function_leaves_range(function) || !lay_out_call(e, call, x)) {
        struct bounds logs = logs_of_sizes(b, enclosure_sizes(e, id));
        if (function_leaves_range(function))
            logs.upper = build_binary(b, EXPR_MAX, logs.upper, build_real(b, -LOG_OF_RANGE));
        return logs;
    }
    if (expr_calls(call, "exp"))
        return (struct bounds){x->lower, upper_by_squares(e, call->a, x->upper)};
    struct bounds logs = at_corners(b, *call, function->log_size, x);
    const struct bounds values = enclosure_of(e, id);
    logs.lower = BUILD(b, "where(a < 0 && b > 0, -inf, c)", values.lower, values.upper, logs.lower);
    return logs;
}

static struct bounds find_logs(struct enclosure *e, expr_id id)
{
    struct builder *b = e->builder;
    const struct expr_node node = *expr_node(b->graph, id);
    if (expr_calls(&node, "exp") || (node.variables && node.op == EXPR_CALL))
        return logs_of_call(e, id, &node);
    if (node.variables && expr_is_sum(&node))
        return logs_of_sum(e, id, &node);
    if (node.op == EXPR_NEGATE || node.op == EXPR_ABS || node.op == EXPR_FLOAT)
        return enclosure_logs(e, node.a);
    if (node.op == EXPR_WHERE)
        return of_choice(e, &node, enclosure_logs);
    if (node.variables && (node.op == EXPR_MIN || node.op == EXPR_MAX))
        return logs_of_extreme(e, id, &node);
    if (node.op == EXPR_POWER) {
        const struct bounds base = enclosure_logs(e, node.a);
        return corners(b, EXPR_MULTIPLY, base, enclosure_of(e, node.b));
    }
    if (node.op != EXPR_MULTIPLY && node.op != EXPR_DIVIDE)
        return logs_of_sizes(b, enclosure_sizes(e, id));
    const struct bounds x = enclosure_logs(e, node.a), y = enclosure_logs(e, node.b);
    if (node.op == EXPR_DIVIDE)
        return each(b, EXPR_SUBTRACT, x, swapped(y));
    expr_id lower = build_log_of_product(b, x.lower, y.lower);
    return (struct bounds){lower, build_log_of_product(b, x.upper, y.upper)};
}

struct bounds enclosure_logs(struct enclosure *enclosure, expr_id id)
{
    id = enclosure_resolve(enclosure, id);
    struct enclosed_node *entry = entry_of(enclosure, id);
    if (entry && entry->logs.lower == EXPR_NONE) {
        const struct bounds logs = find_logs(enclosure, id);
        if ((entry = entry_of(enclosure, id)))
            entry->logs = logs;
    }
    return entry ? entry->logs : NO_BOUNDS;
}
