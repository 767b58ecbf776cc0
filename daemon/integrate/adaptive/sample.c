/* Sampling fresh panels: in kernels, but for small rounds and for what needs wide numbers. */
#include "daemon/integrate/adaptive/report.h"
#include "daemon/integrate/adaptive/sampler.h"
#include "daemon/integrate/adaptive/tail.h"
#include "daemon/integrate/analysis/underflow.h"

#include <float.h>
#include <stdlib.h>

enum {
    CUDA_TILE_PANELS = 32,     /* one warp, so that even a small round spreads over the device */
    MOST_SPREAD_PANELS = 1024, /* up to which a large GPU has a warp to spare for each */
    BATCH_PANELS = 1 << 14,
};

static gpuq_status find_kernel(const struct run *run, gpuq_error *err)
{
    struct kernel_code code = integral_code(run->integral);
    watch_add_integrand(run->analysis, EXPR_NONE, &code);
    return code_load(run->job, &code, "daemon/integrate/adaptive/adaptive.cu", CUDA_TILE_PANELS,
                     &run->analysis->watching_kernel, err);
}

/* `orders` is zeroed, and both arrays have room for `count` and a tile's padding. */
static gpuq_status launch_batch(struct mesh *mesh, struct panel *panels, size_t count,
                                struct panel_order *orders, struct panel_report *reports,
                                gpuq_error *err)
{
    const struct run *run = mesh->run;
    size_t ordered = 0;
    for (struct panel *panel = panels; panel < panels + count; panel++) {
        if (panel->kind == PANEL_PLAIN)
            orders[ordered++] =
                (struct panel_order){panel->lower, panel->upper, tail_fade(mesh, panel)};
    }
    if (ordered == 0)
        return GPUQ_OK;
    if (!run->analysis->watching_kernel)
        TRY(find_kernel(run, err));
    const bool is_cuda = pool_of(run->job)->backend == BACKEND_CUDA;
    const int is_spread = is_cuda && ordered <= MOST_SPREAD_PANELS;
    const size_t tile_panels = is_cuda && !is_spread ? CUDA_TILE_PANELS : 1;
    const struct launch launch = {.kernel = run->analysis->watching_kernel,
                                  .args = &is_spread,
                                  .args_size = sizeof is_spread,
                                  .bindings = &run->integral->bindings,
                                  .tiles = (ordered + tile_panels - 1) / tile_panels,
                                  .tile_cost = (double)tile_panels * RULE_SAMPLES *
                                               (run->integral->cost + SAMPLE_COST),
                                  .tile_input = orders,
                                  .tile_input_size = tile_panels * sizeof *orders,
                                  .tile_output = reports,
                                  .tile_output_size = tile_panels * sizeof *reports};
    TRY(pool_launch(run->job, &launch, err));
    mesh->evaluations += ordered * RULE_SAMPLES;
    for (struct panel *panel = panels; panel < panels + count; panel++) {
        if (panel->kind == PANEL_PLAIN)
            panel->report = *reports++;
    }
    return GPUQ_OK;
}

static gpuq_status sample_batch(struct mesh *mesh, struct panel *panels, size_t count,
                                gpuq_error *err)
{
    struct panel_order *orders = calloc(count + CUDA_TILE_PANELS, sizeof *orders);
    struct panel_report *reports = malloc((count + CUDA_TILE_PANELS) * sizeof *reports);
    gpuq_status status = orders && reports ? launch_batch(mesh, panels, count, orders, reports, err)
                                           : error_no_memory(err, "panels");
    free(orders);
    free(reports);
    return status;
}

static bool is_plain(const struct mesh *mesh, const struct panel *panel)
{
    (void)mesh;
    return panel->kind == PANEL_PLAIN;
}

