/* The adaptive loop of one item of a sweep, on one thread.
 *
 * It uses the same samples, watchers and error estimate as the full method, and a stack of pieces,
 * worst on top. It has neither interval arithmetic nor extra precision, so it trusts no piece in
 * which the watchers see anything, and gives the item up when splitting does not clear that. */
#ifndef GPUQ_INTEGRATE_SWEEP_SWEEP_ITEM_CUH
#define GPUQ_INTEGRATE_SWEEP_SWEEP_ITEM_CUH

#include "daemon/integrate/adaptive/panel_sample.cuh"
#include "daemon/integrate/sweep/sweep_args.cuh"

enum {
    MAX_PIECES = 56
};

#define ITEM_NEAREST 0x1p-990 /* to a singular zero */
#define ITEM_FARTHEST 0x1p990
#define ITEM_FAR 1e30 /* a tail that still counts there may diverge; tuned */
/* Tuned: the share of its distance from zero to which a cliff that matters is closed in on. Going
 * on would only lose it between two pieces. */
#define ITEM_CLIFF_WIDTH 0x1p-6
#define ITEM_RANGE_MARGIN 16.0 /* for a loss that is weighed at few points; tuned */
#define ITEM_LEVEL_SHARE 0.25  /* of an end piece's mean, that is left at its end; tuned */

struct piece {
    double lower, upper;
    double value, magnitude, error, noise;
    double cut;        /* where to split it */
    unsigned char map; /* an enum panel_map: its own, and once it is sampled, its end piece's */
    unsigned char is_noisy;     /* its error is rounding alone */
    unsigned char skips_to_cut; /* a cap stands for the side of the cut that ends at zero */
    unsigned char has_cliff;    /* where it cancels to zero, which is most of its error */
    unsigned char may_lose_range;
};

struct item {
    int count, sampled; /* of pieces; those on top are not sampled yet */
    u32 panels, retired;
    int has_failed, has_overflow, may_underflow;
    double tolerance; /* 0 while it follows the estimate */
    double cap;
    double far_cliff; /* the most mass for a unit of log x, where a far tail overflows */
    /* Sums over the pieces that are done with. */
    double value, lost_digits, magnitude, error, noise, cancellation;
    /* Distances above zero and below it: where the first piece that overflows ends, or 0, and where
     * the last that does not begins. */
    double overflow_ends[2], finite_begins[2];
};

DEVICE void push_piece(struct item *item, struct piece *pieces, double lower, double upper, int map)
{
    if (item->count == MAX_PIECES || !(lower < upper)) {
        item->has_failed = 1;
        return;
    }
    struct piece *piece = &pieces[item->count++];
    piece->lower = lower;
    piece->upper = upper;
    piece->map = (unsigned char)map;
}

/* Before any piece is sampled. */
DEVICE void break_pieces(struct item *item, struct piece *pieces, double x)
{
    NO_UNROLL
    for (int i = 0, count = item->count; i < count; i++) {
        if (pieces[i].lower < x && x < pieces[i].upper) {
            push_piece(item, pieces, x, pieces[i].upper, MAP_PLAIN);
            pieces[i].upper = x;
        }
    }
}

CONSTANT double tail_rungs[] = {1, 16, 1e3, 1e12, 1e36, 1e101};

/* `limits` has the lower and the upper, in order, and then the user's breaks. */
DEVICE void cover_item(struct item *item, struct piece *pieces, const double *limits)
{
    int below = limits[0] == -REAL_INFINITY, above = limits[1] == REAL_INFINITY;
    push_piece(item, pieces, below ? -ITEM_FARTHEST : limits[0], above ? ITEM_FARTHEST : limits[1],
               MAP_PLAIN);
    break_pieces(item, pieces, 0);
    int rungs = below || above ? sizeof tail_rungs / sizeof tail_rungs[0] : 0;
    NO_UNROLL
    for (int i = 0; i < 2 * rungs; i++) {
        if (i % 2 ? below : above)
            break_pieces(item, pieces, i % 2 ? -tail_rungs[i / 2] : tail_rungs[i / 2]);
    }
    UNROLL
    for (int i = 0; i < SWEEP_BREAKS; i++)
        break_pieces(item, pieces, limits[2 + i]);
}

