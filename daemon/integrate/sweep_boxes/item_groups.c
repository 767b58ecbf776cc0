#include "daemon/integrate/sweep_boxes/item_groups.h"

#include "daemon/integrate/sweep/items.h"
#include "proto/common/file_io.h"

#include <stdlib.h>

enum {
    LEAST_ITEMS = 8,
    GROWTH = 16,
    TIERS_SHARE = 4, /* of the user's budget: one in so many, as an item may meet three */
};

size_t group_room(const struct group_sizes *sizes, const struct batch *batch)
{
    return smaller(sizes->most, batch->swept->capacity);
}

bool sweep_suits_groups(const struct run *run)
{
    const struct sweep_values *swept = run->batch->swept;
    for (unsigned k = 0; k < run->integral->dims; k++)
        if (run->integral->axes[k].break_count > SWEEP_MAX_BREAKS)
            return false;
    return swept->items >= LEAST_ITEMS && swept->count <= MOST_SWEPT_VALUES;
}

double tier_evaluations(const struct goal *goal)
{
    return goal->max_evaluations ? floor((double)goal->max_evaluations / TIERS_SHARE) : INFINITY;
}

/* Moves `count` of the `left` places, evenly spaced, to `group`, and closes up the rest. */
static void take_group(uint32_t *places, size_t left, size_t count, uint32_t *group)
{
    for (size_t i = 0, taken = 0, credit = left / 2; i < left; i++) {
        credit += count;
        if (credit >= left) {
            credit -= left;
            group[taken++] = places[i];
        } else {
            places[i - taken] = places[i];
        }
    }
}

static gpuq_status settle_places(struct run *run, const struct group_sizes *sizes,
                                 gpuq_method method, group_settler *settle, uint32_t *places,
                                 size_t left, gpuq_error *err)
{
    uint32_t *group = places + left;
    for (size_t size = sizes->first; left > 0; size = smaller(GROWTH * size, sizes->most)) {
        const size_t count = left <= smaller(2 * size, sizes->most) ? left : size;
        take_group(places, left, count, group);
        left -= count;
        const gpuq_status status = settle(run, group, count, err);
        size_t settled = 0;
        for (size_t i = 0; i < count; i++)
            settled += run->batch->outcomes[group[i]] == SWEEP_SETTLED;
        run->estimate.method = settled > 0 ? method : run->estimate.method;
        if (status != GPUQ_OK || (double)settled < sizes->least_share * (double)count)
            return status;
    }
    return GPUQ_OK;
}

gpuq_status settle_in_groups(struct run *run, const struct group_sizes *sizes, gpuq_method method,
                             group_settler *settle, gpuq_error *err)
{
    const struct batch *batch = run->batch;
    uint32_t *places =
        malloc((batch_count_open(batch) + group_room(sizes, batch)) * sizeof *places);
    if (!places)
        return error_no_memory(err, "a sweep");
    size_t open = 0;
    for (size_t i = 0; i < batch->count; i++)
        if (batch->outcomes[i] == SWEEP_UNSETTLED)
            places[open++] = (uint32_t)i;
    const gpuq_status status = settle_places(run, sizes, method, settle, places, open, err);
    free(places);
    return status;
}
