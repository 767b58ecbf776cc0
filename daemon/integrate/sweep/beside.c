#include "daemon/integrate/sweep/beside.h"

#include "daemon/formula/lower/lower.h"
#include "daemon/formula/passes/derivative.h"
#include "daemon/formula/passes/solve.h"

#include <stdlib.h>

enum {
    MOST_NODES = 1024, /* that vary; the pass makes some tens of each */
    MOST_MULTIPLIED_POWER = 16,
    MOST_LISTED = BESIDE_MOST_ROOTS + EXPR_MAX_FEATURES,
};

#define SNAP "1.8e-15" /* WIDE_SNAP */

/* Functions that are singular away from zero, as formulas in which that shows as a difference. */
static const char *const openings[][2] = {
    {"acos", "2*atan2(sqrt(1 - a), sqrt(1 + a))"},
    {"asin", "atan2(a, sqrt(1 - a)*sqrt(1 + a))"},
    {"acosh", "2*asinh(sqrt((a - 1)/2))"},
    {"tan", "sin(a)/cos(a)"},
};

/* What a node becomes. For one that does not vary, the value and the base are itself. */
struct node_beside {
    expr_id value, base;
    expr_id change;   /* EXPR_NONE for none */
    expr_id is_rough; /* a condition under which the change has few digits, or EXPR_NONE */
};

struct beside_pass {
    struct builder *builder;
    const struct integral *integral;
    struct node_beside *of;
    expr_id is_shifted; /* the origin is not zero */
    expr_id is_doubtful;
    bool limits_are_swept;
    /* Along all swept parameters at once, and along the origin. They have a builder of their own,
     * since a function may lack a derivative. */
    struct builder rates;
    struct derivation by_swept, by_origin;
};

bool beside_suits(const struct integral *integral)
{
    const struct expr_graph *graph = integral->graph;
    bool *reached;
    /* The error of a constant that has lost digits is in the integral's own bound alone. */
    if (graph->pick_count > 0 || (integral->rounding.has_lost_constant && !graph->has_integrals) ||
        graph_reach(graph, &integral->integrand, 1, REACH_ALL, &reached, NULL) != GPUQ_OK)
        return false;
    size_t count = 0;
    for (expr_id id = 0; id <= integral->integrand; id++)
        count += reached[id] && expr_varies(graph, id);
    free(reached);
    return count <= MOST_NODES;
}

/* ---- Making differences show ---- */

static expr_id opened_log1p(struct builder *b, expr_id a)
{
    return build_seamless(b, BUILD(b, "a > -0.5", a), build_call(b, "log1p", a),
                          BUILD(b, "log(1 + a)", a));
}

static expr_id opened(struct builder *b, struct expr_node node)
{
    if (expr_is_comparison(&node) && !(expr_is_integer(expr_node(b->graph, node.a)) &&
                                       expr_is_integer(expr_node(b->graph, node.b)))) {
        node.a = build_binary(b, EXPR_SUBTRACT, node.a, node.b);
        node.b = build_real(b, 0);
    }
    if (expr_calls(&node, "log1p"))
        return opened_log1p(b, node.a);
    if (expr_calls(&node, "atanh"))
        return BUILD(b, "(a - b)/2", opened_log1p(b, node.a),
                     opened_log1p(b, build_unary(b, EXPR_NEGATE, node.a)));
    for (size_t i = 0; i < COUNT_OF(openings); i++)
        if (expr_calls(&node, openings[i][0]))
            return BUILD(b, openings[i][1], node.a);
    return build_node(b, node);
}

/* Marks what those of the roots need that are not EXPR_NONE. NULL after a failure. */
static bool *reach_of(struct builder *b, const expr_id *roots, size_t count)
{
    expr_id listed[MOST_LISTED];
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (roots[i] != EXPR_NONE)
            listed[kept++] = roots[i];
    bool *reached = NULL;
    if (b->status == GPUQ_OK)
        b->status = graph_reach(b->graph, listed, kept, REACH_ALL, &reached, b->err);
    return reached;
}

