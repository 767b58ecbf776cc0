/* Formulas of one variable at given points. Each lane takes a point, or with TEAM_PER_POINT each
 * team takes one and shares out its loops over data.
 *
 * Generated code (points.c) defines that, MOST_ROOTS, and evaluate_list(number, x, env, out). A
 * tile's input is its points, and its output a row of as many values for each root. */
#include "daemon/device/kernel.cuh"

#include "daemon/integrate/adaptive/points_args.cuh"

#include "generated.h"

enum {
    TILE_POINTS = TEAM_PER_POINT ? 1 : TEAM * LANES,
    OWN_POINTS = TEAM_PER_POINT ? 1 : LANES,
};

KERNEL(struct points_args)
{
    const int own = TEAM_PER_POINT ? 0 : team_rank() * LANES;
    FOR_TILES (tile) {
        const u64 first = (tile - frame->first_tile) * TILE_POINTS;
        const double *in = (const double *)frame->tile_input + first + own;
        double *out = (double *)frame->tile_output + first * args->roots + own;
        real x = splat(in[0]), values[MOST_ROOTS];
        for (int lane = 1; lane < OWN_POINTS; lane++)
            LANE(x, lane) = in[lane];
        evaluate_list(args->list, &x, env, values);
        for (u32 k = 0; k < args->roots && !(TEAM_PER_POINT && team_rank() > 0); k++) {
            for (int lane = 0; lane < OWN_POINTS; lane++)
                out[k * TILE_POINTS + lane] = LANE(values[k], lane);
        }
    }
}
