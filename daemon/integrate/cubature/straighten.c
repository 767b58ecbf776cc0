#include "daemon/integrate/cubature/straighten.h"

#include "daemon/formula/lower/lower.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_COST = 2000,
    INVERSION_STEPS = 128,
};

struct rewriting {
    struct builder builder;
    const struct box *box;
    expr_id variables[SEAMS_MAX_DIMS], positions[SEAMS_MAX_DIMS]; /* the old, or EXPR_NONE */
    expr_id jacobian;
    expr_id is_on_pole; /* a condition: the node has rounded onto a seam that may be one */
};

/* An old axis as the box lays it: variable = origin + position * scale. */
struct axis_layout {
    expr_id origin, scale; /* EXPR_NONE: 0 and 1 */
    expr_id first, last;   /* positions; EXPR_NONE where infinite */
};

static expr_id in_new_variables(struct rewriting *r, expr_id formula)
{
    return expr_substitute(&r->builder, formula, r->variables, r->box->dims);
}

static bool is_reversed(const struct axis *axis)
{
    return axis->lower_value > axis->upper_value || axis->lower_value == INFINITY ||
           axis->upper_value == -INFINITY;
}

static struct axis_layout map_of_axis(struct rewriting *r, unsigned k)
{
    const struct axis *axis = &r->box->integral->axes[k];
    struct interval side = r->box->sides[k];
    struct builder *b = &r->builder;
    expr_id lower = in_new_variables(r, axis->lower), upper = in_new_variables(r, axis->upper);
    struct axis_layout map = {EXPR_NONE, EXPR_NONE, is_reversed(axis) ? upper : lower,
                              is_reversed(axis) ? lower : upper};
    if (axis->is_dependent) {
        map.origin = isinf(axis->lower_value) ? upper : lower;
        map.scale = side_is_finite(side) ? build_binary(b, EXPR_SUBTRACT, upper, lower) : EXPR_NONE;
        map.first = build_real(b, side.lower);
        map.last = build_real(b, side.upper);
    }
    map.first = isinf(side.lower) ? EXPR_NONE : map.first;
    map.last = isinf(side.upper) ? EXPR_NONE : map.last;
    return map;
}

static expr_id position_of_seam(struct rewriting *r, const struct axis_layout *map, expr_id seam)
{
    struct builder *b = &r->builder;
    expr_id at = in_new_variables(r, seam);
    if (map->origin != EXPR_NONE)
        at = build_binary(b, EXPR_SUBTRACT, at, map->origin);
    if (map->scale != EXPR_NONE)
        at = build_binary(b, EXPR_DIVIDE, at, map->scale);
    at = BUILD(b, "where(isnan(a), 0.0, a)", at);
    if (map->first != EXPR_NONE)
        at = build_binary(b, EXPR_MAX, at, map->first);
    return map->last == EXPR_NONE ? at : build_binary(b, EXPR_MIN, at, map->last);
}

/* Sets ends[1] to ends[count], in order. */
static void sort_seams(struct rewriting *r, const struct axis_layout *map,
                       const struct axis_seams *seams, expr_id *ends)
{
    for (unsigned i = 1; i <= seams->count; i++) {
        ends[i] = position_of_seam(r, map, seams->items[i - 1]);
        for (unsigned j = i; j > 1; j--) {
            expr_id lesser = build_binary(&r->builder, EXPR_MIN, ends[j - 1], ends[j]);
            ends[j] = build_binary(&r->builder, EXPR_MAX, ends[j - 1], ends[j]);
            ends[j - 1] = lesser;
        }
    }
}

