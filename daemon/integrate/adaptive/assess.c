/* What a panel's samples are worth: its error, and whether splitting it would help. */
#include "daemon/integrate/adaptive/locate.h"
#include "daemon/integrate/adaptive/mesh.h"

/* Tuned, like every factor here: the splits in a row after which a panel is stuck. */
enum {
    MAX_STALLS = 3,
    MAX_UNWATCHED_STALLS = 5,
    MAX_CLIFFS = 6,
};

/* The panels that are sampled and judged in the time of one enclosure, roughly: one for so many of
 * the formula's additions, until the kernels' time counts. */
#define ENCLOSED_COST_PER_PANEL 500.0
#define CPU_PANELS_PER_ENCLOSURE 32.0
#define CUDA_PANELS_PER_ENCLOSURE 1024.0
#define FIRST_ENCLOSURES_COST 2e5 /* in additions: a few milliseconds */
/* In enclosures, for one that may have spared endless splits. Tuned. */
#define DISMISSAL_REWARD 4.0

/* A lone sample may have hit a removable singularity, which a split steps around. */
static void check_defined(struct mesh *mesh, const struct panel *panel)
{
    u32 undefined = panel->report.events.undefined;
    if (undefined & (undefined - 1)) {
        double offset = panel_point(panel, rule_nodes[__builtin_ctz(undefined & (undefined - 1))]);
        bool is_nan = isnan(mesh_evaluate(mesh, panel->origin, offset, true).value);
        mesh_end(mesh, is_nan ? END_UNDEFINED : END_INFINITE, panel->origin + offset);
    } else if (!isfinite(panel->report.magnitude)) {
        double middle = panel_point(panel, 0.5);
        bool is_noise = mesh_evaluate(mesh, panel->origin, middle, false).is_lost;
        mesh_end(mesh, is_noise ? END_LOST_DIGITS : END_TOO_LARGE, panel->origin + middle);
    }
}

/* So near an end, the kernel's sample may be all cancellation, as in x / (exp(x) - 1). For a costly
 * formula, splits first show whether the fault stays there. */
static void recheck_end(struct mesh *mesh, struct panel *panel, int side)
{
    struct panel_report *report = &panel->report;
    bool can_wait = mesh->is_costly && (panel->lineage.rough_ends[side] < 2 ||
                                        panel_may_hide(report) || mesh_shuns_wide(mesh));
    if (panel_knows_end(report, side) &&
        (can_wait ||
         PANEL_END_GAP * panel_mismatch(report, side) <= report->residual + report->rounding))
        return;
    panel->cancels_at[side] = !panel_knows_end(report, side);
    double end = side ? panel->upper : panel->lower, width = panel->upper - panel->lower;
    double nudge = panel_nudge(end, width);
    struct wide_value f = mesh_evaluate(mesh, end, side ? -nudge : nudge, true);
    double scale = panel_is_geometric(panel->lower, panel->upper)
                       ? end * log(panel->upper / panel->lower)
                       : width;
    report->end[side] = f.is_lost || f.out_of_range ? NAN : (double)(f.value * scale);
}

/* The kernel allows for a slow fall beyond the place where the integrand cancels to zero. The few
 * digits that wide numbers have left there may show a fast one. */
static void recheck_cancelled(struct mesh *mesh, struct panel *panel)
{
    const double stride = 1.0625;
    u32 zeros = panel->report.events.cancelled;
    double x = panel_sample_point(panel, panel->upper > 0 ? __builtin_ctz(zeros)
                                                          : 31 - __builtin_clz(zeros));
    struct wide_value near = mesh_evaluate(mesh, 0, x, false);
    struct wide_value far = mesh_evaluate(mesh, 0, stride * x, false);
    long double fall = (fabsl(near.value) - near.noise) / (fabsl(far.value) + far.noise) / stride;
    if (fall > 1 && isfinite(fall))
        panel->report.cliff *= fmin(1, 2 * log(stride) / (double)logl(fall) / PANEL_CANCELLED_SPAN);
}

