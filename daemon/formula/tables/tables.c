#include "daemon/formula/tables/tables.h"

#include "daemon/formula/graph/build.h"
#include "daemon/formula/tables/cells.h"
#include "daemon/formula/tables/knots.h"
#include "daemon/formula/tables/recipe.h"

enum {
    SEARCH_COST = 100, /* along one axis */
    CUBIC_COST = 20,
};

/* Of each term, along one axis: the place in the piece, a coefficient and Horner's rule, each off
 * by a few units of roundoff at most, and the slopes by one. */
#define TERM_ROUNDING (4 * DBL_EPSILON)

double table_cost(const struct expr_node *node)
{
    bool is_cubic = (node->degree & ~TERM_SIZES) == 3;
    return node->axes * SEARCH_COST + is_cubic * (node->axes == 1 ? 1 : 5) * CUBIC_COST;
}

const char *table_function_name(const struct expr_node *node)
{
    if (node->axes == 2)
        return node->degree == 1 ? "interp2" : "spline2";
    return node->degree == 1 ? "interp" : node->keeps_shape ? "pchip" : "spline";
}

struct parameter_search {
    struct builder *builder;
    const struct expr_table *tables;
    expr_id leaf;
    uint64_t tables_seen;
    bool is_found;
};

static expr_id seek_parameter(void *context, expr_id id);

static void seek_in_table(struct parameter_search *search, uint32_t slot)
{
    _Static_assert(FRAME_MAX_TABLES <= 64, "each table has a bit");
    const expr_id *formulas = search->tables[slot].formulas;
    if (!formulas || (search->tables_seen >> slot & 1))
        return;
    search->tables_seen |= (uint64_t)1 << slot;
    for (unsigned k = 0; k <= MAX_TABLE_AXES && formulas[k] != EXPR_NONE; k++)
        build_replacing(search->builder, formulas[k], seek_parameter, search);
}

static expr_id seek_parameter(void *context, expr_id id)
{
    struct parameter_search *search = context;
    const struct expr_graph *graph = search->builder->graph;
    const struct expr_node node = *expr_node(graph, id);
    if (node.op == EXPR_INTERP)
        seek_in_table(search, node.slot);
    search->is_found |= id == search->leaf;
    const struct expr_node *leaf = expr_node(graph, search->leaf);
    if (node.op == EXPR_PICK && graph->picks[node.slot].kind == leaf->op)
        for (uint32_t k = 0; k < graph->picks[node.slot].count; k++)
            search->is_found |= graph->picks[node.slot].slots[k] == leaf->slot;
    return search->is_found ? id : EXPR_NONE;
}

bool table_depends_on(struct builder *builder, const struct expr_table *tables,
                      const struct expr_node *node, expr_id leaf)
{
    struct parameter_search search = {builder, tables, leaf, 0, false};
    seek_in_table(&search, node->slot);
    return search.is_found;
}

expr_id table_build_rounding(struct builder *builder, const struct expr_node *node)
{
    struct expr_node sizes = *node;
    sizes.degree |= TERM_SIZES;
    expr_id share = build_real(builder, sizes.axes * TERM_ROUNDING);
    return build_binary(builder, EXPR_MULTIPLY, share, build_node(builder, sizes));
}

double table_value(const struct expr_table *tables, const struct expr_node *step, double a,
                   double b)
{
    const struct expr_table *table = &tables[step->slot];
    return step->axes == 1 ? scalar_line_table(a, table->xs, table->ys, (i64)table->count,
                                               step->degree, step->slopes[0])
                           : scalar_grid_table(a, b, table_grid(table, 2), step->degree,
                                               step->slopes[0], step->slopes[1]);
}

static bool is_plain_interp(const struct expr_node *step)
{
    return step->axes == 1 && step->degree == 1 && step->slopes[0] == 0;
}

/* ---- Intervals ---- */

static struct interval enclose_elements(struct evaluator *evaluator, uint32_t slot,
                                        struct interval positions)
{
    double count = (double)evaluator->tables[slot].count;
    double first = fmax(floor(positions.lower), 0), end = fmin(floor(positions.upper) + 1, count);
    struct interval range = INTERVAL_NOTHING;
    if (first < end)
        range = knots_enclose(evaluator, slot, (size_t)first, (size_t)end, range);
    return or_nan(range, positions.lower < 0 || positions.upper >= count);
}

struct interval table_enclose(struct evaluator *evaluator, const struct expr_node *step,
                              struct interval a, struct interval b)
{
    if (step->op == EXPR_ELEMENT)
        return enclose_elements(evaluator, step->slot, a);
    if (step->degree & TERM_SIZES)
        return a.lower == a.upper && (step->axes == 1 || b.lower == b.upper)
                   ? blurred(table_value(evaluator->tables, step, a.lower, b.lower), 16)
                   : between(0, INFINITY);
    if (!is_plain_interp(step))
        return cells_enclose(evaluator, step, a, b);
    const struct expr_table *table = &evaluator->tables[step->slot];
    i64 count = (i64)table->count, first = scalar_knots_below(a.lower, table->xs, count);
    struct interval result = hull(blurred(scalar_interp(a.lower, table->xs, table->ys, count), 2),
                                  blurred(scalar_interp(a.upper, table->xs, table->ys, count), 2));
    i64 end = scalar_knots_below(a.upper, table->xs, count);
    return knots_enclose(evaluator, step->slot, (size_t)first, (size_t)end, result);
}