static void open_roots(struct builder *b, expr_id *roots)
{
    const expr_id size = (expr_id)b->graph->size;
    bool *reached = reach_of(b, roots, BESIDE_MOST_ROOTS);
    expr_id *images = malloc((size_t)size * sizeof *images);
    if (reached && !images)
        b->status = error_no_memory(b->err, "a formula");
    for (expr_id id = 0; reached && images && id < size && b->status == GPUQ_OK; id++) {
        struct expr_node node = *expr_node(b->graph, id);
        images[id] = id;
        if (!reached[id] || !node.variables)
            continue;
        for (int i = 0; i < MAX_OPERANDS && node.operands[i] != EXPR_NONE; i++)
            node.operands[i] = images[node.operands[i]];
        images[id] = node.free_indices ? build_node(b, node) : opened(b, node);
    }
    for (size_t i = 0; images && i < BESIDE_MOST_ROOTS && b->status == GPUQ_OK; i++)
        roots[i] = roots[i] == EXPR_NONE ? EXPR_NONE : images[roots[i]];
    free(images);
    free(reached);
}

/* ---- Doubts ---- */

static expr_id either(struct builder *b, expr_id one, expr_id other)
{
    return one == EXPR_NONE     ? other
           : other == EXPR_NONE ? one
                                : build_binary(b, EXPR_OR, one, other);
}

static void doubt_if(struct beside_pass *pass, expr_id condition, expr_id also)
{
    if (also != EXPR_NONE)
        pass->is_doubtful = either(pass->builder, pass->is_doubtful,
                                   build_binary(pass->builder, EXPR_AND, condition, also));
}

/* A limit is taken for a zero of 1 + a - x only if it stays one as the swept parameters move: else
 * a tiny `a` would be snapped away. For an origin that is no limit the rate is NaN. */
static void doubt_chance_zero(struct beside_pass *pass, expr_id is_snapped, expr_id base)
{
    struct builder *b = pass->builder;
    if (base == EXPR_NONE ||
        !(pass->limits_are_swept || (expr_node(b->graph, base)->uses & EXPR_USES_SWEPT)))
        return;
    expr_id own = derivative_or_zero(b, derivation_of(&pass->by_swept, base));
    expr_id along = derivative_or_zero(b, derivation_of(&pass->by_origin, base));
    expr_id rate = expr_variable(b, SWEEP_ORIGIN_RATE);
    doubt_if(
        pass, is_snapped,
        pass->rates.status != GPUQ_OK
            ? BUILD(b, "a == a", rate)
            : BUILD(b, "c == c && !(abs(a + b*c) <= 1e-9*(abs(a) + abs(b*c)))", own, along, rate));
}

static void seed_rates(struct beside_pass *pass)
{
    struct builder *b = pass->builder;
    derivation_seed(&pass->by_origin, expr_variable(b, SWEEP_ORIGIN), build_real(b, 1));
    for (expr_id id = 0, size = (expr_id)b->graph->size; id < size; id++) {
        const struct expr_node *node = expr_node(b->graph, id);
        if (node->op == EXPR_PARAMETER && (node->uses & EXPR_USES_SWEPT) && !node->must_be_whole)
            derivation_seed(&pass->by_swept, id, build_real(b, cbrt(M_PI + node->slot)));
    }
}

/* ---- Bases and changes ---- */

/* A node that has a variable has a change, even one that cancels. */
static expr_id sum_of_changes(struct builder *b, enum expr_op op, expr_id one, expr_id other)
{
    return derivative_or_zero(b, derivative_sum(b, op, one, other));
}

static void of_sum(struct beside_pass *pass, const struct expr_node *node, bool is_sharpened,
                   struct node_beside *out)
{
    struct builder *b = pass->builder;
    const struct node_beside x = pass->of[node->a], y = pass->of[node->b];
    out->change = sum_of_changes(b, node->op, x.change, y.change);
    if (!is_sharpened)
        return;
    expr_id is_snapped = BUILD(b, "abs(a) < " SNAP "*abs(b)", out->base, x.base);
    doubt_chance_zero(pass, is_snapped, out->base);
    doubt_if(pass, BUILD(b, "1024*abs(a) < abs(b)", out->base, x.base), out->is_rough);
    out->base = build_where(b, is_snapped, build_real(b, 0), out->base);
    expr_id is_near =
        BUILD(b, "8*(abs(a) + abs(b)) < abs(c) + abs(d)", derivative_or_zero(b, x.change),
              derivative_or_zero(b, y.change), x.base, y.base);
    out->value = BUILD(b, "where(a && abs(b) < inf, b + c, d)",
                       build_binary(b, EXPR_AND, pass->is_shifted, is_near), out->base, out->change,
                       out->value);
}

