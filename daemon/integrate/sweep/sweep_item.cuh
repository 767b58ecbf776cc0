/* What the kernels for sweeps in one variable share. Each thread integrates whole items, by the
 * loop of quadrature/pieces.cuh, so an item's bits depend on nothing but its own values.
 *
 * Generated functions take an offset, and the origin that it is from: see beside.h. sweep_limits
 * gives the lower limit, the upper, and the breaks. sweep_may_be_nonzero and sweep_cancellation are
 * those of problem/integral.h, and sweep_range_loss and the alarm those of passes/range_loss.h. */
#ifndef GPUQ_INTEGRATE_SWEEP_SWEEP_ITEM_CUH
#define GPUQ_INTEGRATE_SWEEP_SWEEP_ITEM_CUH

// clang-format off
#define SWEEP_CODE(X)                                                                              \
    WATCHED_INTEGRAND(X) X(FUNCTION, watched_levels)                                               \
    X(SETTING, SWEPT) X(SETTING, SWEEP_BREAKS) X(FUNCTION, sweep_limits)                           \
    X(SETTING, SWEEP_KNOWS_ZEROS) X(FUNCTION, sweep_may_be_nonzero)                                \
    X(SETTING, SWEEP_CANCELS) X(FUNCTION, sweep_cancellation)                                      \
    X(SETTING, SWEEP_LOSES_RANGE) X(FUNCTION, sweep_range_loss)
// clang-format on

/* An item's cost must stay near its estimate. One with harder inner integrals is left to the full
 * method, which gives each point a thread. */
#define INNER_SPARE_WORK 1.5e4

#include "daemon/integrate/adaptive/panel_sample.cuh"
#include "daemon/integrate/sweep/items.cuh"
#include "daemon/quadrature/pieces.cuh"

#define ITEM_RANGE_MARGIN 16.0 /* for a loss that is weighed at few points; tuned */
/* Derived: from the last node to the end, a logarithm rises 4 times as far as over the nodes. */
#define POLE_RISE 8.0
/* Derived: an exponential that does so has under this share of its variation for its mass, and
 * watchers see one that rises 55 times. */
#define STEEP_MASS 0.01
#define STEEP_POLE_RISE 1e3
#define PROBE_SHARE 0x1p-60 /* of a piece; tuned: powers of it up to 16 are still doubles */
#define ENDLESS_EVENTS 4    /* among the samples of a far piece; tuned: one place makes up to 3 */

struct item_result {
    double value, error;
    u32 panels;
    int outcome;
};

/* Whether a whole warp can take each item, and share out its samples: see panel_sample_by. */
DEVICE int tiles_are_sparse(const struct sweep_args *args)
{
    return WARP > 1 && args->items.tile_items <= TEAM / WARP;
}

/* The kernel's own. `limits` has the lower and the upper, in order, and then the user's breaks. */
DEVICE struct item_result integrate_item(const double *limits, const struct frame *frame,
                                         const struct sweep_args *args, struct env env);

/* Bisects, to neighbouring doubles, for a crossing of any watched level. */
SIDE_CALL double crossing_between(double lower, double upper, double origin, struct env env)
{
    THREAD_ARRAY(double, first, WATCHED_LEVELS);
    THREAD_ARRAY(real, g, WATCHED_LEVELS);
    double x = lower;
    for (int step = 0; step == 0 || (x > lower && x < upper); step++) {
        const real at[] = {splat(x), splat(origin)};
        watched_levels(at, env, g);
        int is_across = 0;
        WATCH_UNROLL
        for (int k = 0; k < WATCHED_LEVELS; k++) {
            first[k] = step == 0 ? LANE(g[k], 0) : first[k];
            is_across |= has_crossed(generated_layout(), k, first[k], LANE(g[k], 0));
        }
        upper = is_across ? x : upper;
        lower = is_across ? lower : x;
        x = middle_double(lower, upper);
    }
    return upper;
}

DEVICE double find_crossing(const struct panel_shape *shape, u32 crossings, double origin,
                            struct env env)
{
    int sample = middle_crossing(crossings);
    real stretch;
    return crossing_between(LANE(panel_points(shape, splat(rule_nodes[sample - 1]), &stretch), 0),
                            LANE(panel_points(shape, splat(rule_nodes[sample]), &stretch), 0),
                            origin, env);
}

/* Of the piece that was sampled last: whether it may come to be split. */
DEVICE int piece_matters(const struct item *item, const struct piece *pieces,
                         const struct item_goal *goal)
{
    const struct piece *piece = &pieces[item->sampled - 1];
    return !piece->is_noisy && 16 * piece->error > allowance(item, pieces, goal);
}

