/* In a window about a pole c, f(c + t) is blended with its mirror image f(c - t), half and half at
 * the pole and not at all at the window's edges. The weight is even, so that no integral over a
 * stretch about c changes, and a simple pole cancels. Any other stays, for the method to find.
 *
 * That needs the pole to be at c exactly, and c is only its rounding. So a denominator g that is
 * zero at c but for rounding is taken as the integral of its slope from c, wherever the two agree
 * to within g's rounding. That keeps its digits however near the pole. */
#include "daemon/integrate/calculus/principal_value.h"

#include "daemon/formula/lower/lower.h"
#include "daemon/formula/passes/derivative.h"
#include "daemon/formula/passes/linear.h"
#include "daemon/formula/passes/solve.h"
#include "daemon/integrate/calculus/unit_range.h"

#include <stdlib.h>

enum {
    SHIFT_ULPS = 64,    /* more than a pole is ever moved by */
    MOST_POLES = 64,    /* on one axis; each window's width needs every other pole */
    MOST_SHARPENED = 64 /* a pole of any further denominator converges less well, or is flagged */
};

/* A part of the integrand that may vanish at a pole: a node, or the reciprocal of one. */
struct pole_factor {
    expr_id node, g, slope, rounding;
    bool is_exact; /* it is zero at a pole as that is written, as x^2 - c^2 is */
};

struct pole_window {
    struct builder *builder;
    unsigned axis;
    expr_id pole, reach, is_inside;
    size_t count;
    struct pole_factor parts[MOST_SHARPENED];
    expr_id offset, point; /* of the side in hand */
    expr_id is_shifted;    /* holds where a pole is moved to its rounding; or EXPR_NONE */
};

static expr_id with_variable_at(const struct pole_window *window, expr_id root, expr_id point)
{
    expr_id values[MAX_DIMS];
    for (unsigned k = 0; k <= window->axis; k++)
        values[k] = k == window->axis ? point : EXPR_NONE;
    return expr_substitute(window->builder, root, values, window->axis + 1);
}

/* By Gauss's rule of three points. */
static expr_id mean_slope(const struct pole_window *window, expr_id slope, expr_id variable)
{
    struct builder *b = window->builder;
    if (!expr_involves(b->graph, slope, variable))
        return slope;
    static const char *const nodes[] = {"a + b*(0.5 - sqrt(0.15))", "a + b*0.5",
                                        "a + b*(0.5 + sqrt(0.15))"};
    expr_id at[COUNT_OF(nodes)];
    for (size_t i = 0; i < COUNT_OF(nodes); i++)
        at[i] = with_variable_at(window, slope, BUILD(b, nodes[i], window->pole, window->offset));
    return BUILD(b, "(a + c)*(5/18) + b*(8/18)", at[0], at[1], at[2]);
}

static expr_id sharpened(struct pole_window *window, const struct pole_factor *part)
{
    struct builder *b = window->builder;
    expr_id variable = expr_variable(b, window->axis);
    const struct expr_node *node = expr_node(b->graph, part->node);
    if (node->op == EXPR_SUBTRACT && node->a == variable && node->b == window->pole)
        return window->offset;
    expr_id slope = mean_slope(window, part->slope, variable);
    expr_id rise = BUILD(b, "a*b", slope, window->offset);
    /* The second term is what nine units in the pole's last place do to g. */
    expr_id rounding =
        BUILD(b, "4*a + 2e-15*abs(b*c)", with_variable_at(window, part->rounding, window->point),
              slope, window->pole);
    expr_id agrees = BUILD(b, "abs(a - b) <= c && c < inf", rise,
                           with_variable_at(window, part->g, window->point), rounding);
    if (!part->is_exact && agrees != EXPR_NONE && !expr_node(b->graph, agrees)->free_indices)
        window->is_shifted = window->is_shifted == EXPR_NONE
                                 ? agrees
                                 : BUILD(b, "a || b", window->is_shifted, agrees);
    expr_id better = part->g == part->node ? rise : BUILD(b, "1/a", rise);
    return build_seamless(b, agrees, better, with_variable_at(window, part->node, window->point));
}

