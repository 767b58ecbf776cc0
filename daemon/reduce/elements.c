#include "daemon/reduce/elements.h"

#include "daemon/formula/graph/schedule.h"
#include "daemon/store/store.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    TALLY_COST = 60 /* in additions, roughly, of keeping one value of an element */
};

static gpuq_status parse_range_end(struct elements *elements, const char *text, int64_t *end,
                                   gpuq_error *err)
{
    expr_id root;
    TRY(names_parse(elements->names, text, false, &root, err));
    if (expr_node(elements->graph, root)->uses & EXPR_USES_VARIABLE)
        return error_set(err, GPUQ_ERR_INVALID, "an end cannot depend on an array");
    double value = evaluate_real(names_evaluator(elements->names), root, NULL);
    TRY(evaluator_check(names_evaluator(elements->names), err));
    if (isnan(value))
        TRY(misses_refuse_constant(elements, root, err));
    if (value != floor(value))
        return error_set(err, GPUQ_ERR_INVALID, "an end must be a whole number, not %.17g", value);
    if (fabs(value) > 0x1p53)
        return error_set(err, GPUQ_ERR_LIMIT, "%.17g is beyond 2^53, where doubles skip integers",
                         value);
    *end = (int64_t)value;
    return GPUQ_OK;
}

static gpuq_status open_range(struct elements *elements, const struct range *range, gpuq_error *err)
{
    int64_t last = 0;
    gpuq_status status = parse_range_end(elements, range->lower, &elements->range_first, err);
    if (status == GPUQ_OK)
        status = parse_range_end(elements, range->upper, &last, err);
    if (status != GPUQ_OK) {
        error_prefix(err, "in the range: ");
        return status;
    }
    elements->has_range = true;
    elements->range_slot = names_variable_count(elements->names);
    elements->count =
        last < elements->range_first ? 0 : (uint64_t)(last - elements->range_first) + 1;
    elements->dims = 1;
    elements->shape[0] = elements->count;
    return names_add_range(elements->names, range->variable, elements->range_first, elements->count,
                           err);
}

gpuq_status elements_open(struct elements *elements, struct job *job,
                          const struct formula_setting *setting, const struct range *range,
                          struct misses *misses, gpuq_error *err)
{
    *elements = (struct elements){
        .job = job, .setting = setting, .filter = EXPR_NONE, .misses = misses, .walks_expected = 1};
    TRY(names_create(job, setting, true, &elements->names, err));
    elements->graph = names_evaluator(elements->names)->graph;
    misses_attach(misses, elements->names);
    return range ? open_range(elements, range, err) : GPUQ_OK;
}

void elements_close(struct elements *elements)
{
    misses_detach(elements->misses);
    names_destroy(elements->names);
}

struct shape_text {
    char text[GPUQ_MAX_ARRAY_DIMS * 22 + 3];
};

static struct shape_text shape_text(unsigned dims, const uint64_t *shape)
{
    struct shape_text out = {"("};
    size_t used = 1;
    for (unsigned i = 0; i < dims; i++)
        used += (size_t)snprintf(out.text + used, sizeof out.text - used, "%s%" PRIu64,
                                 i ? ", " : "", shape[i]);
    out.text[used] = ')';
    return out;
}

static gpuq_status take_shape(struct elements *elements, const char *name,
                              const struct array *array, gpuq_error *err)
{
    size_t shape_bytes = array->dims * sizeof *array->shape;
    if (elements->has_arrays &&
        (array->dims != elements->dims || memcmp(array->shape, elements->shape, shape_bytes) != 0))
        return error_set(
            err, GPUQ_ERR_INVALID,
            "the arrays must have equal shapes, but '%s' has %s and those before it %s", name,
            shape_text(array->dims, array->shape).text,
            shape_text(elements->dims, elements->shape).text);
    if (elements->has_range && array->count != elements->count)
        return error_set(err, GPUQ_ERR_INVALID,
                         "the range has %" PRIu64 " values, but '%s' has %" PRIu64 " elements",
                         elements->count, name, array->count);
    elements->has_arrays = true;
    elements->count = array->count;
    elements->dims = array->dims;
    memcpy(elements->shape, array->shape, shape_bytes);
    return GPUQ_OK;
}

struct file_search {
    struct elements *elements;
    gpuq_status status;
    gpuq_error *err;
};

static void take_shape_of_file(void *context, const char *name)
{
    struct file_search *search = context;
    struct array_query query = {.name = name, .connection_only = true};
    const struct array *array;
    if (search->status != GPUQ_OK ||
        store_find(search->elements->setting->store, search->elements->job, &query, &array, NULL))
        return;
    search->status = take_shape(search->elements, name, array, search->err);
    array_release(array);
}

gpuq_status elements_settle(struct elements *elements, gpuq_error *err)
{
    for (unsigned slot = 0; slot < names_variable_count(elements->names); slot++) {
        const struct array *array = names_array(elements->names, slot);
        if (array)
            TRY(take_shape(elements, names_variable(elements->names, slot), array, err));
    }
    if (elements->has_arrays || elements->has_range)
        return GPUQ_OK;

    /* count() names nothing, but means the rows of the files that came with it. */
    struct file_search search = {elements, GPUQ_OK, err};
    store_offer_names(elements->setting->store, elements->job, take_shape_of_file, &search);
    if (search.status == GPUQ_OK && !elements->has_arrays)
        return error_set(err, GPUQ_ERR_INVALID,
                         "there is nothing to run over: name an array, or give a range such as "
                         "n=1:100");
    return search.status;
}

static double cost_of(const struct elements *elements, expr_id value)
{
    return value == EXPR_NONE ? 0 : expr_cost(elements->graph, &value, 1) + TALLY_COST;
}

unsigned elements_holder(const struct elements *elements, const expr_id *values, size_t count)
{
    if (pool_of(elements->job)->workers == 1)
        return 0;
    if (elements->has_arrays)
        return elements->count <= ARRAY_BLOCK ? 0 : POOL_ALL_WORKERS;
    double cost = TALLY_COST + cost_of(elements, elements->filter);
    for (size_t i = 0; i < count; i++)
        cost += cost_of(elements, values[i]);
    return pool_is_small(elements->job, cost * (double)elements->count) ? pool_home(elements->job)
                                                                        : POOL_ALL_WORKERS;
}

int64_t elements_index(const struct elements *elements, uint64_t position)
{
    return (int64_t)position + (elements->has_arrays ? 0 : elements->range_first);
}

unsigned elements_parts(const struct elements *elements, expr_id value)
{
    if (value == EXPR_NONE)
        return 0;
    const struct expr_node *node = expr_node(elements->graph, value);
    return !expr_needs_int128(node) ? 1 : node->bits <= 2 * PART_BITS ? 2 : MAX_PARTS;
}