/* `values` has a row for each sample: the integrand, its features, and any more. */
static void make_report(struct mesh *mesh, struct panel *panel, struct watch_layout layout,
                        double *values, size_t width)
{
    const struct expr_features *features = &mesh->run->analysis->features;
    for (double *row = values; row < values + RULE_SAMPLES * width; row += width) {
        for (int k = layout.first_stair; k < layout.first_gate; k++)
            row[1 + k] = watch_position(mesh->run->integral, &features->items[k], row[1 + k]);
    }
    const struct panel_order order = {panel->lower, panel->upper, tail_fade(mesh, panel)};
    report_from_samples(&order, layout, values, width, &panel->report);
}

static void take_samples(struct mesh *mesh, struct panel *panel, double *values)
{
    size_t width = mesh->part->column_counts[PROBE_SAMPLES];
    make_report(mesh, panel, mesh->part->layout, values, width);
    panel->keeps_range =
        mesh->part->has_alarm && values[2 * width - 1] == 0 && values[RULE_LAST * width - 1] == 0;
}

static gpuq_status sample_on_head(struct mesh *mesh, gpuq_error *err)
{
    const struct analysis *analysis = mesh->run->analysis;
    const struct expr_features *features = &analysis->features;
    const struct watch_layout layout = report_layout(features->items, features->count);
    double x[RULE_SAMPLES], values[RULE_SAMPLES * (1 + EXPR_MAX_FEATURES)];
    for (size_t i = mesh->first_fresh; i < mesh->count; i++) {
        struct panel *panel = mesh_panel(mesh, i);
        if (panel->kind != PANEL_PLAIN)
            continue;
        report_list_points(panel->lower, panel->upper, x);
        TRY(columns_evaluate(analysis->integral->evaluator, analysis->watching_program, x,
                             RULE_SAMPLES, values, err));
        make_report(mesh, panel, layout, values, 1 + features->count);
        mesh->evaluations += RULE_SAMPLES;
    }
    return GPUQ_OK;
}

static gpuq_status round_suits_head(const struct mesh *mesh, bool *suits, gpuq_error *err)
{
    struct analysis *analysis = mesh->run->analysis;
    double points = 0;
    for (size_t i = mesh->first_fresh; i < mesh->count; i++)
        points += mesh_panel(mesh, i)->kind == PANEL_PLAIN ? RULE_SAMPLES : 0;
    if (!(*suits = work_suits_head(points, analysis->integral->cost + SAMPLE_COST)))
        return GPUQ_OK;
    expr_id roots[1 + EXPR_MAX_FEATURES];
    if (!analysis->watching_program)
        TRY(columns_prepare(analysis->integral->graph, roots,
                            analysis_list_watched(analysis, roots), &analysis->watching_program,
                            err));
    *suits = work_suits_head(points, columns_cost(analysis->watching_program) + SAMPLE_COST);
    return GPUQ_OK;
}

static gpuq_status sample_plain(struct mesh *mesh, gpuq_error *err)
{
    static const struct probe_pass pass = {PROBE_SAMPLES, is_plain, take_samples};
    if (sampler_has(mesh->part, PROBE_SAMPLES))
        return sampler_probe(mesh, mesh->first_fresh, &pass, err);
    bool suits_head = false;
    TRY(round_suits_head(mesh, &suits_head, err));
    if (suits_head)
        return sample_on_head(mesh, err);
    for (size_t first = mesh->first_fresh; first < mesh->count; first += BATCH_PANELS) {
        size_t left = mesh->count - first;
        TRY(sample_batch(mesh, mesh->panels + first, left < BATCH_PANELS ? left : BATCH_PANELS,
                         err));
    }
    return GPUQ_OK;
}

/* Sample by sample, what quadrature/sampler.cuh does in blocks. */
struct wide_sums {
    long double value, faded, magnitude, even, odd, edge[2], variation, cliff;
    long double omitted; /* lost samples that are not known to be mere noise, and others' noise */

    long double last_x, last_y, last_live;
};

