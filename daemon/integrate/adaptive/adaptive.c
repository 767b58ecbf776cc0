/* Adaptive Gauss-Kronrod quadrature in one variable.
 *
 * The range is covered by panels. Each round samples all the new ones in one launch (sample.c),
 * judges them (assess.c), and splits every panel whose error is above its share of the tolerance
 * (split.c). The kernel also watches the formula's insides (watch.c), so that a kink, jump, pole or
 * peak between two samples is not missed. Singular points and infinite ends are in singular.c, and
 * ends that oscillate or cancel in tail.h. If rounding in doubles is what keeps the error up, the
 * whole is run once more in the host's wide numbers.
 *
 * A costly formula, and the parts of a complex or vector one, are sampled in two stages instead
 * (sampler.h). Long loops have a kernel that watches each turn (loop_watch.h). */
#include "daemon/formula/graph/schedule.h"
#include "daemon/integrate/adaptive/sampler.h"
#include "daemon/integrate/adaptive/tail.h"

#include <float.h>
#include <stdlib.h>

enum {
    DEFAULT_MAX_EVALUATIONS = 30000000,
    MAX_WIDE_EVALUATIONS = 2000000,
    MAX_AUDITS = 2048,
    FEW_PANELS = 16,
    WIDE_WORK = 30,   /* of an operation on wide numbers, in those on doubles */
    USUAL_PARTS = 8,  /* of a split, at most, but for cuts at features */
    USUAL_COST = 200, /* formulas that cost more get fewer evaluations by default */
};

/* In additions. A costly formula's default budget is some seconds of its kernels' work, and as many
 * of the host's. */
#define CPU_KERNEL_WORK 1e11
#define CUDA_KERNEL_WORK 5e12
#define HOST_WORK 5e9
#define LEAST_EVALUATIONS 1e4

#define HORIZON 0x1p1020
/* Tuned: a run is at its floor once the fixed error takes this share of the tolerance, and the open
 * error is this share of the fixed. */
#define FLOOR_SHARE 0.99
#define LAST_OPEN_SHARE 0.25
#define SUM_ROUNDING (4 * DBL_EPSILON) /* of the magnitude; tuned */

struct adaptive_run {
    struct run run;
    const struct sampled_part *part;
    bool sees_all_places;
};

struct panel_totals {
    double value, magnitude;
    double open;  /* the error that more work would lower */
    double fixed; /* and the rest */
    size_t open_count;
    const struct panel *worst_open, *worst_fixed;
    const struct panel *blind; /* one with samples that are not finite */
};

/* From a finite point, which is not on the other side of zero, to an infinite end. */
static void cover_to_infinity(struct mesh *mesh, const struct panel *like, double from, double end)
{
    double to;
    bool has_tail = oscillation_try(mesh, from, end, &to);
    bool waits = !has_tail && mesh->is_costly && !mesh->is_wide; /* see cap_live_ends */
    double unseen = has_tail || waits ? 0 : cancellation_drop_terms(mesh, end);
    has_tail = has_tail || (mesh->is_wide && cancellation_try(mesh, from, end, &to));
    mesh->unseen += has_tail ? 0 : unseen;
    if (!has_tail)
        to = copysign(fmax(HORIZON, fabs(from)), end);
    if (from == 0) {
        from = copysign(fmin(1, fabs(to)), end);
        mesh_cover(mesh, like, fmin(0, from), fmax(0, from));
    }
    mesh_cover(mesh, like, fmin(from, to), fmax(from, to));
    if (waits)
        mesh->uncapped[end > 0] = to;
    else if (!has_tail)
        cap_add(mesh, like, 0, to, false);
}

