/* First-order error analysis (Higham, Accuracy and Stability of Numerical Algorithms, chapter 3),
 * with the second order where a value may have cancelled to nothing. What is a fixed share of a
 * value is worked out here, so most formulas need no nodes at all. */
#include "daemon/formula/passes/rounding.h"

#include "daemon/formula/graph/schedule.h"
#include "daemon/formula/lower/lower.h"

#include <stdlib.h>

#define UNIT_ROUNDOFF (DBL_EPSILON / 2)
#define POW_ERROR (4 * DBL_EPSILON)
#define INTERP_ERROR (2 * DBL_EPSILON)
/* Tuned: a share of an exponential's argument up to this is plain rounding, and counts as if the
 * argument had the usual size. */
#define PLAIN_ROUNDING (64 * DBL_EPSILON)
#define USUAL_ARGUMENT 2
#define NOTABLE_LOSS (64 * DBL_EPSILON) /* tuned */

struct node_bound {
    double relative;
    expr_id absolute;
    int sign;       /* 1 or -1 if it is known never to have the other; else 0 */
    bool has_calls; /* whose errors, unlike those of arithmetic, vary smoothly */
};

struct bounder {
    struct builder *builder;
    enum maths_library library;
    struct node_bound *of; /* by node number */
    struct rounding_bound *out;
};

static const struct node_bound exact = {0, EXPR_NONE, 0, false};

static bool is_exact(const struct node_bound *bound)
{
    return bound->relative == 0 && bound->absolute == EXPR_NONE;
}

/* In these, EXPR_NONE is zero. */
static expr_id plus(struct bounder *b, expr_id one, expr_id other)
{
    return one == EXPR_NONE     ? other
           : other == EXPR_NONE ? one
                                : build_binary(b->builder, EXPR_ADD, one, other);
}

static expr_id times_size(struct bounder *b, expr_id error, expr_id node)
{
    return error == EXPR_NONE ? error
                              : build_binary(b->builder, EXPR_MULTIPLY, error,
                                             build_unary(b->builder, EXPR_ABS, node));
}

static expr_id or_zero(struct bounder *b, expr_id error)
{
    return error == EXPR_NONE ? build_real(b->builder, 0) : error;
}

static expr_id share_of(struct bounder *b, double share, expr_id node)
{
    return share == 0 ? EXPR_NONE : times_size(b, build_real(b->builder, share), node);
}

static expr_id whole_error(struct bounder *b, expr_id node)
{
    return plus(b, b->of[node].absolute, share_of(b, b->of[node].relative, node));
}

/* So that an overflow in a term that has died away does not hide the error of another. */
static expr_id unless_nan(struct bounder *b, expr_id error)
{
    if (error == EXPR_NONE)
        return error;
    return build_where(b->builder, build_unary(b->builder, EXPR_IS_NAN, error),
                       build_real(b->builder, 0), error);
}

static void note_loss(struct bounder *b, expr_id node, expr_id error)
{
    struct rounding_bound *out = b->out;
    if (error != EXPR_NONE && out->loss_count < MOST_LISTED_LOSSES &&
        !expr_node(b->builder->graph, node)->free_indices)
        out->losses[out->loss_count++] = (struct loss){node, error};
}

/* A constant counts as the double that it is, unless it has lost digits of its own. */
static struct node_bound of_number(struct bounder *b, expr_id id, const struct expr_node *node)
{
    struct node_bound bound = {0, EXPR_NONE, node->number < 0 ? -1 : 1, false};
    if (node->doubt > 4 * DBL_EPSILON * fabs(node->number) && fabs(node->doubt) >= DBL_MIN)
        bound.absolute = build_real(b->builder, node->doubt);
    b->out->has_lost_constant |= bound.absolute != EXPR_NONE;
    note_loss(b, id, bound.absolute);
    return bound;
}

