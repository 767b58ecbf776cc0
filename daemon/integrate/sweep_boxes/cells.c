#include "daemon/integrate/sweep_boxes/cells.h"

#include "daemon/formula/lower/lower.h"
#include "daemon/formula/passes/roughness.h"
#include "daemon/formula/passes/solve.h"
#include "daemon/integrate/analysis/box.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_SEAMS = 6,       /* on an axis: sorting them takes their square in operations */
    MOST_SEAMED_DIMS = 4, /* in more, the cells are too many for product rules */
    MOST_BREAKS = 512,
    MOST_OWNERS = MOST_CUT_OPERATIONS,
    IDENTITY_TRIALS = 4,
};

#define LEAST_SQUARE 1e-3    /* as a coefficient, beside others of about 1 */
#define IDENTITY_SHARE 1e-14 /* of a side: what rounding may put between two forms of its limit */

/* Operations that are cut if each of some breaks is. */
struct break_owner {
    expr_id operation;
    unsigned group; /* the owner whose breaks decide */
    bool has_failed, has_root;
    bool is_curved; /* its break is a seam, or is in the formula of a seam or limit */
};

struct listed_break {
    expr_id g;
    int owner; /* -1 for a pole or a limit, which is worth a flat cut and no more */
};

struct cutter {
    struct builder *builder;
    const struct integral *integral;
    struct box_cells *cells;
    struct listed_break breaks[MOST_BREAKS];
    struct break_owner owners[MOST_OWNERS];
    unsigned break_count, owner_count;
    struct expr_features features;           /* of the operation in hand */
    double parameters[FRAME_MAX_PARAMETERS]; /* while others are tried */
};

/* Where breaks cross one axis. */
struct axis_crossings {
    expr_id at[BOX_MOST_CUTS];
    int pair[BOX_MOST_CUTS]; /* the same for the two roots of a square; else -1 */
    unsigned count;
    bool is_curved;
};

/* ---- Listing the breaks ---- */

/* -1 if there is no room, or it is listed already. */
static int add_owner(struct cutter *c, expr_id operation)
{
    for (unsigned i = 0; i < c->owner_count; i++)
        if (c->owners[i].operation == operation)
            return -1;
    if (c->owner_count == MOST_OWNERS || !expr_varies(c->builder->graph, operation))
        return -1;
    c->owners[c->owner_count] = (struct break_owner){operation, .group = c->owner_count};
    return (int)c->owner_count++;
}

static void add_break(struct cutter *c, expr_id g, int owner)
{
    if (!expr_varies(c->builder->graph, g))
        return;
    graph_pace(c->builder->graph, c->break_count);
    for (unsigned i = 0; i < c->break_count; i++)
        if (c->breaks[i].g == g && c->breaks[i].owner == owner)
            return;
    if (c->break_count < MOST_BREAKS)
        c->breaks[c->break_count++] = (struct listed_break){g, owner};
    else if (owner >= 0)
        c->owners[owner].has_failed = true;
}

static void list_operation(struct cutter *c, expr_id id)
{
    expr_find_own_features(c->builder, id, &c->features);
    int owner = -1;
    for (size_t i = 0; i < c->features.count && c->builder->status == GPUQ_OK; i++) {
        const struct expr_feature *feature = &c->features.items[i];
        if (break_can_be_cut(c->builder->graph, id, feature)) {
            if (owner < 0 && (owner = add_owner(c, id)) < 0)
                return;
            c->owners[owner].has_root |= feature->effect == FEATURE_SINGULAR;
            add_break(c, feature->g, owner);
        } else if (feature->place == FEATURE_AT_ZERO) {
            add_break(c, feature->g, -1);
        }
    }
}

static void list_formulas(struct cutter *c, const expr_id *roots, size_t count, bool are_seams)
{
    struct builder *b = c->builder;
    const unsigned first_owner = c->owner_count;
    const expr_id end = (expr_id)b->graph->size;
    bool *reached = NULL;
    if (b->status == GPUQ_OK && count > 0)
        b->status = graph_reach(b->graph, roots, count, REACH_PLAIN_FORMS, &reached, b->err);
    for (expr_id id = 0; reached && id < end && b->status == GPUQ_OK; id++)
        if (reached[id] && expr_varies(b->graph, id) && !expr_node(b->graph, id)->free_indices)
            list_operation(c, id);
    for (unsigned i = first_owner; i < c->owner_count; i++)
        c->owners[i].is_curved = are_seams;
    free(reached);
}

