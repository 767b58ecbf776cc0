/* The condition g < 0 is solved for its last variable, in which g must be linear or convex and
 * quadratic. That leaves something of the axis only if the least of g along it is negative, which
 * is a condition of the same kind on the earlier variables (after Fourier and Motzkin). */
#include "daemon/integrate/analysis/support.h"

#include "daemon/formula/lower/lower.h"
#include "daemon/formula/passes/linear.h"
#include "daemon/formula/passes/solve.h"
#include "daemon/integrate/analysis/gates.h"
#include "daemon/integrate/problem/prepare.h"

#include <stdlib.h>
#include <string.h>

enum {
    LEAST_VARIABLES = 4, /* in fewer, cubature's seams cost little; tuned */
    MOST_VARIABLES = 62,
    MOST_FACTOR_DEPTH = 8,
    EDGE_POINTS = 4,
};

#define GENTLE_RANGE 16.0 /* of an exponent over the region; tuned */

struct enclosing {
    struct algebra algebra;
    const struct integral *original;
    struct interval ranges[MOST_VARIABLES];
    struct axis *axes;
};

/* NaN unless it is the same everywhere, and for every item. */
static double constant_value(struct algebra *algebra, expr_id id)
{
    const struct expr_node node = algebra_node(algebra, id);
    return id == EXPR_NONE ? 0 : expr_is_constant(&node) ? algebra_value(algebra, id) : NAN;
}

/* What is negative where a < b. A radius is squared, if nothing under its root can be negative. */
static expr_id excess_of(struct enclosing *e, expr_id a, expr_id b)
{
    const struct expr_node node = algebra_node(&e->algebra, a);
    if (expr_calls(&node, "sqrt") && constant_value(&e->algebra, b) > 0 &&
        !(algebra_node(&e->algebra, node.a).uses & EXPR_USES_SWEPT) &&
        evaluate_interval(e->original->evaluator, node.a, e->ranges).lower >= 0)
        return BUILD(&e->algebra.builder, "a - b*b", node.a, b);
    return build_binary(&e->algebra.builder, EXPR_SUBTRACT, a, b);
}

/* Gives what is left of a product without its condition, which goes to *g; or EXPR_NONE. A
 * factor max(h, 0) is its own condition, and stays. */
static expr_id remove_condition(struct enclosing *e, expr_id id, unsigned depth, expr_id *g)
{
    struct algebra *algebra = &e->algebra;
    struct expr_node node = algebra_node(algebra, id);
    if (depth == MOST_FACTOR_DEPTH || __builtin_popcountll(node.variables) < LEAST_VARIABLES)
        return EXPR_NONE;
    if (node.op == EXPR_LESS || node.op == EXPR_LESS_EQUAL) {
        *g = excess_of(e, node.a, node.b);
        return build_real(&algebra->builder, 1);
    }
    for (int i = 0; i < 2 && node.op == EXPR_MAX; i++) {
        if (constant_value(algebra, node.operands[i]) == 0) {
            *g = build_unary(&algebra->builder, EXPR_NEGATE, node.operands[!i]);
            return id;
        }
    }
    if (node.op == EXPR_WHERE) {
        const struct expr_node outside = algebra_node(algebra, node.c);
        const struct expr_node condition = algebra_node(algebra, node.a);
        bool is_cut_off = expr_is_number_in(&outside, 0, 0) && expr_is_comparison(&condition);
        return is_cut_off && remove_condition(e, node.a, depth + 1, g) != EXPR_NONE ? node.b
                                                                                    : EXPR_NONE;
    }
    bool keeps_zeros = node.op == EXPR_DIVIDE || expr_calls(&node, "sqrt") ||
                       (node.op == EXPR_POWER && constant_value(algebra, node.b) > 0);
    for (int i = 0; i < (node.op == EXPR_MULTIPLY ? 2 : keeps_zeros); i++) {
        expr_id rest = remove_condition(e, node.operands[i], depth + 1, g);
        if (rest != EXPR_NONE) {
            node.operands[i] = rest;
            return build_node(&algebra->builder, node);
        }
    }
    return EXPR_NONE;
}

/* The limit that is `root` where that lies inside the range. Sets *is_met if it may not be. */
static expr_id within(struct enclosing *e, unsigned k, expr_id root, bool is_upper, bool *is_met)
{
    const struct axis *old = &e->original->axes[k];
    const expr_id limit = old->as_written[is_upper];
    if (algebra_node(&e->algebra, root).uses & EXPR_USES_SWEPT) {
        *is_met = true;
        return build_binary(&e->algebra.builder, is_upper ? EXPR_MIN : EXPR_MAX, root, limit);
    }
    struct interval range = evaluate_interval(e->original->evaluator, root, e->ranges);
    range = is_upper ? range : negated(range);
    double end = is_upper ? old->upper_value : -old->lower_value,
           hair = 8 * DBL_EPSILON * fabs(end);
    *is_met = !(range.upper <= end + hair);
    if (range.lower >= end)
        return limit;
    return *is_met ? build_binary(&e->algebra.builder, is_upper ? EXPR_MIN : EXPR_MAX, root, limit)
                   : root;
}