static expr_id on_side(void *context, expr_id id)
{
    struct pole_window *window = context;
    const struct expr_node node = *expr_node(window->builder->graph, id);
    if (!node.variables)
        return id;
    for (const struct pole_factor *part = window->parts; part < window->parts + window->count;
         part++)
        if (part->node == id)
            return sharpened(window, part);
    bool is_leaf = node.op == EXPR_VARIABLE || node.op == EXPR_PICK;
    return is_leaf ? with_variable_at(window, id, window->point) : EXPR_NONE;
}

static bool is_exact_at_a_pole(const struct pole_window *window, const struct axis *axis, expr_id g)
{
    struct builder *b = window->builder;
    for (const expr_id *pole = axis->poles; pole < axis->poles + axis->pole_count; pole++) {
        expr_id there = with_variable_at(window, g, *pole);
        if (there == EXPR_NONE)
            return false;
        const struct expr_node *node = expr_node(b->graph, there);
        if ((node->op == EXPR_SUBTRACT && node->a == node->b) ||
            (expr_is_number_in(node, 0, 0) && node->residue == 0))
            return true;
    }
    return false;
}

/* False if numbers that are known by now show that it does not. */
static bool may_vanish_at_a_pole(const struct integral *integral, unsigned k, expr_id g)
{
    const struct expr_node *node = expr_node(integral->graph, g);
    if ((node->uses & EXPR_USES_SWEPT) || node->free_indices || integral->dims > 1)
        return true;
    const struct axis *axis = &integral->axes[k];
    for (const expr_id *pole = axis->poles; pole < axis->poles + axis->pole_count; pole++) {
        if (!expr_is_constant(expr_node(integral->graph, *pole)))
            return true;
        struct interval x = blurred(evaluate_real(integral->evaluator, *pole, NULL), SHIFT_ULPS);
        if (contains(evaluate_interval(integral->evaluator, g, &x), 0))
            return true;
    }
    return false;
}

static void list_vanishing(struct pole_window *window, const struct integral *integral,
                           const struct fronts *fronts)
{
    struct builder *b = window->builder;
    expr_id variable = expr_variable(b, window->axis);
    for (size_t i = 0; i < fronts->count && window->count < MOST_SHARPENED; i++) {
        const struct front *front = &fronts->items[i];
        bool is_call = front->source != EXPR_NONE;
        if (!(front->effects & FRONT_DIVIDES) || !expr_involves(b->graph, front->g, variable) ||
            !(is_call || front->place == FEATURE_AT_ZERO) || b->status != GPUQ_OK)
            continue;
        struct pole_factor part = {.node = is_call ? front->source : front->g};
        part.g = is_call ? BUILD(b, "1/a", part.node) : part.node;
        if (b->status != GPUQ_OK || !may_vanish_at_a_pole(integral, window->axis, part.g))
            continue;
        part.is_exact = is_exact_at_a_pole(window, &integral->axes[window->axis], part.g);
        /* One that has no derivative stays as it is. */
        struct builder trial = {b->graph, &(gpuq_error){0}, b->status};
        part.slope = expr_derivative(&trial, integral->evaluator->tables, part.g, variable);
        if (trial.status != GPUQ_OK)
            continue;
        struct rounding_bound bound;
        expr_bound_rounding(b, part.g, integral->library, &bound);
        part.rounding = BUILD(b, "a*abs(b) + c", build_real(b, bound.relative), part.g,
                              derivative_or_zero(b, bound.absolute));
        window->parts[window->count++] = part;
    }
}

/* Half the way to the nearest limit or other pole; zero for a pole that is not inside, or is on a
 * limit but for rounding. */