static void move_axis(struct rewriting *r, unsigned k, const struct axis_seams *seams)
{
    struct builder *b = &r->builder;
    struct axis_layout map = map_of_axis(r, k);
    expr_id ends[AXIS_MAX_SEAMS + 2] = {map.first};
    ends[seams->count + 1] = map.last;
    sort_seams(r, &map, seams, ends);

    expr_id u = build_node(b, (struct expr_node){.op = EXPR_VARIABLE, .slot = k});
    expr_id position = EXPR_NONE, slope = EXPR_NONE;
    for (unsigned j = 0; j <= seams->count; j++) {
        bool is_tail = ends[j] == EXPR_NONE || ends[j + 1] == EXPR_NONE;
        unsigned from = ends[j] == EXPR_NONE ? j + 1 : j;
        expr_id width =
            is_tail ? build_real(b, 1) : build_binary(b, EXPR_SUBTRACT, ends[j + 1], ends[j]);
        expr_id own = BUILD(b, "a + (b - c)*d", ends[from], u, build_real(b, from), width);
        expr_id is_earlier = build_binary(b, EXPR_LESS, u, build_real(b, j));
        position = j == 0 ? own : build_where(b, is_earlier, position, own);
        slope = j == 0 ? width : build_where(b, is_earlier, slope, width);
    }
    for (unsigned i = 1; seams->has_pole && i <= seams->count; i++)
        r->is_on_pole =
            BUILD(b, "c || abs(a - b) <= 4*2^-52*abs(a)", position, ends[i], r->is_on_pole);
    r->positions[k] = position;
    if (map.scale != EXPR_NONE) {
        position = build_binary(b, EXPR_MULTIPLY, position, map.scale);
        slope = build_binary(b, EXPR_MULTIPLY, slope, map.scale);
    }
    r->variables[k] =
        map.origin == EXPR_NONE ? position : build_binary(b, EXPR_ADD, map.origin, position);
    r->jacobian = build_binary(b, EXPR_MULTIPLY, r->jacobian, slope);
}

static struct axis new_axis(struct rewriting *r, unsigned k, unsigned seams, expr_id *breaks)
{
    struct axis axis = r->box->integral->axes[k];
    if (seams == 0) {
        axis.lower = in_new_variables(r, axis.lower);
        axis.upper = in_new_variables(r, axis.upper);
        return axis;
    }
    struct interval side = r->box->sides[k];
    double first = isinf(side.lower) ? side.lower : 0;
    double last = isinf(side.upper) ? side.upper : seams + 1;
    bool reverses = is_reversed(&axis);
    axis.is_dependent = false;
    axis.lower = build_real(&r->builder, axis.lower_value = reverses ? last : first);
    axis.upper = build_real(&r->builder, axis.upper_value = reverses ? first : last);
    axis.breaks = breaks;
    axis.break_count = seams;
    return axis;
}

static expr_id with_jacobian(struct rewriting *r, expr_id integrand)
{
    return BUILD(&r->builder, "where(a == 0.0, 0.0, where(c, 0.0, a*b))", r->jacobian,
                 in_new_variables(r, integrand), r->is_on_pole);
}

static gpuq_status rewrite(struct rewriting *r, const struct axis_seams *seams,
                           struct straightened *s)
{
    struct builder *b = &r->builder;
    r->is_on_pole = build_real(b, 0);
    r->jacobian = build_real(b, 1);
    for (unsigned j = 0; j < AXIS_MAX_SEAMS; j++)
        s->breaks[j] = build_real(b, j + 1);
    for (unsigned k = 0; k < r->box->dims; k++)
        r->variables[k] = r->positions[k] = EXPR_NONE;
    for (unsigned k = 0; k < r->box->dims; k++) {
        s->axes[k] = new_axis(r, k, seams[k].count, s->breaks);
        s->seams[k] = seams[k];
        if (seams[k].count > 0)
            move_axis(r, k, &seams[k]);
    }
    s->integral = *r->box->integral;
    s->integral.axes = s->axes;
    s->integral.integrand = with_jacobian(r, s->integral.integrand);
    for (unsigned i = 0; i < s->integral.summand_count; i++)
        s->summands[i] = with_jacobian(r, s->integral.summands[i]);
    s->integral.summands = s->summands;
    expr_id *error = &s->integral.rounding.absolute;
    if (*error != EXPR_NONE)
        *error = BUILD(b, "where(c, 0.0, abs(a)*b)", r->jacobian, in_new_variables(r, *error),
                       r->is_on_pole);
    TRY(b->status);
    s->integral.formula = s->integral.integrand;
    s->integral.roots = s->roots;
    integral_list_roots(&s->integral);
    memcpy(s->old_variables, r->variables, sizeof r->variables);
    memcpy(s->old_positions, r->positions, sizeof r->positions);
    return GPUQ_OK;
}