static void add_sample(struct wide_sums *sums, int i, long double y)
{
    sums->value += rule_weights[i] * y;
    sums->magnitude += rule_weights[i] * fabsl(y);
    sums->even += rule_even_null[i] * y;
    sums->odd += rule_odd_null[i] * y;
    sums->edge[0] += rule_to_lower[i] * y;
    sums->edge[1] += rule_to_upper[i] * y;
    if (i > 1)
        sums->variation += fabsl(y - sums->last_y);
    sums->last_y = y;
}

static void add_cliff(struct wide_sums *sums, long double x, struct wide_value f)
{
    bool is_blind = f.out_of_range || f.is_lost;
    long double live = is_blind ? -1 : isfinite(f.value) ? fabsl(f.value) : 0;
    if (is_blind != (sums->last_live < 0))
        sums->cliff += fmaxl(live, sums->last_live) * fminl(fabsl(x), fabsl(sums->last_x));
    sums->last_live = live;
    sums->last_x = x;
}

/* Rounding in a base that all samples share would not show in the null rules, so each has its own.
 */
static struct wide_value evaluate_in(struct mesh *mesh, const struct stretch *stretch,
                                     long double offset)
{
    if (stretch->filter)
        return mean_at(mesh, stretch->filter, offset);
    if (stretch->snaps || stretch->origin == 0)
        return mesh_evaluate(mesh, stretch->origin, offset, stretch->snaps);
    double nearest = (double)(stretch->origin + offset);
    return mesh_evaluate(mesh, nearest, offset - (nearest - stretch->origin), false);
}

void mesh_sample_wide(struct mesh *mesh, const struct stretch *stretch, struct panel_report *report)
{
    long double lower = stretch->lower, upper = stretch->upper;
    bool is_geometric = (lower > 0 && upper > 4 * lower) || (upper < 0 && lower < 4 * upper);
    long double growth = is_geometric ? logl(fabsl(upper)) - logl(fabsl(lower)) : 0;
    if (is_geometric && isnormal(upper / lower))
        growth = logl(upper / lower);
    struct wide_sums sums = {0};
    report->events.non_finite = report->events.undefined = report->events.cancelled = 0;
    for (int i = 0; i < RULE_SAMPLES; i++) {
        long double offset = i == 0           ? lower + stretch->nudge[0]
                             : i == RULE_LAST ? upper - stretch->nudge[1]
                             : is_geometric   ? lower * expl(rule_nodes[i] * growth)
                                              : lower + (upper - lower) * rule_nodes[i];
        struct wide_value f = evaluate_in(mesh, stretch, offset);
        long double y = f.value * (is_geometric ? offset * growth : upper - lower);
        add_cliff(&sums, stretch->snaps ? offset : stretch->origin + offset, f);
        if (i == 0 || i == RULE_LAST) {
            report->end[i > 0] = f.is_lost || f.out_of_range ? NAN : (double)y;
            continue;
        }
        if (!isfinite(f.value)) {
            report->events.non_finite |= 1U << i;
            report->events.undefined |= f.out_of_range || f.is_lost ? 0 : 1U << i;
        }
        if (f.is_lost && (f.noise < fabsl(f.value) || !isfinite(f.noise)) && isfinite(y))
            sums.omitted += rule_weights[i] * fabsl(y);
        /* Offsets keep their digits, but constants beside them may still cancel. */
        if (stretch->snaps && !f.is_lost && isnormal(y) && isfinite(f.noise))
            sums.omitted += rule_weights[i] * fabsl(y * (f.noise / f.value));
        y = isfinite(f.value) && !f.is_lost ? y : 0;
        add_sample(&sums, i, y);
        if (stretch->fade.from != stretch->fade.to)
            sums.faded +=
                rule_weights[i] * y *
                fade_weight(stretch->fade,
                            (double)(stretch->filter ? offset : stretch->origin + offset));
    }
    report->value = (double)sums.value;
    report->faded = (double)sums.faded;
    report->magnitude = (double)sums.magnitude;
    report->residual = (double)(fabsl(sums.even) + fabsl(sums.odd));
    report->variation = (double)sums.variation;
    report->cliff = (double)(PANEL_UNSEEN_SPAN * sums.cliff + sums.omitted);
    report->edge[0] = (double)sums.edge[0];
    report->edge[1] = (double)sums.edge[1];
    double nudge = fmax(stretch->nudge[0], stretch->nudge[1]);
    panel_set_margins(report, DBL_EPSILON, is_geometric ? 0 : (double)(nudge / (upper - lower)));
}

