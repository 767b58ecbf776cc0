/* A sweep in one variable: each thread integrates whole items, with its own copy of the
 * parameters. An item's bits depend on nothing but its own values.
 *
 * Generated code defines TILE_ITEMS, SWEPT, STREAMED, SWEEP_BREAKS, and sweep_limits(x, env, out),
 * which gives the lower limit, the upper, and the breaks. If SWEEP_KNOWS_ZEROS and SWEEP_CANCELS,
 * it has sweep_may_be_nonzero and sweep_cancellation as well: see problem/integral.h. If
 * SWEEP_LOSES_RANGE, it has sweep_range_loss, and the alarm is that of passes/range_loss.h. A
 * tile's input is a column of TILE_ITEMS values for each streamed parameter. Word 0 counts panels.
 */
#include "daemon/device/kernel.cuh"

#include "daemon/integrate/sweep/sweep_item.cuh"

#undef KERNEL_MIN_TEAMS
#define KERNEL_MIN_TEAMS 3

struct tile_results {
    double values[TILE_ITEMS], errors[TILE_ITEMS];
    unsigned char outcomes[TILE_ITEMS];
};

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
    const struct sweep_run *runs = (const struct sweep_run *)frame->input;
    double parameters[FORMULA_PARAMETERS];
    UNROLL
    for (int slot = SWEPT; slot < FORMULA_PARAMETERS; slot++)
        parameters[slot] = env.parameters[slot];
    const struct env own = {parameters, env.tables};
    u64 panels = 0;
    FOR_TILES (tile) {
        struct tile_results *out = TILE_OUTPUT(struct tile_results, tile);
        for (int i = team_rank(); i < TILE_ITEMS; i += TEAM) {
            u64 item = args->first_item + tile * TILE_ITEMS + i;
            if (item >= args->end_item)
                break;
            UNROLL
            for (int slot = 0; slot < SWEPT; slot++) {
                const struct sweep_run run = runs[slot];
                u64 index = sweep_run_index(&run, item);
                double product = LANE(unfused(splat((double)index) * run.step), 0);
                const double *columns = (const double *)frame->tile_input +
                                        (tile - frame->first_tile) * STREAMED * TILE_ITEMS;
                parameters[slot] = run.column < 0 ? sweep_run_value(&run, index, product)
                                                  : columns[run.column * TILE_ITEMS + i];
            }
            struct item_result result = sweep_one(args, own);
            out->values[i] = result.value;
            out->errors[i] = result.error;
            out->outcomes[i] = result.is_settled ? SWEEP_SETTLED : SWEEP_UNSETTLED;
            panels += result.panels;
        }
    }
    double total = team_sum((double)panels);
    if (team_rank() == 0)
        atomic_add(frame->words, (u64)total);
}
