#include "daemon/formula/tables/recipe.h"

#include "daemon/formula/tables/cells.h"
#include "daemon/formula/tables/slopes.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_TABLE_VALUES = 1 << 22,
    KNOT_WORK = 4,
};

static const struct table_kind kinds[] = {
    {"interp", 1, 1, false},  {"spline", 1, 3, false},  {"pchip", 1, 3, true},
    {"interp2", 2, 1, false}, {"spline2", 2, 3, false},
};

const struct table_kind *table_kind_at(size_t number)
{
    return number < COUNT_OF(kinds) ? &kinds[number] : NULL;
}

/* Such a table may have one knot, a knot twice for a jump, and any values. */
static bool is_interp(const struct table_kind *kind)
{
    return kind->axes == 1 && kind->degree == 1;
}

/* ---- Shapes and sizes ---- */

static gpuq_status check_line(const struct table_recipe *recipe, gpuq_error *err)
{
    const struct expr_array *xs = &recipe->forms[0], *ys = &recipe->forms[1];
    if (xs->dims == 1 && ys->dims == 1 && ys->count == xs->count && xs->count > 0)
        return GPUQ_OK;
    return error_set(err, GPUQ_ERR_INVALID,
                     "%s needs two one-dimensional arrays of one length, and not empty: %.80s has "
                     "the shape %s, and %.80s %s",
                     recipe->kind->name, xs->name, array_shape_words(xs).text, ys->name,
                     array_shape_words(ys).text);
}

static gpuq_status check_grid(const struct table_recipe *recipe, gpuq_error *err)
{
    const struct expr_array *xs = &recipe->forms[0], *ys = &recipe->forms[1],
                            *z = &recipe->forms[2];
    bool has_ranks = xs->dims == 1 && ys->dims == 1 && z->dims == 2;
    if (has_ranks && z->shape[0] == xs->count && z->shape[1] == ys->count)
        return GPUQ_OK;
    bool is_transposed = has_ranks && z->shape[0] == ys->count && z->shape[1] == xs->count;
    return error_set(
        err, GPUQ_ERR_INVALID,
        "%s needs one-dimensional XS and YS, and Z[i,j] at XS[i], YS[j]: %.80s has the "
        "shape %s, %.80s %s, and %.80s %s%s",
        recipe->kind->name, xs->name, array_shape_words(xs).text, ys->name,
        array_shape_words(ys).text, z->name, array_shape_words(z).text,
        is_transposed ? "; swap the two axes" : "");
}

gpuq_status table_check_shapes(const struct table_recipe *recipe, gpuq_error *err)
{
    const struct table_kind *kind = recipe->kind;
    TRY(kind->axes == 1 ? check_line(recipe, err) : check_grid(recipe, err));
    for (const struct expr_array *knots = recipe->forms; knots < recipe->forms + kind->axes;
         knots++)
        if (knots->count < 2 && !is_interp(kind))
            return error_set(err, GPUQ_ERR_INVALID,
                             "%s needs at least 2 points, and %.80s has %" PRIu64, kind->name,
                             knots->name, knots->count);
    const struct expr_array *values = &recipe->forms[kind->axes];
    if (values->count > MAX_TABLE_VALUES)
        return error_set(err, GPUQ_ERR_LIMIT, "%s takes at most %d points, and %.80s has %" PRIu64,
                         kind->name, MAX_TABLE_VALUES, values->name, values->count);
    return GPUQ_OK;
}

static size_t knots_along(const struct table_recipe *recipe, unsigned axis)
{
    return axis < recipe->kind->axes ? recipe->forms[axis].count : 1;
}

/* The values, and a cubic's slopes along each axis and across both. */
static size_t layer_count(const struct table_kind *kind)
{
    return kind->degree == 1 ? 1 : (size_t)1 << kind->axes;
}

