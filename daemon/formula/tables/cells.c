/* A polynomial over part of a cell lies within the hull of its Bernstein coefficients, which comes
 * as close as the square of the part's width. Many cells are looked up in a pyramid: the range of
 * each cell, then of each two (or two by two) of those, and so on. */
#include "daemon/formula/tables/cells.h"

#include "daemon/formula/tables/knots.h"
#include "daemon/formula/tables/recipe.h"

enum {
    MOST_CELLS_APART = 16, /* more go by the pyramid */
    MOST_EDGE_BLOCKS = 32, /* along a side, in two axes; beyond that, larger blocks serve whole */
    MOST_LEVELS = 32,
    JET_WORK = 30, /* for each axis */
    /* The terms at a point inside a cell are at most some twenty times those at its corners. */
    BLUR_ULPS = 64,
};

struct cell_form {
    struct piece_grid grid;
    unsigned axes;
    int degree, orders[MAX_TABLE_AXES];
};

/* The cells from `first` to `last` along each axis. */
struct cell_span {
    size_t first[MAX_TABLE_AXES], last[MAX_TABLE_AXES];
};

/* ---- One cell ---- */

/* A derivative, and the size of its terms. */
struct jet_term {
    double value, size;
};

static struct jet_term derivative_at(const struct cell_form *form, const struct piece_place *at,
                                     int along, int across)
{
    const struct piece_grid *grid = &form->grid;
    int x_order = form->orders[0] + along, y_order = form->orders[1] + across;
    if (at[0].share == 0 && at[1].share == 0 && x_order <= along && y_order <= across) {
        double stored =
            grid->layers[((along + 2 * across) * grid->along + at[0].near) * grid->across +
                         at[1].near];
        return (struct jet_term){stored, fabs(stored)};
    }
    int degree = form->degree, sizes = degree | TERM_SIZES;
    if (form->axes == 1)
        return (struct jet_term){piece_on_line(grid->layers, grid->along, at[0], degree, x_order),
                                 piece_on_line(grid->layers, grid->along, at[0], sizes, x_order)};
    return (struct jet_term){piece_on_grid(*grid, at[0], at[1], degree, x_order, y_order),
                             piece_on_grid(*grid, at[0], at[1], sizes, x_order, y_order)};
}

static struct jet_term moved(struct jet_term from, struct jet_term slope, double distance)
{
    return (struct jet_term){from.value + slope.value * distance,
                             from.size + slope.size * fabs(distance)};
}

static struct interval with_blur(struct interval range, struct jet_term term)
{
    double blur = BLUR_ULPS * DBL_EPSILON * term.size;
    return isfinite(blur)
               ? hull(range, (struct interval){term.value - blur, term.value + blur, false})
               : or_nan(INTERVAL_EVERYTHING, true);
}

/* The coefficients at a corner and beside it, a third of the way `inward` along each axis. */
static struct interval enclose_corner(const struct cell_form *form, const struct piece_place *at,
                                      const double *inward, struct interval range)
{
    struct jet_term corner = derivative_at(form, at, 0, 0);
    range = with_blur(range, corner);
    if (form->degree == 1)
        return range;
    struct jet_term along = moved(corner, derivative_at(form, at, 1, 0), inward[0] / 3);
    range = with_blur(range, along);
    if (form->axes == 1)
        return range;
    struct jet_term slope = derivative_at(form, at, 0, 1),
                    slope_along = moved(slope, derivative_at(form, at, 1, 1), inward[0] / 3);
    range = with_blur(range, moved(corner, slope, inward[1] / 3));
    return with_blur(range, moved(along, slope_along, inward[1] / 3));
}

/* Over the part of the cell that lies in the box, or is nearest to it. */
static struct interval enclose_cell(const struct cell_form *form, size_t i, size_t j,
                                    const struct interval *box, struct interval range)
{
    struct piece_place ends[MAX_TABLE_AXES][2] = {0};
    double widths[MAX_TABLE_AXES] = {0};
    for (unsigned axis = 0; axis < form->axes; axis++) {
        const double *xs = axis ? form->grid.ys : form->grid.xs;
        size_t left = axis ? j : i;
        if (xs[left] == xs[left + 1])
            return range;
        double lower = fmin(fmax(box[axis].lower, xs[left]), xs[left + 1]),
               upper = fmin(fmax(box[axis].upper, xs[left]), xs[left + 1]);
        ends[axis][0] = piece_place_of(lower, xs, (i64)left);
        ends[axis][1] = piece_place_of(upper, xs, (i64)left);
        widths[axis] = upper - lower;
    }
    for (int x = 0; x <= (widths[0] > 0); x++)
        for (int y = 0; y <= (widths[1] > 0); y++)
            range = enclose_corner(
                form, (const struct piece_place[]){ends[0][x], ends[1][y]},
                (const double[]){x ? -widths[0] : widths[0], y ? -widths[1] : widths[1]}, range);
    return range;
}