/* In x - sqrt(a), the constant counts as the double that it is, as a number would. */
static bool is_plain_offset(const struct bounder *b, expr_id variable, expr_id constant)
{
    const struct expr_graph *graph = b->builder->graph;
    return expr_node(graph, variable)->op == EXPR_VARIABLE && !expr_varies(graph, constant) &&
           b->of[constant].relative <= PLAIN_ROUNDING;
}

static struct node_bound of_sum(struct bounder *b, expr_id id, const struct expr_node *node)
{
    const struct node_bound x = b->of[node->a], y = b->of[node->b];
    struct node_bound bound = {UNIT_ROUNDOFF, EXPR_NONE, 0, false};
    if (x.absolute != EXPR_NONE && y.absolute != EXPR_NONE)
        bound.absolute = plus(b, unless_nan(b, x.absolute), unless_nan(b, y.absolute));
    else
        bound.absolute = plus(b, x.absolute, y.absolute);
    if (x.sign != 0 && x.sign == (node->op == EXPR_ADD ? y.sign : -y.sign)) {
        bound.relative += fmax(x.relative, y.relative);
        bound.sign = x.sign;
        return bound;
    }
    if (is_plain_offset(b, node->a, node->b) || is_plain_offset(b, node->b, node->a))
        return bound;
    expr_id own = plus(b, share_of(b, x.relative, node->a), share_of(b, y.relative, node->b));
    note_loss(b, id, own);
    bound.absolute = plus(b, own, bound.absolute);
    return bound;
}

static struct node_bound of_product(struct bounder *b, expr_id id, const struct expr_node *node)
{
    const struct node_bound x = b->of[node->a], y = b->of[node->b];
    struct node_bound bound = {x.relative + y.relative + UNIT_ROUNDOFF, EXPR_NONE,
                               node->a == node->b ? 1 : x.sign * y.sign, false};
    if (node->op == EXPR_DIVIDE) {
        expr_id top = plus(b, x.absolute, times_size(b, y.absolute, id));
        if (top != EXPR_NONE)
            bound.absolute = build_binary(b->builder, EXPR_DIVIDE, top,
                                          build_unary(b->builder, EXPR_ABS, node->b));
        return bound;
    }
    bound.absolute =
        plus(b, times_size(b, x.absolute, node->b), times_size(b, y.absolute, node->a));
    if (x.absolute != EXPR_NONE && y.absolute != EXPR_NONE)
        bound.absolute = plus(b, bound.absolute, times_size(b, x.absolute, y.absolute));
    return bound;
}

static struct node_bound of_power(struct bounder *b, expr_id id, const struct expr_node *node)
{
    const struct node_bound x = b->of[node->a], y = b->of[node->b];
    const struct expr_node power = *expr_node(b->builder->graph, node->b);
    bool is_number = power.op == EXPR_NUMBER;
    bool is_odd = is_number && fabs(fmod(power.number, 2)) == 1;
    struct node_bound bound = {POW_ERROR, EXPR_NONE, is_number && !is_odd ? 1 : x.sign > 0, false};
    if (expr_is_multiplied_power(&power))
        bound.relative = UNIT_ROUNDOFF * fmax(fabs(power.number) - 1 + 2 * (power.number < 0), 1);
    bound.relative += (is_number ? fabs(power.number) * x.relative : 0) +
                      USUAL_ARGUMENT * (y.relative <= PLAIN_ROUNDING ? y.relative : 0);
    expr_id of_base = is_number ? x.absolute : whole_error(b, node->a);
    if (of_base != EXPR_NONE) {
        const char *text = expr_is_number_in(&power, 2, 2) ? "(2*abs(a) + d)*d"
                           : !is_number       ? "where(abs(a) >= d, abs(b*c)*(d/abs(a)), 1/0.0)"
                           : power.number < 0 ? "abs(b*c)*(d/abs(a))"
                                              : "where(abs(a) > d, abs(b*c)*(d/abs(a)), (2*d)^b)";
        bound.absolute = BUILD(b->builder, text, node->a, node->b, id, of_base);
    }
    if (y.absolute != EXPR_NONE || y.relative > PLAIN_ROUNDING)
        bound.absolute =
            plus(b, bound.absolute,
                 BUILD(b->builder, "abs(b*log(abs(a)))*c", node->a, id, whole_error(b, node->b)));
    return bound;
}

