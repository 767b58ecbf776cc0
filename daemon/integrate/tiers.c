#include "daemon/integrate/tiers.h"

#include "daemon/integrate/sweep/device_loop.h"
#include "daemon/integrate/sweep_boxes/box_tiers.h"
#include "daemon/integrate/sweep_points/point_tiers.h"

const struct tier *const sweep_tiers[] = {
    &plain_loop_tier,  &wide_loop_tier,  &singular_loop_tier, &whole_box_tier,
    &even_points_tier, &shared_box_tier, &mapped_points_tier,
};
const size_t sweep_tier_count = COUNT_OF(sweep_tiers);
