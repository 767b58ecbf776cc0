/* Formulas of one variable at given points. Each lane takes a point, or with TEAM_PER_POINT each
 * team takes one and shares out its loops over data.
 *
 * A tile's input is its points, and its output a row of as many values for each root. */
#include "daemon/device/kernel.cuh"

#include "daemon/integrate/adaptive/points_args.cuh"

#define TEAMS_SHARE_LOOPS
#define BUILT_FOR_TEAMS 32, 128, 512
#define GENERATED(X) X(SETTING, TEAM_PER_POINT) X(SETTING, MOST_ROOTS) X(CASES, evaluate_list)
#include "generated.h"

#define TILE_POINTS (TEAM_PER_POINT ? 1 : TEAM * LANES)
#define OWN_POINTS (TEAM_PER_POINT ? 1 : LANES)

KERNEL(struct points_args)
{
    const int own = TEAM_PER_POINT ? 0 : team_rank() * LANES;
    THREAD_ARRAY(real, values, MOST_ROOTS);
    FOR_TILES (tile) {
        const u64 first = (tile - frame->first_tile) * TILE_POINTS;
        const double *in = (const double *)frame->tile_input + first + own;
        double *out = (double *)frame->tile_output + first * args->roots + own;
        real x = splat(in[0]);
        for (int lane = 1; lane < OWN_POINTS; lane++)
            LANE(x, lane) = in[lane];
        evaluate_list((int)args->list, &x, env, values);
        for (u32 k = 0; k < args->roots && !(TEAM_PER_POINT && team_rank() > 0); k++) {
            for (int lane = 0; lane < OWN_POINTS; lane++)
                out[k * TILE_POINTS + lane] = LANE(values[k], lane);
        }
    }
}