static expr_id through_slope(struct bounder *b, const struct expr_node *call, unsigned which,
                             expr_id error)
{
    const struct function *function = call->function;
    return times_size(b, error,
                      build_formula(b->builder, function->derivatives[which], function->parameters,
                                    call->operands));
}

/* What one inexact argument adds to a call's bound. */
static void pass_argument(struct bounder *b, expr_id id, const struct expr_node *call,
                          unsigned which, struct node_bound *bound)
{
    const expr_id argument = call->operands[which];
    const struct node_bound x = b->of[argument];
    enum variation variation = call->function->variation;
    expr_id error = EXPR_NONE;
    bool is_irregular = function_hides_variation(call->function) ||
                        (variation != VARIES_GENTLY && which + 1 < function_arity(call->function));
    if (!is_irregular && function_repeats(call->function) &&
        !(x.has_calls && x.absolute != EXPR_NONE)) {
        /* A phase that moves in steps of s averages out to within about s^2. */
        error = BUILD(b->builder, "abs(a)*min(b*b, 1.0)", id, whole_error(b, argument));
    } else if (!is_irregular && variation == VARIES_NEAR_ZERO && x.absolute == EXPR_NONE &&
               x.relative <= PLAIN_ROUNDING) {
        bound->relative += USUAL_ARGUMENT * x.relative;
    } else if (is_irregular || variation != VARIES_GENTLY) {
        error = through_slope(b, call, which, whole_error(b, argument));
    } else {
        bound->relative += x.relative / 2;
        if (x.absolute != EXPR_NONE)
            error = BUILD(b->builder, "where(abs(a) > b, c, 2*d)", argument, x.absolute,
                          through_slope(b, call, which, x.absolute),
                          build_call(b->builder, call->function->name, x.absolute));
    }
    bound->absolute = plus(b, bound->absolute, error);
}

static struct node_bound of_call(struct bounder *b, expr_id id, const struct expr_node *node)
{
    const struct function *function = node->function;
    struct node_bound bound = {0, EXPR_NONE, function->range.lower >= 0, false};
    if (function_is_exact(function))
        return bound;
    const struct expr_node *order = expr_node(b->builder->graph, node->a);
    double n = order->op == EXPR_NUMBER ? order->number : NAN;
    /* The head takes small rounds itself, whatever the workers are. */
    bound.relative = DBL_EPSILON * fmax(function_ulps(function, b->library, n),
                                        function_ulps(function, MATHS_OF_CPU, n));
    for (unsigned i = function->max_order > 0; i < function_arity(function); i++)
        if (!is_exact(&b->of[node->operands[i]]))
            pass_argument(b, id, node, i, &bound);
    bound.has_calls = true;
    return bound;
}

static struct node_bound of_table(struct bounder *b, const struct expr_node *node)
{
    struct node_bound bound = {INTERP_ERROR, EXPR_NONE, 0, false};
    if (node->axes > 1 || node->degree > 1 || node->slopes[0])
        bound.absolute = table_build_rounding(b->builder, node);
    for (unsigned k = 0; k < node->axes; k++) {
        if (is_exact(&b->of[node->operands[k]]) || node->slopes[k] >= node->degree)
            continue;
        struct expr_node slope = *node;
        slope.slopes[k]++;
        bound.absolute =
            plus(b, bound.absolute,
                 times_size(b, whole_error(b, node->operands[k]), build_node(b->builder, slope)));
    }
    return bound;
}