static void resample(struct mesh *mesh, struct panel *panel)
{
    struct stretch stretch = {.origin = panel->origin,
                              .snaps = panel->kind == PANEL_BESIDE,
                              .fade = tail_fade(mesh, panel)};
    if (panel->kind == PANEL_MEAN)
        stretch.filter = &mesh->tails[panel->mean_of].filter;
    if (panel->kind == PANEL_PLAIN) {
        double width = panel->upper - panel->lower;
        stretch.nudge[0] = panel_nudge(panel->lower, width);
        stretch.nudge[1] = panel_nudge(panel->upper, width);
        /* Offsets from one end keep the nodes exact in a panel that is narrow for its place. */
        if (width < fabs(panel->lower) / 4)
            stretch.origin = panel->lower;
    }
    long double shift = panel->kind == PANEL_PLAIN ? stretch.origin : 0;
    stretch.lower = panel->lower - shift;
    stretch.upper = panel->upper - shift;
    mesh_sample_wide(mesh, &stretch, &panel->report);
}

/* `live` says how far from zero a costly integrand is not zero, on either side. */
static void note_if_live(const struct mesh *mesh, const struct panel *panel, double live[2])
{
    const struct panel_report *report = &panel->report;
    if (mesh->is_costly && panel->kind == PANEL_PLAIN &&
        (report->magnitude != 0 || report->cliff != 0 || panel->range_loss != 0))
        live[panel->upper > 0] = fmax(live[panel->upper > 0], fmax(-panel->lower, panel->upper));
}

/* Its overflow is taken for nothing, far out and beyond a whole panel in which it is zero. */
static bool is_in_dead_tail(const struct mesh *mesh, const struct panel *panel,
                            const double live[2])
{
    double nearest = fmin(fabs(panel->lower), fabs(panel->upper));
    const struct panel_events *events = &panel->report.events;
    bool has_landmark = events->crossings || ((events->dips | events->steeps) & PANEL_NODES);
    return mesh->is_costly && !mesh->is_wide && panel->kind == PANEL_PLAIN && events->non_finite &&
           !has_landmark && mesh->magnitude > 0 &&
           nearest > fmax(PANEL_FAR, live[panel->upper > 0]);
}

/* And its infinite ends get wide numbers only if it is not zero at the last panel. */
static void cap_live_ends(struct mesh *mesh, const double live[2])
{
    for (int side = 0; side < 2; side++) {
        double from = mesh->uncapped[side];
        mesh->uncapped[side] = 0;
        if (from == 0 || live[side] < fabs(from))
            continue;
        mesh->unseen += cancellation_drop_terms(mesh, copysign(INFINITY, from));
        cap_add(mesh, &(struct panel){.tail = NO_TAIL}, 0, from, false);
    }
}

/* Far out in a tail, long doubles overflow too, and slowly. Three samples tell if all would. */
static bool is_beyond_reach(struct mesh *mesh, const struct panel *panel)
{
    const struct panel_report *report = &panel->report;
    if (report->events.non_finite != PANEL_NODES)
        return false;
    for (int sample = 0; sample <= RULE_LAST; sample += RULE_LAST / 2) {
        if (!mesh_evaluate(mesh, 0, panel_sample_point(panel, sample), false).out_of_range)
            return false;
    }
    return true;
}