static expr_id reach_of(struct builder *b, const struct axis *axis, expr_id pole)
{
    expr_id room = BUILD(b, "min(c - min(a, b), max(a, b) - c, max(abs(c), 1.0))", axis->lower,
                         axis->upper, pole);
    for (const expr_id *other = axis->poles; other < axis->poles + axis->pole_count; other++)
        if (*other != pole) /* one that is NaN, or the same but for rounding, is passed over */
            room = BUILD(b, "d = abs(b - c); where(d > 1e-15*abs(c) && d < a, d, a)", room, *other,
                         pole);
    return BUILD(b, "where(a > 1e-15*abs(b), a/2, 0.0)", room, pole);
}

static void choose_window(struct pole_window *window, const struct axis *axis)
{
    struct builder *b = window->builder;
    expr_id x = expr_variable(b, window->axis);
    for (size_t i = 0; i < axis->pole_count; i++) {
        expr_id pole = axis->poles[i], reach = reach_of(b, axis, pole);
        expr_id is_inside = BUILD(b, "a > b - c && a < b + c", x, pole, reach);
        window->pole = i > 0 ? build_where(b, is_inside, pole, window->pole) : pole;
        window->reach = i > 0 ? build_where(b, is_inside, reach, window->reach) : reach;
        window->is_inside = i > 0 ? BUILD(b, "a || b", window->is_inside, is_inside) : is_inside;
    }
}

/* To move a pole of residue R by d, in its window alone, changes the integral by 2 R d / reach.
 * This is zero, and tells the bound on rounding of that. */
static expr_id doubt_of_shift(const struct pole_window *window, expr_id f, expr_id offset)
{
    struct builder *b = window->builder;
    expr_id zero = build_compensated(b, (struct compensated){0, 0, 2 * DBL_EPSILON});
    expr_id where_shifted = build_seamless(b, window->is_shifted, zero, build_real(b, 0));
    return BUILD(b, "a*b", where_shifted,
                 BUILD(b, "a*(b/d)*(c/d)", f, offset, window->pole, window->reach));
}

/* Within rounding of the pole, a blend that has cancelled to a part in 2^40 is only the rounding of
 * two residues, which would pass for a divergence. And cubature crowds its nodes toward a pole,
 * until some of no weight round onto it. */
static expr_id is_lost_at_pole(const struct pole_window *window, expr_id offset, expr_id own,
                               expr_id image, unsigned dims)
{
    struct builder *b = window->builder;
    if (dims > 1)
        return BUILD(b, "a == 0", offset);
    return BUILD(b, "abs(a) < b*0.5^52 && abs(c + d) < abs(c)*0.5^40", offset, window->reach, own,
                 image);
}

static expr_id blend(struct pole_window *window, const struct integral *integral)
{
    struct builder *b = window->builder;
    const bool is_fixed_rule = !b->graph->keeps_extreme_constants;
    expr_id f = integral->integrand, x = expr_variable(b, window->axis);
    /* Outside the window the image stands still, so that methods find nothing in it to follow. */
    expr_id offset = BUILD(b, "max(min(a - b, c), -c)", x, window->pole, window->reach);
    expr_id weight = BUILD(b, "(1 - (a/b)^2)^4/2", offset, window->reach);
    window->point = x;
    if (is_fixed_rule) { /* whose points may fall on the pole; these keep ten digits */
        offset =
            BUILD(b, "least = b*0.5^18; where(abs(a) < least, least, a)", offset, window->reach);
        window->point = BUILD(b, "a + b", window->pole, offset);
    }
    window->offset = offset;
    expr_id own = build_replacing(b, f, on_side, window);
    window->offset = BUILD(b, "-a", offset);
    window->point = BUILD(b, "a - b", window->pole, offset);
    expr_id image = build_replacing(b, f, on_side, window);

    expr_id blended = BUILD(b, "(1 - c)*a + c*b", own, image, weight);
    if (window->is_shifted != EXPR_NONE && !is_fixed_rule)
        blended = BUILD(b, "a + b", blended, doubt_of_shift(window, own, offset));
    if (!is_fixed_rule)
        blended = build_seamless(b, is_lost_at_pole(window, offset, own, image, integral->dims),
                                 build_real(b, 0), blended);
    return build_where(b, window->is_inside, blended, f);
}