/* ---- Solving them ---- */

static bool add_crossing(struct axis_crossings *found, expr_id at, int pair, unsigned room)
{
    for (unsigned i = 0; i < found->count; i++)
        if (found->at[i] == at)
            return true;
    if (found->count >= room)
        return false;
    found->pair[found->count] = pair;
    found->at[found->count++] = at;
    return true;
}

/* A root of such as x^2 + y^2 has no edge to follow, only a point or a near miss. */
static bool may_be_convex(struct cutter *c, expr_id g, unsigned k)
{
    expr_id terms[3];
    return expr_expand_quadratic(c->builder, g, k, terms) && terms[2] != EXPR_NONE &&
           !expr_is_number_in(expr_node(c->builder->graph, terms[2]), -INFINITY, 0);
}

/* As a number where it is one, so that equal crossings are one node. */
static expr_id limit_of(struct cutter *c, expr_id root, double value)
{
    if (c->builder->status != GPUQ_OK)
        return EXPR_NONE;
    return expr_node(c->builder->graph, root)->uses & (EXPR_USES_VARIABLE | EXPR_USES_SWEPT)
               ? root
               : build_real(c->builder, value);
}

static bool limit_is_zero(struct cutter *c, expr_id root, double value)
{
    return limit_of(c, root, value) == build_real(c->builder, 0);
}

/* Whether its roots are opposites, and one limit is zero. If the other limit is a root, the other
 * root then lies outside. */
static bool is_mirrored(struct cutter *c, unsigned k, expr_id g)
{
    const struct axis *axis = &c->integral->axes[k];
    expr_id terms[3];
    return expr_expand_quadratic(c->builder, g, k, terms) && terms[1] == EXPR_NONE &&
           (limit_is_zero(c, axis->lower, axis->lower_value) ||
            limit_is_zero(c, axis->upper, axis->upper_value));
}

/* Returns whether the axis's limit on that side is at a crossing, for the parameters as they are.
 */
static bool meets_limit_somewhere(const struct integral *integral, unsigned k, expr_id at, int side,
                                  unsigned trial)
{
    double x[BOX_MOST_DIMS] = {0}, limits[2] = {0, 0};
    for (unsigned j = 0; j <= k; j++) {
        limits[0] = evaluate_real(integral->evaluator, integral->axes[j].lower, x);
        limits[1] = evaluate_real(integral->evaluator, integral->axes[j].upper, x);
        x[j] = side_at(between(limits[0], limits[1]), 0.1 + 0.8 * generic_fraction(trial, j));
    }
    const double length = fabs(limits[1] - limits[0]);
    return isnormal(length) && fabs(evaluate_real(integral->evaluator, at, x) - limits[side]) <=
                                   IDENTITY_SHARE * length;
}

/* Whether a formula is smooth algebra, which cannot be another one in only a part of the box. */
static bool is_algebraic(struct cutter *c, expr_id root)
{
    const struct expr_graph *graph = c->builder->graph;
    bool *reached = NULL, is_smooth = true;
    if (c->builder->status == GPUQ_OK)
        c->builder->status =
            graph_reach(graph, &root, 1, REACH_PLAIN_FORMS, &reached, c->builder->err);
    for (expr_id id = 0; reached && id <= root; id++) {
        const struct expr_node *node = expr_node(graph, id);
        const bool guards_root =
            node->op == EXPR_MAX && (expr_is_number_in(expr_node(graph, node->a), 0, 0) ||
                                     expr_is_number_in(expr_node(graph, node->b), 0, 0));
        is_smooth &= !reached[id] || !(node->uses & (EXPR_USES_VARIABLE | EXPR_USES_SWEPT)) ||
                     node->op <= EXPR_NEGATE || (node->op >= EXPR_ADD && node->op <= EXPR_DIVIDE) ||
                     node->op == EXPR_POWER || node->is_seamless || guards_root ||
                     expr_calls(node, "sqrt");
    }
    free(reached);
    return is_smooth && c->builder->status == GPUQ_OK;
}

