/* The watchers of panel_watch.cuh, on each turn of a long loop. A tile is some of the turns on one
 * panel. A thread takes a turn at a time, and its lanes the samples. See loop_features.h. */
#include "daemon/device/kernel.cuh"

#define BUILT_FOR_TEAMS 128
#define GENERATED(X)                                                                               \
    WATCH_LAYOUT(X)                                                                                \
    X(FUNCTION, watched_term) X(SETTING, INPUTS) X(SETTING, CONSTANTS) X(FUNCTION, term_constants)
#include "daemon/integrate/adaptive/watch_code.cuh"

#include "daemon/formula/functions/exponential.cuh"
#include "daemon/integrate/adaptive/loop_watch_args.cuh"
#include "daemon/quadrature/sampler.cuh"

#define ROW_VALUES ((1 + INPUTS) * RULE_SLOTS)

/* As watch_advance, but it passes over gates that stay shut, as most turns' do. */
DEVICE int advance_turn(struct triple *triples, const real *g, int first)
{
    const struct watch_layout breaks = {WATCHED_ZEROS, WATCHED_LEVELS, WATCHED_LEVELS,
                                        WATCHED_LEVELS};
    const struct watch_layout gates = {0, 0, WATCHED_STEEPS, WATCHED_STEEPS};
    int may_fire = watch_advance(breaks, triples, g, first);
    watch_advance(gates, triples + WATCHED_LEVELS, g + WATCHED_LEVELS, first);
    WATCH_UNROLL
    for (int k = WATCHED_LEVELS; k < WATCHED; k++) {
        const struct triple t = triples[k];
        real steps = real_abs(t.a - t.b) + real_abs(t.c - t.b);
        may_fire |=
            any_lane(mask_not((steps < GATE_STEP) | (real_abs(t.b) > GATE_SHUT + 3.0 * steps)));
    }
    return may_fire;
}

/* `x` has the turn and its constants. */
DEVICE struct panel_events watch_turn(const struct panel_shape *shape, const double *rows, real *x,
                                      struct env env)
{
    const struct watch_layout layout = {WATCHED_ZEROS, WATCHED_LEVELS, WATCHED, WATCHED};
    struct panel_events events = {0, 0, 0, 0, 0, 0, 0};
    THREAD_ARRAY(struct triple, triples, WATCHED);
    THREAD_ARRAY(real, g, WATCHED);
    real before = splat(0);
    NO_UNROLL
    for (int first = 0; first < RULE_SAMPLES; first += LANES) {
        x[TERM_X] = rule_block(rows, first);
        UNROLL
        for (int k = 0; k < INPUTS; k++)
            x[TERM_INPUTS + k] = rule_block(rows + (1 + k) * RULE_SLOTS, first);
        watched_term(x, env, g);
        if (advance_turn(triples, g, first)) {
            struct sample_block block =
                panel_block(shape, first, x[TERM_X], shift_in(before, x[TERM_X]));
            struct sightings seen = watch_closely(layout, triples, &block);
            note_sightings(&seen, first, &events);
        }
        before = x[TERM_X];
    }
    return events;
}

/* The turns from `first` on, one for each lane. Adds to all of `seen` but its witnesses. */
DEVICE void watch_turns(const struct turns_order *order, const struct panel_shape *shape,
                        const double *rows, int first, struct env env, struct turns_report *seen,
                        u64 *witnesses)
{
    real x[TERM_INPUTS + ROOM(INPUTS + CONSTANTS, MOST_TERM_INPUTS + MOST_TERM_CONSTANTS)];
    real constants[ROOM(CONSTANTS, MOST_TERM_CONSTANTS)];
    x[TERM_TURN] =
        order->first_turn + smaller(lane_numbers() + (double)first, splat(order->turns - 1));
    term_constants(x, env, constants);
    NO_UNROLL
    for (int i = first; i < first + LANES && i < (int)order->turns; i++) {
        x[TERM_TURN] = splat(order->first_turn + i);
        UNROLL
        for (int k = 0; k < CONSTANTS; k++)
            x[TERM_INPUTS + INPUTS + k] = splat(LANE(constants[k], i - first));
        struct panel_events events = watch_turn(shape, rows, x, env);
        seen->dips |= events.dips;
        seen->steeps |= events.steeps;
        seen->crossing_turns += events.crossings != 0;
        for (int gap = 1; events.crossings >> gap; gap++) {
            if (events.crossings >> gap & 1)
                team_max(&witnesses[gap], (u64)i + 1);
        }
    }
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
    TEAM_SHARED double rows[ROOM(ROW_VALUES, (1 + MOST_TERM_INPUTS) * RULE_SLOTS)];
    TEAM_SHARED u64 witnesses[RULE_SAMPLES];
    FOR_TILES (tile) {
        const char *in =
            frame->tile_input +
            (tile - frame->first_tile) * (sizeof(struct turns_order) + ROW_VALUES * sizeof(double));
        const struct turns_order order = *(const struct turns_order *)in;
        team_sync();
        for (int i = team_rank(); i < ROW_VALUES; i += TEAM)
            rows[i] = ((const double *)(in + sizeof order))[i];
        for (int i = team_rank(); i < RULE_SAMPLES; i += TEAM)
            witnesses[i] = 0;
        team_sync();

        const struct panel_shape shape = panel_shape_of(order.lower, order.upper, MAP_PLAIN);
        struct turns_report own;
        own.dips = own.steeps = own.crossing_turns = 0;
        for (int first = team_rank() * LANES; first < (int)order.turns; first += TEAM * LANES)
            watch_turns(&order, &shape, rows, first, env, &own, witnesses);
        u32 dips = team_union(own.dips), steeps = team_union(own.steeps);
        u32 crossing_turns = (u32)team_sum((double)own.crossing_turns);
        struct turns_report *out = TILE_OUTPUT(struct turns_report, tile);
        if (team_rank() == 0)
            out->dips = dips, out->steeps = steeps, out->crossing_turns = crossing_turns;
        for (int i = team_rank(); i < RULE_SAMPLES; i += TEAM)
            out->witnesses[i] = (u32)witnesses[i];
    }
}