static struct node_bound of_choice(struct bounder *b, expr_id condition, expr_id one, expr_id other)
{
    const struct node_bound x = b->of[one], y = b->of[other];
    struct node_bound bound = {fmax(x.relative, y.relative), EXPR_NONE,
                               x.sign == y.sign ? x.sign : 0, false};
    if (x.absolute != EXPR_NONE || y.absolute != EXPR_NONE)
        bound.absolute =
            build_where(b->builder, condition, or_zero(b, x.absolute), or_zero(b, y.absolute));
    return bound;
}

static expr_id summed(struct bounder *b, struct expr_node loop, expr_id body)
{
    return body == EXPR_NONE ? body : build_sum_over(b->builder, loop, body);
}

static struct node_bound of_extreme_loop(struct bounder *b, struct expr_node loop)
{
    struct node_bound bound = b->of[loop.a];
    loop.a = bound.absolute;
    loop.combine = EXPR_MAX;
    if (loop.a != EXPR_NONE)
        bound.absolute = build_node(b->builder, loop);
    return bound;
}

/* Each turn rounds a partial sum, which on average is half of the whole, or over data of a block.
 */
static struct node_bound of_loop(struct bounder *b, expr_id id, const struct expr_node *node)
{
    const struct node_bound x = b->of[node->a];
    struct node_bound bound = {0, EXPR_NONE, node->combine == EXPR_ADD ? x.sign : x.sign > 0,
                               false};
    double turns = node->binds == BINDS_DATA ? fmin(node->number, DATA_BLOCK) : node->number;
    double share = x.relative + turns * UNIT_ROUNDOFF / 2;
    if (node->combine == EXPR_MULTIPLY) {
        bound.relative = node->number * (x.relative + UNIT_ROUNDOFF);
        if (x.absolute != EXPR_NONE)
            bound.absolute = times_size(
                b, summed(b, *node, BUILD(b->builder, "a/abs(b)", x.absolute, node->a)), id);
    } else {
        bound.relative = x.sign != 0 ? share : 0;
        bound.absolute = summed(b, *node,
                                plus(b, unless_nan(b, x.absolute),
                                     x.sign != 0 ? EXPR_NONE : share_of(b, share, node->a)));
    }
    note_loss(b, id, plus(b, bound.absolute, share_of(b, bound.relative, id)));
    return bound;
}

/* A singular body says nothing there, and the limit's error is then as good as its own. */
static expr_id through_limit(struct bounder *b, const struct expr_node *integral, expr_id limit)
{
    if (is_exact(&b->of[limit]))
        return EXPR_NONE;
    expr_id error = times_size(b, whole_error(b, limit),
                               build_at_index(b->builder, integral->a, integral->slot, limit));
    return BUILD(b->builder, "where(a < inf, a, 0.0)", error);
}

static struct node_bound of_integral(struct bounder *b, expr_id id, const struct expr_node *node)
{
    struct expr_node error = *node;
    error.gives_error = true;
    error.d = whole_error(b, node->a);
    expr_id all = plus(b, build_node(b->builder, error),
                       plus(b, through_limit(b, node, node->b), through_limit(b, node, node->c)));
    b->out->has_lost_constant = true;
    note_loss(b, id, all);
    return (struct node_bound){0, all, 0, true};
}

