/* Adaptive Gauss-Kronrod quadrature in one variable.
 *
 * The range is covered by panels. Each round samples all the new ones in one launch (sample.c),
 * judges them (assess.c), and splits every panel whose error is above its share of the tolerance
 * (split.c). The kernel also watches the formula's insides (watch.c), so that a kink, jump, pole or
 * peak between two samples is not missed. Singular points and infinite ends are in singular.c, and
 * ends that oscillate or cancel in tail.h. If rounding in doubles is what keeps the error up, the
 * whole is run once more in the host's wide numbers. */
#include "daemon/integrate/adaptive/tail.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_MAX_EVALUATIONS = 30000000,
    MAX_PRECISE_EVALUATIONS = 2000000,
    MAX_AUDITS = 2048,
    USUAL_PARTS = 8,  /* of a split, at most, but for cuts at features */
    USUAL_COST = 200, /* formulas that cost more get fewer evaluations by default */
};

#define HORIZON 0x1p1020

struct panel_totals {
    double value, magnitude;
    double open;  /* the error that more work would lower */
    double fixed; /* and the rest */
    size_t open_count;
    const struct panel *worst_open, *worst_fixed;
    const struct panel *blind; /* one with samples that are not finite */
};

static int compare_doubles(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

/* From a finite point, which is not on the other side of zero, to an infinite end. */
static void cover_to_infinity(struct mesh *mesh, const struct panel *like, double from, double end)
{
    double to;
    bool has_tail = oscillation_try(mesh, from, end, &to) ||
                    (mesh->is_precise && cancellation_try(mesh, from, end, &to));
    if (!has_tail)
        to = copysign(fmax(HORIZON, fabs(from)), end);
    if (from == 0) {
        from = copysign(fmin(1, fabs(to)), end);
        mesh_cover(mesh, like, fmin(0, from), fmax(0, from));
    }
    mesh_cover(mesh, like, fmin(from, to), fmax(from, to));
    if (!has_tail)
        cap_add(mesh, like, 0, to, false);
}

static gpuq_status cover_range(struct mesh *mesh, double lower, double upper, gpuq_error *err)
{
    const struct integral *integral = mesh->method->integral;
    const struct axis *axis = integral->axes;
    double *cuts = malloc((axis->break_count + 2) * sizeof *cuts);
    if (!cuts)
        return error_no_memory(err, "break points");
    size_t count = 0;
    for (size_t i = 0; i <= axis->break_count; i++) {
        cuts[count] =
            i < axis->break_count ? evaluate_real(integral->evaluator, axis->breaks[i], NULL) : 0;
        count += cuts[count] > lower && cuts[count] < upper;
    }
    qsort(cuts, count, sizeof *cuts, compare_doubles);
    cuts[count++] = upper;
    const struct panel like = {.tail = NO_TAIL};
    for (size_t i = 0; i < count; i++) {
        if (isinf(lower))
            cover_to_infinity(mesh, &like, cuts[i], lower);
        else if (isinf(cuts[i]))
            cover_to_infinity(mesh, &like, lower, cuts[i]);
        else
            mesh_cover(mesh, &like, lower, cuts[i]);
        lower = cuts[i];
    }
    free(cuts);
    return evaluator_check(integral->evaluator, err);
}

static struct panel_totals add_up(struct mesh *mesh)
{
    struct panel_totals totals = {0};
    long double value = mesh->correction, noise_squared = 0;

    for (const struct panel *panel = mesh->panels; panel < mesh->panels + mesh->count; panel++) {
        if (panel->tail == NO_TAIL)
            value += panel->report.value;

        totals.magnitude += panel->report.magnitude;
        long double noise = panel_noise(&panel->report, panel->error, panel->state == PANEL_NOISY);
        noise_squared += noise * noise;
        if (panel->state != PANEL_NOISY)
            *(panel->state == PANEL_OPEN ? &totals.open : &totals.fixed) += panel->error;
        if (panel->report.events.non_finite)
            totals.blind = panel;
        totals.open_count += panel->state == PANEL_OPEN;
        const struct panel **worst =
            panel->state == PANEL_OPEN ? &totals.worst_open : &totals.worst_fixed;
        if (!*worst || panel->error > (*worst)->error)
            *worst = panel;
    }
    tails_extrapolate(mesh);
    for (int i = 0; i < mesh->tail_count; i++) {
        const struct tail *tail = &mesh->tails[i];
        value += tail->limit.value;
        *(tail->limit.is_at_noise ? &totals.fixed : &totals.open) += tail->limit.error;
    }
    totals.fixed += 2 * (double)sqrtl(noise_squared) + 4 * DBL_EPSILON * totals.magnitude;
    totals.value = (double)value;
    return totals;
}

/* When the budget will not stretch to splitting all that deserve it, the worst go first. */
static double affordable_share(const struct mesh *mesh, double share)
{
    enum {
        OCTAVES = 2048
    };
    uint32_t counts[OCTAVES] = {0};
    for (const struct panel *panel = mesh->panels; panel < mesh->panels + mesh->count; panel++) {
        if (panel->state == PANEL_OPEN && panel->error > share)
            counts[ilogb(fmin(fmax(panel->error, DBL_MIN), DBL_MAX)) - DBL_MIN_EXP + 1]++;
    }
    double worse = 0;
    for (int octave = OCTAVES - 1; octave >= 0; octave--) {
        if (worse > 0 && !mesh_affords(mesh, USUAL_PARTS * (worse + counts[octave])))
            return fmax(share, nextafter(ldexp(DBL_MIN, octave + 1), 0));
        worse += counts[octave];
    }
    return share;
}

static void drop_mesh_split_panels(struct mesh *mesh)
{
    size_t kept = 0, old = 0;
    for (size_t i = 0; i < mesh->count; i++) {
        if (mesh->panels[i].state == PANEL_GONE)
            continue;
        old += i < mesh->first_fresh;
        mesh->panels[kept++] = mesh->panels[i];
    }
    mesh->count = kept;
    mesh->first_fresh = old;
}

/* Works on every panel and tail that has more than its share of `target`, if it can. */
static bool refine(struct mesh *mesh, const struct panel_totals *totals, double target)
{
    int tails = mesh->tail_count;
    double share = target / (2 * (double)totals->open_count);
    double least = share;
    if (!mesh_affords(mesh, USUAL_PARTS * (double)totals->open_count))
        least = affordable_share(mesh, share);
    bool has_moved = false;
    for (size_t i = 0; i < mesh->first_fresh && !mesh->verdict && mesh_affords(mesh, 2); i++) {
        const struct panel *panel = &mesh->panels[i];
        if (panel->state != PANEL_OPEN || panel->error <= least)
            continue;
        if (panel->tail != NO_TAIL)
            mesh->tails[panel->tail].is_busy = true;
        mesh_split_panel(mesh, i, panel->error / share);
        has_moved = true;
        if (!mesh_pause(mesh))
            break;
    }
    for (int i = 0; i < tails; i++) {
        const struct tail *tail = &mesh->tails[i];
        if (!tail->is_busy && !tail->limit.is_at_noise && tail->limit.error > target / (2 * tails))
            has_moved |= (tail->oscillates ? oscillation_extend : cancellation_extend)(mesh, i);
    }
    drop_mesh_split_panels(mesh);
    return has_moved;
}

static double place_of(const struct panel *panel)
{
    if (panel->kind == PANEL_CAP)
        return panel->upper < 0 ? panel->origin : copysign(INFINITY, panel->lower);
    return panel->origin + panel_point(panel, 0.5);
}

static void conclude_at_floor(struct mesh *mesh, const struct panel_totals *totals)
{
    const struct panel *worst = totals->worst_fixed;
    double error = totals->open + totals->fixed;
    if (fabs(totals->value) <= error && error <= PANEL_ZERO_TO_ROUNDING * totals->magnitude)
        mesh->verdict = GPUQ_CONVERGED; /* zero to rounding */
    else if (worst && worst->report.cliff > worst->error / 2)
        mesh_conclude(mesh, worst->report.events.non_finite ? GPUQ_NON_FINITE : GPUQ_ROUNDOFF,
                      "the formula overflows, underflows or cancels near", place_of(worst),
                      ", where the integrand still matters");
    else if (worst && worst->kind == PANEL_CAP)
        mesh_conclude(mesh, GPUQ_ROUNDOFF, "the integral converges too slowly, if at all, at",
                      place_of(worst), "");
    else
        mesh_conclude(mesh, GPUQ_ROUNDOFF, "rounding errors exceed the tolerance, most of all near",
                      worst ? place_of(worst) : 0, "");
}

static double worst_open_place(const struct mesh *mesh, const struct panel_totals *totals)
{
    double error = totals->worst_open ? totals->worst_open->error : 0;
    double place = totals->worst_open ? place_of(totals->worst_open) : 0;
    for (int i = 0; i < mesh->tail_count; i++) {
        const struct tail *tail = &mesh->tails[i];
        if (tail->limit.error > error)
            error = tail->limit.error, place = tail_end(tail);
    }
    return place;
}

/* One round. The estimate is that of the panels as they stand before it splits any. */
static gpuq_status run_round(struct mesh *mesh, const struct goal *goal, struct estimate *estimate,
                             gpuq_error *err)
{
    TRY(mesh_sample_fresh(mesh, err));
    mesh_assess_fresh(mesh);
    if (!mesh_pause(mesh))
        return mesh->interruption;
    struct panel_totals totals = add_up(mesh);
    if (!isfinite(totals.magnitude))
        mesh_conclude(mesh, GPUQ_NON_FINITE, "the integral overflows by",
                      mesh->method->integral->axes->upper_value, "");
    if (totals.magnitude == 0 && totals.blind && totals.open == 0)
        mesh_conclude(mesh, GPUQ_NON_FINITE, "the formula overflows or cancels at",
                      place_of(totals.blind), "");
    if (mesh->verdict)
        return GPUQ_OK;
    estimate->value = mesh->sign * totals.value + 0.0; /* never -0 */
    estimate->error = totals.open + totals.fixed;
    mesh->magnitude = totals.magnitude;
    if (mesh->method->reports_progress)
        job_progress(mesh->method->job,
                     &(struct progress){-1, estimate->value, estimate->error, mesh->evaluations});
    double tolerance = goal_tolerance(goal, totals.value);
    if (estimate->error <= tolerance) {
        mesh->verdict = GPUQ_CONVERGED;
    } else if (totals.fixed >= 0.99 * tolerance && totals.open <= totals.fixed / 4) {
        conclude_at_floor(mesh, &totals);
    } else {
        double target =
            totals.fixed < 0.99 * tolerance ? tolerance - totals.fixed : totals.fixed / 4;
        double place = worst_open_place(mesh, &totals);
        if (!refine(mesh, &totals, target))
            mesh_conclude(mesh, GPUQ_MAX_EVALS, "out of evaluations; the error is largest near",
                          place, "");
    }
    mesh_pause(mesh);
    return mesh->interruption;
}

/* Leaves the value NaN if there is no estimate. */
static gpuq_status run_mesh(struct mesh *mesh, const struct goal *goal, struct estimate *estimate,
                            gpuq_error *err)
{
    const struct axis *axis = mesh->method->integral->axes;
    mesh->sign = axis->lower_value < axis->upper_value ? 1 : -1;
    mesh->audits_left = MAX_AUDITS;
    mesh->err = err;
    *estimate = (struct estimate){.value = NAN, .error = INFINITY, .method = GPUQ_METHOD_ADAPTIVE};
    gpuq_status status = cover_range(mesh, fmin(axis->lower_value, axis->upper_value),
                                     fmax(axis->lower_value, axis->upper_value), err);
    if (status == GPUQ_OK)
        status = mesh->interruption;
    while (status == GPUQ_OK && !mesh->verdict)
        status = run_round(mesh, goal, estimate, err);
    free(mesh->panels);
    free(mesh->tails);
    estimate->outcome = mesh->verdict;
    estimate->evaluations = mesh->evaluations;
    memcpy(estimate->note, mesh->note, sizeof estimate->note);
    if (status == GPUQ_ERR_TIMEOUT) {
        estimate_mark_timed_out(estimate);
        return isnan(estimate->value) ? status : GPUQ_OK;
    }
    if (mesh->verdict == GPUQ_DIVERGENT || mesh->verdict == GPUQ_NON_FINITE) {
        estimate->value = NAN;
        estimate->error = INFINITY;
    }
    return status;
}

static uint64_t scaled_for_cost(const struct integral *integral, uint64_t evaluations)
{
    return (uint64_t)fmax(1e4, (double)evaluations * fmin(1, USUAL_COST / integral->cost));
}

/* A result of nothing at all may be underflow, so that gets a second look too. */
static bool precision_could_help(const struct mesh *mesh, const struct estimate *estimate)
{
    if (estimate->outcome == GPUQ_CONVERGED)
        return mesh->magnitude < DBL_MIN;
    return estimate->outcome == GPUQ_ROUNDOFF &&
           estimate->error > 16 * DBL_EPSILON * mesh->magnitude;
}

gpuq_status adaptive_run(struct adaptive *adaptive, const struct goal *goal,
                         struct estimate *estimate, gpuq_error *err)
{
    const struct integral *integral = adaptive->integral;
    if (integral->axes->lower_value == integral->axes->upper_value) {
        *estimate = (struct estimate){.outcome = GPUQ_CONVERGED, .method = GPUQ_METHOD_ADAPTIVE};
        return GPUQ_OK;
    }
    uint64_t budget = goal->max_evaluations ? goal->max_evaluations
                                            : scaled_for_cost(integral, DEFAULT_MAX_EVALUATIONS);
    struct mesh first = {
        .method = adaptive,
        .max_evaluations = budget,
        .precise_left = (int64_t)fmax((double)goal->max_evaluations / 16,
                                      (double)scaled_for_cost(integral, MAX_PRECISE_EVALUATIONS))};
    TRY(run_mesh(&first, goal, estimate, err));
    if (!precision_could_help(&first, estimate) || 2 * first.evaluations > budget)
        return GPUQ_OK;

    struct mesh second = {.method = adaptive,
                          .is_precise = true,
                          .max_evaluations = budget - first.evaluations,
                          .precise_left = first.precise_left};
    struct estimate precise;
    gpuq_status status = run_mesh(&second, goal, &precise, err);
    if (status != GPUQ_OK && status != GPUQ_ERR_TIMEOUT)
        return status;
    bool is_final = precise.outcome == GPUQ_CONVERGED || precise.outcome == GPUQ_DIVERGENT ||
                    precise.outcome == GPUQ_NON_FINITE;
    if (is_final || precise.error < estimate->error ||
        (first.magnitude < DBL_MIN && second.magnitude >= DBL_MIN) ||
        fabs(precise.value - estimate->value) > precise.error + estimate->error)
        *estimate = precise;
    if (precise.outcome == GPUQ_TIMED_OUT)
        estimate_mark_timed_out(estimate);
    estimate->evaluations = first.evaluations + second.evaluations;
    return GPUQ_OK;
}

gpuq_status adaptive_open(struct job *job, struct integral *integral, struct adaptive *adaptive,
                          gpuq_error *err)
{
    *adaptive = (struct adaptive){.job = job, .integral = integral};
    return watch_create(integral, &adaptive->watch, err);
}

gpuq_status adaptive_integrate(struct job *job, struct integral *integral, const struct goal *goal,
                               struct estimate *estimate, gpuq_error *err)
{
    struct adaptive adaptive;
    gpuq_status status = adaptive_open(job, integral, &adaptive, err);
    adaptive.reports_progress = true;
    if (status == GPUQ_OK)
        status = adaptive_run(&adaptive, goal, estimate, err);
    return status;
}
