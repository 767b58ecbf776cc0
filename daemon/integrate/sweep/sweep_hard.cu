/* The later tiers of a sweep in one variable. An item is integrated in *passes*, each of which is
 * the plain loop over one view of the integrand: the range up to the first windows, then each
 * slower line (item_waves.cuh), and then each shore (item_ends.cuh). Buffer 0 has the tables'
 * blocks.
 *
 * What a formula does not need is left out by the settings. */
#include "daemon/device/kernel.cuh"

#if !INTERPRETED
#define FORMULA_HAS_MANY_CALLS /* in all its functions together */
#endif

#define SHARES_INTERPRETER
#define BUILT_FOR_TEAMS 128
// clang-format off
#define GENERATED(X)                                                                               \
    SWEEP_CODE(X) X(SETTING, WATCHED_KNOTS)                                                        \
    X(SETTING, HAS_ORIGINS) X(FUNCTION, snapping_is_doubtful) X(FUNCTION, limits_and_rates)        \
    X(SETTING, LINES) X(CASES, line_value) X(CASES, line_shape) X(CASES, line_cancellation)        \
    X(SETTING, WATCHES_TERMS) X(FUNCTION, term_rates)                                              \
    X(SETTING, TABLES) X(FUNCTION, table_samples) X(FUNCTION, integrand_of_tables)
// clang-format on
#include "daemon/integrate/sweep/item_ends.cuh"
#include "daemon/integrate/sweep/item_tables.cuh"
#include "daemon/integrate/sweep/item_waves.cuh"

#undef KERNEL_MIN_TEAMS
#define KERNEL_MIN_TEAMS 3

/* Derived: of a formula's error in a cap, beside that before it: CAP_MOST_LEVELS over 20 levels. */
#define CAPPED_ERROR_GROWTH 8.0

struct hard_item {
    struct item item;
    struct item_goal goal;
    struct view view;
    struct shores shores;
    struct windows windows[2]; /* above zero, and below */
    const double *limits;
    int tried_ends;
    struct piece pieces[MAX_PIECES];
};

typedef char hard_item_fits[sizeof(struct hard_item) <= HARD_ITEM_REALS * 8UL ? 1 : -1];

/* Whether the piece is of the integrand itself, at full weight and in the plain variable. */
DEVICE int is_plain_view(const struct view *view, const struct panel_shape *shape)
{
    const struct fade window = window_over(view, shape);
    return view->kind == VIEW_WHOLE && view->origin == 0 && window.from == window.to;
}

DEVICE void cut_at_crossing(struct hard_item *hard, struct piece *piece,
                            const struct panel_shape *shape, const struct panel_report *report,
                            struct env env)
{
    double origin = hard->view.origin;
    double cut = find_crossing(shape, report->events.crossings, origin, env);
    double noise = hard->item.noise, width = piece->upper - piece->lower;
    piece_cut_at(&hard->item, piece, report, cut);
    hard->item.has_failed |= leaves_domain(&report->events);
    /* A middle node that lies on a pole says nothing of a jump. Beside an origin, a function may
     * see the point rounded. */
    int is_on_node = double_abs(cut - (piece->lower + width / 2)) < SNAP_SHIFT * double_abs(cut);
    if (!is_on_node && origin == 0)
        return;
    double reach = is_on_node ? width / 64 : cut / 16;
    hard->item.noise = is_on_node ? noise : hard->item.noise;
    add_noise(&hard->item, 2 * PANEL_EPSILON * double_abs(origin + cut) *
                               height_at(&hard->item, &hard->view, cut - reach, cut + reach, env));
}

DEVICE void sample_piece(struct hard_item *hard, const struct frame *frame,
                         const struct sweep_args *args, struct env env)
{
    struct item *item = &hard->item;
    struct piece *piece = &hard->pieces[item->sampled];
    if (TABLES > 0 && piece->map == MAP_PLAIN && hard->view.origin == 0)
        cut_at_first_knot(item, hard->pieces, env);
    const struct panel_shape shape =
        panel_shape_of(piece->lower, piece->upper, (enum panel_map)piece->map);
    struct view_report found;
    const struct panel_report *report = &found.panel;
    sample_view(&hard->view, &shape, env, &found);
    piece->may_lose_range = (unsigned char)found.may_lose_range;
    if (lacks_end_at_zero(piece, report)) {
        const struct panel_order order = probe_of_zero(piece);
        struct view_report probe;
        sample_between(item, &hard->view, order.lower, order.upper, env, &probe);
        mend_end_at_zero(piece, height_of_probe(&order, &probe.panel), &found.panel);
    }
    cap_ends(item, &hard->view, piece, report, &hard->goal, &hard->tried_ends, env);
    judge_piece(item, piece, report);
    item->has_failed |= has_endless_events(piece, &report->events);
    item->sampled++;
    if ((piece->map != shape.map || report->events.dips) &&
        piece_matters(item, hard->pieces, &hard->goal)) {
        if (HAS_ORIGINS && is_plain_view(&hard->view, &shape) &&
            put_off_shore(&hard->shores, piece, report, hard->limits, env)) {
            item->sampled--;
            return;
        }
        if (piece->map != shape.map)
            refuse_blind_map(item, piece, report);
    }
    hasten_to_zero(piece, report);
    if (piece->skips_to_cut)
        stop_short_of_underflow(item, &hard->view, piece, env);
    if (WATCHED_LEVELS == 0 || !report->events.crossings)
        return;
    if (TABLES > 0 && is_plain_view(&hard->view, &shape))
        smooth_over_knots(item, piece, &shape, 4 * allowance(item, hard->pieces, &hard->goal),
                          frame, args, env);
    cut_at_crossing(hard, piece, &shape, report, env);
}