gpuq_status straightened_create(const struct analysis *analysis, struct straightened **out,
                                gpuq_error *err)
{
    const struct box *box = &analysis->box;
    const struct integral *integral = box->integral;
    *out = NULL;
    if (box->dims > SEAMS_MAX_DIMS || integral->cost > MAX_COST || integral->graph->has_binders)
        return GPUQ_OK;
    struct rewriting r = {.builder = {.graph = integral->graph, .err = err}, .box = box};
    struct axis_seams seams[SEAMS_MAX_DIMS];
    seams_find(&r.builder, analysis, seams);
    unsigned count = 0;
    for (unsigned k = 0; k < box->dims; k++)
        count += seams[k].count;
    gpuq_status status = r.builder.status;
    if (status == GPUQ_OK && count > 0) {
        *out = calloc(1, sizeof **out);
        status = *out ? rewrite(&r, seams, *out) : error_no_memory(err, "a change of variables");
    }
    if (status != GPUQ_OK) {
        free(*out);
        *out = NULL;
    }
    /* A formula that is near its limits as it stands is integrated as it stands. */
    return status == GPUQ_ERR_LIMIT ? GPUQ_OK : status;
}

void straightened_restore(const struct straightened *straightened, const double *x, double *old_x)
{
    for (unsigned k = 0; k < straightened->integral.dims; k++) {
        expr_id old = straightened->old_variables[k];
        old_x[k] =
            old == EXPR_NONE ? x[k] : evaluate_real(straightened->integral.evaluator, old, x);
    }
}

/* The new position on axis k, given the new ones before it in t, of an old position. */
static double invert(const struct straightened *s, const struct box *box, const double *t,
                     unsigned k, double old_position)
{
    double x[SEAMS_MAX_DIMS];
    box_place(box, t, x);
    struct interval range = box->sides[k];
    for (unsigned i = 0; i < INVERSION_STEPS && side_length(range) > 1e-14; i++) {
        x[k] = side_middle(range);
        bool is_below = evaluate_real(s->integral.evaluator, s->old_positions[k], x) < old_position;
        *(is_below ? &range.lower : &range.upper) = x[k];
    }
    return side_middle(range);
}

/* As by a piece that reaches to a seam very far away. The bounds are tuned. */
static bool is_squeezed(double old_centre, double old_width, double new_width)
{
    return new_width < 1e-7 && old_width > 1e6 * new_width &&
           old_width > 1e-6 * (1 + fabs(old_centre));
}

bool straightened_move_peak(const struct straightened *straightened, const struct box *box,
                            struct peak *peak)
{
    const struct straightened *s = straightened;
    bool keeps_width = true;
    for (unsigned k = 0; k < box->dims; k++) {
        if (s->old_positions[k] == EXPR_NONE)
            continue;
        double old = peak->centre[k], centre = invert(s, box, peak->centre, k, old);
        double below = centre - invert(s, box, peak->centre, k, old - peak->below[k]);
        double above = invert(s, box, peak->centre, k, old + peak->above[k]) - centre;
        keeps_width &=
            !is_squeezed(old, peak->below[k], below) && !is_squeezed(old, peak->above[k], above);
        peak->below[k] = below;
        peak->above[k] = above;
        peak->centre[k] = centre;
        peak->typical[k] = invert(s, box, peak->typical, k, peak->typical[k]);
    }
    return keeps_width;
}