/* The side whose limit a crossing is, or -1. There is no algebra to prove that with, but an
 * identity holds at arbitrary points and swept values. */
static int limit_at(struct cutter *c, unsigned k, expr_id at)
{
    const struct integral *integral = c->integral;
    const struct axis *axis = &integral->axes[k];
    if (!axis->is_dependent || !is_algebraic(c, at) || !is_algebraic(c, axis->lower) ||
        !is_algebraic(c, axis->upper))
        return -1;
    const size_t bytes = integral->bindings.parameter_count * sizeof(double);
    memcpy(c->parameters, integral->parameters, bytes);
    bool meets[2] = {true, true};
    for (unsigned trial = 0; trial < IDENTITY_TRIALS && (meets[0] || meets[1]); trial++) {
        for (expr_id id = 0; (size_t)id < integral->graph->size; id++) {
            const struct expr_node *node = &integral->graph->nodes[id];
            if (node->op == EXPR_PARAMETER && (node->uses & EXPR_USES_SWEPT))
                integral->parameters[node->slot] +=
                    (fabs(c->parameters[node->slot]) + 1e-3) *
                    generic_fraction(trial, BOX_MOST_DIMS + node->slot) / 64;
        }
        graph_pace(integral->graph, integral->graph->size);
        for (int side = 0; side < 2; side++)
            meets[side] = meets[side] && meets_limit_somewhere(integral, k, at, side, trial);
    }
    memcpy(integral->parameters, c->parameters, bytes);
    return meets[0] ? 0 : meets[1] ? 1 : -1;
}

/* For a polynomial g with these roots, of which some are the limits on `sides`. It holds only if
 * the axis gets no seams. */
static void add_stand_in(struct cutter *c, unsigned k, expr_id g, const struct expr_roots *roots,
                         const int *sides)
{
    struct builder *b = c->builder;
    struct box_cells *cells = c->cells;
    const struct axis *axis = &c->integral->axes[k];
    expr_id terms[3];
    if (cells->stand_in_count + BOX_MOST_DIMS == MOST_STAND_INS ||
        !expr_expand_quadratic(b, g, k, terms) || roots->count != (terms[2] == EXPR_NONE ? 1 : 2) ||
        expr_node(b->graph, g)->op == EXPR_VARIABLE)
        return;
    const expr_id position = expr_variable(b, c->integral->dims + k);
    expr_id formula = terms[roots->count];
    for (unsigned i = 0; i < roots->count; i++) {
        const expr_id distance =
            sides[i] < 0 ? build_binary(b, EXPR_SUBTRACT, expr_variable(b, k), roots->items[i])
                         : BUILD(b, "(a - b)*(d - c)", position, build_real(b, sides[i]),
                                 axis->lower, axis->upper);
        formula = build_binary(b, EXPR_MULTIPLY, formula, distance);
        list_formulas(c, &roots->items[i], sides[i] < 0, true);
    }
    cells->stand_ins[cells->stand_in_count++] = (struct stand_in){g, formula};
}

struct exchange {
    expr_id node, image;
};

static expr_id exchanged(void *context, expr_id id)
{
    const struct exchange *exchange = context;
    return id == exchange->node ? exchange->image : id < exchange->node ? id : EXPR_NONE;
}

/* The roots of a quadratic lose their digits where its square counts for little. */
static bool has_sound_roots(struct cutter *c, expr_id id, unsigned k)
{
    expr_id terms[3];
    if (!expr_expand_quadratic(c->builder, id, k, terms) || terms[1] == EXPR_NONE ||
        terms[2] == EXPR_NONE)
        return true;
    const struct expr_node *square = expr_node(c->builder->graph, terms[2]);
    return square->op == EXPR_NUMBER && fabs(square->number) >= LEAST_SQUARE;
}

/* A break may also run along the axis, where no root shows it: g is level there, as one operand of
 * max is, or a factor that the roots divide by is zero. Returns whether the roots can be trusted.
 */
