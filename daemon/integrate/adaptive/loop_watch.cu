/* The watchers of panel_watch.cuh, on each turn of a long loop. A tile is some of the turns on one
 * panel. A thread takes a turn at a time, and its lanes the samples.
 *
 * Generated code (watch.h) defines INPUTS, the WATCHED counts and watched_term. */
#include "daemon/device/kernel.cuh"

#include "generated.h"

#include "daemon/formula/functions/exponential.cuh"
#include "daemon/integrate/adaptive/loop_watch_args.cuh"
#include "daemon/quadrature/sampler.cuh"

enum {
    ROW_VALUES = (1 + INPUTS) * RULE_SLOTS
};

struct turns_tile {
    struct turns_order order;
    double rows[ROW_VALUES];
};

DEVICE struct panel_events watch_turn(const struct panel_shape *shape, const double *rows,
                                      double turn, struct env env)
{
    const struct watch_layout layout = {WATCHED_ZEROS, WATCHED_LEVELS, WATCHED, WATCHED};
    struct panel_events events = {0, 0, 0, 0, 0, 0, 0};
    struct triple triples[WATCHED];
    real x[TERM_INPUTS + INPUTS], g[WATCHED], before = splat(0);
    x[TERM_TURN] = splat(turn);
    NO_UNROLL
    for (int first = 0; first < RULE_SAMPLES; first += LANES) {
        x[TERM_X] = rule_block(rows, first);
        UNROLL
        for (int k = 0; k < INPUTS; k++)
            x[TERM_INPUTS + k] = rule_block(rows + (1 + k) * RULE_SLOTS, first);
        watched_term(x, env, g);
        if (watch_advance(layout, triples, g, first)) {
            struct sample_block block =
                panel_block(shape, first, x[TERM_X], shift_in(before, x[TERM_X]));
            struct sightings seen = watch_closely(layout, triples, &block);
            note_sightings(&seen, first, &events);
        }
        before = x[TERM_X];
    }
    return events;
}

DEVICE u32 team_union(u32 bits)
{
    u32 all = 0;
    for (int bit = team_any(bits != 0) ? RULE_LAST : -1; bit >= 0; bit--)
        all |= team_any(bits >> bit & 1) ? 1U << bit : 0;
    return all;
}

KERNEL(int)
{
    TEAM_SHARED double rows[ROW_VALUES];
    TEAM_SHARED u64 witnesses[RULE_SAMPLES];
    FOR_TILES (tile) {
        const struct turns_tile *in = TILE_INPUT(struct turns_tile, tile);
        const struct turns_order order = in->order;
        team_sync();
        for (int i = team_rank(); i < ROW_VALUES; i += TEAM)
            rows[i] = in->rows[i];
        for (int i = team_rank(); i < RULE_SAMPLES; i += TEAM)
            witnesses[i] = 0;
        team_sync();

        const struct panel_shape shape = panel_shape_of(order.lower, order.upper, MAP_PLAIN);
        u32 dips = 0, steeps = 0, crossing_turns = 0;
        for (int i = team_rank(); i < (int)order.turns; i += TEAM) {
            struct panel_events events = watch_turn(&shape, rows, order.first_turn + i, env);
            dips |= events.dips;
            steeps |= events.steeps;
            crossing_turns += events.crossings != 0;
            for (int gap = 1; events.crossings >> gap; gap++) {
                if (events.crossings >> gap & 1)
                    team_max(&witnesses[gap], (u64)i + 1);
            }
        }
        dips = team_union(dips);
        steeps = team_union(steeps);
        crossing_turns = (u32)team_sum((double)crossing_turns);
        struct turns_report *out = TILE_OUTPUT(struct turns_report, tile);
        if (team_rank() == 0)
            out->dips = dips, out->steeps = steeps, out->crossing_turns = crossing_turns;
        for (int i = team_rank(); i < RULE_SAMPLES; i += TEAM)
            out->witnesses[i] = (u32)witnesses[i];
    }
}