static expr_id change_of_power(struct builder *b, struct node_beside x, expr_id exponent,
                               const struct node_beside *power)
{
    const struct expr_node p = *expr_node(b->graph, exponent);
    if (expr_is_number_in(&p, 2, MOST_MULTIPLIED_POWER) && p.number == floor(p.number)) {
        expr_id change = x.change, base = x.base;
        for (int n = 1; n < (int)p.number; n++) {
            change = BUILD(b, "a*b + c*d", change, x.value, base, x.change);
            base = build_binary(b, EXPR_MULTIPLY, base, x.base);
        }
        return change;
    }
    expr_id growth = BUILD(b, "a*expm1(b*log1p(c/d))", power->base, exponent, x.change, x.base);
    return BUILD(b, "where(2*abs(a) < abs(b), c, d)", x.change, x.base, growth, power->change);
}

static expr_id slope_at(struct builder *b, struct expr_node call, expr_id argument)
{
    unsigned last = function_arity(call.function) - 1;
    call.operands[last] = argument;
    return build_formula(b, call.function->derivatives[last], call.function->parameters,
                         call.operands);
}

/* The mean slope, by Gauss's rule of three points, wherever that agrees with the plain difference
 * to within the rounding of that. A slope that is near a zero of its own has few digits. */
static void of_call(struct beside_pass *pass, const struct expr_node *node, bool is_sharpened,
                    struct node_beside *out)
{
    struct builder *b = pass->builder;
    const struct node_beside x = pass->of[node->operands[function_arity(node->function) - 1]];
    static const char *const points[] = {"a + b*(0.5 - sqrt(0.15))", "a + b*0.5",
                                         "a + b*(0.5 + sqrt(0.15))"};
    expr_id slopes[COUNT_OF(points)], slope = slope_at(b, *node, x.base);
    for (size_t i = 0; i < COUNT_OF(points); i++)
        slopes[i] = slope_at(b, *node, BUILD(b, points[i], x.base, x.change));
    expr_id rise =
        BUILD(b, "((a + c)*(5/18) + b*(8/18))*d", slopes[0], slopes[1], slopes[2], x.change);
    expr_id blur = BUILD(b, "abs(a*b)", x.base, slope);
    expr_id rounding = BUILD(b, "2*" SNAP "*(abs(a) + abs(b) + c)", out->base, out->value, blur);
    expr_id agrees = BUILD(b, "abs(a - b) <= c && c < inf", rise, out->change, rounding);
    out->change = build_where(b, agrees, rise, out->change);
    out->is_rough =
        either(b, x.is_rough,
               BUILD(b, "!(1024*abs(a - b) <= abs(b)) && c != 0",
                     slope_at(b, *node, BUILD(b, "a*1.000001", x.base)), slope, out->base));
    if (!is_sharpened || node->function->zeros != ZEROS_ELSEWHERE)
        return;
    expr_id is_snapped = BUILD(b, "abs(a) < " SNAP "*b", out->base, blur);
    doubt_chance_zero(pass, is_snapped, out->base);
    /* Near a zero that it is not snapped to, the plain value is all that there is. */
    doubt_if(pass, is_snapped, out->is_rough);
    doubt_if(pass, BUILD(b, "!a", is_snapped), BUILD(b, "1024*abs(a) < b", out->base, blur));
    out->base = build_where(b, is_snapped, build_real(b, 0), out->base);
    out->value = build_where(b, BUILD(b, "a && b && c", pass->is_shifted, is_snapped, agrees), rise,
                             out->value);
}

static bool has_slope(const struct beside_pass *pass, const struct expr_node *call)
{
    unsigned last = function_arity(call->function) - 1;
    for (unsigned i = 0; i < last; i++)
        if (pass->of[call->operands[i]].change != EXPR_NONE)
            return false;
    return function_has_derivative(call->function, last) && !function_is_exact(call->function);
}