/* For a piece that has just been judged, and is to have another map. A squared one never sees its
 * end, and so would take 1/sqrt(1 - x + 1e-16) for 1/sqrt(1 - x). Where the integrand soars there,
 * the piece goes on in log x if that end is zero, and else the item fails. */
DEVICE void refuse_blind_map(struct item *item, struct piece *piece,
                             const struct panel_report *report)
{
    int side = piece->map == MAP_SQUARED_AT_UPPER;
    double rise = side ? panel_mismatch(report, 1) : panel_mismatch(report, 0);
    int is_steep = report->magnitude < STEEP_MASS * report->variation;
    if (piece->map == MAP_PLAIN ||
        !(rise > (is_steep ? STEEP_POLE_RISE : POLE_RISE) * report->variation))
        return;
    item->has_failed |= (side ? piece->upper : piece->lower) != 0;
    piece->map = MAP_PLAIN;
    plan_for_pole(piece, side);
}

/* The sample at zero is often lost to overflow or to 0/0. The mean over a probe stands for it. */
DEVICE int lacks_end_at_zero(const struct piece *piece, const struct panel_report *report)
{
    return piece->map == MAP_PLAIN &&
           (piece->lower == 0 ? !panel_knows_end(report, 0)
                              : piece->upper == 0 && !panel_knows_end(report, 1));
}

DEVICE struct panel_order probe_of_zero(const struct piece *piece)
{
    struct panel_order order = {piece->lower * PROBE_SHARE, piece->upper * PROBE_SHARE, {0, 0}};
    return order;
}

DEVICE double height_of_probe(const struct panel_order *order, const struct panel_report *report)
{
    return report->events.non_finite ? REAL_NAN : report->value / (order->upper - order->lower);
}

DEVICE void mend_end_at_zero(const struct piece *piece, double height, struct panel_report *report)
{
    double end = height * (piece->upper - piece->lower);
    report->end[0] = piece->lower == 0 ? end : report->end[0];
    report->end[1] = piece->upper == 0 ? end : report->end[1];
}

/* Samples that stop being numbers just where a level is crossed are undefined, even in a tail so
 * dead that an overflow would explain them. */
DEVICE int leaves_domain(const struct panel_events *events)
{
    const u32 lost = events->non_finite, edges = (lost ^ lost << 1) & PANEL_NODES & ~2U;
    return (lost & (lost - 1)) && (events->crossings & (lost == PANEL_NODES ? ~0U : edges));
}

/* Kinks or near misses that go on for ever, as in abs(sin(x))*exp(-x). Only intervals could dismiss
 * them, so splitting is in vain. */
DEVICE int has_endless_events(const struct piece *piece, const struct panel_events *events)
{
    u32 rest = events->crossings | events->dips;
    for (int i = 1; i < ENDLESS_EVENTS; i++)
        rest &= rest - 1;
    return rest && (piece->lower > ITEM_FAR || piece->upper < -ITEM_FAR);
}

/* A block of the few nodes, and their weights over the panel's scale. */
DEVICE real few_points(const struct panel_shape *shape, int first, real *weights)
{
    real u = splat(0), stretch;
    *weights = u;
    FOR_LANES (lane) {
        LANE(u, lane) = few_nodes[(first + lane) % FEW_NODES];
        LANE(*weights, lane) = first + lane < FEW_NODES ? few_weights[first + lane] : 0;
    }
    real x = panel_points(shape, u, &stretch);
    *weights *= stretch;
    return x;
}

DEVICE void add_formula_error(struct item *item, const struct panel_shape *shape, real weighted)
{
    item->cancellation +=
        panel_scale(shape) * lanes_total(choose(weighted > 0.0, weighted, splat(0)));
}