static struct node_bound of_node(struct bounder *b, expr_id id, const struct expr_node *node)
{
    struct node_bound bound = node->a == EXPR_NONE ? exact : b->of[node->a];
    switch (node->op) {
    case EXPR_NUMBER:
        return of_number(b, id, node);
    case EXPR_NEGATE:
    case EXPR_ABS:
    case EXPR_FLOAT:
        bound.sign = node->op == EXPR_ABS ? 1 : node->op == EXPR_NEGATE ? -bound.sign : bound.sign;
        return bound;
    case EXPR_ADD:
    case EXPR_SUBTRACT:
        return of_sum(b, id, node);
    case EXPR_MULTIPLY:
    case EXPR_DIVIDE:
        return of_product(b, id, node);
    case EXPR_MODULO:
        return (struct node_bound){0, whole_error(b, node->a), b->of[node->b].sign, false};
    case EXPR_POWER:
        return of_power(b, id, node);
    case EXPR_MIN:
    case EXPR_MAX:
        return of_choice(b, build_binary(b->builder, EXPR_EQUAL, id, node->a), node->a, node->b);
    case EXPR_WHERE:
        return of_choice(b, node->a, node->b, node->c);
    case EXPR_CALL:
        return of_call(b, id, node);
    case EXPR_INTERP:
        return of_table(b, node);
    case EXPR_BINDER:
        if (expr_is_integral(node))
            return of_integral(b, id, node);
        return node->combine == EXPR_MIN || node->combine == EXPR_MAX ? of_extreme_loop(b, *node)
                                                                      : of_loop(b, id, node);
    /* Rounding only moves a jump, which is for the methods to count. */
    case EXPR_NOT:
    case EXPR_IS_NAN:
    case EXPR_LESS:
    case EXPR_LESS_EQUAL:
    case EXPR_EQUAL:
    case EXPR_NOT_EQUAL:
    case EXPR_AND:
    case EXPR_OR:
        return (struct node_bound){0, EXPR_NONE, 1, false};
    case EXPR_VARIABLE:
    case EXPR_PARAMETER:
    case EXPR_REDUCE:
    case EXPR_INDEX:
    case EXPR_PICK:
    case EXPR_ELEMENT:
    case EXPR_WATCH:
    case EXPR_COMPLEX:
    case EXPR_LIST:
        break;
    }
    return exact;
}

static void bound_nodes(struct bounder *b, const bool *reached, expr_id root)
{
    for (expr_id id = 0; id <= root && b->builder->status == GPUQ_OK; id++) {
        if (!reached[id])
            continue;
        const struct expr_node node = *expr_node(b->builder->graph, id);
        bool is_whole = expr_is_integer(&node) && !expr_needs_int128(&node);
        struct node_bound *bound = &b->of[id];
        *bound = is_whole && node.op > EXPR_NUMBER && node.type != TYPE_BOOL
                     ? exact
                     : of_node(b, id, &node);
        for (int i = 0; i < MAX_OPERANDS && node.operands[i] != EXPR_NONE; i++)
            bound->has_calls |= node.variables && b->of[node.operands[i]].has_calls;
    }
}

void expr_bound_rounding(struct builder *builder, expr_id root, enum maths_library library,
                         struct rounding_bound *out)
{
    *out = (struct rounding_bound){.absolute = EXPR_NONE};
    bool *reached = NULL;
    if (builder->status == GPUQ_OK)
        builder->status = graph_reach(builder->graph, &root, 1, REACH_ALL, &reached, builder->err);
    if (builder->status != GPUQ_OK)
        return;
    struct bounder bounder = {builder, library, calloc((size_t)root + 1, sizeof *bounder.of), out};
    if (bounder.of) {
        bound_nodes(&bounder, reached, root);
        out->relative = bounder.of[root].relative;
        out->absolute = bounder.of[root].absolute;
    } else {
        builder->status = error_no_memory(builder->err, "a formula");
    }
    free(bounder.of);
    free(reached);
}

expr_id rounding_worst_loss(struct evaluator *evaluator, const struct rounding_bound *bound,
                            const double *x)
{
    expr_id worst = EXPR_NONE;
    double most = NOTABLE_LOSS;
    for (const struct loss *loss = bound->losses; loss < bound->losses + bound->loss_count;
         loss++) {
        double share = evaluate_real(evaluator, loss->error, x) /
                       fabs(evaluate_real(evaluator, loss->node, x));
        if (share > most)
            most = share, worst = loss->node;
    }
    return worst;
}
