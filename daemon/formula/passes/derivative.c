/* Forward differentiation. A term that is zero is never built, and one that is zero in some places
 * carries the condition with it, so that neither is multiplied by what may be infinite there. */
#include "daemon/formula/passes/derivative.h"

#include "daemon/formula/functions/functions.h"
#include "daemon/formula/lower/lower.h"
#include "daemon/formula/passes/derivative_flow.h"
#include "daemon/formula/passes/solve.h"

#include <stdlib.h>

enum {
    MOST_FACTOR_DEPTH = 6
};

/* `value` where `guard` holds or is EXPR_NONE, and zero elsewhere. */
struct slope {
    expr_id value, guard;
};

struct node_slope {
    bool is_known;
    struct slope slope;
    expr_id user; /* that the walk goes back to */
};

static const struct slope zero = {EXPR_NONE, EXPR_NONE};

static struct slope unguarded(expr_id value)
{
    return (struct slope){value, EXPR_NONE};
}

static bool is_zero(struct slope slope)
{
    return slope.value == EXPR_NONE;
}

static bool is_number(const struct builder *builder, expr_id id, double lowest, double highest)
{
    return id != EXPR_NONE && expr_is_number_in(expr_node(builder->graph, id), lowest, highest);
}

expr_id derivative_sum(struct builder *builder, enum expr_op op, expr_id a, expr_id b)
{
    if (b == EXPR_NONE)
        return a;
    if (a == EXPR_NONE)
        return op == EXPR_ADD ? b : build_unary(builder, EXPR_NEGATE, b);
    expr_id sum = op == EXPR_SUBTRACT && a == b ? EXPR_NONE : build_binary(builder, op, a, b);
    return is_number(builder, sum, 0, 0) ? EXPR_NONE : sum;
}

expr_id derivative_times(struct builder *builder, expr_id derivative, expr_id factor)
{
    if (derivative == EXPR_NONE || is_number(builder, factor, 0, 0))
        return EXPR_NONE;
    if (is_number(builder, derivative, 1, 1))
        return factor;
    if (is_number(builder, derivative, -1, -1))
        return build_unary(builder, EXPR_NEGATE, factor);
    return build_binary(builder, EXPR_MULTIPLY, factor, derivative);
}

/* ---- Arithmetic on slopes ---- */

static expr_id as_node(struct builder *b, struct slope slope)
{
    return is_zero(slope) || slope.guard == EXPR_NONE
               ? slope.value
               : build_where(b, slope.guard, slope.value, build_real(b, 0));
}

static struct slope only_where(struct builder *b, expr_id condition, struct slope slope)
{
    if (!is_zero(slope))
        slope.guard = slope.guard == EXPR_NONE ? condition
                                               : build_binary(b, EXPR_AND, condition, slope.guard);
    return slope;
}

static struct slope sum(struct builder *b, enum expr_op op, struct slope one, struct slope other)
{
    if (is_zero(one) || is_zero(other) || one.guard == other.guard)
        return (struct slope){derivative_sum(b, op, one.value, other.value),
                              is_zero(one) ? other.guard : one.guard};
    expr_id first = as_node(b, one);
    struct slope total = unguarded(derivative_sum(b, op, first, as_node(b, other)));
    if (one.guard != EXPR_NONE && other.guard != EXPR_NONE)
        total.guard = build_binary(b, EXPR_OR, one.guard, other.guard);
    return total;
}

static struct slope times(struct builder *b, struct slope slope, expr_id factor)
{
    if (factor != EXPR_NONE && expr_node(b->graph, factor)->type == TYPE_BOOL)
        return only_where(b, factor, slope);
    return (struct slope){derivative_times(b, slope.value, factor), slope.guard};
}

/* The chain rule, with the outer derivative as a formula of the operands a and b, and the node c.
 */
static struct slope chain(struct builder *b, struct slope inner, const char *outer,
                          const struct expr_node *node, expr_id id)
{
    return is_zero(inner) ? zero : times(b, inner, BUILD(b, outer, node->a, node->b, id));
}

