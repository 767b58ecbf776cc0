#include "client/lib/sweeps.h"

#include "client/lib/request.h"

#include <stddef.h>

static gpuq_status count_grid(gpuq_integrate_options *options, gpuq_error *err)
{
    if (options->sweep_count > GPUQ_MAX_GRID_DIMS)
        return error_set(err, GPUQ_ERR_LIMIT, "the grid has %zu axes; the limit is %d",
                         options->sweep_count, GPUQ_MAX_GRID_DIMS);
    size_t items = 1;
    for (size_t i = 0; i < options->sweep_count; i++)
        if (__builtin_mul_overflow(items, options->grid[i], &items))
            return error_set(err, GPUQ_ERR_LIMIT, "the grid has more than %zu items", SIZE_MAX);
    if (options->items && options->items != items)
        return error_set(err, GPUQ_ERR_INVALID, "`items` is %zu, but the grid has %zu",
                         options->items, items);
    options->items = items;
    return GPUQ_OK;
}

gpuq_status sweeps_count_items(gpuq_integrate_options *options, gpuq_error *err)
{
    TRY(request_check_list(options->sweeps, options->sweep_count, "sweeps", err));
    if (options->grid)
        TRY(count_grid(options, err));
    if (!options->sweep_count != !options->items)
        return error_set(err, GPUQ_ERR_INVALID, "a sweep needs a parameter and at least one item");
    if (options->items > SIZE_MAX / sizeof(double))
        return error_set(err, GPUQ_ERR_LIMIT, "a sweep of %zu items is too long", options->items);
    return GPUQ_OK;
}

size_t sweeps_length(const gpuq_integrate_options *options, size_t sweep)
{
    return options->grid ? options->grid[sweep] : options->items;
}

/* How many items in a row take each value of a grid's axis. */
static size_t grid_stride(const gpuq_integrate_options *options, size_t sweep)
{
    size_t stride = 1;
    for (size_t later = sweep + 1; later < options->sweep_count; later++)
        stride *= options->grid[later];
    return stride;
}

Gpuq__Wire__Sweep **sweeps_build(void *scratch, const gpuq_integrate_options *options)
{
    Gpuq__Wire__Sweep **list =
        request_list(scratch, &gpuq__wire__sweep__descriptor, options->sweep_count);
    for (size_t i = 0; list && i < options->sweep_count; i++) {
        const gpuq_sweep *sweep = &options->sweeps[i];
        list[i]->name = request_string(sweep->name);
        list[i]->streamed = sweep->values != NULL;
        list[i]->first = sweep->values ? 0 : sweep->first;
        list[i]->last = sweep->values ? 0 : sweep->last;
        list[i]->count = options->grid ? options->grid[i] : 0;
        list[i]->stride = options->grid ? grid_stride(options, i) : 0;
    }
    return list;
}

double gpuq_sweep_value(const gpuq_sweep *sweep, size_t item, size_t items)
{
    if (sweep->values)
        return sweep->values[item];
    if (item == 0)
        return sweep->first;
    if (item + 1 == items)
        return sweep->last;
    return sweep->first + (double)item * ((sweep->last - sweep->first) / (double)(items - 1));
}

double gpuq_item_parameter(const gpuq_integrate_options *options, size_t sweep, size_t item)
{
    if (options->size <= offsetof(gpuq_integrate_options, grid) || !options->grid)
        return gpuq_sweep_value(&options->sweeps[sweep], item, options->items);
    size_t count = options->grid[sweep];
    return gpuq_sweep_value(&options->sweeps[sweep], item / grid_stride(options, sweep) % count,
                            count);
}