/* ---- The pyramid ---- */

struct pyramid {
    unsigned top;
    size_t rows[MOST_LEVELS], columns[MOST_LEVELS], starts[MOST_LEVELS];
};

static void lay_out_pyramid(size_t along, size_t across, struct pyramid *pyramid)
{
    size_t rows = along - 1, columns = across > 1 ? across - 1 : 1, start = 0;
    for (unsigned level = 0;; level++) {
        pyramid->rows[level] = rows;
        pyramid->columns[level] = columns;
        pyramid->starts[level] = start;
        pyramid->top = level;
        if (rows * columns == 1)
            return;
        start += rows * columns;
        rows = (rows + 1) / 2;
        columns = (columns + 1) / 2;
    }
}

static size_t block_at(const struct pyramid *pyramid, unsigned level, size_t i, size_t j)
{
    return pyramid->starts[level] + i * pyramid->columns[level] + j;
}

size_t cells_range_count(size_t along, size_t across)
{
    struct pyramid pyramid;
    lay_out_pyramid(along, across, &pyramid);
    return pyramid.starts[pyramid.top] + 1;
}

void cells_summarize(struct expr_table *table, struct interval *ranges, struct pacer *pacer)
{
    unsigned axes = table->kind->axes;
    const struct cell_form form = {table_grid(table, axes), axes, table->kind->degree, {0, 0}};
    const struct interval everywhere[] = {INTERVAL_EVERYTHING, INTERVAL_EVERYTHING};
    struct pyramid pyramid;
    lay_out_pyramid((size_t)form.grid.along, (size_t)form.grid.across, &pyramid);
    for (size_t i = 0; i <= pyramid.starts[pyramid.top]; i++) {
        ranges[i] = INTERVAL_NOTHING;
        pacer_count(pacer, 4);
    }
    for (unsigned level = 0; level <= pyramid.top; level++) {
        for (size_t i = 0; i < pyramid.rows[level] && !pacer_has_failed(pacer); i++) {
            for (size_t j = 0; j < pyramid.columns[level]; j++) {
                struct interval *own = &ranges[block_at(&pyramid, level, i, j)];
                if (level == 0)
                    *own = enclose_cell(&form, i, j, everywhere, *own);
                pacer_count(pacer, level == 0 ? (size_t)JET_WORK << axes : 4);
                if (level == pyramid.top)
                    continue;
                struct interval *above = &ranges[block_at(&pyramid, level + 1, i / 2, j / 2)];
                *above = hull(*above, *own);
            }
        }
    }
    table->ranges = ranges;
}

struct pyramid_search {
    struct pyramid pyramid;
    const struct interval *ranges;
    struct cell_span span;
    unsigned lowest;
    struct interval found;
    size_t visits;
};

static void descend(struct pyramid_search *search, unsigned level, size_t i, size_t j)
{
    const size_t place[] = {i, j}, cells[] = {search->pyramid.rows[0], search->pyramid.columns[0]};
    bool is_inside = true;
    for (int axis = 0; axis < MAX_TABLE_AXES; axis++) {
        size_t first = place[axis] << level, end = (place[axis] + 1) << level;
        if (first > search->span.last[axis] || end <= search->span.first[axis])
            return;
        is_inside &= first >= search->span.first[axis] &&
                     (end < cells[axis] ? end : cells[axis]) <= search->span.last[axis] + 1;
    }
    search->visits++;
    struct interval own = search->ranges[block_at(&search->pyramid, level, i, j)];
    if (is_inside || level == search->lowest ||
        (own.lower >= search->found.lower && own.upper <= search->found.upper)) {
        search->found = hull(search->found, own);
        return;
    }
    for (size_t part = 0; part < 4; part++)
        descend(search, level - 1, 2 * i + part / 2, 2 * j + part % 2);
}

