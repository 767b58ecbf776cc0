/* Importance maps: for one axis, a change of variable from u in (0, 1) to a position in the box.
 *
 * Each piece is a ratio of linear functions through three points. Unlike the straight pieces of
 * classic VEGAS, these join with nearly equal slopes, which Sobol points need in order to converge
 * fast, and the last can reach infinity. sampling_args.cuh has the layout. */
#ifndef GPUQ_INTEGRATE_SAMPLING_MAP_H
#define GPUQ_INTEGRATE_SAMPLING_MAP_H

#include "daemon/formula/eval/evaluate.h"
#include "daemon/integrate/sampling/sampling_args.cuh"

enum {
    PROFILE_MAX_NODES = 256
};

/* A density, at any scale. Between nodes, one over its square root is linear. */
struct profile {
    unsigned count;
    double at[PROFILE_MAX_NODES];   /* finite and ascending */
    double root[PROFILE_MAX_NODES]; /* of the density: above zero */
    double unit;                    /* of length, to keep masses in range */
};

/* The side less its end points, so that rounding puts no point on a limit. */
struct interval side_interior(struct interval side);

void map_from_profile(struct axis_map *map, struct interval side, const struct profile *profile);
void map_uniform(struct axis_map *map, struct interval side);

/* For the whole line: makes the lower half the mirror image, in zero, of the upper. */
void map_mirror(struct axis_map *map);

/* Multiplies the density in each bin by a factor. Bins are numbered here in order of u. */
void map_reweight(struct axis_map *map, struct interval side, const double *factors);
double map_bin_share(unsigned bin);
unsigned map_bin_word(unsigned bin); /* its place in the kernel's histogram */

double map_position(const struct axis_map *map, double u);
double map_jacobian(const struct axis_map *map, double u);
double map_jacobian_at(const struct axis_map *map, double position);

/* Sets the stretches of a map for each axis. Returns the power of two taken out of their product.
 */
int map_normalise(struct axis_map *maps, unsigned dims);

/* Roughly the share of the points that fall where doubles are too coarse to tell them apart. */
double map_unresolved_share(const struct axis_map *map);

#endif