/* Sets the axis's limits, and returns the place of g's least value between them: EXPR_NONE if that
 * is infinite. */
static expr_id bound_by_line(struct enclosing *e, unsigned k, const expr_id *terms, bool is_rising)
{
    struct builder *builder = &e->algebra.builder;
    struct axis *axis = &e->axes[k];
    bool is_met;
    expr_id root = BUILD(builder, "-a/b", terms[0], terms[1]), other = axis->as_written[!is_rising];
    axis->as_written[is_rising] = within(e, k, root, is_rising, &is_met);
    return isinf(is_rising ? axis->lower_value : axis->upper_value) ? EXPR_NONE : other;
}

static expr_id bound_by_parabola(struct enclosing *e, unsigned k, const expr_id *terms)
{
    struct builder *builder = &e->algebra.builder;
    struct axis *axis = &e->axes[k];
    expr_id vertex = terms[1] == EXPR_NONE ? build_real(builder, 0)
                                           : BUILD(builder, "-a/(2*b)", terms[1], terms[2]);
    expr_id reach = terms[1] == EXPR_NONE
                        ? BUILD(builder, "sqrt(max(-a/b, 0.0))", terms[0], terms[2])
                        : BUILD(builder, "sqrt(max(a*a - b/c, 0.0))", vertex, terms[0], terms[2]);
    double at = constant_value(&e->algebra, vertex);
    expr_id least = at <= axis->lower_value   ? axis->as_written[0]
                    : at >= axis->upper_value ? axis->as_written[1]
                                              : vertex;
    bool is_met[2];
    for (int side = 0; side < 2; side++)
        axis->as_written[side] =
            within(e, k, build_binary(builder, side ? EXPR_ADD : EXPR_SUBTRACT, vertex, reach),
                   side, &is_met[side]);
    if (isnan(at) && (is_met[0] || is_met[1])) /* both roots may then lie beyond one limit */
        axis->as_written[1] =
            build_binary(builder, EXPR_MAX, axis->as_written[1], axis->as_written[0]);
    return least;
}

/* False if some step is not of the kind. */
static bool enclose(struct enclosing *e, expr_id g)
{
    struct builder *builder = &e->algebra.builder;
    for (uint64_t variables; (variables = algebra_node(&e->algebra, g).variables) != 0;) {
        unsigned k = 63 - (unsigned)__builtin_clzll(variables);
        expr_id terms[3], values[MOST_VARIABLES];
        if (!expr_expand_quadratic(builder, g, k, terms))
            return false;
        terms[0] = terms[0] == EXPR_NONE ? build_real(builder, 0) : terms[0];
        double bend = constant_value(&e->algebra, terms[2]);
        double slope = constant_value(&e->algebra, terms[1]);
        if (!(isnormal(bend) ? bend > 0 : terms[2] == EXPR_NONE && isnormal(slope)))
            return false;
        for (unsigned j = 0; j < k; j++)
            values[j] = EXPR_NONE;
        values[k] =
            bend > 0 ? bound_by_parabola(e, k, terms) : bound_by_line(e, k, terms, slope > 0);
        if (values[k] == EXPR_NONE)
            return false;
        g = expr_substitute(builder, g, values, k + 1);
        /* With no earlier variable left to see to it, the range may be empty. */
        if (!algebra_node(&e->algebra, g).variables && !(constant_value(&e->algebra, g) < 0))
            e->axes[k].as_written[bend > 0 || slope > 0] = BUILD(
                builder, "where(a < 0, b, c)", g, e->axes[k].as_written[bend > 0 || slope > 0],
                e->axes[k].as_written[!(bend > 0 || slope > 0)]);
    }
    return true;
}

/* Whether the feature's formula is a fixed multiple of g, or is that where g is negative. */
static bool lies_on_edge(const struct box *box, expr_id feature, expr_id g)
{
    double t[MOST_VARIABLES], first = NAN;
    for (unsigned point = 0; point < EDGE_POINTS; point++) {
        box_generic_position(box, point, t);
        double ratio = box_evaluate(box, feature, t, NULL) / box_evaluate(box, g, t, NULL);
        first = point == 0 ? ratio : first;
        if (!(fabs(ratio - first) <= 1e-9 * fabs(first)))
            return false;
    }
    return true;
}

enum inside {
    INSIDE_ROUGH, /* a feature along an axis would be bent by the new limits, and a peak no product
                   */
    INSIDE_GENTLE_TO_EDGE,
    INSIDE_GENTLE,
};

