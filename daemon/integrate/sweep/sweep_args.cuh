/* What the host and sweep.cu share. */
#ifndef GPUQ_INTEGRATE_SWEEP_SWEEP_ARGS_CUH
#define GPUQ_INTEGRATE_SWEEP_SWEEP_ARGS_CUH

#include "daemon/device/frame.cuh"

enum {
    SWEEP_MAX_BREAKS = 16,
    SWEEP_MAX_LINES = 16,
    SWEEP_MAX_TABLES = 4,
    FIT_DEGREE = 12, /* well within what the nodes resolve */
    ITEM_RESULT_BYTES = 2 * sizeof(double) + 1,
};

/* The room for a thread's FAR_ARRAYs: two copies of the limits, and then each kernel's own. */
enum {
    SWEEP_LIMIT_REALS = 2 * (2 + SWEEP_MAX_BREAKS),
    PLAIN_ITEM_REALS = 504,
    HARD_ITEM_REALS = 656,
};

/* An item's outcome, as a tier leaves it. */
enum {
    SWEEP_UNSETTLED = 0,
    SWEEP_SETTLED = 1, /* GPUQ_CONVERGED */
    SWEEP_FIXED = 2,   /* GPUQ_FIXED */
    /* Its error can be trusted, but misses the tolerance. That may do for a part of a complex one.
     */
    SWEEP_BOUNDED = 128,
    SWEEP_WITHHELD = 129, /* from the tier in hand, by the host */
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

/* The variables of the functions that are generated for one variable. */
enum sweep_variable {
    SWEEP_OFFSET,
    SWEEP_ORIGIN,
    SWEEP_ORIGIN_RATE, /* see beside.h */
    SWEEP_FIRST_TABLE, /* see table_blocks.h */
    SWEEP_VARIABLES = SWEEP_FIRST_TABLE + SWEEP_MAX_TABLES,
};

/* What a kernel needs to know of a line of lines.h, beside its value. */
enum line_shape {
    LINE_ENVELOPE, /* its size without its waves, roughly */
    LINE_PHASE,
    LINE_FREQUENCY,
    LINE_PHASE_SIZE, /* of the terms of its phase, which is rounded in proportion */
    LINE_IS_EARLY,   /* some wave has yet to settle to its phase */
    LINE_SIDES,      /* changes where a damped wave passes its centre */
    LINE_SHAPE_COUNT,
};

/* What a kernel needs to know of each table at a point. */
enum table_sample {
    TABLE_PLACE, /* among its knots */
    TABLE_ARGUMENT,
    TABLE_RATE, /* of that */
    TABLE_VALUE,
    TABLE_SAMPLE_COUNT,
};

/* The blocks of a table. Those of a level are half as long as those of the last, and each begins
 * in the middle of the one before. Their places count knots. */
struct block_layout {
    double length; /* of the table */
    u32 first, levels;
};

/* The polynomial that is nearest to a table over a block, by least squares, and what it leaves. */
struct table_block_fit {
    double middle, radius;        /* in the table's argument */
    double terms[FIT_DEGREE + 1]; /* of Legendre's polynomials */
    double distance; /* the most that the table differs from it; infinite if that is large */
    double drift;    /* the most that the integral of their difference comes to */
    double share;    /* of the integral over the block, that the drift is at least */
};

SHARED_FUNCTION double block_step(const struct block_layout *layout, u32 level)
{
    return layout->length / (double)(2U << level);
}

SHARED_FUNCTION u32 block_number(const struct block_layout *layout, u32 level, u32 along)
{
    return layout->first + (2U << level) + along;
}

struct sweep_args {
    struct item_args items;
    double rtol, atol;
    double rounding_share; /* of the integral of the integrand's size */
    u32 max_panels;        /* for each item */
    u32 doubts_zero;       /* underflow in the formula could hide a value that is not tiny */
    /* For sweep_hard.cu. Beside max_panels, an item gets what its waves need, up to this in all. */
    u32 most_panels;
    struct block_layout tables[SWEEP_MAX_TABLES];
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