static struct slope choice(struct builder *b, expr_id condition, struct slope one,
                           struct slope other)
{
    if (is_zero(other))
        return only_where(b, condition, one);
    if (is_zero(one))
        return only_where(b, build_unary(b, EXPR_NOT, condition), other);
    if (one.value == other.value && one.guard == other.guard)
        return one;
    struct slope chosen = unguarded(build_where(b, condition, one.value, other.value));
    if (one.guard != EXPR_NONE || other.guard != EXPR_NONE) {
        expr_id always = build_integer(b, int128_from_i64(1));
        chosen.guard =
            BUILD(b, "a && b || !a && c", condition, one.guard == EXPR_NONE ? always : one.guard,
                  other.guard == EXPR_NONE ? always : other.guard);
    }
    return chosen;
}

/* Gives a slope its limit of zero at points where its formula is zero times infinity. */
static struct slope zero_at(struct builder *b, struct slope slope, const char *condition,
                            expr_id first, expr_id second)
{
    if (!is_zero(slope))
        slope.value =
            build_seamless(b, BUILD(b, condition, first, second), build_real(b, 0), slope.value);
    return slope;
}

/* For a root, whose slope is infinite at zero, of an argument that may stand still there. It is
 * never negative, so that this is its least value, where its slope is 0 or it has none. */
static struct slope at_rest(struct builder *b, struct slope slope, expr_id argument,
                            struct slope inner)
{
    return is_number(b, inner.value, -INFINITY, INFINITY)
               ? slope
               : zero_at(b, slope, "a == 0 && b == 0", argument, inner.value);
}

/* ---- The rules ---- */

static struct slope slope_of(const struct derivation *d, expr_id id)
{
    return id != EXPR_NONE && d->slopes[id].is_known ? d->slopes[id].slope : zero;
}

/* A tag is the same one after what it holds has been rewritten, as an array is for its elements. */
static struct slope of_float(const struct derivation *d, const struct expr_node *node)
{
    for (const struct derivation *its = d; its && expr_is_tag(node); its = its->base)
        for (const expr_id *seed = its->seeds; seed < its->seeds + its->seed_count; seed++)
            if (expr_is_tag(expr_node(d->builder->graph, *seed)) &&
                expr_node(d->builder->graph, *seed)->slot == node->slot)
                return slope_of(its, *seed);
    return slope_of(d, node->a);
}

static struct slope of_quotient(struct builder *b, expr_id id, const struct expr_node *node,
                                struct slope da, struct slope db)
{
    struct slope top = sum(b, EXPR_SUBTRACT, da, times(b, db, id));
    if (!is_zero(top))
        top.value = build_binary(b, EXPR_DIVIDE, top.value, node->b);
    return top;
}

static struct slope of_power(struct builder *b, expr_id id, const struct expr_node *node,
                             struct slope da, struct slope db)
{
    if (is_number(b, node->b, 0, 0))
        return zero;
    if (is_number(b, node->b, 1, 1))
        return da;
    struct slope by_base =
        chain(b, da, is_number(b, node->b, 2, 2) ? "2*a" : "b*a^(b - 1)", node, id);
    if (!is_number(b, node->b, -INFINITY, INFINITY))
        by_base = zero_at(b, by_base, "a == 0", node->b, EXPR_NONE);
    if (!is_number(b, node->b, 1, INFINITY) && !is_number(b, node->b, -INFINITY, 0))
        by_base = at_rest(b, by_base, id, da);
    struct slope by_exponent = chain(b, db, "c*log(a)", node, id);
    if (!is_number(b, node->a, DBL_MIN, INFINITY))
        by_exponent = zero_at(b, by_exponent, "a == 0 && b > 0", node->a, node->b);
    return sum(b, EXPR_ADD, by_base, by_exponent);
}

static struct slope of_where(struct derivation *d, const struct expr_node *node)
{
    struct builder *b = d->builder;
    struct slope one = slope_of(d, node->b), other = slope_of(d, node->c);
    if (!node->is_seamless)
        return choice(b, node->a, one, other);
    if (is_zero(one) || is_zero(other)) /* a value at a point says nothing of the slope there */
        return other;
    expr_id better = as_node(b, one);
    return unguarded(build_seamless(b, node->a, better, as_node(b, other)));
}

static gpuq_status refuse_call(const struct function *function, unsigned k, gpuq_error *err)
{
    if (function->is_internal)
        return error_set(err, GPUQ_ERR_FORMULA,
                         "gpuq has no derivative of so high an order for a special function here");
    return error_set(err, GPUQ_ERR_FORMULA, "gpuq has no derivative of %s in its argument %s",
                     function->name, function->parameters[k]);
}