static void break_at_poles(struct axis *axis, struct builder *b)
{
    expr_id *breaks =
        realloc(axis->breaks, (axis->break_count + axis->pole_count) * sizeof *breaks);
    if (!breaks) {
        b->status = error_no_memory(b->err, "break points");
        return;
    }
    axis->breaks = breaks;
    for (size_t i = 0; i < axis->pole_count; i++)
        if (!expr_varies(b->graph, axis->poles[i]))
            breaks[axis->break_count++] = axis->poles[i];
}

struct pole_numbers {
    struct builder *builder;
    const struct axis *axis;
};

static expr_id as_plain_double(void *context, expr_id id)
{
    const struct pole_numbers *poles = context;
    const struct expr_node node = *expr_node(poles->builder->graph, id);
    for (size_t i = 0; i < poles->axis->pole_count && node.op == EXPR_NUMBER; i++) {
        const struct expr_node *pole = expr_node(poles->builder->graph, poles->axis->poles[i]);
        if (node.residue != 0 && pole->op == EXPR_NUMBER && fabs(pole->number) == fabs(node.number))
            return build_real(poles->builder, node.number);
    }
    return EXPR_NONE;
}

/* Wide numbers would take the 1.1 of x - 1.1 for that decimal, and beside the pole for the double.
 */
static void round_poles(struct integral *integral, struct axis *axis, struct builder *b)
{
    struct pole_numbers poles = {b, axis};
    integral->integrand = build_replacing(b, integral->integrand, as_plain_double, &poles);
    for (size_t i = 0; i < axis->pole_count && b->status == GPUQ_OK; i++)
        if (expr_node(b->graph, axis->poles[i])->op == EXPR_NUMBER)
            axis->poles[i] = build_real(b, expr_node(b->graph, axis->poles[i])->number);
}

static void fold_axis(struct integral *integral, struct builder *b, unsigned k,
                      const struct fronts *numerators)
{
    struct axis *axis = &integral->axes[k];
    if (axis->pole_count > MOST_POLES) {
        b->status = error_set(b->err, GPUQ_ERR_LIMIT, "%s has %zu poles; the limit is %d",
                              axis->name, axis->pole_count, MOST_POLES);
        return;
    }
    /* The image needs the same ranges of the later variables. */
    expr_id variable = expr_variable(b, k);
    for (unsigned j = k + 1; j < integral->dims && b->status == GPUQ_OK; j++)
        if (expr_involves(b->graph, integral->axes[j].lower, variable) ||
            expr_involves(b->graph, integral->axes[j].upper, variable))
            integral_fix_limits(integral, b, j);
    round_poles(integral, axis, b);
    struct pole_window window = {.builder = b, .axis = k, .is_shifted = EXPR_NONE};
    struct fronts fronts;
    fronts_find(b, integral->evaluator->tables, integral->integrand, &fronts);
    list_vanishing(&window, integral, &fronts);
    fronts_release(&fronts);
    if (numerators)
        list_vanishing(&window, integral, numerators);
    choose_window(&window, axis);
    integral->integrand = blend(&window, integral);
    if (b->status == GPUQ_OK)
        break_at_poles(axis, b);
    axis->pole_count = 0;
}

void principal_value_fold(struct integral *integral, struct builder *builder,
                          const struct fronts *numerators)
{
    for (unsigned k = integral->dims; k-- > 0 && builder->status == GPUQ_OK;)
        if (integral->axes[k].pole_count > 0)
            fold_axis(integral, builder, k, numerators);
}