static gpuq_status cover_range(struct mesh *mesh, double lower, double upper, gpuq_error *err)
{
    const struct integral *integral = mesh->run->integral;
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
    sort_doubles(integral, cuts, count);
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

static double rounding_share(const struct mesh *mesh)
{
    const struct integral *integral = mesh->run->integral;
    return SUM_ROUNDING +
           (mesh->is_wide ? integral->axes->length_error : integral_relative_rounding(integral));
}

static struct panel_totals add_up(struct mesh *mesh)
{
    struct panel_totals totals = {.fixed = mesh->unseen + mesh->cancellation};
    long double value = mesh->correction, noise_squared = 0;

    for (size_t i = 0; i < mesh->count; i++) {
        const struct panel *panel = mesh_panel(mesh, i);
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
    totals.fixed += 2 * (double)sqrtl(noise_squared) + rounding_share(mesh) * totals.magnitude;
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
    for (size_t i = 0; i < mesh->count; i++) {
        const struct panel *panel = mesh_panel(mesh, i);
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
        if (mesh_panel(mesh, i)->state == PANEL_GONE)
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
    for (size_t i = 0; i < mesh->first_fresh && !mesh->estimate->ending && mesh_affords(mesh, 2);
         i++) {
        const struct panel *panel = mesh_panel(mesh, i);
        if (panel->state != PANEL_OPEN || panel->error <= least)
            continue;
        if (has_moved && job_check_slice(mesh->run->job, NULL) != GPUQ_OK)
            break; /* and the next round says so */
        if (panel->tail != NO_TAIL)
            mesh->tails[panel->tail].is_busy = true;
        mesh_split_panel(mesh, i, panel->error / share);
        has_moved = true;
    }
    for (int i = 0; i < tails; i++) {
        const struct tail *tail = &mesh->tails[i];
        if (!tail->is_busy && !tail->limit.is_at_noise && tail->limit.error > target / (2 * tails))
            has_moved |= (tail->oscillates ? oscillation_extend : cancellation_extend)(mesh, i);
    }
    drop_mesh_split_panels(mesh);
    return has_moved;
}

static void end_at_floor(struct mesh *mesh, const struct panel_totals *totals)
{
    const struct panel *worst = totals->worst_fixed;
    enum ending ending = worst && worst->kind == PANEL_CAP ? END_SLOW_CONVERGENCE : END_ROUNDING;
    if (worst && worst->report.cliff > worst->error / 2)
        ending = worst->report.events.non_finite ? END_BEYOND_DOUBLES : END_LOST_DIGITS;
    if (is_zero_to_rounding(totals->value, totals->open + totals->fixed, totals->magnitude))
        estimate_end(mesh->estimate, END_CONVERGED, NULL, NULL);
    else if (mesh->cancellation > totals->fixed / 2)
        mesh_end(mesh, END_ROUNDING, mesh->cancels_near);
    else
        mesh_end(mesh, ending, worst ? panel_place(worst) : 0);
}

static double worst_open_place(const struct mesh *mesh, const struct panel_totals *totals)
{
    double error = totals->worst_open ? totals->worst_open->error : 0;
    double place = totals->worst_open ? panel_place(totals->worst_open) : 0;
    for (int i = 0; i < mesh->tail_count; i++) {
        const struct tail *tail = &mesh->tails[i];
        if (tail->limit.error > error)
            error = tail->limit.error, place = tail_end(tail);
    }
    return place;
}

static bool is_at_floor(const struct panel_totals *totals, double tolerance)
{
    return totals->fixed >= FLOOR_SHARE * tolerance &&
           totals->open <= LAST_OPEN_SHARE * totals->fixed;
}

/* One round. The estimate is that of the panels as they stand before it splits any. */
static gpuq_status run_round(struct mesh *mesh, gpuq_error *err)
{
    struct estimate *estimate = mesh->estimate;
    TRY(job_check_slice(mesh->run->job, err));
    TRY(mesh_sample_fresh(mesh, err));
    TRY(mesh_assess_fresh(mesh, err));
    struct panel_totals totals = add_up(mesh);
    if (!isfinite(totals.magnitude))
        estimate_end(estimate, END_TOO_LARGE, NULL, NULL);
    bool is_zero = false;
    if (totals.magnitude == 0 && totals.open == 0 && totals.fixed == 0)
        TRY(mesh_is_exactly_zero(mesh, &is_zero, err));
    if (totals.magnitude == 0 && totals.blind && totals.open == 0 && !is_zero)
        mesh_end(mesh, END_BEYOND_DOUBLES, panel_place(totals.blind));
    if (estimate->ending)
        return GPUQ_OK;
    mesh->magnitude = totals.magnitude;
    double tolerance = goal_tolerance(mesh->run->goal, totals.value);
    if (totals.open + totals.fixed <= tolerance || is_at_floor(&totals, tolerance)) {
        totals.fixed -= mesh->cancellation;
        TRY(mesh_weigh_cancellation(mesh, err));
        totals.fixed = fmax(totals.fixed, 0) + mesh->cancellation;
    }
    estimate->value = mesh->sign * totals.value;
    estimate->error = totals.open + totals.fixed;
    estimate->evaluations = mesh->evaluations - mesh->reused;
    run_report(mesh->run, -1);
    if (estimate->error <= tolerance) {
        estimate_end(estimate, END_CONVERGED, NULL, NULL);
        estimate->is_exactly_zero = is_zero && estimate->error == 0;
    } else if (is_at_floor(&totals, tolerance)) {
        end_at_floor(mesh, &totals);
    } else {
        double target = totals.fixed < FLOOR_SHARE * tolerance ? tolerance - totals.fixed
                                                               : LAST_OPEN_SHARE * totals.fixed;
        double place = worst_open_place(mesh, &totals);
        if (!refine(mesh, &totals, target))
            mesh_end(mesh, END_OUT_OF_EVALUATIONS, place);
    }
    return evaluator_check(mesh->run->integral->evaluator, err);
}

static gpuq_status run_mesh(struct mesh *mesh, gpuq_error *err)
{
    const struct axis *axis = mesh->run->integral->axes;
    mesh->sign = axis->lower_value < axis->upper_value ? 1 : -1;
    mesh->audits_left = MAX_AUDITS;
    gpuq_status status = cover_range(mesh, fmin(axis->lower_value, axis->upper_value),
                                     fmax(axis->lower_value, axis->upper_value), err);
    while (status == GPUQ_OK && !mesh->estimate->ending)
        status = run_round(mesh, err);
    mesh_release(mesh);
    mesh->estimate->evaluations = mesh->evaluations - mesh->reused;
    return status;
}

static double scaled_for_cost(const struct integral *integral, double evaluations)
{
    return fmax(LEAST_EVALUATIONS, evaluations * fmin(1, USUAL_COST / integral->cost));
}

/* A result of nothing at all may be underflow, so that gets a second look too. So does one that is
 * zero to rounding, if an absolute tolerance asks for more. */
static bool wide_numbers_could_help(const struct mesh *mesh)
{
    const struct estimate *estimate = mesh->estimate;
    const struct goal *goal = mesh->run->goal;
    if (estimate->outcome == GPUQ_CONVERGED)
        return (mesh->magnitude < DBL_MIN && !estimate->is_exactly_zero) ||
               (goal->atol > SUM_ROUNDING * mesh->magnitude &&
                estimate->error > goal_tolerance(goal, estimate->value));
    return estimate->outcome == GPUQ_ROUNDOFF &&
           estimate->error >
               4 * (SUM_ROUNDING + mesh->run->integral->axes->length_error) * mesh->magnitude;
}

/* Whether the host evaluates it only here and there, and not for every panel. */
static bool is_costly_for_kernels_alone(const struct adaptive_run *own)
{
    return own->run.integral->cost >= COSTLY_FORMULA && own->sees_all_places;
}

static double usual_budget(const struct adaptive_run *own)
{
    const struct integral *integral = own->run.integral;
    if (!is_costly_for_kernels_alone(own))
        return scaled_for_cost(integral, DEFAULT_MAX_EVALUATIONS);
    bool is_cuda = pool_of(own->run.job)->backend == BACKEND_CUDA;
    double affordable = (is_cuda ? CUDA_KERNEL_WORK : CPU_KERNEL_WORK) / integral->cost;
    return fmax(LEAST_EVALUATIONS, fmin(affordable, DEFAULT_MAX_EVALUATIONS / 4.0));
}

static gpuq_status open_adaptive(struct run *run, gpuq_error *err)
{
    struct adaptive_run *own = (struct adaptive_run *)run;
    const struct integral *integral = run->integral;
    run->estimate.method = GPUQ_METHOD_ADAPTIVE;
    if (integral->axes->lower_value == integral->axes->upper_value)
        run_end_at_zero(run);
    TRY(analysis_find_features(run->analysis, err));
    TRY(sampler_begin_run(run, &own->part, err));
    own->sees_all_places =
        watch_sees_all_places(run->analysis) || (own->part && own->part->loops.suffice);
    run_set_budget(run, usual_budget(own));
    return GPUQ_OK;
}

/* A short one, at least. */
static bool host_affords_wide_run(const struct mesh *first)
{
    const struct integral *integral = first->run->integral;
    double work =
        fmin((double)first->count, FEW_PANELS) * RULE_SAMPLES * WIDE_WORK * integral->cost;
    return integral->evaluator->work + work < first->last_work;
}

/* Loops over data and inner integrals may cost far more than any other formula, so wide numbers
 * have their whole budget only for what lies outside those. */
static double host_budget(const struct run *run, double wide_evaluations)
{
    const struct integral *integral = run->integral;
    if (integral->cost < COSTLY_FORMULA || run->goal->max_evaluations)
        return INFINITY;
    struct schedule schedule;
    bool is_made = schedule_make(&schedule, integral->graph, &integral->integrand, 1);
    double plain_cost =
        is_made ? schedule.cost - fmax(schedule.data_cost, schedule.integral_cost) : 0;
    schedule_release(&schedule);
    return HOST_WORK + wide_evaluations * WIDE_WORK * plain_cost;
}

static struct mesh first_mesh(struct adaptive_run *own)
{
    struct run *run = &own->run;
    const struct integral *integral = run->integral;
    double wide = fmax((double)run->goal->max_evaluations / 16,
                       scaled_for_cost(integral, MAX_WIDE_EVALUATIONS));
    return (struct mesh){.run = run,
                         .estimate = &run->estimate,
                         .part = own->part,
                         .is_costly = own->part && own->part->is_costly,
                         .sees_all_places = own->sees_all_places,
                         .max_evaluations = run->budget,
                         .last_work = integral->evaluator->work + host_budget(run, wide),
                         .wide_left = (int64_t)wide};
}

static gpuq_status run_meshes(struct run *run, uint64_t limit, gpuq_error *err)
{
    (void)limit;
    struct estimate *estimate = &run->estimate, wide = NO_ESTIMATE;
    struct mesh first = first_mesh((struct adaptive_run *)run), second = first;
    TRY(run_mesh(&first, err));
    if (!wide_numbers_could_help(&first) || 2 * first.evaluations > run->budget ||
        !host_affords_wide_run(&first))
        return GPUQ_OK;

    wide.method = estimate->method;
    second.estimate = &wide;
    second.is_wide = true;
    second.max_evaluations -= first.evaluations;
    second.wide_left = first.wide_left;
    gpuq_status status = run_mesh(&second, err);
    bool is_final =
        status == GPUQ_OK && (wide.ending == END_CONVERGED || estimate_rules_out_value(&wide));
    if (is_final || wide.error < estimate->error ||
        (first.magnitude < DBL_MIN && second.magnitude >= DBL_MIN) ||
        fabs(wide.value - estimate->value) > wide.error + estimate->error)
        *estimate = wide;
    estimate->evaluations = first.evaluations - first.reused + second.evaluations - second.reused;
    return status;
}

const struct method adaptive_method = {sizeof(struct adaptive_run), .open = open_adaptive,
                                       .advance = run_meshes};