/* Where a factor of the argument is zero and does not move, or is a power of zero above the third;
 * EXPR_NONE for nowhere. At any other zero of the argument and its slope, the root may have any
 * slope, as cbrt(k x^3) has, and the chain rule's NaN stands. */
static expr_id cube_root_is_level(struct derivation *d, expr_id argument, unsigned depth)
{
    struct builder *b = d->builder;
    if (b->status != GPUQ_OK)
        return EXPR_NONE;
    const struct expr_node node = *expr_node(b->graph, argument);
    if (node.op == EXPR_NUMBER)
        return EXPR_NONE;
    if (derivation_of(d, argument) == EXPR_NONE ||
        (node.op == EXPR_POWER && is_number(b, node.b, nextafter(3, 4), INFINITY)))
        return BUILD(b, "a == 0", argument);
    if (depth == 0 ||
        (node.op != EXPR_MULTIPLY && node.op != EXPR_DIVIDE && node.op != EXPR_NEGATE))
        return EXPR_NONE;
    expr_id first = cube_root_is_level(d, node.a, depth - 1);
    expr_id second =
        node.op == EXPR_MULTIPLY ? cube_root_is_level(d, node.b, depth - 1) : EXPR_NONE;
    return first == EXPR_NONE    ? second
           : second == EXPR_NONE ? first
                                 : build_binary(b, EXPR_OR, first, second);
}

static struct slope of_call(struct derivation *d, const struct expr_node *node)
{
    struct builder *b = d->builder;
    const struct function *function = node->function;
    struct slope total = zero;
    for (unsigned k = 0; k < function_arity(function) && b->status == GPUQ_OK; k++) {
        struct slope inner = slope_of(d, node->operands[k]);
        if (is_zero(inner))
            continue;
        if (!function_has_derivative(function, k))
            b->status = refuse_call(function, k, b->err);
        expr_id outer =
            build_formula(b, function->derivatives[k], function->parameters, node->operands);
        total = sum(b, EXPR_ADD, total, times(b, inner, outer));
    }
    if (expr_calls(node, "cbrt") && !is_zero(total)) {
        expr_id is_level = cube_root_is_level(d, node->a, MOST_FACTOR_DEPTH);
        if (is_level != EXPR_NONE)
            total.value = build_seamless(b, is_level, build_real(b, 0), total.value);
    }
    return expr_calls(node, "sqrt") ? at_rest(b, total, node->a, slope_of(d, node->a)) : total;
}

static void check_table_is_still(const struct derivation *d, const struct expr_node *node)
{
    struct builder *b = d->builder;
    while (d->base)
        d = d->base;
    for (const expr_id *seed = d->seeds; seed < d->seeds + d->seed_count; seed++)
        if (!is_zero(slope_of(d, *seed)) && table_depends_on(b, d->tables, node, *seed))
            b->status = error_set(b->err, GPUQ_ERR_FORMULA,
                                  "gpuq has no derivative of %s in what its table is made from: "
                                  "move that out of the table's formulas",
                                  table_function_name(node));
}

static struct slope of_table(struct derivation *d, const struct expr_node *node)
{
    check_table_is_still(d, node);
    struct slope total = zero;
    for (unsigned k = 0; k < node->axes; k++) {
        struct slope inner = slope_of(d, node->operands[k]);
        struct expr_node outer = *node;
        if (!is_zero(inner) && outer.slopes[k]++ < node->degree)
            total = sum(d->builder, EXPR_ADD, total,
                        times(d->builder, inner, build_node(d->builder, outer)));
    }
    return total;
}

static struct slope of_pick(struct derivation *d, const struct expr_node *node)
{
    struct builder *b = d->builder;
    struct slope total = d->base ? of_pick(d->base, node) : zero;
    for (const expr_id *seed = d->seeds; seed < d->seeds + d->seed_count; seed++) {
        expr_id is_picked = expr_picks(b, node, *seed);
        if (is_picked != EXPR_NONE)
            total = choice(b, is_picked, slope_of(d, *seed), total);
    }
    return total;
}

static expr_id folded(struct builder *b, struct expr_node loop, enum expr_op combine, expr_id term)
{
    loop.a = term;
    loop.combine = combine;
    return build_node(b, loop);
}

