/* One item of a sweep: the loop of quadrature/pieces.cuh, over the generated integrand. */
#ifndef GPUQ_INTEGRATE_SWEEP_SWEEP_ITEM_CUH
#define GPUQ_INTEGRATE_SWEEP_SWEEP_ITEM_CUH

/* An item's cost must stay near its estimate. One with harder inner integrals is left to the full
 * method, which gives each point a thread. */
#define INNER_SPARE_WORK 1.5e4

#include "daemon/integrate/adaptive/panel_sample.cuh"
#include "daemon/integrate/sweep/sweep_args.cuh"
#include "daemon/quadrature/pieces.cuh"

#define ITEM_RANGE_MARGIN 16.0 /* for a loss that is weighed at few points; tuned */

#if WATCHED_LEVELS > 0
/* Bisects, to neighbouring doubles, for a crossing of any watched level before this sample. */
DEVICE double find_crossing(const struct panel_shape *shape, int sample, struct env env)
{
    real stretch;
    double lower = LANE(panel_points(shape, splat(rule_nodes[sample - 1]), &stretch), 0);
    double upper = LANE(panel_points(shape, splat(rule_nodes[sample]), &stretch), 0);
    double first[WATCHED_LEVELS];
    double x = lower;
    for (int step = 0; step == 0 || (x > lower && x < upper); step++) {
        real at = splat(x), g[WATCHED_LEVELS];
        watched_levels(&at, env, g);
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
#endif

DEVICE void sample_piece(struct item *item, struct piece *piece, struct env env)
{
    const struct panel_order order = {piece->lower, piece->upper, {0, 0}};
    const enum panel_map map = (enum panel_map)piece->map;
    struct panel_report report;
    piece->may_lose_range = (unsigned char)panel_sample(&order, map, env, &report);
    judge_piece(item, piece, &report);
#if WATCHED_LEVELS > 0
    if (report.events.crossings) {
        const struct panel_shape shape = panel_shape_of(order.lower, order.upper, map);
        piece_cut_at(item, piece, &report,
                     find_crossing(&shape, middle_crossing(report.events.crossings), env));
    }
#endif
}

/* What adaptive/formula_error.c does on the host, and adaptive/sample.c for a loss of range. */
DEVICE void note_formula_error(struct item *item, const struct piece *piece, struct env env)
{
    int is_blank = item->magnitude == 0 && !item->may_underflow;
    if (!SWEEP_CANCELS && !piece->may_lose_range && !is_blank)
        return;
    const struct panel_shape shape = panel_shape_of(piece->lower, piece->upper, MAP_PLAIN);
    NO_UNROLL
    for (int first = 0; first < FEW_NODES; first += LANES) {
        real u = splat(0), weights = splat(0), stretch, found = splat(1);
        FOR_LANES (lane) {
            LANE(u, lane) = few_nodes[(first + lane) % FEW_NODES];
            LANE(weights, lane) = first + lane < FEW_NODES ? few_weights[first + lane] : 0;
        }
        real x = panel_points(&shape, u, &stretch);
#if SWEEP_KNOWS_ZEROS
        if (is_blank)
            sweep_may_be_nonzero(&x, env, &found);
#endif
        item->may_underflow |= is_blank && any_lane(found != 0.0);
        real error = splat(0);
#if SWEEP_CANCELS
        sweep_cancellation(&x, env, &found);
        error = choose(found > 0.0, found, error);
#endif
#if SWEEP_LOSES_RANGE
        if (piece->may_lose_range) {
            sweep_range_loss(&x, env, &found);
            error += ITEM_RANGE_MARGIN * found;
        }
#endif
        error = error * stretch * weights;
        item->cancellation +=
            panel_scale(&shape) * lanes_total(choose(error > 0.0, error, splat(0)));
    }
}

struct item_result {
    double value, error;
    u32 panels;
    int is_settled;
};

DEVICE void judge_item(const struct item *item, const struct sweep_args *args,
                       const struct item_goal *goal, struct item_result *result)
{
    double fixed = item_fixed_error(item, args->rounding_share);
    result->panels = item->panels;
    result->value = item->value + item->lost_digits;
    result->error = item->error + fixed;
    int is_zero = item->error <= fixed && args->atol <= 4 * PANEL_EPSILON * item->magnitude &&
                  is_zero_to_rounding(result->value, result->error, item->magnitude);
    int may_have_vanished =
        item->magnitude < 0x1p-1000 &&
        (item->has_overflow || args->doubts_zero ||
         (args->atol < 0x1p-1000 && (item->may_underflow || item->magnitude > 0)));
    result->is_settled = item_is_complete(item) && !may_have_vanished &&

                         result->error < REAL_INFINITY &&
                         (result->error <= item_tolerance(goal, result->value) || is_zero);
}

/* `limits` has the lower and the upper, in order, and then the user's breaks. */
DEVICE struct item_result integrate_item(const double *limits, const struct sweep_args *args,
                                         struct env env)
{
    const struct item_goal goal = {args->rtol, args->atol, 1, args->max_panels};
    struct piece pieces[MAX_PIECES];
    struct item_result result = {0, 0, 0, 0};
    for (double tolerance = 0;;) {
        struct item item = {0};
        item.panels = result.panels;
        item.tolerance = tolerance;
        cover_item(&item, pieces, limits);
        UNROLL
        for (int i = 0; i < SWEEP_BREAKS; i++)
            break_pieces(&item, pieces, limits[2 + i]);
        for (;;) {
            enum item_need need;
            while ((need = item_next(&item, pieces, &goal)) == ITEM_HAS_RETIRED)
                note_formula_error(&item, &pieces[item.count], env);
            if (need == ITEM_IS_OVER)
                break;
            sample_piece(&item, &pieces[item.sampled++], env);
        }
        judge_item(&item, args, &goal, &result);
        tolerance = second_tolerance(&item, &goal);
        if (result.is_settled || tolerance == 0)
            return result;
    }
}

#endif