/* `out` has the plain value and base, and their difference. Returns false if there is no better. */
static bool refine_change(struct beside_pass *pass, const struct expr_node *node, bool is_sharpened,
                          struct node_beside *out)
{
    struct builder *b = pass->builder;
    const struct node_beside x = pass->of[node->a],
                             y = node->b == EXPR_NONE ? x : pass->of[node->b];
    if (expr_is_sum(node))
        of_sum(pass, node, is_sharpened, out);
    else if (node->op == EXPR_NEGATE || node->op == EXPR_FLOAT)
        out->change = node->op == EXPR_FLOAT ? x.change : build_unary(b, EXPR_NEGATE, x.change);
    else if (node->op == EXPR_ABS)
        out->change = BUILD(b, "where(a*b > 0, where(a > 0, c, -c), d)", x.base, x.value, x.change,
                            out->change);
    else if (node->op == EXPR_MULTIPLY)
        out->change = sum_of_changes(b, EXPR_ADD, derivative_times(b, x.change, y.value),
                                     derivative_times(b, y.change, x.base));
    else if (node->op == EXPR_DIVIDE)
        out->change = build_binary(
            b, EXPR_DIVIDE,
            sum_of_changes(b, EXPR_SUBTRACT, x.change, derivative_times(b, y.change, out->base)),
            y.value);
    else if (node->op == EXPR_POWER && y.change == EXPR_NONE)
        out->change = change_of_power(b, x, node->b, out);
    else if (node->op == EXPR_CALL && has_slope(pass, node))
        of_call(pass, node, is_sharpened, out);
    else
        return false;
    return true;
}

/* The branch is that which the point itself takes. */
static void of_choice(struct beside_pass *pass, const struct expr_node *node,
                      struct node_beside *out)
{
    struct builder *b = pass->builder;
    const expr_id condition = pass->of[node->a].value;
    const struct node_beside y = pass->of[node->b], z = pass->of[node->c];
    out->base = build_where(b, condition, y.base, z.base);
    out->change =
        build_where(b, condition, derivative_or_zero(b, y.change), derivative_or_zero(b, z.change));
    out->is_rough = either(b, y.is_rough, z.is_rough);
}

static struct node_beside of_node(struct beside_pass *pass, const struct expr_node *node,
                                  bool needs_change, bool is_sharpened)
{
    struct builder *b = pass->builder;
    if (node->op == EXPR_VARIABLE) {
        expr_id origin = expr_variable(b, SWEEP_ORIGIN), offset = expr_variable(b, SWEEP_OFFSET);
        /* As a bare variable, it would have the bound on rounding take 1 + a in 1 + a - x for
         * exact. */
        expr_id base = BUILD(b, "max(a, -inf)", origin);
        return (struct node_beside){build_binary(b, EXPR_ADD, origin, offset), base, offset,
                                    EXPR_NONE};
    }
    struct expr_node value = *node, base = *node;
    expr_id is_rough = EXPR_NONE;
    for (int i = 0; i < MAX_OPERANDS && node->operands[i] != EXPR_NONE; i++) {
        const struct node_beside *operand = &pass->of[node->operands[i]];
        value.operands[i] = operand->value;
        base.operands[i] = operand->base;
        is_rough = either(b, is_rough, operand->is_rough);
    }
    struct node_beside out = {build_node(b, value), EXPR_NONE, EXPR_NONE, EXPR_NONE};
    if (!needs_change)
        return out;
    out.base = build_node(b, base);
    if (node->free_indices)
        return out;
    out.change = build_binary(b, EXPR_SUBTRACT, out.value, out.base);
    out.is_rough = is_rough;
    if (node->op == EXPR_WHERE)
        of_choice(pass, node, &out);
    else if (!refine_change(pass, node, is_sharpened, &out))
        out.is_rough = BUILD(b, "a != 0", out.base);
    return out;
}

/* Those nodes of the integrand are sharpened that lie under a break, or in a stable form that may
 * stand for one. So are sums of arithmetic alone, which costs little and keeps the digits of a
 * numerator. A break that only watches, as x - 1 in ellipk(x), stays as blunt as its function. */