/* What adaptive/formula_error.c does on the host, and adaptive/sample.c for a loss of range. */
DEVICE void note_formula_error(struct item *item, const struct piece *piece, double origin,
                               int may_cancel, struct env env)
{
    int is_blank = item->magnitude == 0 && !item->may_underflow;
    if (!may_cancel && !piece->may_lose_range && !is_blank)
        return;
    const struct panel_shape shape = panel_shape_of(piece->lower, piece->upper, MAP_PLAIN);
    NO_UNROLL
    for (int first = 0; first < FEW_NODES; first += LANES) {
        real weights, found = splat(1);
        const real x[] = {few_points(&shape, first, &weights), splat(origin)};
        if (SWEEP_KNOWS_ZEROS && is_blank)
            sweep_may_be_nonzero(x, env, &found);
        item->may_underflow |= is_blank && any_lane(found != 0.0);
        real error = splat(0);
        if (may_cancel) {
            sweep_cancellation(x, env, &found);
            error = choose(found > 0.0, found, error);
        }
        if (SWEEP_LOSES_RANGE && piece->may_lose_range) {
            sweep_range_loss(x, env, &found);
            error += ITEM_RANGE_MARGIN * found;
            double mass = lanes_total(
                choose((found > 0.0) & (weights > 0.0), found * real_abs(x[0]), splat(0)));
            item->lost_mass = mass > item->lost_mass ? mass : item->lost_mass;
        }
        add_formula_error(item, &shape, error * weights);
    }
}

DEVICE void judge_item(const struct item *item, const struct sweep_args *args,
                       const struct item_goal *goal, struct item_result *result)
{
    /* Where one term is lost just before the whole overflows, the cliff shows only the others. */
    double fixed = item_fixed_error(item, args->rounding_share) +
                   (item->has_overflow ? PANEL_UNSEEN_SPAN * item->lost_mass : 0);
    result->panels = item->panels;
    result->value = item->value + item->lost_digits;
    result->error = item->error + fixed;
    int is_zero = item->error <= fixed && args->atol <= 4 * PANEL_EPSILON * item->magnitude &&
                  is_zero_to_rounding(result->value, result->error, item->magnitude);
    int may_have_vanished =
        item->magnitude < 0x1p-1000 &&
        (item->has_overflow || args->doubts_zero ||
         (args->atol < 0x1p-1000 && (item->may_underflow || item->magnitude > 0)));
    int is_bounded = item_is_complete(item) && !may_have_vanished && result->error < REAL_INFINITY;
    int is_settled = result->error <= item_tolerance(goal, result->value) || is_zero;
    result->outcome = !is_bounded ? SWEEP_UNSETTLED : is_settled ? SWEEP_SETTLED : SWEEP_BOUNDED;
}

/* Before any piece is sampled. */
DEVICE void cover_with_breaks(struct item *item, struct piece *pieces, const double *range,
                              const double *limits)
{
    cover_item(item, pieces, range);
    UNROLL
    for (int i = 0; i < SWEEP_BREAKS; i++)
        break_pieces(item, pieces, limits[2 + i]);
}

DEVICE struct item_result sweep_one(const struct frame *frame, const struct sweep_args *args,
                                    struct env env)
{
    real no_x = splat(0);
    FAR_ARRAY(real, found, ROOM(2 + SWEEP_BREAKS, 2 + SWEEP_MAX_BREAKS));
    sweep_limits(&no_x, env, found);
    FAR_ARRAY(double, limits, ROOM(2 + SWEEP_BREAKS, 2 + SWEEP_MAX_BREAKS));
    UNROLL
    for (int i = 0; i < 2 + SWEEP_BREAKS; i++)
        limits[i] = LANE(found[i], 0);
    struct item_result result = {0, 0, 0, SWEEP_SETTLED};
    if (limits[0] == limits[1])
        return result;
    int is_reversed = limits[0] > limits[1];
    limits[0] = is_reversed ? LANE(found[1], 0) : limits[0];
    limits[1] = is_reversed ? LANE(found[0], 0) : limits[1];
    result = integrate_item(limits, frame, args, env);
    result.value = is_reversed ? 0 - result.value : result.value;
    return result;
}

/* The whole kernel. Word 0 counts panels. */
DEVICE void sweep_tiles(const struct frame *frame, const struct sweep_args *args, struct env env,
                        int is_spread)
{
    THREAD_ARRAY(double, swept, SWEPT);
    env.swept = swept;
    const int threads = is_spread ? WARP : 1; /* of an item */
    u64 panels = 0;
    FOR_TILES (tile) {
        for (u32 i = team_rank() / threads; i < items_in_tile(&args->items, tile); i += TEAM) {
            item_load(frame, &args->items, tile, i, SWEPT, swept);
            struct item_result result = sweep_one(frame, args, env);
            if (team_rank() % threads != 0)
                continue;
            item_store(frame, &args->items, tile, i, result.value, result.error, result.outcome);
            panels += result.panels;
        }
    }
    double total = team_sum((double)panels);
    if (team_rank() == 0)
        atomic_add(frame->words, (u64)total);
}

#endif