#if WATCHED_LEVELS > 0
/* Bisects, to neighbouring doubles, for a crossing of any watched level. */
DEVICE double find_crossing(double lower, double upper, struct env env)
{
    double first[WATCHED_LEVELS];
    double x = lower;
    for (int step = 0; step == 0 || (x > lower && x < upper); step++) {
        real at = splat(x), g[WATCHED_LEVELS];
        watched_levels(&at, env, g);
        int has_crossed = 0;
        WATCH_UNROLL
        for (int k = 0; k < WATCHED_LEVELS; k++) {
            first[k] = step == 0 ? LANE(g[k], 0) : first[k];
            has_crossed |= any_lane(k < WATCHED_ZEROS ? signs_differ(splat(first[k]), g[k])
                                                      : floors_differ(splat(first[k]), g[k]));
        }
        upper = has_crossed ? x : upper;
        lower = has_crossed ? lower : x;
        x = middle_double(lower, upper);
    }
    return upper;
}

/* The middle one of several, which keeps the stack shallow. */
DEVICE double cut_at_crossing(const struct piece *piece, u32 crossings, struct env env)
{
    int count = 0, gap = 0;
    for (u32 rest = crossings; rest; rest &= rest - 1)
        count++;
    for (int passed = 0; passed <= count / 2; gap++)
        passed += crossings >> gap & 1;
    const struct panel_shape shape =
        panel_shape_of(piece->lower, piece->upper, (enum panel_map)piece->map);
    real stretch;
    double lower = LANE(panel_points(&shape, splat(rule_nodes[gap - 2]), &stretch), 0);
    double upper = LANE(panel_points(&shape, splat(rule_nodes[gap - 1]), &stretch), 0);
    return find_crossing(lower, upper, env);
}
#endif

/* Toward an end that is at fault: a near miss is closed in on, a pole at zero is followed in
 * log x, and anything else is tried under a squared map. */
DEVICE void plan_for_end(struct piece *piece, const struct panel_report *report, int side)
{
    double end = side ? piece->upper : piece->lower, far = side ? piece->lower : piece->upper;
    if ((report->events.dips | report->events.steeps) >> (side * RULE_LAST) & 1) {
        piece->cut = end + (far - end) / 16;
        piece->map = MAP_PLAIN;
    } else if (end == 0 && panel_end_is_unbounded(report, side)) {
        piece->skips_to_cut = panel_abs(far) <= 1;
        piece->cut = (side ? -1 : 1) * (piece->skips_to_cut ? ITEM_NEAREST : 1);
    } else {
        piece->map = side ? MAP_SQUARED_AT_UPPER : MAP_SQUARED_AT_LOWER;
    }
}

DEVICE void plan_split(struct piece *piece, const struct panel_report *report, struct env env)
{
    const struct panel_events *events = &report->events;
    double lower = piece->lower, upper = piece->upper;
    int is_geometric = piece->map == MAP_PLAIN && panel_is_geometric(lower, upper);
    double share = piece->map == MAP_PLAIN              ? 0.5
                   : piece->map == MAP_SQUARED_AT_LOWER ? 0.125
                                                        : 0.875;
    piece->cut = is_geometric ? lower * LANE(real_sqrt(splat(upper / lower)), 0)
                              : lower + (upper - lower) * share;
    piece->skips_to_cut = 0;
#if WATCHED_LEVELS > 0
    if (events->crossings) {
        double crossing = cut_at_crossing(piece, events->crossings, env);
        piece->cut = crossing > lower && crossing < upper ? crossing : piece->cut;
        piece->map = MAP_PLAIN;
        return;
    }
#endif
    if (is_geometric || events->waves || ((events->dips | events->steeps) & PANEL_NODES))
        return;
    if (panel_end_is_rough(report, 0) || (events->steeps & 1))
        plan_for_end(piece, report, 0);
    else if (panel_end_is_rough(report, 1) || events->steeps)
        plan_for_end(piece, report, 1);
}

