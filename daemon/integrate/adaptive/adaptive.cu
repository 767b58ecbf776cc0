/* One round of the adaptive method: a thread for each panel, or a warp if the argument says so.
 * The host decides all the rest. */
#include "daemon/device/kernel.cuh"

#define BUILT_FOR_TEAMS 32
#define GENERATED WATCHED_INTEGRAND
#include "daemon/integrate/adaptive/panel_sample.cuh"

KERNEL(int)
{
    const int is_spread = WARP > 1 && *args;
    FOR_TILES (tile) {
        const u64 own = tile - frame->first_tile, at = is_spread ? own : own * TEAM + team_rank();
        const struct panel_order order = ((const struct panel_order *)frame->tile_input)[at];
        if (order.lower < order.upper) {
            struct panel_report report;
            panel_sample_by(&order, MAP_PLAIN, env, is_spread, &report);
            if (!is_spread || team_rank() == 0)
                ((struct panel_report *)frame->tile_output)[at] = report;
        }
    }
}
