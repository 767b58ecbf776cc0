/* What the host and sampling.cu agree on. */
#ifndef GPUQ_INTEGRATE_SAMPLING_SAMPLING_ARGS_CUH
#define GPUQ_INTEGRATE_SAMPLING_SAMPLING_ARGS_CUH

#include "daemon/device/frame.cuh"

#define SAMPLING_REGISTER_DIMS 40 /* a GPU keeps a point of more in memory */
#define SAMPLING_POINT_ARRAYS 3   /* of a thread, each with a value for every axis */

enum {
    SAMPLING_REPLICATES = 16,
    SAMPLING_COLUMNS = 48,       /* the bits of a point's index */
    SAMPLING_MAX_TILE_BITS = 16, /* a tile holds a power of two of points */

    /* A map takes u in (0, 1) to a position. It is cut into pieces by the distance v from u to the
     * nearer end, four to each halving of v, so that it can follow a tail or a pole. */
    MAP_PIECES = 96,      /* on each side, from the middle outwards */
    MAP_BINS = 48,        /* the same for training; the last takes in the pieces beyond it */
    MAP_PIECE_SHIFT = 50, /* the bits of v above these number its piece */
};

#define MAP_MIDDLE (0x3fe0000000000000ULL >> MAP_PIECE_SHIFT) /* from the bits of 1/2 */
#define HISTOGRAM_UNITS 68719476736.0                         /* 2^36, for a value at the cap */

/* At a distance s from the piece's inner end, position = start + slope s / (1 - bend s). */
struct map_piece {
    double start, slope, bend;
    double stretch; /* |slope|, times a power of two that keeps a product of Jacobians in range */
};

struct axis_map {
    struct map_piece pieces[MAP_PIECES][2]; /* for u below 1/2, and above */
};

/* Points in a row from one stratum. Its tiles go through the replicates in turn. */
struct sampling_run {
    u64 first_tile;
    u64 first_index;
    u64 channel;
    double scale, weight; /* powers of two, for the integrand and for the Jacobian */
};

/* frame->input holds, with a value for each axis in each row:
 *     u64 columns[SAMPLING_COLUMNS][], shifts[SAMPLING_REPLICATES][]   see sobol.h
 *     double sides[2][]                 the starts and lengths, for use without maps
 *     double shapes[channel_count][SHAPE_ROWS][]
 *     struct sampling_run runs[run_count]
 *     double shear[dims][]              if the kernel is built for one: see shear.c
 *     double normal[]                   or for a rotation: see rotation.c
 * frame->buffers[0] holds an axis_map for each channel and axis. */
struct sampling_args {
    u32 tile_bits;
    u32 run_count;
    u32 channel_count;
    u32 is_mapped;
    double inverse_cap; /* not 0: fill the histograms with squares of values, cut off at the cap */
};

enum {
    INPUT_SHIFTS = SAMPLING_COLUMNS, /* in rows */
    INPUT_SIDES = INPUT_SHIFTS + SAMPLING_REPLICATES,
    INPUT_SHAPES = INPUT_SIDES + 2,
};

/* A channel's claim on a point is 1 / (depth * product of (1 + z^2))^order, where z is the offset
 * from the centre times the steepness on that side. The last two rows hold one value each. */
enum {
    SHAPE_CENTRE,
    SHAPE_STEEPNESS_BELOW,
    SHAPE_STEEPNESS_ABOVE,
    SHAPE_DEPTH,
    SHAPE_ORDER, /* a power of two */
    SHAPE_ROWS,
};

#define MOST_REMOTENESS 1e300

/* The exact sums that follow those of the replicates. */
enum {
    SUM_OF_SIZES = SAMPLING_REPLICATES,
    SUM_OF_SQUARES,
    SUM_OF_SQUARED_AMOUNTS, /* of what went into a histogram, with the cap as 1 */
    SAMPLING_SUMS,
};

/* Then come a count of the values that were not finite, in training histograms[][MAP_BINS][2], and
 * last these maxima. The first are the bits of each replicate's largest size. The others name a
 * point: 16 bits that rank it, 32 for its tile, and 16 for its place in the tile. */
enum {
    WORD_NON_FINITE = SAMPLING_SUMS * EXACT_WORDS,
    WORD_HISTOGRAMS,

    MAXIMUM_LARGEST_POINT = SAMPLING_REPLICATES,
    MAXIMUM_NON_FINITE_POINT, /* the one where points lie thickest */
    SAMPLING_MAXIMA,
};

/* Each of the integrand's summands has the same exact sums, which come before all those words, and
 * its replicates' largest sizes, which come after them. */
#define SUMMAND_SUM_WORDS(summands) ((summands)*SAMPLING_SUMS * EXACT_WORDS)
#define SUMMAND_MAXIMA(summands) ((summands)*SAMPLING_REPLICATES)

/* A tile's output, where the launch asks for it. */
struct tile_sums {
    double sum, squares;
};

#endif