static double enclosed_spread(struct mesh *mesh, const struct panel *panel, bool *may_be_nan)
{
    return mesh_enclose(mesh, panel_sample_point(panel, 0), panel_sample_point(panel, RULE_LAST),
                        true, may_be_nan);
}

static double sampled_width(const struct panel *panel)
{
    return panel_sample_point(panel, RULE_LAST) - panel_sample_point(panel, 0);
}

/* Roughly, an error that would not count. */
static double negligible_error(const struct mesh *mesh)
{
    return goal_tolerance(mesh->run->goal, mesh->magnitude) / (double)mesh->count;
}

static double enclosures_left(const struct mesh *mesh)
{
    bool is_cuda = pool_of(mesh->run->job)->backend == BACKEND_CUDA;
    double cost = mesh->run->integral->cost;
    double panels = (double)(mesh->evaluations - mesh->reused) / RULE_SAMPLES;
    return FIRST_ENCLOSURES_COST / cost + mesh->enclosure_credit +
           panels / fmin(cost / ENCLOSED_COST_PER_PANEL,
                         is_cuda ? CUDA_PANELS_PER_ENCLOSURE : CPU_PANELS_PER_ENCLOSURE);
}

/* Enclosing a costly formula takes longer than splitting the panel does, and splitting mostly
 * clears the doubt too. So enclosures are rationed, and kept for panels that they may dismiss. The
 * others make do with that of a forebear. */
static bool is_worth_enclosing(const struct mesh *mesh, const struct panel *panel)
{
    double spread = panel->lineage.spread, negligible = negligible_error(mesh);
    if (spread > 0 && spread * sampled_width(panel) <= negligible)
        return false;
    if (panel_is_tiny(panel->lower, panel->upper)) /* no split will come */
        return true;
    double left = enclosures_left(mesh);
    return panel->report.variation <= negligible ? left >= 1 : spread == 0 && left >= 2;
}

/* Where the watchers see something, only interval arithmetic can say that it does not matter. */
static double hidden_error(struct mesh *mesh, struct panel *panel)
{
    const struct panel_events *events = &panel->report.events;
    bool may_be_nan = false;
    if (mesh->is_costly && !is_worth_enclosing(mesh, panel))
        return panel->lineage.spread > 0 ? panel->lineage.spread * sampled_width(panel) : INFINITY;
    double bound = enclosed_spread(mesh, panel, &may_be_nan);
    if (mesh->is_costly) {
        bool may_recur = events->crossings || events->dips || events->waves;
        mesh->enclosure_credit +=
            may_recur && bound <= negligible_error(mesh) ? DISMISSAL_REWARD : -1;
        bool is_one_box = !panel_is_geometric(panel->lower, panel->upper);
        if (is_one_box && !may_be_nan && isfinite(bound / sampled_width(panel)))
            panel->lineage.spread = bound / sampled_width(panel);
    }
    bool is_crowded = events->waves || __builtin_popcount(events->crossings) > 2;
    /* It may be the edge of the integrand's domain, a gap in it between two samples, or an
     * underflow times a peak that overflows. */
    if (may_be_nan && !is_crowded &&
        (events->crossings || (events->steeps | events->dips) & PANEL_NODES))
        return INFINITY;
    if (isinf(bound) && is_crowded && panel->has_overflow)
        return panel->report.variation; /* the bound overflows too, and splitting would never end */
    return bound;
}

/* Such kinks are countless, and the bound on rounding has counted what they do. */
static void dismiss_kinks_in_noise(struct mesh *mesh, struct panel *panel)
{
    const struct analysis *analysis = mesh->run->analysis;
    struct panel_events *events = &panel->report.events;
    if (!(events->crossings | events->dips) || mesh->is_costly || analysis->features.misses_breaks)
        return;
    double x[RULE_SAMPLES];
    for (int i = 0; i < RULE_SAMPLES; i++)
        x[i] = panel_sample_point(panel, i);
    if (locate_finds_only_noise(analysis, x, RULE_SAMPLES))
        events->crossings = events->dips = 0;
}

