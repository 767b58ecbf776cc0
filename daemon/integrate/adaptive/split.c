/* Where to cut a panel: at the features that its watchers saw, toward an end that is at fault,
 * or evenly. */
#include "daemon/integrate/adaptive/sampler.h"
#include "daemon/integrate/adaptive/tail.h"

enum {
    MAX_CUTS = RULE_SAMPLES,
    ZOOM_PARTS = 8,
    DIPS_BEFORE_SEARCH = 2, /* most dips turn out shallow once they are seen closely */
    ROUGH_BEFORE_WIDE = 3,
};

struct panel_cuts {
    const struct mesh *mesh;
    double at[MAX_CUTS];
    int count;
    struct lineage lineage; /* for the pieces */
};

static void cut_at(struct panel_cuts *cuts, const struct panel *panel, double x)
{
    double last = cuts->count > 0 ? cuts->at[cuts->count - 1] : panel->lower;
    if (x > last && x < panel->upper && cuts->count < MAX_CUTS)
        cuts->at[cuts->count++] = x;
}

/* Not quite evenly: equal panels in step with a period would all make the same rounding errors. */
static void cut_evenly(struct panel_cuts *cuts, const struct panel *panel, int parts)
{
    while (parts > 2 && !mesh_affords(cuts->mesh, parts))
        parts /= 2;
    for (int part = 1; part < parts; part++) {
        double u = (double)part / parts;
        cut_at(cuts, panel, panel_point(panel, u + 0.03 * u * (1 - u)));
    }
}

/* A cut misses a jump by a rounding error, which counts beside a narrow support. */
static void correct_for_jump(struct mesh *mesh, const struct watched_crossing *crossing)
{
    const struct run *run = mesh->run;
    double x = crossing->at[TERM_X], remainder = locate_remainder(run->integral, crossing);
    if (remainder == 0)
        return;
    double step = fmax(panel_nudge(x, INFINITY), 4 * fabs(remainder)), f[4];
    const double points[] = {x - 2 * step, x - step, x + step, x + 2 * step};
    for (size_t i = 0; i < COUNT_OF(points); i++)
        f[i] = evaluate_real(run->integral->evaluator, run->integral->integrand, &points[i]);
    mesh->evaluations += COUNT_OF(points);
    double drop = f[1] - f[2];
    bool is_level_beside = fabs(f[0] - f[1]) + fabs(f[2] - f[3]) < 1e-3 * fabs(drop);
    if (is_level_beside && isfinite(drop))
        mesh->correction += remainder * drop;
}

static bool find_crossing(const struct mesh *mesh, const struct panel *panel, int sample,
                          struct watched_crossing *out)
{
    const struct expr_features *features = &mesh->run->analysis->features;
    return locate_crossing(mesh->run->integral, features->items, features->break_count,
                           panel_sample_point(panel, sample - 1), panel_sample_point(panel, sample),
                           out) ||
           (mesh->part && loops_find_crossing(mesh, &mesh->part->loops, panel, sample, out));
}

static void cut_at_crossings(struct mesh *mesh, struct panel_cuts *cuts, const struct panel *panel)
{
    for (int i = 1; i <= RULE_LAST && mesh_affords(mesh, cuts->count + 2); i++) {
        struct watched_crossing crossing = {0};
        if (!(panel->report.events.crossings >> i & 1) || !find_crossing(mesh, panel, i, &crossing))
            continue;
        int count = cuts->count;
        cut_at(cuts, panel, crossing.at[TERM_X]);
        if (cuts->count > count && crossing.feature->effect >= FEATURE_JUMP &&
            panel->tail == NO_TAIL)
            correct_for_jump(mesh, &crossing);
    }
}

static void cut_at_dips(struct mesh *mesh, struct panel_cuts *cuts, const struct panel *panel)
{
    for (int i = 1; i < RULE_LAST && mesh_affords(mesh, cuts->count + 2); i++) {
        if (!(panel->report.events.dips >> i & 1))
            continue;
        const double around[] = {panel_sample_point(panel, i - 1), panel_sample_point(panel, i),
                                 panel_sample_point(panel, i + 1)};
        double x;
        if (locate_turn(mesh->run->analysis, around, &x))
            cut_at(cuts, panel, x);
    }
}

static bool is_steep_at(const struct panel *panel, int side)
{
    return panel->report.events.steeps >> (side * RULE_LAST) & 1;
}

static void cut_toward_ends(struct panel_cuts *cuts, const struct panel *panel,
                            const bool is_rough[2])
{
    static const double grades[] = {1.0 / 512, 1.0 / 64, 1.0 / 8};
    for (size_t i = 0; is_rough[0] && i < COUNT_OF(grades); i++)
        cut_at(cuts, panel, panel_point(panel, grades[i]));
    cut_at(cuts, panel, panel_point(panel, 0.5));
    for (size_t i = COUNT_OF(grades); is_rough[1] && i-- > 0;)
        cut_at(cuts, panel, panel_point(panel, 1 - grades[i]));
    for (int side = 0; side < 2; side++) {
        int splits = panel->lineage.rough_ends[side];
        if (is_rough[side])
            cuts->lineage.rough_ends[side] = (uint8_t)(splits + (splits < ROUGH_BEFORE_WIDE));
    }
}

