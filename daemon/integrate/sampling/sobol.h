/* Sobol's sequence under a random linear scramble (Matousek) and random digital shifts.
 *
 * Point i of a replicate is its shift, exclusive-or the columns that the bits of i pick. That gives
 * the bits of a double in (1, 2) whose last bit is set, so no point lies on an edge. The replicates
 * share one scramble. Given that, they are independent, and each point is uniform. */
#ifndef GPUQ_INTEGRATE_SAMPLING_SOBOL_H
#define GPUQ_INTEGRATE_SAMPLING_SOBOL_H

#include "daemon/formula/graph/pacer.h"
#include "daemon/integrate/sampling/sampling_args.cuh"

enum {
    SOBOL_MAX_DIMS = 1024,
    SOBOL_MAX_CELL_BITS = 8,
    SOBOL_CELL_SHIFT = SAMPLING_COLUMNS - SOBOL_MAX_CELL_BITS,
};

/* The cube may be cut into 2^cell_bits cells, by halving the axes in turn. The bits of an index
 * from SOBOL_CELL_SHIFT up are then its cell, and those below count that cell's points. */
struct sobol {
    unsigned dims, cell_bits;
    uint64_t seed;
    u64 columns[]; /* [SAMPLING_COLUMNS][dims] */
};

/* Release it with free(). */
gpuq_status sobol_create(unsigned dims, unsigned cell_bits, uint64_t seed, struct pacer *pacer,
                         struct sobol **out, gpuq_error *err);

/* Makes each odd point the mirror image, along the flipped axes, of the one before. No cells. */
void sobol_add_mirror(struct sobol *sobol, const bool *flips);

/* Fills shifts[SAMPLING_REPLICATES][dims]. Each stream has its own. */
void sobol_shifts(const struct sobol *sobol, uint32_t stream, u64 *shifts);

void sobol_point(const struct sobol *sobol, const u64 *shift, u64 index, double *u);

#endif