DEVICE void note_line_error(struct item *item, const struct piece *piece, int line, struct env env)
{
    const struct panel_shape shape = panel_shape_of(piece->lower, piece->upper, MAP_PLAIN);
    NO_UNROLL
    for (int first = 0; first < FEW_NODES; first += LANES) {
        real weights, error;
        const real x = few_points(&shape, first, &weights);
        line_cancellation(line, &x, env, &error);
        add_formula_error(item, &shape, error * weights);
    }
}

/* Takes the pieces that have been pushed to their end. */
OUTLINED void run_pass(struct hard_item *hard, const struct frame *frame,
                       const struct sweep_args *args, struct env env)
{
    struct item *item = &hard->item;
    const double cancellation = item->cancellation, cap = item->cap;
    item->cancellation = item->cap = 0;
    item->capped_ends = hard->tried_ends = 0;
    for (int side = 0; side < 2; side++)
        item->overflow_ends[side] = item->finite_begins[side] = 0;
    for (enum item_need need;
         (need = item_next(item, hard->pieces, &hard->goal)) != ITEM_IS_OVER;) {
        if (need == ITEM_NEEDS_SAMPLES) {
            sample_piece(hard, frame, args, env);
            continue;
        }
        const int is_line = LINES > 0 && hard->view.kind == VIEW_LINE;
        note_formula_error(item, &hard->pieces[item->count], hard->view.origin,
                           SWEEP_CANCELS && !is_line, env);
        if (is_line)
            note_line_error(item, &hard->pieces[item->count], hard->view.line, env);
    }
    item->cancellation =
        cancellation + item->cancellation * (item->capped_ends ? CAPPED_ERROR_GROWTH : 1);
    item->cap += cap;
}

DEVICE void begin_range(struct hard_item *hard)
{
    const double above = hard->windows[0].first, below = hard->windows[1].first;
    const double range[] = {below > 0 ? -2 * below : hard->limits[0],
                            above > 0 ? 2 * above : hard->limits[1]};
    const struct view view = {hard->view.is_spread, VIEW_WHOLE, 0, 0, 0, 0, {above, below}};
    hard->view = view;
    cover_with_breaks(&hard->item, hard->pieces, range, hard->limits);
    break_pieces(&hard->item, hard->pieces, above);
    break_pieces(&hard->item, hard->pieces, -below);
}

/* From where the integrand fades out, to the line's own window. False if that is the same. */
DEVICE int begin_line(struct hard_item *hard, int is_below, int line)
{
    const double first = hard->windows[is_below].first, sign = is_below ? -1 : 1;
    const double last = first > 0 ? hard->windows[is_below].of_line[line] : 0;
    if (last == first)
        return 0;
    const double end = last > 0 ? 2 * last : REAL_INFINITY;
    const double range[] = {is_below ? -end : first, is_below ? -first : end};
    const struct view view = {hard->view.is_spread, VIEW_LINE, line, 0, 0, first, {last, last}};
    hard->view = view;
    cover_item(&hard->item, hard->pieces, range);
    break_pieces(&hard->item, hard->pieces, sign * 2 * first);
    break_pieces(&hard->item, hard->pieces, sign * last);
    return 1;
}

DEVICE void run_passes(struct hard_item *hard, const struct frame *frame,
                       const struct sweep_args *args, struct env env)
{
    hard->shores.count = 0;
    begin_range(hard);
    run_pass(hard, frame, args, env);
    for (int i = 0; HAS_ORIGINS && i < hard->shores.count && !hard->item.has_failed; i++) {
        const struct view view = {
            hard->view.is_spread, VIEW_WHOLE, 0, hard->shores.origins[i], 0, 0, {0, 0}};
        hard->view = view;
        begin_shore(&hard->item, hard->pieces, &view, hard->shores.reaches[i], env);
        run_pass(hard, frame, args, env);
    }
    for (int i = 0; i < 2 * LINES && !hard->item.has_failed; i++) {
        if (begin_line(hard, i % 2, i / 2))
            run_pass(hard, frame, args, env);
    }
}

DEVICE struct item_result integrate_item(const double *limits, const struct frame *frame,
                                         const struct sweep_args *args, struct env env)
{
    const struct item fresh = {0};
    FAR_ARRAY(struct hard_item, hard, 1);
    hard->item = fresh;
    hard->limits = limits;
    hard->view.is_spread = tiles_are_sparse(args);
    for (int side = 0; side < 2; side++) {
        hard->windows[side].first = hard->windows[side].phase = 0;
        if (LINES > 0 && double_abs(limits[!side]) == REAL_INFINITY)
            place_windows(&hard->item, &hard->windows[side], limits, side ? -1 : 1, args, env);
    }
    const double needed = (hard->windows[0].phase + hard->windows[1].phase) / PHASE_OF_PANEL;
    struct item_result result = {0, 0, hard->item.panels, SWEEP_UNSETTLED};
    if (!(needed < 2.0 * args->most_panels))
        return result;
    const u32 panels = args->max_panels + 2 * (u32)needed;
    const struct item_goal goal = {args->rtol, args->atol, 1,
                                   panels < args->most_panels ? panels : args->most_panels};
    hard->goal = goal;
    for (double tolerance = 0;;) {
        hard->item = fresh;
        hard->item.panels = result.panels;
        hard->item.tolerance = tolerance;
        run_passes(hard, frame, args, env);
        judge_item(&hard->item, args, &goal, &result);
        tolerance = second_tolerance(&hard->item, &goal);
        if (result.outcome == SWEEP_SETTLED || tolerance == 0)
            return result;
    }
}

KERNEL(struct sweep_args)
{
    sweep_tiles(frame, args, env, tiles_are_sparse(args));
}