/* Bounds what lies beyond the ends that stand for zero and infinity. */
DEVICE void note_caps(struct item *item, const struct piece *piece,
                      const struct panel_report *report)
{
    if ((piece->lower > ITEM_FAR || piece->upper < -ITEM_FAR) &&
        report->cliff > PANEL_UNSEEN_SPAN * item->far_cliff)
        item->far_cliff = report->cliff / PANEL_UNSEEN_SPAN;
    UNROLL
    for (int side = 0; side < 2; side++) {
        double end = panel_abs(side ? piece->upper : piece->lower);
        if (end != ITEM_NEAREST && end != ITEM_FARTHEST)
            continue;
        double span = panel_abs(LANE(real_log(splat(piece->upper / piece->lower)), 0));
        double last = panel_knows_end(report, side) ? report->end[side] : report->edge[side];
        double cap = PANEL_UNSEEN_SPAN * panel_abs(last) / span;
        item->cap = cap > item->cap ? cap : item->cap;
        /* However faint, a tail that hardly fades may diverge. */
        item->has_failed |= panel_abs(last) > ITEM_LEVEL_SHARE * report->magnitude;
    }
}

/* In quadrature, without squares that could overflow or underflow. */
DEVICE void add_noise(struct item *item, double noise)
{
    double most = noise > item->noise ? noise : item->noise;
    double ratio = most > 0 ? (noise > item->noise ? item->noise : noise) / most : 0;
    item->noise = most * LANE(real_sqrt(splat(1 + ratio * ratio)), 0);
}

/* A cut misses a jump by a rounding error, which counts beside a narrow support. */
DEVICE double jump_noise(const struct piece *piece, const struct panel_report *report)
{
    u32 crossings = report->events.crossings;
    double drop = report->variation + (crossings & 2 ? panel_mismatch(report, 0) : 0) +
                  (crossings >> RULE_LAST ? panel_mismatch(report, 1) : 0);
    double spread = panel_abs(piece->cut) / (piece->upper - piece->lower);
    return PANEL_EPSILON * drop * (panel_is_geometric(piece->lower, piece->upper) ? 1 : spread);
}

/* An overflow that ends again is a peak, whatever the integrand has fallen to before it. */
DEVICE void note_overflow(struct item *item, const struct piece *piece, u32 non_finite)
{
    item->has_overflow |= non_finite != 0;
    UNROLL
    for (int side = 0; side < 2; side++) {
        double near = side ? -piece->upper : piece->lower,
               far = side ? -piece->lower : piece->upper;
        double *ends = &item->overflow_ends[side], *begins = &item->finite_begins[side];
        if (non_finite & (non_finite - 1) && far > 0 && (*ends == 0 || far < *ends))
            *ends = far;
        if (!non_finite && near > *begins)
            *begins = near;
        item->has_failed |= *ends > 0 && *ends <= *begins;
    }
}

DEVICE void sample_piece(struct item *item, struct piece *piece, struct env env)
{
    const struct panel_order order = {piece->lower, piece->upper, {0, 0}};
    struct panel_report report;
    piece->may_lose_range =
        (unsigned char)panel_sample(&order, (enum panel_map)piece->map, env, &report);
    item->panels++;
    note_overflow(item, piece, report.events.non_finite);
    u32 undefined = report.events.undefined;
    if ((undefined & (undefined - 1)) || !(report.rounding < REAL_INFINITY))
        item->has_failed = 1;

    note_caps(item, piece, &report);
    double error = panel_error(&report);
    piece->value = report.value;
    piece->magnitude = report.magnitude;
    piece->error = panel_may_hide(&report) || undefined || error != error ? REAL_INFINITY : error;
    piece->is_noisy = piece->error <= report.rounding && !report.events.waves;
    piece->has_cliff = report.events.cancelled && report.cliff > piece->error / 2;
    piece->noise = panel_noise(&report, error, piece->is_noisy);
    plan_split(piece, &report, env);
    if (report.events.crossings)
        add_noise(item, jump_noise(piece, &report));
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
        item->cancellation += (shape.growth != 0 ? panel_abs(shape.growth) : shape.width) *
                              lanes_total(choose(error > 0.0, error, splat(0)));
    }
}

DEVICE void retire_piece(struct item *item, const struct piece *piece)
{
    double sum = item->value + piece->value, taken = sum - item->value; /* Knuth's two-sum */
    item->lost_digits += (item->value - (sum - taken)) + (piece->value - taken);
    item->value = sum;
    item->magnitude += piece->magnitude;
    item->retired++;
    item->error += piece->is_noisy ? 0 : piece->error;
    add_noise(item, piece->noise);
}

DEVICE double item_tolerance(const struct sweep_args *args, double value)
{
    double relative = args->rtol * panel_abs(value);
    return relative > args->atol ? relative : args->atol;
}