static bool try_tail(struct mesh *mesh, const struct panel *panel, int side,
                     bool (*try_kind)(struct mesh *, double, double, double *))
{
    double end = side ? panel->upper : panel->lower, from = side ? panel->lower : panel->upper,
           start;
    if (panel->tail != NO_TAIL || !try_kind(mesh, from, end, &start))
        return false;
    mesh_cover(mesh, panel, fmin(from, start), fmax(from, start));
    return true;
}

static bool is_in_end_gap(u32 events, int side)
{
    return events >> (side ? RULE_LAST : 1) & 1;
}

static bool try_oscillating_end(struct mesh *mesh, const struct panel *panel, int side)
{
    const struct panel_events *events = &panel->report.events;
    return is_in_end_gap(events->waves | events->crossings, side) &&
           try_tail(mesh, panel, side, oscillation_try);
}

static bool try_singular_end(struct mesh *mesh, const struct panel *panel, int side)
{
    const struct panel_report *report = &panel->report;
    if (report->events.steeps)
        return false;
    if (!panel_knows_end(report, side))
        return try_tail(mesh, panel, side, cancellation_try);
    int splits = panel->lineage.rough_ends[side];
    bool doubles_fail =
        panel->cancels_at[side] ||
        panel->upper - panel->lower < fabs(side ? panel->upper : panel->lower) / 256;
    bool is_due = doubles_fail || splits >= ROUGH_BEFORE_WIDE ||
                  (splits > 0 && panel_end_is_unbounded(report, side));
    if (mesh->is_costly && splits == 0)
        is_due = panel->cancels_at[side];
    /* Cuts alone close in on an end at which the integrand is bounded. */
    if (mesh_shuns_wide(mesh) && !panel_end_is_unbounded(report, side))
        is_due = false;
    return is_due && panel_end_is_rough(report, side) && singular_end_cover(mesh, panel, side);
}

/* Returns false if the panel has been covered in another way than by cuts. */
static bool choose_cuts(struct mesh *mesh, const struct panel *panel, double excess,
                        struct panel_cuts *cuts)
{
    const struct panel_events *events = &panel->report.events;
    if (panel->kind != PANEL_PLAIN) {
        cut_evenly(cuts, panel, 2);
        return true;
    }
    if (try_oscillating_end(mesh, panel, 0) || try_oscillating_end(mesh, panel, 1))
        return false;
    cut_at_crossings(mesh, cuts, panel);
    if (cuts->count == 0 && panel->lineage.dips >= DIPS_BEFORE_SEARCH && !events->waves)
        cut_at_dips(mesh, cuts, panel);
    if (cuts->count > 0)
        return true;
    u32 inner_waves = events->waves & PANEL_NODES & ~2U; /* log(x) is fast beside 0 alone */
    if (events->crossings || inner_waves || ((events->dips | events->steeps) & PANEL_NODES)) {
        if (events->dips & PANEL_NODES)
            cuts->lineage.dips = (uint8_t)(panel->lineage.dips + (panel->lineage.dips < UINT8_MAX));
        cut_evenly(cuts, panel, ZOOM_PARTS);
        return true;
    }
    if (try_singular_end(mesh, panel, 0) || try_singular_end(mesh, panel, 1))
        return false;
    const bool is_rough[] = {panel_end_is_rough(&panel->report, 0) || is_steep_at(panel, 0),
                             panel_end_is_rough(&panel->report, 1) || is_steep_at(panel, 1)};
    if ((is_rough[0] || is_rough[1]) && mesh_affords(mesh, ZOOM_PARTS))
        cut_toward_ends(cuts, panel, is_rough);
    else
        cut_evenly(cuts, panel, excess > 1e5 ? 4 : 2);
    return true;
}

void mesh_split_panel(struct mesh *mesh, size_t index, double excess)
{
    if (mesh->panels[index].kind == PANEL_CAP) {
        cap_refine(mesh, &mesh->panels[index]);
        return;
    }
    const struct panel parent = mesh->panels[index];
    struct panel_cuts cuts = {.mesh = mesh,
                              .lineage = {.stalls = parent.lineage.stalls,
                                          .cliffs = parent.lineage.cliffs,
                                          .parent_error = parent.error,
                                          .parent_cliff = parent.report.cliff,
                                          .spread = parent.lineage.spread}};
    mesh->panels[index].state = PANEL_GONE;
    if (!choose_cuts(mesh, &parent, excess, &cuts))
        return;
    for (int i = 0; i <= cuts.count; i++) {
        struct panel *piece = mesh_add(mesh, &parent, i == 0 ? parent.lower : cuts.at[i - 1],
                                       i == cuts.count ? parent.upper : cuts.at[i]);
        if (!piece)
            return;
        piece->lineage = cuts.lineage;
        piece->lineage.siblings = i == 0 ? (uint8_t)(cuts.count + 1) : 0;
        if (i > 0)
            piece->lineage.rough_ends[0] = 0;
        if (i < cuts.count)
            piece->lineage.rough_ends[1] = 0;
    }
}