static bool list_level_zeros(struct cutter *c, unsigned k, struct listed_break listed,
                             const struct expr_roots *roots)
{
    struct builder *b = c->builder;
    const expr_id end = (expr_id)b->graph->size;
    bool *in_g = NULL, *in_roots = NULL, is_sound = true;
    if (b->status == GPUQ_OK)
        b->status = graph_reach(b->graph, &listed.g, 1, REACH_ALL, &in_g, b->err);
    if (b->status == GPUQ_OK)
        b->status = graph_reach(b->graph, roots->items, roots->count, REACH_ALL, &in_roots, b->err);
    for (expr_id id = 0; in_g && in_roots && id < end && b->status == GPUQ_OK; id++) {
        if (!in_g[id] && !in_roots[id])
            continue;
        const struct expr_node node = *expr_node(b->graph, id);
        if (in_roots[id] && !in_g[id] && node.op == EXPR_DIVIDE)
            add_break(c, node.b, listed.owner);
        if (!in_g[id] || !(node.variables >> k) || node.b == EXPR_NONE)
            continue;
        const bool is_left = expr_node(b->graph, node.a)->variables >> k;
        const bool is_right = expr_node(b->graph, node.b)->variables >> k;
        if (is_left && is_right && node.a != node.b)
            is_sound &= has_sound_roots(c, id, k);
        if (is_left != is_right && (node.op == EXPR_MIN || node.op == EXPR_MAX))
            add_break(c,
                      build_replacing(b, listed.g, exchanged,
                                      &(struct exchange){id, is_left ? node.b : node.a}),
                      listed.owner);
    }
    free(in_g);
    free(in_roots);
    return is_sound;
}

static bool cross(struct cutter *c, unsigned k, unsigned which, struct axis_crossings *found)
{
    const struct listed_break listed = c->breaks[which];
    struct expr_roots roots;
    if (!expr_solve(c->builder, listed.g, k, &roots) ||
        (listed.owner >= 0 && !list_level_zeros(c, k, listed, &roots)))
        return false;
    struct axis_crossings more = *found;
    bool is_curved = c->integral->axes[k].is_dependent, fits = true;
    int sides[EXPR_MAX_ROOTS];
    unsigned inner_count = 0;
    for (unsigned i = 0; i < roots.count; i++) {
        is_curved |= expr_varies(c->builder->graph, roots.items[i]);
        sides[i] = limit_at(c, k, roots.items[i]);
        inner_count += sides[i] < 0;
    }
    if (inner_count < roots.count)
        add_stand_in(c, k, listed.g, &roots, sides);
    if (listed.owner >= 0)
        c->owners[listed.owner].is_curved |= is_curved;
    if (inner_count < roots.count && (inner_count == 0 || is_mirrored(c, k, listed.g)))
        return true;
    if (is_curved && (listed.owner < 0 || c->integral->dims > MOST_SEAMED_DIMS ||
                      (c->owners[listed.owner].has_root && may_be_convex(c, listed.g, k))))
        return false;
    more.is_curved |= is_curved;
    const unsigned room = more.is_curved ? MOST_SEAMS : BOX_MOST_CUTS;
    const int pair = roots.count == 2 && roots.radicand_count > 0 ? (int)which : -1;
    for (unsigned i = 0; i < roots.count && fits; i++)
        fits = sides[i] >= 0 ||
               (add_crossing(&more, roots.items[i], pair, room) && more.count <= room);
    if (fits)
        *found = more;
    return fits;
}

/* Those whose last variable is this one. Poles come last, as they matter least. */
static void find_crossings(struct cutter *c, unsigned k, struct axis_crossings *found)
{
    for (int takes_poles = 0; takes_poles < 2; takes_poles++) {
        for (unsigned i = 0; i < c->break_count && c->builder->status == GPUQ_OK; i++) {
            const struct listed_break *listed = &c->breaks[i];
            if (expr_node(c->builder->graph, listed->g)->variables >> k != 1 ||
                (listed->owner < 0) != takes_poles || (takes_poles && found->is_curved))
                continue;
            if (!cross(c, k, i, found) && !takes_poles)
                c->owners[listed->owner].has_failed = true;
        }
    }
}

/* ---- Seams ---- */

static bool is_infinite(const struct cutter *c, expr_id limit)
{
    const struct expr_node *node = limit == EXPR_NONE ? NULL : expr_node(c->builder->graph, limit);
    return node && node->op == EXPR_NUMBER && isinf(node->number);
}