static bool has_finite_samples(const struct panel *panel)
{
    return !panel->report.events.non_finite && isfinite(panel->report.rounding);
}

static bool may_lose_range(const struct mesh *mesh, const struct panel *panel)
{
    return panel->kind == PANEL_PLAIN && !mesh->is_wide && !panel->keeps_range &&
           has_finite_samples(panel);
}

/* What a step that leaves the range of doubles takes from a panel whose samples are finite. That
 * begins with a jump, which splitting closes in on, so the outer nodes can stand for all. */
static void take_range_loss(struct mesh *mesh, struct panel *panel, double *errors)
{
    (void)mesh;
    for (int side = 0; side < 2; side++) {
        if (!(errors[side] > 0))
            continue;
        double length = panel_is_geometric(panel->lower, panel->upper)
                            ? fabs(log(panel->upper / panel->lower) * panel_outer_node(panel, side))
                            : panel->upper - panel->lower;
        panel->range_loss = fmax(panel->range_loss, fmin(errors[side], DBL_MAX) * length);
    }
}

static gpuq_status weigh_range_loss(struct mesh *mesh, gpuq_error *err)
{
    static const struct probe_pass pass = {PROBE_RANGE_LOSS, may_lose_range, take_range_loss};
    if (mesh->part)
        TRY(sampler_screen_range(mesh, err));
    if (sampler_has(mesh->part, PROBE_RANGE_LOSS))
        return sampler_probe(mesh, mesh->first_fresh, &pass, err);
    for (size_t i = mesh->first_fresh; i < mesh->count; i++) {
        struct panel *panel = mesh_panel(mesh, i);
        if (!may_lose_range(mesh, panel))
            continue;
        double errors[2];
        for (int side = 0; side < 2; side++)
            errors[side] =
                underflow_error_at(mesh->run->analysis, &(double){panel_outer_node(panel, side)});
        take_range_loss(mesh, panel, errors);
    }
    return GPUQ_OK;
}

static bool doubles_fail_in(struct panel *panel, double whole_magnitude)
{
    if (!has_finite_samples(panel) || panel->range_loss > DBL_EPSILON * whole_magnitude)
        return true;
    panel->report.cliff += panel->range_loss; /* the whole may yet prove smaller */
    return false;
}

gpuq_status mesh_sample_fresh(struct mesh *mesh, gpuq_error *err)
{
    TRY(sample_plain(mesh, err));
    if (mesh->part)
        TRY(loops_watch_fresh(mesh, &mesh->part->loops, err));
    TRY(weigh_range_loss(mesh, err));
    double magnitude = 0, live[2] = {0, 0};
    for (size_t i = 0; i < mesh->count; i++) {
        const struct panel *panel = mesh_panel(mesh, i);
        double own = panel->report.magnitude;
        note_if_live(mesh, panel, live);
        magnitude += isfinite(own) ? own : 0;
    }
    mesh->magnitude = fmin(magnitude, DBL_MAX);
    for (size_t i = mesh->first_fresh; i < mesh->count; i++) {
        struct panel *panel = mesh_panel(mesh, i);
        panel->has_overflow = doubles_fail_in(panel, mesh->magnitude);
        if (panel->kind == PANEL_CAP ||
            !(panel->kind != PANEL_PLAIN || mesh->is_wide || panel->has_overflow))
            continue;
        if (is_in_dead_tail(mesh, panel, live) || is_beyond_reach(mesh, panel)) {
            panel->report.events.undefined = 0;
            panel->report.end[0] = panel->report.end[1] = 0;
        } else {
            resample(mesh, panel);
            note_if_live(mesh, panel, live);
        }
        TRY(job_pause(mesh->run->job, err));
    }
    cap_live_ends(mesh, live);
    mesh->promised = 0;
    mesh->promised_wide = 0;
    return GPUQ_OK;
}
