/* Launches a kernel over the open items of a batch, in tiles. items.cuh is the kernel's side. */
#ifndef GPUQ_INTEGRATE_SWEEP_ITEMS_H
#define GPUQ_INTEGRATE_SWEEP_ITEMS_H

#include "daemon/integrate/sweep/tier.h"

/* Start from zero. It keeps its memory from launch to launch. */
struct item_tiles {
    uint32_t *places; /* of the open items, unless all are */
    double *input;
    char *output;
    size_t input_bytes, output_bytes;
};

/* `launch` comes with its kernel, the cost of a tile, any buffers and words, and its args, within
 * which `items` lies. Of that, set `tile_items`; the rest of both is filled in. Results go to the
 * batch, also after a failure. So do the value and error of an item that stays unsettled. */
gpuq_status item_tiles_launch(struct item_tiles *tiles, const struct run *run, struct launch launch,
                              struct item_args *items, gpuq_error *err);
void item_tiles_release(struct item_tiles *tiles);

size_t batch_count_open(const struct batch *batch);

#endif