/* ---- Wide numbers: as pieces.cuh has it ---- */

struct wide_place {
    struct piece_place piece;
    struct wide share;
    bool is_outside;
};

static struct wide_place wide_place_of(struct wide a, const struct expr_table *axis, bool snaps)
{
    const double *xs = axis->xs, x = (double)wide_value_of(a);
    i64 last = (i64)axis->count - 1, left = piece_holding(x, xs, last + 1);
    while (left > 0 && wide_compare(a, wide_exact(xs[left]), snaps) < 0)
        left--;
    struct wide_place place = {piece_place_of(x, xs, left), wide_exact(0), false};
    place.is_outside = x < xs[0] || x > xs[last] || place.piece.step == 0 ||
                       wide_compare(a, wide_exact(xs[0]), snaps) < 0 ||
                       wide_compare(a, wide_exact(xs[last]), snaps) > 0;
    if (!place.is_outside)
        place.share = wide_divide(wide_add(a, wide_exact(-xs[place.piece.near]), snaps),
                                  wide_exact(place.piece.step), snaps);
    return place;
}

static struct wide wide_scaled(struct wide a, long double factor)
{
    return wide_multiply(a, wide_exact(factor), false);
}

/* `ends` has the near and the far value, and then the two slopes. */
static struct wide wide_piece(const struct wide *ends, const struct wide_place *place, int degree,
                              int order, bool snaps)
{
    if (order > degree || (order > 0 && place->is_outside))
        return wide_exact(0);
    struct wide rise = wide_add(ends[1], wide_negate(ends[0]), false), terms[4] = {ends[0], rise};
    if (degree == 3) {
        terms[1] = wide_scaled(ends[2], place->piece.step);
        struct wide near_excess = wide_add(terms[1], wide_negate(rise), false),
                    far_excess =
                        wide_add(wide_scaled(ends[3], place->piece.step), wide_negate(rise), false);
        terms[3] = wide_add(near_excess, far_excess, false);
        terms[2] = wide_negate(wide_add(near_excess, terms[3], false));
    }
    struct wide sum = wide_exact(0);
    for (int power = degree; power >= order; power--) {
        long double factor = 1;
        for (int k = 0; k < order; k++)
            factor *= (power - k) / (long double)place->piece.step;
        sum = wide_add(wide_multiply(sum, place->share, snaps), wide_scaled(terms[power], factor),
                       snaps);
    }
    return sum;
}

static struct wide wide_on_line(const double *values, i64 to_slopes, const struct wide_place *place,
                                int degree, int order, bool snaps)
{
    const double *slopes = degree == 3 ? values + to_slopes : values;
    i64 near = place->piece.near, far = place->piece.far;
    const struct wide ends[] = {wide_exact(values[near]), wide_exact(values[far]),
                                wide_exact(slopes[near]), wide_exact(slopes[far])};
    return wide_piece(ends, place, degree, order, snaps);
}

static struct wide wide_pieces(const struct expr_table *table, const struct expr_node *step,
                               struct wide a, struct wide b, bool snaps)
{
    const struct piece_grid grid = table_grid(table, step->axes);
    const struct wide_place x = wide_place_of(a, table, snaps);
    if (step->axes == 1)
        return wide_on_line(grid.layers, grid.along, &x, step->degree, step->slopes[0], snaps);
    const struct wide_place y = wide_place_of(b, table + 1, snaps);
    struct wide ends[4] = {0};
    i64 size = grid.along * grid.across;
    for (int k = 0; k <= step->degree; k++)
        ends[k] = wide_on_line(grid.layers + k / 2 * size +
                                   (k % 2 ? x.piece.far : x.piece.near) * grid.across,
                               2 * size, &y, step->degree, step->slopes[1], snaps);
    return wide_piece(ends, &x, step->degree, step->slopes[0], snaps);
}

static struct wide wide_interp(const struct expr_table *table, struct wide a, bool snaps)
{
    const double *xs = table->xs, *ys = table->ys, x = (double)wide_value_of(a);
    i64 count = (i64)table->count, above = scalar_knots_below(x, xs, count);
    while (above > 0 && wide_compare(a, wide_exact(xs[above - 1]), snaps) < 0)
        above--;
    if (isnan(x) || above == 0 || above == count || ys[above - 1] == ys[above])
        return wide_exact(isnan(x) ? x : ys[above > 0 ? above - 1 : 0]);
    long double slope =
        ((long double)ys[above] - ys[above - 1]) / ((long double)xs[above] - xs[above - 1]);
    struct wide rise =
        wide_multiply(wide_add(a, wide_exact(-xs[above - 1]), snaps), wide_exact(slope), snaps);
    return wide_add(wide_exact(ys[above - 1]), rise, snaps);
}

struct wide table_wide(const struct expr_table *tables, const struct expr_node *step, struct wide a,
                       struct wide b, bool snaps)
{
    const struct expr_table *table = &tables[step->slot];
    double x = (double)wide_value_of(a), y = (double)wide_value_of(b);
    if (step->op == EXPR_ELEMENT)
        return wide_exact(table_element(table, x));
    if (is_plain_interp(step))
        return wide_interp(table, a, snaps);
    if (isnan(x) || isnan(y) || table->count == 1 || (step->degree & TERM_SIZES))
        return wide_exact(table_value(tables, step, x, y));
    return wide_pieces(table, step, a, b, snaps);
}
