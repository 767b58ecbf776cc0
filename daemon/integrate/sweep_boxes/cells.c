#include "daemon/integrate/sweep_boxes/cells.h"

#include "daemon/formula/lower/lower.h"
#include "daemon/formula/passes/roughness.h"
#include "daemon/formula/passes/solve.h"

#include <stdlib.h>

enum {
    MOST_SEAMS = 6,       /* on an axis: sorting them takes their square in operations */
    MOST_SEAMED_DIMS = 4, /* in more, the cells are too many for product rules */
    MOST_BREAKS = 512,
    MOST_OWNERS = MOST_CUT_OPERATIONS,
};

/* Operations that are cut if each of some breaks is. */
struct break_owner {
    expr_id operation;
    unsigned group; /* the owner whose breaks decide */
    bool has_failed, has_root;
    bool is_curved; /* its break is a seam, or one in the formula of a seam */
};

struct listed_break {
    expr_id g;
    int owner; /* -1 for a pole, which is worth a flat cut and no more */
};

struct cutter {
    struct builder *builder;
    const struct integral *integral;
    struct box_cells *cells;
    struct listed_break breaks[MOST_BREAKS];
    struct break_owner owners[MOST_OWNERS];
    unsigned break_count, owner_count;
    struct expr_features features; /* of the operation in hand */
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

static void list_formulas(struct cutter *c, const expr_id *roots, size_t count)
{
    struct builder *b = c->builder;
    const expr_id end = (expr_id)b->graph->size;
    bool *reached = NULL;
    if (b->status == GPUQ_OK && count > 0)
        b->status = graph_reach(b->graph, roots, count, REACH_PLAIN_FORMS, &reached, b->err);
    for (expr_id id = 0; reached && id < end && b->status == GPUQ_OK; id++)
        if (reached[id] && expr_varies(b->graph, id) && !expr_node(b->graph, id)->free_indices)
            list_operation(c, id);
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

/* A root of such as x^2 + y^2 has no edge to follow, only a point. */
static bool is_convex(struct cutter *c, expr_id g, unsigned k)
{
    expr_id terms[3];
    return expr_expand_quadratic(c->builder, g, k, terms) && terms[2] != EXPR_NONE &&
           expr_is_number_in(expr_node(c->builder->graph, terms[2]), 0, INFINITY);
}

static bool cross(struct cutter *c, unsigned k, unsigned which, struct axis_crossings *found)
{
    const struct listed_break *listed = &c->breaks[which];
    const bool is_dependent = c->integral->axes[k].is_dependent;
    struct expr_roots roots;
    if (!expr_solve(c->builder, listed->g, k, &roots))
        return false;
    bool is_curved = is_dependent;
    for (unsigned i = 0; i < roots.count; i++)
        is_curved |= expr_varies(c->builder->graph, roots.items[i]);
    if (is_curved && (listed->owner < 0 || c->integral->dims > MOST_SEAMED_DIMS ||
                      (c->owners[listed->owner].has_root && is_convex(c, listed->g, k))))
        return false;
    struct axis_crossings more = *found;
    more.is_curved |= is_curved;
    const unsigned room = more.is_curved ? MOST_SEAMS : BOX_MOST_CUTS;
    const int pair = roots.count == 2 && roots.radicand_count > 0 ? (int)which : -1;
    for (unsigned i = 0; i < roots.count; i++)
        if (!add_crossing(&more, roots.items[i], pair, room) || more.count > room)
            return false;
    *found = more;
    if (listed->owner >= 0)
        c->owners[listed->owner].is_curved |= is_curved;
    return true;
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

/* As a number where it is one, so that equal crossings are one node. */
static expr_id limit_of(struct cutter *c, expr_id root, double value)
{
    if (c->builder->status != GPUQ_OK)
        return EXPR_NONE;
    return expr_node(c->builder->graph, root)->uses & (EXPR_USES_VARIABLE | EXPR_USES_SWEPT)
               ? root
               : build_real(c->builder, value);
}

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
    list_formulas(c, &sign, 1);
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
    find_crossings(c, k, &found);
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
    const unsigned first_owner = c->owner_count;
    list_formulas(c, found.at, found.count);
    for (unsigned i = first_owner; i < c->owner_count; i++)
        c->owners[i].is_curved = true;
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
    list_formulas(c, integral->roots, integral_root_count(integral));
    for (unsigned k = integral->dims; k-- > 0;)
        lay_axis(c, k);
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
