#include "daemon/integrate/sweep/items.h"

#include "proto/common/file_io.h"

#include <stdlib.h>
#include <string.h>

_Static_assert((int)SWEEP_SETTLED == (int)GPUQ_CONVERGED, "kernels write outcomes");
_Static_assert((int)SWEEP_FIXED == (int)GPUQ_FIXED, "kernels write outcomes");

size_t batch_count_open(const struct batch *batch)
{
    const uint8_t *first = memchr(batch->outcomes, SWEEP_UNSETTLED, batch->count);
    if (!first)
        return 0;
    size_t start = (size_t)(first - batch->outcomes), open = 0;
    if (memcmp(first, first + 1, batch->count - start - 1) == 0)
        return batch->count - start;
    for (size_t i = start; i < batch->count; i++)
        open += batch->outcomes[i] == SWEEP_UNSETTLED;
    return open;
}

static gpuq_status list_open(struct item_tiles *tiles, const struct batch *batch, gpuq_error *err)
{
    if (!tiles->places && !(tiles->places = malloc(batch->swept->capacity * sizeof(uint32_t))))
        return error_no_memory(err, "a sweep");
    for (size_t i = 0, listed = 0; i < batch->count; i++)
        if (batch->outcomes[i] == SWEEP_UNSETTLED)
            tiles->places[listed++] = (uint32_t)i;
    return GPUQ_OK;
}

static gpuq_status make_room(struct item_tiles *tiles, const struct launch *launch, gpuq_error *err)
{
    size_t input_bytes = launch->tiles * launch->tile_input_size;
    size_t output_bytes = launch->tiles * launch->tile_output_size;
    if (input_bytes > tiles->input_bytes) {
        free(tiles->input);
        tiles->input = calloc(1, input_bytes);
        tiles->input_bytes = tiles->input ? input_bytes : 0;
    }
    if (output_bytes > tiles->output_bytes) {
        free(tiles->output);
        tiles->output = malloc(output_bytes);
        tiles->output_bytes = tiles->output ? output_bytes : 0;
    }
    return input_bytes <= tiles->input_bytes && output_bytes <= tiles->output_bytes
               ? GPUQ_OK
               : error_no_memory(err, "a sweep");
}

static void pack_columns(const struct item_tiles *tiles, const struct batch *batch,
                         const struct item_args *items)
{
    const struct sweep_values *values = batch->swept;
    size_t size = items->tile_items;
    double *to = tiles->input;
    for (size_t first = 0; first < items->count; first += size) {
        size_t count = smaller(items->count - first, size);
        for (size_t column = 0; column < items->streamed; column++, to += size) {
            const double *from = values->columns + column * values->capacity;
            if (!items->is_listed)
                memcpy(to, from + first, count * sizeof *to);
            for (size_t i = 0; items->is_listed && i < count; i++)
                to[i] = from[tiles->places[first + i]];
        }
        for (size_t i = 0; items->is_listed && i < count; i++)
            to[i] = tiles->places[first + i];
        to += items->is_listed ? size : 0;
    }
}

/* So that a tile which was not reached shows as such. */
static void clear_outcomes(const struct item_tiles *tiles, const struct launch *launch, size_t size)
{
    for (size_t tile = 0; tile < launch->tiles; tile++)
        memset(tiles->output + tile * launch->tile_output_size + 2 * size * sizeof(double),
               SWEEP_UNSETTLED, size);
}

static void unpack_results(const struct item_tiles *tiles, struct batch *batch,
                           const struct item_args *items)
{
    size_t size = items->tile_items;
    const char *tile = tiles->output;
    for (size_t first = 0; first < items->count; first += size, tile += item_tile_bytes(size)) {
        const double *values = (const double *)tile, *errors = values + size;
        const uint8_t *outcomes = (const uint8_t *)(errors + size);
        size_t count = smaller(items->count - first, size);
        if (!items->is_listed) {
            memcpy(batch->values + first, values, count * sizeof *values);
            memcpy(batch->errors + first, errors, count * sizeof *errors);
            memcpy(batch->outcomes + first, outcomes, count);
        }
        for (size_t i = 0; items->is_listed && i < count; i++) {
            size_t place = tiles->places[first + i];
            batch->values[place] = values[i];
            batch->errors[place] = errors[i];
            batch->outcomes[place] = outcomes[i];
        }
    }
}

gpuq_status item_tiles_launch(struct item_tiles *tiles, const struct run *run, struct launch launch,
                              struct item_args *items, gpuq_error *err)
{
    struct batch *batch = run->batch;
    const struct sweep_values *values = batch->swept;
    size_t size = items->tile_items;
    items->first = batch->first;
    items->count = (u32)batch_count_open(batch);
    items->streamed = (u32)values->streamed_count;
    items->is_listed = items->count < batch->count;
    launch.bindings = launch.bindings ? launch.bindings : &run->integral->bindings;
    launch.tiles = (items->count + size - 1) / size;
    launch.input = values->runs;
    launch.input_size = values->count * sizeof *values->runs;
    launch.tile_input_size = (items->streamed + items->is_listed) * size * sizeof(double);
    launch.tile_output_size = item_tile_bytes(size);
    if (items->is_listed)
        TRY(list_open(tiles, batch, err));
    TRY(make_room(tiles, &launch, err));
    launch.tile_input = launch.tile_input_size ? tiles->input : NULL;
    launch.tile_output = tiles->output;
    if (launch.tile_input)
        pack_columns(tiles, batch, items);
    clear_outcomes(tiles, &launch, size);
    gpuq_status status = pool_launch(run->job, &launch, err);
    unpack_results(tiles, batch, items);
    return status;
}

void item_tiles_release(struct item_tiles *tiles)
{
    free(tiles->places);
    free(tiles->input);
    free(tiles->output);
}
