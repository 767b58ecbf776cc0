/* A sweep in one variable: each thread integrates whole items, with its own copy of the
 * parameters. An item's bits depend on nothing but its own values.
 *
 * Generated code defines SWEPT, SWEEP_BREAKS, and sweep_limits(x, env, out),
 * which gives the lower limit, the upper, and the breaks. If SWEEP_KNOWS_ZEROS and SWEEP_CANCELS,
 * it has sweep_may_be_nonzero and sweep_cancellation as well: see problem/integral.h. If
 * SWEEP_LOSES_RANGE, it has sweep_range_loss, and the alarm is that of passes/range_loss.h.
 * Word 0 counts panels.
 */
#include "daemon/device/kernel.cuh"

#include "daemon/integrate/sweep/items.cuh"
#include "daemon/integrate/sweep/sweep_item.cuh"

#undef KERNEL_MIN_TEAMS
#define KERNEL_MIN_TEAMS 3

DEVICE struct item_result sweep_one(const struct sweep_args *args, struct env env)
{
    real no_x = splat(0), found[2 + SWEEP_BREAKS];
    sweep_limits(&no_x, env, found);
    double limits[2 + SWEEP_BREAKS];
    UNROLL
    for (int i = 0; i < 2 + SWEEP_BREAKS; i++)
        limits[i] = LANE(found[i], 0);
    struct item_result result = {0, 0, 0, 1};
    if (limits[0] == limits[1])
        return result;
    int is_reversed = limits[0] > limits[1];
    limits[0] = is_reversed ? LANE(found[1], 0) : limits[0];
    limits[1] = is_reversed ? LANE(found[0], 0) : limits[1];
    result = integrate_item(limits, args, env);
    result.value = is_reversed ? 0 - result.value : result.value;
    return result;
}

KERNEL(struct sweep_args)
{
    double parameters[FORMULA_PARAMETERS];
    UNROLL
    for (int slot = SWEPT; slot < FORMULA_PARAMETERS; slot++)
        parameters[slot] = env.parameters[slot];
    const struct env own = {parameters, env.tables};
    u64 panels = 0;
    FOR_TILES (tile) {
        for (u32 i = team_rank(); i < items_in_tile(&args->items, tile); i += TEAM) {
            item_load(frame, &args->items, tile, i, SWEPT, parameters);
            struct item_result result = sweep_one(args, own);
            item_store(frame, &args->items, tile, i, result.value, result.error,
                       result.is_settled ? SWEEP_SETTLED : SWEEP_UNSETTLED);
            panels += result.panels;
        }
    }
    double total = team_sum((double)panels);
    if (team_rank() == 0)
        atomic_add(frame->words, (u64)total);
}