static enum inside judge_feature(const struct box *box, const struct expr_feature *feature,
                                 expr_id g)
{
    const struct expr_graph *graph = box->integral->graph;
    if (feature->place == FEATURE_PHASE)
        return INSIDE_GENTLE;
    if (expr_node(graph, feature->g)->uses & EXPR_USES_SWEPT)
        return INSIDE_ROUGH;
    if (feature->place == FEATURE_STEEP)
        return side_length(box_range(box, feature->g, box->sides, NULL)) < GENTLE_RANGE
                   ? INSIDE_GENTLE
                   : INSIDE_ROUGH;
    if (feature->place != FEATURE_AT_ZERO)
        return INSIDE_ROUGH;
    if (!gate_may_act(box, &(struct gate){.feature = *feature}, box->sides))
        return INSIDE_GENTLE;
    return !(expr_node(graph, g)->uses & EXPR_USES_SWEPT) && lies_on_edge(box, feature->g, g)
               ? INSIDE_GENTLE_TO_EDGE
               : INSIDE_ROUGH;
}

static gpuq_status judge_inside(const struct integral *integral, expr_id rest, expr_id g,
                                enum inside *out, gpuq_error *err)
{
    struct expr_features *features = malloc(sizeof *features);
    if (!features)
        return error_no_memory(err, "a formula's features");
    gpuq_status status = expr_find_features(integral->graph, &rest, 1, features, err);
    struct interval sides[MOST_VARIABLES];
    const struct box box = box_of(integral, sides);
    bool is_known = status == GPUQ_OK && !box.is_infinite && !features->misses_breaks &&
                    !features->misses_steep_arguments;
    *out = is_known ? INSIDE_GENTLE : INSIDE_ROUGH;
    for (size_t i = 0; *out != INSIDE_ROUGH && i < features->count; i++) {
        enum inside own = judge_feature(&box, &features->items[i], g);
        *out = own < *out ? own : *out;
    }
    free(features);
    return status;
}

static bool has_plain_axes(struct enclosing *e)
{
    const struct integral *integral = e->original;
    for (unsigned k = 0; k < integral->dims; k++) {
        const struct axis *axis = &integral->axes[k];
        e->ranges[k] = between(axis->lower_value, axis->upper_value);
        if (!(axis->lower_value < axis->upper_value) || axis->break_count > 0 ||
            axis->pole_count > 0)
            return false;
    }
    return true;
}

static gpuq_status settle_limits(struct integral *integral, const struct axis *old_axes,
                                 gpuq_error *err)
{
    for (unsigned k = 0; k < integral->dims; k++) {
        struct axis *axis = &integral->axes[k];
        expr_id *limits[] = {&axis->lower, &axis->upper};
        double *values[] = {&axis->lower_value, &axis->upper_value};
        for (int side = 0; side < 2; side++) {
            if (axis->as_written[side] == old_axes[k].as_written[side])
                continue;
            *limits[side] = axis->as_written[side];
            TRY(integral_settle_limit(integral, limits[side], values[side], err));
        }
        axis->is_dependent =
            expr_varies(integral->graph, axis->lower) || expr_varies(integral->graph, axis->upper);
    }
    return GPUQ_OK;
}

gpuq_status support_become_limits(struct integral *integral, gpuq_error *err)
{
    if (integral->dims < LEAST_VARIABLES || integral->dims > MOST_VARIABLES)
        return GPUQ_OK;
    struct axis axes[MOST_VARIABLES];
    struct enclosing e = {
        {{.graph = integral->graph, .err = err}, integral->evaluator}, integral, .axes = axes};
    /* The limits' values decide much here, and they are read from the axes. */
    for (unsigned k = 0; k < 2 * integral->dims; k++)
        (void)constant_value(&e.algebra,
                             k % 2 ? integral->axes[k / 2].upper : integral->axes[k / 2].lower);
    if (!has_plain_axes(&e))
        return GPUQ_OK;
    expr_id g = EXPR_NONE, rest = remove_condition(&e, integral->integrand, 0, &g);
    memcpy(axes, integral->axes, integral->dims * sizeof *axes);
    bool is_enclosed = rest != EXPR_NONE && enclose(&e, g);
    if (!is_enclosed || e.algebra.builder.status != GPUQ_OK)
        return e.algebra.builder.status == GPUQ_ERR_LIMIT ? GPUQ_OK : e.algebra.builder.status;
    struct integral enclosed = *integral;
    enclosed.axes = axes;
    gpuq_status status = settle_limits(&enclosed, integral->axes, err);
    if (status != GPUQ_OK)
        return evaluator_check(integral->evaluator, err);
    enum inside inside = INSIDE_ROUGH;
    TRY(judge_inside(&enclosed, rest, g, &inside, err));
    if (inside != INSIDE_ROUGH)
        memcpy(integral->axes, axes, integral->dims * sizeof *axes);
    /* Otherwise the condition stays, for points that rounding puts beyond the edge. */
    if (inside == INSIDE_GENTLE)
        integral->integrand = rest;
    return GPUQ_OK;
}
