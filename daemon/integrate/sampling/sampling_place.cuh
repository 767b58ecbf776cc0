/* From a point's number to its position, for a kernel whose generated code has DIMS, IS_SHEARED,
 * IS_ROTATED, normal_quantile and normal_probability. sampling.cu says how the points are walked.
 */
#ifndef GPUQ_INTEGRATE_SAMPLING_SAMPLING_PLACE_CUH
#define GPUQ_INTEGRATE_SAMPLING_SAMPLING_PLACE_CUH

#include "daemon/integrate/sampling/sampling_lanes.cuh"

#define WIDTH (TEAM * LANES)

/* Unrolled, a GPU keeps the point in registers. Elsewhere that would only slow the compiler. */
#if INTERPRETED || !defined(__CUDACC__)
#define UNROLL_AXES NO_UNROLL
#elif DIMS <= SAMPLING_REGISTER_DIMS
#define UNROLL_AXES UNROLL
#else
#define UNROLL_AXES _Pragma("unroll 8")
#endif
#define FOR_AXES(k) UNROLL_AXES for (int k = 0; k < DIMS; k++)

DEVICE void first_point(const u64 *columns, int replicate, u64 index, bits *point)
{
    bits lanes = own_lanes();
    FOR_AXES (k)
        point[k] = (lanes & 0) + columns[(INPUT_SHIFTS + replicate) * DIMS + k];
    for (; index; index &= index - 1)
        FOR_AXES (k)
            point[k] ^= columns[lowest_bit(index) * DIMS + k];
    NO_UNROLL
    for (int bit = 0; 1 << bit < WIDTH; bit++)
        FOR_AXES (k)
            point[k] ^= columns[bit * DIMS + k] & -(lanes >> bit & 1);
}

struct place_on_map {
    bits piece; /* its number, times two, plus its side */
    real offset;
};

DEVICE struct place_on_map place_on_map(bits coordinate, u64 pieces)
{
    real u = as_real(coordinate);
    real v = choose(u < 1.5, u - 1, 2 - u);
    real last = splat(bits_double((MAP_MIDDLE - pieces) << MAP_PIECE_SHIFT));
    bits inner = (as_bits(choose(v < last, last, v)) >> MAP_PIECE_SHIFT) + 1;
    struct place_on_map place = {(MAP_MIDDLE - inner) * 2 + (coordinate >> 51 & 1),
                                 as_real(inner << MAP_PIECE_SHIFT) - v};
    return place;
}

/* Returns the Jacobian. */
DEVICE real follow_maps(const struct axis_map *maps, const bits *point, real *x)
{
    /* In two passes, a CPU can work on several axes at once. */
    THREAD_ARRAY(bits, offsets, DIMS);
    FOR_AXES (k) {
        struct place_on_map at = place_on_map(point[k], MAP_PIECES);
        offsets[k] = at.piece * sizeof(struct map_piece);
        x[k] = at.offset;
    }
    real jacobian = splat(1);
    FOR_AXES (k) {
        struct lane_pieces piece = gather_pieces((const char *)&maps[k], &offsets[k]);
        real ratio = reciprocal(multiply_add(-piece.bend, x[k], splat(1)));
        x[k] = multiply_add(piece.slope, x[k] * ratio, piece.start);
        jacobian *= piece.stretch * (ratio * ratio);
    }
    return jacobian;
}

DEVICE void follow_shear(const double *shear, const double *centre, real *x)
{
    if (!IS_SHEARED)
        return;
    FOR_AXES (back) {
        int j = DIMS - 1 - back;
        real offset = x[j] - centre[j];
        FOR_AXES (k)
            if (k > j)
                x[k] = multiply_add(splat(shear[k * DIMS + j]), offset, x[k]);
    }
}

/* As rotation_apply does. */
DEVICE void rotate(const double *normal, struct env env, real *fractions)
{
    if (!IS_ROTATED)
        return;
    real along = splat(0);
    NO_UNROLL
    for (int k = 0; k < DIMS; k++) {
        normal_quantile(fractions + k, env, fractions + k);
        along += normal[k] * fractions[k];
    }
    NO_UNROLL
    for (int k = 0; k < DIMS; k++) {
        real turned = fractions[k] - 2 * normal[k] * along;
        normal_probability(&turned, env, fractions + k);
    }
}

#endif
