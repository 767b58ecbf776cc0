/* One round of the adaptive method: a thread for each panel. The host decides all the rest. */
#include "daemon/device/kernel.cuh"

#define BUILT_FOR_TEAMS 32
#define GENERATED WATCHED_INTEGRAND
#include "daemon/integrate/adaptive/panel_sample.cuh"

struct tile_orders {
    struct panel_order of[TEAM];
};

struct tile_reports {
    struct panel_report of[TEAM];
};

KERNEL(int)
{
    FOR_TILES (tile) {
        const struct panel_order order = TILE_INPUT(struct tile_orders, tile)->of[team_rank()];
        if (order.lower < order.upper) {
            struct panel_report report;
            panel_sample(&order, MAP_PLAIN, env, &report);
            TILE_OUTPUT(struct tile_reports, tile)->of[team_rank()] = report;
        }
    }
}