/* The lesser or the greater of two, which has a kink where g is zero. */
static expr_id extreme(struct cutter *c, enum expr_op op, expr_id a, expr_id b, expr_id g)
{
    const expr_id result = build_binary(c->builder, op, a, b);
    const int owner = add_owner(c, result);
    if (owner >= 0)
        add_break(c, g, owner);
    return result;
}

static expr_id difference(struct cutter *c, expr_id a, expr_id b)
{
    return build_binary(c->builder, EXPR_SUBTRACT, a, b);
}

/* Puts ends[0] and *last in order, and returns the sign that this takes. */
static expr_id order_limits(struct cutter *c, expr_id *first, expr_id *last)
{
    struct builder *b = c->builder;
    const expr_id lower = *first, upper = *last;
    if (is_infinite(c, lower) || is_infinite(c, upper)) {
        const bool is_reversed = is_infinite(c, lower) ? expr_node(b->graph, lower)->number > 0
                                                       : expr_node(b->graph, upper)->number < 0;
        *first = is_reversed ? upper : lower;
        *last = is_reversed ? lower : upper;
        return build_real(b, lower == upper ? 0 : is_reversed ? -1 : 1);
    }
    const expr_id length = difference(c, upper, lower), sign = build_call(b, "sign", length);
    *first = extreme(c, EXPR_MIN, lower, upper, length);
    *last = extreme(c, EXPR_MAX, lower, upper, length);
    list_formulas(c, &sign, 1, false);
    return sign;
}

/* Sets ends[1] to ends[count], in order and within ends[0] and ends[count + 1]. */
static void sort_seams(struct cutter *c, const struct axis_crossings *found, const expr_id *limits,
                       expr_id *ends)
{
    const unsigned count = found->count;
    for (unsigned i = 0; i < count; i++) {
        ends[i + 1] = found->at[i];
        for (int side = 0; side < 2; side++) {
            const expr_id end = ends[side ? count + 1 : 0];
            if (is_infinite(c, end))
                continue;
            ends[i + 1] = build_binary(c->builder, side ? EXPR_MIN : EXPR_MAX, ends[i + 1], end);
            const int owner = add_owner(c, ends[i + 1]);
            for (int which = 0; which < 2 && owner >= 0; which++)
                if (!is_infinite(c, limits[which]))
                    add_break(c, difference(c, found->at[i], limits[which]), owner);
        }
    }
    const unsigned first_owner = c->owner_count;
    for (unsigned i = 2; i <= count; i++) {
        for (unsigned j = i; j > 1; j--) {
            const expr_id lesser = extreme(c, EXPR_MIN, ends[j - 1], ends[j], EXPR_NONE);
            ends[j] = extreme(c, EXPR_MAX, ends[j - 1], ends[j], EXPR_NONE);
            ends[j - 1] = lesser;
        }
    }
    for (unsigned i = first_owner; i < c->owner_count; i++)
        c->owners[i].group = first_owner;
    /* The roots of a square meet where its radicand is zero, which is a break of their own. */
    for (unsigned i = 0; i < count && first_owner < c->owner_count; i++)
        for (unsigned j = 0; j < i; j++)
            if (found->pair[i] < 0 || found->pair[i] != found->pair[j])
                add_break(c, difference(c, found->at[i], found->at[j]), (int)first_owner);
}