static struct interval look_up(struct evaluator *evaluator, uint32_t slot,
                               const struct cell_form *form, struct cell_span span)
{
    const struct expr_table *table = &evaluator->tables[slot];
    if (!table->ranges) /* interp's */
        return knots_enclose(evaluator, slot, span.first[0], span.last[0] + 2, INTERVAL_NOTHING);
    struct pyramid_search search = {
        .ranges = table->ranges, .span = span, .found = INTERVAL_NOTHING};
    lay_out_pyramid((size_t)form->grid.along, (size_t)form->grid.across, &search.pyramid);
    for (unsigned axis = 0; form->axes == 2 && axis < 2; axis++)
        while ((span.last[axis] - span.first[axis]) >> search.lowest > MOST_EDGE_BLOCKS)
            search.lowest++;
    descend(&search, search.pyramid.top, 0, 0);
    evaluator->work += (double)search.visits * 4;
    graph_pace(evaluator->graph, search.visits * 4);
    return search.found;
}

/* The Bernstein coefficients of a derivative are differences of the polynomial's own. */
static struct interval bound_derivative(const struct expr_table *table,
                                        const struct cell_form *form, struct interval values)
{
    if (values.may_be_nan || is_unbounded(values))
        return or_nan(INTERVAL_EVERYTHING, true);
    double size = (values.upper - values.lower) / 2 * (1 + BLUR_ULPS * DBL_EPSILON);
    for (unsigned axis = 0; axis < form->axes; axis++)
        for (int order = 0; order < form->orders[axis]; order++)
            size *= 2 * (form->degree - order) / table[axis].least_step;
    return size >= 0 ? between(-size, size) : INTERVAL_EVERYTHING;
}

/* ---- A box ---- */

static struct interval enclose_span(struct evaluator *evaluator, uint32_t slot,
                                    const struct cell_form *form, struct cell_span span,
                                    const struct interval *box, struct interval range)
{
    size_t cells = (span.last[0] - span.first[0] + 1) * (span.last[1] - span.first[1] + 1);
    bool is_derivative = form->orders[0] || form->orders[1];
    if (cells <= (form->axes == 1 && !is_derivative ? 2 : MOST_CELLS_APART)) {
        size_t work = cells * (form->axes == 1 ? JET_WORK : JET_WORK * 16);
        evaluator->work += (double)work;
        graph_pace(evaluator->graph, work);
        for (size_t i = span.first[0]; i <= span.last[0]; i++)
            for (size_t j = span.first[1]; j <= span.last[1]; j++)
                range = enclose_cell(form, i, j, box, range);
        return range;
    }
    if (is_derivative)
        return hull(range, bound_derivative(&evaluator->tables[slot], form,
                                            look_up(evaluator, slot, form, span)));
    if (form->axes == 1) {
        range = enclose_cell(form, span.first[0]++, 0, box, range);
        range = enclose_cell(form, span.last[0]--, 0, box, range);
    }
    return hull(range, look_up(evaluator, slot, form, span));
}

struct interval cells_enclose(struct evaluator *evaluator, const struct expr_node *step,
                              struct interval a, struct interval b)
{
    const struct expr_table *table = &evaluator->tables[step->slot];
    const struct cell_form form = {table_grid(table, step->axes),
                                   step->axes,
                                   step->degree,
                                   {step->slopes[0], step->slopes[1]}};
    const struct interval box[] = {a, b};
    struct interval range = INTERVAL_NOTHING;
    struct cell_span span = {0};
    for (unsigned axis = 0; axis < step->axes; axis++) {
        const double *xs = table[axis].xs;
        i64 count = (i64)table[axis].count;
        if (form.orders[axis] > 0 && (box[axis].lower <= xs[0] || box[axis].upper >= xs[count - 1]))
            range = interval_of(0);
        if (form.orders[axis] > form.degree || count == 1 ||
            (form.orders[axis] > 0 && (box[axis].upper < xs[0] || box[axis].lower > xs[count - 1])))
            return interval_of(0);
        span.first[axis] = (size_t)piece_holding(box[axis].lower, xs, count);
        span.last[axis] = (size_t)piece_holding(box[axis].upper, xs, count);
    }
    return enclose_span(evaluator, step->slot, &form, span, box, range);
}