/* The factors that are zero are set apart, as the logarithm's derivative cannot take them. */
static expr_id of_product_loop(struct builder *b, expr_id id, const struct expr_node *loop,
                               expr_id slope)
{
    expr_id vanishes = BUILD(b, "a == 0", loop->a);
    expr_id of_others = build_sum_over(
        b, *loop, build_seamless(b, vanishes, build_real(b, 0), BUILD(b, "a/b", slope, loop->a)));
    expr_id others = folded(b, *loop, EXPR_MULTIPLY, BUILD(b, "a + b", loop->a, vanishes));
    expr_id of_zeros = build_sum_over(b, *loop, BUILD(b, "where(a, b, 0.0)", vanishes, slope));
    expr_id at_zero =
        BUILD(b, "where(a == 1, b*c, 0.0)", build_sum_over(b, *loop, vanishes), others, of_zeros);
    return BUILD(b, "a*b + c", id, of_others, at_zero);
}

/* That of the term which leads, or the mean of those that tie. */
static expr_id of_extreme_loop(struct builder *b, expr_id id, const struct expr_node *loop,
                               expr_id slope)
{
    expr_id leads = BUILD(b, loop->combine == EXPR_MIN ? "a <= b" : "a >= b", loop->a, id);
    expr_id total = build_sum_over(b, *loop, BUILD(b, "where(a, b, 0.0)", leads, slope));
    return BUILD(b, "a/b", total, build_sum_over(b, *loop, leads));
}

static struct slope of_loop(struct derivation *d, expr_id id, const struct expr_node *loop)
{
    struct builder *b = d->builder;
    if (expr_is_integral(loop))
        return unguarded(flow_inner_integral(d, loop));
    expr_id slope = as_node(b, slope_of(d, loop->a));
    if (slope == EXPR_NONE)
        return zero;
    return unguarded(loop->combine == EXPR_ADD        ? build_sum_over(b, *loop, slope)
                     : loop->combine == EXPR_MULTIPLY ? of_product_loop(b, id, loop, slope)
                                                      : of_extreme_loop(b, id, loop, slope));
}

static bool moves(const struct derivation *d, const struct expr_node *node)
{
    bool is_still = true;
    for (int i = 0; i < MAX_OPERANDS; i++)
        is_still &= is_zero(slope_of(d, node->operands[i]));
    /* These depend on more than their operands' values. */
    return !is_still || node->op == EXPR_PICK || node->op == EXPR_INTERP || expr_is_tag(node) ||
           expr_is_integral(node);
}

static struct slope of_node(struct derivation *d, expr_id id, const struct expr_node *node)
{
    struct builder *b = d->builder;
    struct slope da = slope_of(d, node->a), db = slope_of(d, node->b), term;
    switch (node->op) {
    case EXPR_NEGATE:
        return sum(b, EXPR_SUBTRACT, zero, da);
    case EXPR_ABS:
        return chain(b, da, "sign(a)", node, id);
    case EXPR_FLOAT:
        return of_float(d, node);
    case EXPR_ADD:
    case EXPR_SUBTRACT:
        return sum(b, node->op, da, db);
    case EXPR_MULTIPLY:
        term = times(b, da, node->b);
        return sum(b, EXPR_ADD, term, times(b, db, node->a));
    case EXPR_DIVIDE:
        return of_quotient(b, id, node, da, db);
    case EXPR_MODULO:
        return sum(b, EXPR_SUBTRACT, da, chain(b, db, "floor(a/b)", node, id));
    case EXPR_POWER:
        return of_power(b, id, node, da, db);
    case EXPR_MIN:
        return choice(b, build_binary(b, EXPR_LESS, node->b, node->a), db, da);
    case EXPR_MAX:
        return choice(b, build_binary(b, EXPR_LESS, node->a, node->b), db, da);
    case EXPR_WHERE:
        return of_where(d, node);
    case EXPR_CALL:
        return of_call(d, node);
    case EXPR_INTERP:
        return of_table(d, node);
    case EXPR_PICK:
        return of_pick(d, node);
    case EXPR_BINDER:
        return of_loop(d, id, node);
    case EXPR_REDUCE:
    case EXPR_COMPLEX:
    case EXPR_LIST:
        b->status = error_set(b->err, GPUQ_ERR_FORMULA,
                              "gpuq has no derivative of a reduction: take it inside the reducer");
        break;
    case EXPR_NUMBER:
    case EXPR_VARIABLE:
    case EXPR_PARAMETER:
    case EXPR_INDEX:
    case EXPR_WATCH:
    case EXPR_ELEMENT:
    case EXPR_NOT:
    case EXPR_IS_NAN:
    case EXPR_LESS:
    case EXPR_LESS_EQUAL:
    case EXPR_EQUAL:
    case EXPR_NOT_EQUAL:
    case EXPR_AND:
    case EXPR_OR:
        break;
    }
    return zero;
}