static void lay_pieces(struct cutter *c, unsigned k, const expr_id *ends, unsigned seams)
{
    struct builder *b = c->builder;
    struct cell_axis *axis = &c->cells->axes[k];
    const unsigned dims = c->integral->dims;
    const expr_id position = expr_variable(b, dims + k), inside = expr_variable(b, 2 * dims + k);
    expr_id start = EXPR_NONE, origin = EXPR_NONE, length = EXPR_NONE;
    for (unsigned j = 0; j <= seams; j++) {
        const unsigned from = j + is_infinite(c, ends[j]);
        const expr_id own_origin = build_real(b, from);
        const expr_id own_length = is_infinite(c, ends[j]) || is_infinite(c, ends[j + 1])
                                       ? build_real(b, 1)
                                       : difference(c, ends[j + 1], ends[j]);
        const expr_id is_earlier =
            j == 0 ? build_real(b, 0) : build_binary(b, EXPR_LESS, inside, build_real(b, j));
        start = build_where(b, is_earlier, start, ends[from]);
        origin = build_where(b, is_earlier, origin, own_origin);
        length = build_where(b, is_earlier, length, own_length);
        if (j > 0)
            axis->cuts[axis->cut_count++] = build_real(b, j);
    }
    axis->lower = build_real(b, is_infinite(c, ends[0]) ? -INFINITY : 0);
    axis->upper = build_real(b, is_infinite(c, ends[seams + 1]) ? INFINITY : (double)(seams + 1));
    c->cells->variables[k] = BUILD(b, "a + (b - c)*d", start, position, origin, length);
    c->cells->jacobian = build_binary(b, EXPR_MULTIPLY, c->cells->jacobian, length);
}

static void lay_axis(struct cutter *c, unsigned k)
{
    const struct axis *axis = &c->integral->axes[k];
    struct axis_crossings found = {.count = 0};
    const size_t stand_ins = c->cells->stand_in_count;
    find_crossings(c, k, &found);
    if (found.count > 0)
        c->cells->stand_in_count = stand_ins;
    if (!found.is_curved && !axis->is_dependent) {
        struct cell_axis *plain = &c->cells->axes[k];
        for (size_t i = 0; i < axis->break_count; i++)
            add_crossing(&found, axis->breaks[i], -1, BOX_MOST_CUTS);
        *plain = (struct cell_axis){axis->lower, axis->upper, .cut_count = found.count};
        for (unsigned i = 0; i < found.count; i++)
            plain->cuts[i] = found.at[i];
        c->cells->variables[k] = expr_variable(c->builder, c->integral->dims + k);
        return;
    }
    expr_id limits[2], ends[MOST_SEAMS + 2];
    limits[0] = ends[0] = limit_of(c, axis->lower, axis->lower_value);
    limits[1] = ends[found.count + 1] = limit_of(c, axis->upper, axis->upper_value);
    list_formulas(c, found.at, found.count, true);
    if (found.count > 0 || is_infinite(c, limits[0]) || is_infinite(c, limits[1])) {
        const expr_id sign = order_limits(c, &ends[0], &ends[found.count + 1]);
        c->cells->jacobian = build_binary(c->builder, EXPR_MULTIPLY, c->cells->jacobian, sign);
    }
    sort_seams(c, &found, limits, ends);
    lay_pieces(c, k, ends, found.count);
}

void cells_find(struct builder *builder, const struct integral *integral, struct box_cells *cells)
{
    struct cutter *c = calloc(1, sizeof *c);
    *cells = (struct box_cells){.jacobian = build_real(builder, 1)};
    if (!c) {
        builder->status = error_no_memory(builder->err, "a sweep");
        return;
    }
    c->builder = builder, c->integral = integral, c->cells = cells;
    list_formulas(c, integral->roots + 1, 2 * (size_t)integral->dims, true);
    list_formulas(c, integral->roots, 1, false);
    for (unsigned k = integral->dims; k-- > 0;) {
        add_break(c, integral->axes[k].lower, -1);
        add_break(c, integral->axes[k].upper, -1);
        lay_axis(c, k);
    }
    for (unsigned k = 0; k < integral->dims; k++)
        cells->stand_ins[cells->stand_in_count++] =
            (struct stand_in){expr_variable(builder, k), cells->variables[k]};
    /* Beside a flat cut the bounds on a root are tight, and say more than its nodes do. */
    for (const struct break_owner *owner = c->owners; owner < c->owners + c->owner_count; owner++)
        if (!c->owners[owner->group].has_failed && (!owner->has_root || owner->is_curved))
            cells->cut[cells->cut_count++] = owner->operation;
    free(c);
}

expr_id cells_place(struct builder *builder, const struct box_cells *cells, unsigned dims,
                    expr_id formula)
{
    expr_id placed[BOX_MOST_DIMS];
    for (unsigned k = 0; k < dims; k++)
        placed[k] = expr_substitute(builder, cells->variables[k], placed, k);
    return expr_substitute(builder, formula, placed, dims);
}