static void assess_panel(struct mesh *mesh, struct panel *panel)
{
    struct panel_report *report = &panel->report;
    check_defined(mesh, panel);
    if (panel->kind == PANEL_PLAIN) {
        dismiss_kinks_in_noise(mesh, panel);
        recheck_end(mesh, panel, 0);
        recheck_end(mesh, panel, 1);
        if (report->events.cancelled && report->cliff > 0 &&
            (!mesh->is_costly || panel->lineage.cliffs > 1))
            recheck_cancelled(mesh, panel);
        if (!mesh->sees_all_places)
            mesh_audit(mesh, panel);
    }
    panel->error = panel_error(report);
    bool is_doubtful = panel_may_hide(report) || report->events.waves;
    if (panel_may_hide(report)) {
        double knots = report->events.crossings ? mesh_bound_knots(mesh, panel) : INFINITY;
        panel->error += fmin(knots, hidden_error(mesh, panel));
    }
    if (report->events.undefined || isnan(panel->error))
        panel->error = INFINITY;

    panel->state = PANEL_OPEN;
    if (!is_doubtful && panel->error <= report->rounding) {
        panel->state = PANEL_NOISY;
    } else if (panel_is_tiny(panel->lower, panel->upper)) {
        panel->state = PANEL_STUCK;
        if (isinf(panel->error))
            panel->error = 2 * report->magnitude + report->variation;
    }
}

static bool has_stalled(const struct panel *panel, int siblings)
{
    return !panel_may_hide(&panel->report) && !panel->report.events.waves && !panel->has_crowd &&
           panel->error > panel->lineage.parent_error / (16 * siblings);
}

/* A feature keeps the error up in one panel of a family. Noise keeps it up in most. */
static void assess_family(const struct mesh *mesh, struct panel *family)
{
    const struct analysis *analysis = mesh->run->analysis;
    int siblings = family->lineage.siblings, stalled = 0;
    for (int i = 0; i < siblings; i++)
        stalled += has_stalled(&family[i], siblings);
    for (struct panel *panel = family; panel < family + siblings; panel++) {
        struct lineage *lineage = &panel->lineage;
        const struct panel_report *report = &panel->report;
        bool is_noise = 2 * stalled > siblings && has_stalled(panel, siblings);
        bool is_watched = mesh->sees_all_places && !analysis->features.misses_phases &&
                          (panel->kind == PANEL_PLAIN || panel->tail != NO_TAIL);
        if (!is_watched && panel->error > 1e-7 * report->magnitude)
            is_noise = false;
        bool is_cliff = !panel_may_hide(report) && report->cliff > panel->error / 2 &&
                        report->cliff > lineage->parent_cliff / 4;
        lineage->stalls = is_noise ? (uint8_t)(lineage->stalls + 1) : 0;
        lineage->cliffs = is_cliff ? (uint8_t)(lineage->cliffs + 1) : 0;
        if (panel->state == PANEL_OPEN &&
            (lineage->stalls >= (is_watched ? MAX_STALLS : MAX_UNWATCHED_STALLS) ||
             lineage->cliffs >= MAX_CLIFFS))
            panel->state = PANEL_STUCK;
    }
}

gpuq_status mesh_assess_fresh(struct mesh *mesh, gpuq_error *err)
{
    for (size_t i = mesh->first_fresh; i < mesh->count; i++) {
        TRY(job_check_slice(mesh->run->job, err)); /* a round may launch nothing */
        if (mesh_panel(mesh, i)->kind != PANEL_CAP)
            assess_panel(mesh, &mesh->panels[i]);
    }
    for (size_t i = mesh->first_fresh; i < mesh->count; i++) {
        if (mesh_panel(mesh, i)->lineage.siblings > 0)
            assess_family(mesh, &mesh->panels[i]);
    }
    mesh->first_fresh = mesh->count;
    return evaluator_check(mesh->run->integral->evaluator, err);
}
