/* What the host and sweep.cu share. */
#ifndef GPUQ_INTEGRATE_SWEEP_SWEEP_ARGS_CUH
#define GPUQ_INTEGRATE_SWEEP_SWEEP_ARGS_CUH

#include "daemon/device/frame.cuh"

enum {
    SWEEP_MAX_BREAKS = 16,
    ITEM_RESULT_BYTES = 2 * sizeof(double) + 1,
};

/* An item's outcome, as a tier leaves it. */
enum {
    SWEEP_UNSETTLED = 0,
    SWEEP_SETTLED = 1, /* GPUQ_CONVERGED */
    SWEEP_FIXED = 2,   /* GPUQ_FIXED */
    /* Its error can be trusted, but misses the tolerance. That may do for a part of a complex one.
     */
    SWEEP_BOUNDED = 128,
};

/* The items of a launch: see items.h. */
struct item_args {
    u64 first; /* of the batch */
    u32 count; /* of those that are open */
    u32 tile_items, streamed, is_listed;
};

SHARED_FUNCTION u64 item_tile_bytes(u64 tile_items)
{
    return (tile_items * ITEM_RESULT_BYTES + 7) / 8 * 8;
}

/* frame->input has one for each swept parameter. */
struct sweep_run {
    double first, step, last;
    u64 count;  /* of its values */
    u64 stride; /* how many items in a row take each; 0 if every item has its own */
    i64 column; /* for streamed values, which of the tile's columns holds them; else -1 */
};

struct sweep_args {
    struct item_args items;
    double rtol, atol;
    double rounding_share; /* of the integral of the integrand's size */
    u32 max_panels;        /* for each item */
    u32 doubts_zero;       /* underflow in the formula could hide a value that is not tiny */
};

/* Which of the run's values an item takes. Only a grid pays for the divisions. */
SHARED_FUNCTION u64 sweep_run_index(const struct sweep_run *run, u64 item)
{
    return run->stride ? item / run->stride % run->count : item;
}

/* `product` is index * step, rounded: the same bits as the library's gpuq_sweep_value. */
SHARED_FUNCTION double sweep_run_value(const struct sweep_run *run, u64 index, double product)
{
    return index == 0 ? run->first : index + 1 == run->count ? run->last : run->first + product;
}

#endif
