/* The first tier of a sweep in one variable: the adaptive loop and no more, in few registers. */
#include "daemon/device/kernel.cuh"

#define BUILT_FOR_TEAMS 128
#define GENERATED SWEEP_CODE
#include "daemon/integrate/sweep/sweep_item.cuh"

#undef KERNEL_MIN_TEAMS
#define KERNEL_MIN_TEAMS 3

typedef char pieces_fit[MAX_PIECES * sizeof(struct piece) <= PLAIN_ITEM_REALS * 8UL ? 1 : -1];

/* The compiled form is quick without, and keeps its registers. */
DEVICE int spreads_items(const struct sweep_args *args)
{
    return INTERPRETED && tiles_are_sparse(args);
}

/* The heights beside zero: above it, and below. A piece that lacks one waits a turn for its probe,
 * since a second copy of the sampler would cost registers. */
struct zero_probes {
    double above, below;
    int are_known; /* a bit for each */
    int is_due;
};

/* Returns whether the report is to be judged. */
DEVICE int take_probes(struct zero_probes *probes, const struct piece *piece,
                       const struct panel_order *order, struct panel_report *report)
{
    const int is_below = piece->upper == 0;
    if (probes->is_due) {
        const double height = height_of_probe(order, report);
        probes->above = is_below ? probes->above : height;
        probes->below = is_below ? height : probes->below;
        probes->are_known |= 1 << is_below;
        return probes->is_due = 0;
    }
    if (!lacks_end_at_zero(piece, report))
        return 1;
    mend_end_at_zero(piece, is_below ? probes->below : probes->above, report);
    probes->is_due = !(probes->are_known >> is_below & 1);
    return !probes->is_due;
}

DEVICE void sample_piece(struct item *item, struct piece *pieces, struct zero_probes *probes,
                         const struct item_goal *goal, int is_spread, struct env env)
{
    struct piece *piece = &pieces[item->sampled];
    const struct panel_order own = {piece->lower, piece->upper, {0, 0}};
    const struct panel_order order = probes->is_due ? probe_of_zero(piece) : own;
    const enum panel_map map = (enum panel_map)piece->map;
    struct panel_report report;
    piece->may_lose_range = (unsigned char)panel_sample_by(&order, map, env, is_spread, &report);
    if (!take_probes(probes, piece, &order, &report)) {
        item->panels++;
        return;
    }
    judge_piece(item, piece, &report);
    item->has_failed |= has_endless_events(piece, &report.events);
    item->sampled++;
    if (piece->map != map && piece_matters(item, pieces, goal))
        refuse_blind_map(item, piece, &report);
    if (WATCHED_LEVELS > 0 && report.events.crossings) {
        item->has_failed |= leaves_domain(&report.events);
        const struct panel_shape shape = panel_shape_of(order.lower, order.upper, map);
        piece_cut_at(item, piece, &report, find_crossing(&shape, report.events.crossings, 0, env));
    }
}

DEVICE struct item_result integrate_item(const double *limits, const struct frame *frame,
                                         const struct sweep_args *args, struct env env)
{
    (void)frame;
    const struct item_goal goal = {args->rtol, args->atol, 1, args->max_panels};
    FAR_ARRAY(struct piece, pieces, MAX_PIECES);
    struct zero_probes probes = {0, 0, 0, 0};
    struct item_result result = {0, 0, 0, SWEEP_UNSETTLED};
    for (double tolerance = 0;;) {
        struct item item = {0};
        item.panels = result.panels;
        item.tolerance = tolerance;
        cover_with_breaks(&item, pieces, limits, limits);
        for (;;) {
            enum item_need need;
            while ((need = item_next(&item, pieces, &goal)) == ITEM_HAS_RETIRED)
                note_formula_error(&item, &pieces[item.count], 0, SWEEP_CANCELS, env);
            if (need == ITEM_IS_OVER)
                break;
            sample_piece(&item, pieces, &probes, &goal, spreads_items(args), env);
        }
        judge_item(&item, args, &goal, &result);
        tolerance = second_tolerance(&item, &goal);
        if (result.outcome == SWEEP_SETTLED || tolerance == 0)
            return result;
    }
}

KERNEL(struct sweep_args)
{
    sweep_tiles(frame, args, env, spreads_items(args));
}