/* ---- The walk ---- */

static bool make_room(struct derivation *d)
{
    size_t size = d->builder->graph->size;
    if (d->builder->status != GPUQ_OK)
        return false;
    if (d->slopes && size <= d->room)
        return true;
    struct pacer *pacer = &d->builder->graph->pacer;
    size_t room = size + size / 2;
    struct node_slope *slopes =
        pacer_grow(pacer, d->slopes, d->room * sizeof *slopes, room * sizeof *slopes);
    if (!slopes) {
        d->builder->status = error_no_memory(d->builder->err, "a derivative");
        return false;
    }
    pacer_fill(pacer, slopes + d->room, 0, (room - d->room) * sizeof *slopes);
    d->slopes = slopes;
    d->room = room;
    return true;
}

void derivation_release(struct derivation *derivation)
{
    free(derivation->slopes);
    free(derivation->seeds);
}

void derivation_seed(struct derivation *derivation, expr_id node, expr_id slope)
{
    if (!make_room(derivation))
        return;
    expr_id *seeds = realloc(derivation->seeds, (derivation->seed_count + 1) * sizeof *seeds);
    if (!seeds) {
        derivation->builder->status = error_no_memory(derivation->builder->err, "a derivative");
        return;
    }
    seeds[derivation->seed_count++] = node;
    derivation->seeds = seeds;
    derivation->slopes[node] = (struct node_slope){true, unguarded(slope), EXPR_NONE};
}

void derivation_extend(struct derivation *base, expr_id leaf, expr_id slope, struct derivation *out)
{
    *out = (struct derivation){base->builder, base->tables, .base = base};
    derivation_seed(out, leaf, slope);
}

/* One whose slope the rule needs and lacks; or EXPR_NONE. Conditions need none. */
static expr_id next_operand(const struct derivation *d, const struct expr_node *node)
{
    for (int i = node->op == EXPR_WHERE; i < MAX_OPERANDS && node->type != TYPE_BOOL; i++)
        if (node->operands[i] != EXPR_NONE && !d->slopes[node->operands[i]].is_known)
            return node->operands[i];
    return EXPR_NONE;
}

/* A rule may ask for more slopes, but only of nodes that lie below its own or are new. So the way
 * back, which runs through the users, stays as it is. */
static struct slope find_slope(struct derivation *d, expr_id root)
{
    struct builder *builder = d->builder;
    if (!make_room(d))
        return zero;
    for (expr_id id = root; !d->slopes[root].is_known && builder->status == GPUQ_OK;) {
        const struct expr_node node = *expr_node(builder->graph, id);
        bool is_of_base = d->base && !expr_involves(builder->graph, id, d->seeds[0]);
        expr_id next = is_of_base ? EXPR_NONE : next_operand(d, &node);
        if (next != EXPR_NONE) {
            d->slopes[next].user = id;
            id = next;
            continue;
        }
        struct slope slope = is_of_base        ? find_slope(d->base, id)
                             : moves(d, &node) ? of_node(d, id, &node)
                                               : zero;
        d->slopes[id].slope = slope;
        d->slopes[id].is_known = true;
        id = d->slopes[id].user;
    }
    return builder->status == GPUQ_OK ? d->slopes[root].slope : zero;
}

expr_id derivation_of(struct derivation *derivation, expr_id root)
{
    return as_node(derivation->builder, find_slope(derivation, root));
}

bool expr_is_stepwise(struct builder *builder, const struct expr_table *tables, expr_id root,
                      expr_id leaf)
{
    /* What has no derivative is not level either. */
    struct builder trial = {builder->graph, &(gpuq_error){0}, builder->status};
    return is_number(builder, expr_derivative(&trial, tables, root, leaf), 0, 0);
}

expr_id expr_derivative(struct builder *builder, const struct expr_table *tables, expr_id root,
                        expr_id node)
{
    struct derivation derivation = {.builder = builder, .tables = tables};
    derivation_seed(&derivation, node, build_real(builder, 1));
    expr_id derivative = derivation_of(&derivation, root);
    derivation_release(&derivation);
    return derivative_or_zero(builder, derivative);
}
