#include "daemon/formula/tables/tables.h"

#include "daemon/formula/functions/scalar.cuh"
#include "daemon/formula/tables/knots.h"

enum {
    INTERP_COST = 100
};

double table_cost(const struct expr_node *node)
{
    (void)node;
    return INTERP_COST;
}

const char *table_kernel_function(const struct expr_node *node)
{
    (void)node;
    return "real_interp";
}

const char *table_function_name(const struct expr_node *node)
{
    (void)node;
    return "interp";
}

double table_value(const struct expr_table *tables, const struct expr_node *step, double a,
                   double b)
{
    (void)b;
    const struct expr_table *table = &tables[step->slot];
    return scalar_interp(a, table->xs, table->ys, (i64)table->count);
}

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
    (void)b;
    if (step->op == EXPR_ELEMENT)
        return enclose_elements(evaluator, step->slot, a);
    const struct expr_table *table = &evaluator->tables[step->slot];
    i64 count = (i64)table->count, first = scalar_knots_below(a.lower, table->xs, count);
    struct interval result = hull(blurred(scalar_interp(a.lower, table->xs, table->ys, count), 2),
                                  blurred(scalar_interp(a.upper, table->xs, table->ys, count), 2));
    i64 end = scalar_knots_below(a.upper, table->xs, count);
    return knots_enclose(evaluator, step->slot, (size_t)first, (size_t)end, result);
}

struct wide table_wide(const struct expr_table *tables, const struct expr_node *step, struct wide a,
                       struct wide b, bool snaps)
{
    (void)b;
    const struct expr_table *table = &tables[step->slot];
    if (step->op == EXPR_ELEMENT)
        return wide_exact(table_element(table, (double)wide_value_of(a)));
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
