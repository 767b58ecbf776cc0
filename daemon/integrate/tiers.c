#include "daemon/integrate/tiers.h"

#include "daemon/integrate/sweep/device_loop.h"

const struct tier *const sweep_tiers[] = {
    &plain_loop_tier,
};
const size_t sweep_tier_count = COUNT_OF(sweep_tiers);