static void rewrite_nodes(struct beside_pass *pass, const expr_id *roots, size_t count,
                          const struct expr_features *features)
{
    struct builder *b = pass->builder;
    const expr_id size = (expr_id)b->graph->size;
    bool *reached = reach_of(b, roots, count), *in_integrand = reach_of(b, roots, 1);
    bool *needs_change = reach_of(b, roots + BESIDE_MOST_ROOTS, features->break_count);
    if (needs_change && !(pass->of = calloc((size_t)size, sizeof *pass->of)))
        b->status = error_no_memory(b->err, "a formula");
    for (expr_id id = size - 1; needs_change && id >= 0; id--) {
        const struct expr_node *node = expr_node(b->graph, id);
        bool is_cheap_sum =
            expr_is_sum(node) && !(node->uses & (EXPR_USES_COSTLY | EXPR_USES_BINDER));
        needs_change[id] |= in_integrand[id] && (is_cheap_sum || node->is_seamless);
        for (int i = 0; needs_change[id] && i < MAX_OPERANDS && node->operands[i] != EXPR_NONE; i++)
            needs_change[node->operands[i]] = true;
    }
    for (expr_id id = 0; needs_change && pass->of && id < size && b->status == GPUQ_OK; id++) {
        const struct expr_node node = *expr_node(b->graph, id);
        pass->of[id] = reached[id] && node.variables
                           ? of_node(pass, &node, needs_change[id], in_integrand[id])
                           : (struct node_beside){id, id, EXPR_NONE, EXPR_NONE};
    }
    free(reached);
    free(in_integrand);
    free(needs_change);
}

static void find_limit_rates(struct beside_pass *pass, struct beside *beside)
{
    const struct axis *axis = pass->integral->axes;
    const expr_id limits[] = {axis->lower, axis->upper};
    for (int side = 0; side < 2; side++) {
        expr_id rate = derivation_of(&pass->by_swept, limits[side]);
        pass->limits_are_swept |=
            expr_node(pass->rates.graph, limits[side])->uses & EXPR_USES_SWEPT;
        beside->limit_rates[side] = derivative_or_zero(pass->builder, rate);
    }
}

void beside_rewrite(struct builder *builder, const struct integral *integral, struct beside *beside)
{
    struct expr_features *features = &beside->features;
    open_roots(builder, beside->roots);
    if (builder->status == GPUQ_OK)
        builder->status =
            expr_find_features(builder->graph, beside->roots, 1, features, builder->err);
    if (builder->status != GPUQ_OK)
        return;
    expr_id roots[MOST_LISTED];
    for (size_t i = 0; i < BESIDE_MOST_ROOTS + features->count; i++)
        roots[i] =
            i < BESIDE_MOST_ROOTS ? beside->roots[i] : features->items[i - BESIDE_MOST_ROOTS].g;
    gpuq_error ignored;
    struct beside_pass pass = {builder, integral, .is_doubtful = EXPR_NONE,
                               .is_shifted =
                                   BUILD(builder, "a != 0", expr_variable(builder, SWEEP_ORIGIN)),
                               .rates = {builder->graph, &ignored, GPUQ_OK}};
    pass.by_swept = pass.by_origin =
        (struct derivation){&pass.rates, .tables = integral->evaluator->tables};
    seed_rates(&pass);
    find_limit_rates(&pass, beside);
    rewrite_nodes(&pass, roots, BESIDE_MOST_ROOTS + features->count, features);
    for (size_t i = 0;
         pass.of && builder->status == GPUQ_OK && i < BESIDE_MOST_ROOTS + features->count; i++) {
        expr_id *root =
            i < BESIDE_MOST_ROOTS ? &beside->roots[i] : &features->items[i - BESIDE_MOST_ROOTS].g;
        *root = *root == EXPR_NONE ? EXPR_NONE : pass.of[*root].value;
    }
    beside->is_doubtful = derivative_or_zero(builder, pass.is_doubtful);
    derivation_release(&pass.by_swept);
    derivation_release(&pass.by_origin);
    free(pass.of);
}
