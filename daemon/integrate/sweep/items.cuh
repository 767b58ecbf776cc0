/* A kernel's side of items.h: which items a tile holds, their swept values, and their results.
 *
 *     FOR_TILES (tile) {
 *         for (u32 i = ...; i < items_in_tile(&args->items, tile); ...) {
 *             item_load(frame, &args->items, tile, i, SWEPT, swept);
 *             ...
 *             item_store(frame, &args->items, tile, i, value, error, SWEEP_SETTLED);
 *         }
 *     }
 *
 * A tile's input is a column for each streamed parameter, and then, if only some items are open,
 * one of their places in the batch. Its output is a column each of values, errors and outcomes. */
#ifndef GPUQ_INTEGRATE_SWEEP_ITEMS_CUH
#define GPUQ_INTEGRATE_SWEEP_ITEMS_CUH

#include "daemon/integrate/sweep/sweep_args.cuh"

DEVICE u32 items_in_tile(const struct item_args *items, u64 tile)
{
    u64 left = items->count - tile * items->tile_items;
    return left < items->tile_items ? (u32)left : items->tile_items;
}

/* `swept` gets the `count` swept values of the tile's item i. */
DEVICE void item_load(const struct frame *frame, const struct item_args *items, u64 tile, u32 i,
                      int count, double *swept)
{
    const struct sweep_run *runs = (const struct sweep_run *)frame->input;
    u64 size = items->tile_items;
    u64 start = (tile - frame->first_tile) * (items->streamed + items->is_listed) * size + i;
    const double *columns = (const double *)frame->tile_input;
    u64 item = items->first +
               (items->is_listed ? (u64)columns[start + items->streamed * size] : tile * size + i);
    for (int slot = 0; slot < count; slot++) {
        const struct sweep_run run = runs[slot];
        u64 index = sweep_run_index(&run, item);
        double product = (double)index * run.step;
        swept[slot] = run.column < 0 ? sweep_run_value(&run, index, product)
                                     : columns[start + (u64)run.column * size];
    }
}

/* Once for each item, by any one thread. */
DEVICE void item_store(const struct frame *frame, const struct item_args *items, u64 tile, u32 i,
                       double value, double error, int outcome)
{
    u64 size = items->tile_items;
    double *out =
        (double *)(frame->tile_output + (tile - frame->first_tile) * item_tile_bytes(size));
    out[i] = value;
    out[size + i] = error;
    ((unsigned char *)(out + 2 * size))[i] = (unsigned char)outcome;
}

#endif