/* The error that the top piece may keep. */
DEVICE double allowance(const struct item *item, const struct piece *pieces,
                        const struct sweep_args *args)
{
    double value = item->value, magnitude = item->magnitude;
    for (int i = 0; i < item->count; i++)
        value += pieces[i].value, magnitude += pieces[i].magnitude;
    double tolerance = item->tolerance > 0 ? item->tolerance : item_tolerance(args, value);
    if (tolerance < PANEL_EPSILON * magnitude)
        tolerance = PANEL_EPSILON * magnitude;
    return tolerance / (double)(1 + item->count + (int)item->retired);
}

DEVICE void split_piece(struct item *item, struct piece *pieces)
{
    const struct piece piece = pieces[--item->count];
    item->sampled = item->count;
    if (panel_is_tiny(piece.lower, piece.upper) ||
        (piece.has_cliff && piece.upper - piece.lower < ITEM_CLIFF_WIDTH * panel_abs(piece.lower)))
        item->has_failed = 1;
    if (!(piece.skips_to_cut && piece.lower == 0))
        push_piece(item, pieces, piece.lower, piece.cut,
                   piece.map == MAP_SQUARED_AT_LOWER ? piece.map : MAP_PLAIN);
    if (!(piece.skips_to_cut && piece.upper == 0))
        push_piece(item, pieces, piece.cut, piece.upper,
                   piece.map == MAP_SQUARED_AT_UPPER ? piece.map : MAP_PLAIN);
}

/* Retires pieces from the top until one has to be split. False when the item is over. */
DEVICE int find_work(struct item *item, struct piece *pieces, const struct sweep_args *args,
                     struct env env)
{
    while (item->sampled == item->count && item->count > 0 && !item->has_failed) {
        struct piece *top = &pieces[item->count - 1];
        if (item->count > 1 && top[-1].error > top->error) {
            const struct piece worse = top[-1];
            top[-1] = *top;
            *top = worse;
        }
        if (top->is_noisy || top->error <= allowance(item, pieces, args)) {
            retire_piece(item, top);
            note_formula_error(item, top, env);
            item->sampled = --item->count;
        } else {
            split_piece(item, pieces);
        }
    }
    item->has_failed |= item->count > 0 && item->panels >= args->max_panels;
    return item->count > 0 && !item->has_failed;
}

struct item_result {
    double value, error;
    u32 panels;
    int is_settled;
};

DEVICE void judge_item(const struct item *item, const struct sweep_args *args,
                       struct item_result *result)
{
    double fixed = item->cap + 2 * item->noise + item->cancellation +
                   (4 * PANEL_EPSILON + args->rounding_share) * item->magnitude;
    result->panels = item->panels;
    result->value = item->value + item->lost_digits;
    result->error = item->error + fixed;
    int is_zero = item->error <= fixed && args->atol <= 4 * PANEL_EPSILON * item->magnitude &&
                  is_zero_to_rounding(result->value, result->error, item->magnitude);
    int may_have_vanished =
        item->magnitude < 0x1p-1000 &&
        (item->has_overflow || args->doubts_zero ||
         (args->atol < 0x1p-1000 && (item->may_underflow || item->magnitude > 0)));
    result->is_settled = !item->has_failed && !may_have_vanished &&
                         item->far_cliff <= PANEL_EPSILON * item->magnitude &&
                         result->error < REAL_INFINITY &&
                         (result->error <= item_tolerance(args, result->value) || is_zero);
}

/* Early pieces are judged by a rough estimate of the whole. If that proves too large, as it does
 * where the integrand cancels, a second pass knows better. */
DEVICE struct item_result integrate_item(const double *limits, const struct sweep_args *args,
                                         struct env env)
{
    struct piece pieces[MAX_PIECES];
    struct item_result result = {0, 0, 0, 0};
    for (double tolerance = 0;;) {
        struct item item = {0};
        item.panels = result.panels;
        item.tolerance = tolerance;
        cover_item(&item, pieces, limits);
        while (find_work(&item, pieces, args, env))
            sample_piece(&item, &pieces[item.sampled++], env);
        judge_item(&item, args, &result);
        tolerance = item_tolerance(args, result.value) / 4;
        if (result.is_settled || item.has_failed || item.tolerance > 0 || !(tolerance > 0) ||
            item.error <= item.noise + item.cap + item.cancellation)
            return result;
    }
}

#endif