static size_t device_doubles(const struct table_recipe *recipe)
{
    const struct table_kind *kind = recipe->kind;
    size_t count = layer_count(kind) * recipe->forms[kind->axes].count;
    for (unsigned axis = 0; axis < kind->axes; axis++)
        count += 1 + knots_along(recipe, axis);
    return count;
}

size_t table_block_bytes(const struct table_recipe *recipe)
{
    size_t ranges = is_interp(recipe->kind)
                        ? 0
                        : cells_range_count(knots_along(recipe, 0), knots_along(recipe, 1));
    return device_doubles(recipe) * sizeof(double) + ranges * sizeof(struct interval);
}

size_t table_scratch_bytes(const struct table_recipe *recipe)
{
    size_t along = knots_along(recipe, 0), across = knots_along(recipe, 1);
    return recipe->kind->degree == 1 || recipe->kind->keeps_shape
               ? 0
               : spline_scratch_bytes(along > across ? along : across);
}

void table_lay_out(const struct table_recipe *recipe, void *memory, double **columns,
                   struct table_block *block)
{
    unsigned axes = recipe->kind->axes;
    double *next = memory;
    *block = (struct table_block){0};
    for (unsigned axis = 0; axis < axes; axis++) {
        size_t count = knots_along(recipe, axis);
        *next = (double)count;
        columns[axis] = next + 1;
        block->tables[axis] = (struct expr_table){.count = count, .xs = columns[axis]};
        block->parts[axis] = next;
        block->part_bytes[axis] = (axis ? 1 + count : device_doubles(recipe)) * sizeof *next;
        next += 1 + count;
    }
    block->tables[0].ys = columns[axes] = next;
    block->tables[0].kind = recipe->kind;
}

size_t array_block_bytes(size_t count)
{
    return (1 + count) * sizeof(double);
}

double *array_lay_out(size_t count, void *memory, struct table_block *block)
{
    double *doubles = memory;
    doubles[0] = (double)count;
    *block = (struct table_block){.tables = {{.count = count, .ys = doubles + 1}},
                                  .parts = {doubles},
                                  .part_bytes = {array_block_bytes(count)}};
    return doubles + 1;
}

/* ---- Contents ---- */

static gpuq_status check_knots(const struct table_recipe *recipe, unsigned axis, const double *xs,
                               struct pacer *pacer, double *least_step, gpuq_error *err)
{
    const char *function = recipe->kind->name, *name = recipe->forms[axis].name;
    size_t count = knots_along(recipe, axis);
    bool descends = xs[0] > xs[count - 1];
    *least_step = INFINITY;
    for (size_t i = 0; i < count; i++) {
        pacer_count(pacer, KNOT_WORK);
        if (!isfinite(xs[i]))
            return error_set(err, GPUQ_ERR_INVALID, "%s needs finite points, but %.80s[%zu] is %g",
                             function, name, i, xs[i]);
        double step = i == 0 ? INFINITY : descends ? xs[i - 1] - xs[i] : xs[i] - xs[i - 1];
        if (step < 0)
            return error_set(err, GPUQ_ERR_INVALID,
                             "%s needs sorted points, but %.80s[%zu] is %.17g, after %.17g",
                             function, name, i, xs[i], xs[i - 1]);
        if (step == 0 && !is_interp(recipe->kind))
            return error_set(err, GPUQ_ERR_INVALID,
                             "%s needs distinct points, but %.80s[%zu] repeats %.17g", function,
                             name, i, xs[i]);
        *least_step = step > 0 && step < *least_step ? step : *least_step;
    }
    return GPUQ_OK;
}

static size_t first_nonfinite(const double *values, size_t count, struct pacer *pacer)
{
    size_t i = 0;
    for (; i < count && isfinite(values[i]); i++)
        pacer_count(pacer, 1);
    return i;
}

