/* What the host and item_points.cu share. */
#ifndef GPUQ_INTEGRATE_SWEEP_POINTS_ITEM_POINTS_ARGS_CUH
#define GPUQ_INTEGRATE_SWEEP_POINTS_ITEM_POINTS_ARGS_CUH

#include "daemon/integrate/sampling/sampling_args.cuh"

enum {
    SET_ITEMS = 32, /* that share a tile's points; on CUDA, a team's threads */
    MOST_WITNESSES = 24,
    MOST_ROW_REALS = 160, /* a point's variables, and what its items share */
    DOUBTED_POINTS = 4,   /* of a replicate, at which the formula's own error is weighed */
};

/* frame->input is that of sampling.cu as far as its sides. Then come, with a value for each axis,
 * the centre and the rows of a shear, or the normal of a rotation; and last each item's swept
 * values.
 *
 * Tiles go through the replicates, then the sets of items, and then the blocks of points. */
struct item_points_args {
    u64 first_tile; /* of this launch, in that order */
    u64 first_index;
    u32 tile_bits;
    u32 items;
    u32 placing_rows;
    u32 is_mapped;
    double weight; /* of a point, besides the Jacobian of its maps */
};

/* A tile's output has these for each item of its set, and then the last two for each witness. */
enum {
    DRAWN_SUM,
    DRAWN_DOUBT, /* the mean at DOUBTED_POINTS, in a replicate's first tile */
    DRAWN_SIZES,
    DRAWN_LARGEST,
    DRAWN_WORDS,
};

#define DRAWN_WORDS_WITH(witnesses) (DRAWN_WORDS + 2 * (witnesses))

/* A row ends with the point's weight, and whether it lies in the bulk. The length is odd, so that
 * the threads' rows begin in different banks of shared memory. */
#define POINT_ROW_REALS(dims, shared) (((dims) + (shared) + 2) | 1)

#endif