static gpuq_status check_values(const struct table_recipe *recipe, const double *values,
                                struct pacer *pacer, gpuq_error *err)
{
    const struct table_kind *kind = recipe->kind;
    const struct expr_array *form = &recipe->forms[kind->axes];
    size_t i = first_nonfinite(values, form->count, pacer), across = knots_along(recipe, 1);
    if (i == form->count)
        return GPUQ_OK;
    if (across <= 1)
        return error_set(err, GPUQ_ERR_INVALID, "%s needs finite values, but %.80s[%zu] is %g",
                         kind->name, form->name, i, isnan(values[i]) ? NAN : values[i]);
    return error_set(err, GPUQ_ERR_INVALID, "%s needs finite values, but %.80s[%zu,%zu] is %g",
                     kind->name, form->name, i / across, i % across,
                     isnan(values[i]) ? NAN : values[i]);
}

/* Of `count` runs of `width` values each. */
static void reverse(double *values, size_t count, size_t width, struct pacer *pacer)
{
    for (size_t low = 0, high = count - 1; low < high; low++, high--) {
        for (size_t k = 0; k < width; k++) {
            double value = values[low * width + k];
            values[low * width + k] = values[high * width + k];
            values[high * width + k] = value;
            pacer_count(pacer, KNOT_WORK);
        }
    }
}

static void make_ascending(const struct table_recipe *recipe, double *const *columns,
                           struct pacer *pacer)
{
    size_t along = knots_along(recipe, 0), across = knots_along(recipe, 1);
    double *values = columns[recipe->kind->axes];
    if (columns[0][0] > columns[0][along - 1]) {
        reverse(columns[0], along, 1, pacer);
        reverse(values, along, across, pacer);
    }
    if (recipe->kind->axes == 2 && columns[1][0] > columns[1][across - 1]) {
        reverse(columns[1], across, 1, pacer);
        for (size_t i = 0; i < along; i++)
            reverse(values + i * across, across, 1, pacer);
    }
}

/* A spline in two axes is the product of those along each: its twists are the slopes, across, of
 * the slopes along. */
static gpuq_status find_spline_slopes(const struct table_recipe *recipe, double *const *columns,
                                      struct pacer *pacer, gpuq_error *err)
{
    size_t along = knots_along(recipe, 0), across = knots_along(recipe, 1), size = along * across;
    double *values = columns[recipe->kind->axes];
    void *scratch = malloc(table_scratch_bytes(recipe));
    if (!scratch)
        return error_no_memory(err, "a table");
    for (size_t j = 0; j < across; j++)
        spline_slopes(&(struct knot_line){along, columns[0], values + j, values + size + j, across},
                      scratch, pacer);
    for (size_t i = 0; recipe->kind->axes == 2 && i < 2 * size; i += across)
        spline_slopes(&(struct knot_line){across, columns[1], values + i, values + 2 * size + i, 1},
                      scratch, pacer);
    free(scratch);
    return GPUQ_OK;
}

gpuq_status table_complete(const struct table_recipe *recipe, double *const *columns,
                           struct pacer *pacer, struct table_block *block, gpuq_error *err)
{
    const struct table_kind *kind = recipe->kind;
    double *values = columns[kind->axes];
    size_t size = recipe->forms[kind->axes].count, all = layer_count(kind) * size;
    for (unsigned axis = 0; axis < kind->axes; axis++)
        TRY(check_knots(recipe, axis, columns[axis], pacer, &block->tables[axis].least_step, err));
    if (!is_interp(kind))
        TRY(check_values(recipe, values, pacer, err));
    make_ascending(recipe, columns, pacer);
    if (is_interp(kind))
        return pacer_check(pacer, err);

    if (kind->keeps_shape)
        pchip_slopes(&(struct knot_line){size, columns[0], values, values + size, 1}, pacer);
    else if (kind->degree == 3)
        TRY(find_spline_slopes(recipe, columns, pacer, err));
    if (first_nonfinite(values, all, pacer) < all)
        return error_set(err, GPUQ_ERR_INVALID, "the slopes of this %s overflow: scale its arrays",
                         kind->name);
    cells_summarize(block->tables, (struct interval *)(values + all), pacer);
    return pacer_check(pacer, err);
}
