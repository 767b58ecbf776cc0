/* Breadth-first adaptive cubature (after PAGANI: Sakiotis et al., SC21), which raises the order of
 * a region's rule where the integrand is smooth and halves the region where it is not.
 *
 * Each round evaluates the fresh regions, sums over all, and refines those with the most error.
 * docs/integration-cubature.md has the whole method. */
#include "daemon/integrate/cubature/cubature.h"

#include "daemon/integrate/cubature/audit.h"
#include "daemon/integrate/cubature/budget.h"
#include "daemon/integrate/cubature/history.h"

#include <assert.h>
#include <float.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_ROUNDS = 4000,
    SUSPECTED_DIVERGENCE_ROUNDS = 8, /* when the run has to end anyway */

    FRUGAL_PROPOSALS = 3,
    FIRST_ROUND_CAUTION = 100,
};

#define ROUNDING (8 * DBL_EPSILON) /* as a share of the size */
#define DIVERGES_NEAR "the integral seems to diverge near"
#define SKEW 0.0213

/* The default budget, in additions, and what a node costs beside the formula. */
#define CPU_WORK 1.2e11
#define CUDA_WORK 4e13
#define NODE_COST 20

struct cubature {
    struct job *job;
    struct goal goal;
    struct setup setup;

    struct regions *regions; /* NULL until the first round */
    struct assessment now;
    struct history history;
    double caution;
    uint64_t next_round_evaluations;
    unsigned rounds;
    struct auditor auditor;

    struct estimate estimate;
    bool is_finished, has_missed_detail;
};

uint64_t cubature_budget(const struct job *job, const struct integral *integral,
                         const struct goal *goal)
{
    if (goal->max_evaluations)
        return goal->max_evaluations;
    double work = pool_of(job)->backend == BACKEND_CUDA ? CUDA_WORK : CPU_WORK;
    /* In few variables, regions are small and their upkeep outweighs their nodes. */
    double upkeep = 6400 / pow(integral->dims, 4);
    return (uint64_t)(work / (integral->cost + NODE_COST + upkeep)) + 1;
}

static double rounding_error(const struct cubature *c)
{
    return ROUNDING * c->now.size;
}

/* What the regions' errors may add up to. */
static double tolerance(const struct cubature *c)
{
    double rounding = rounding_error(c);
    return fmax(goal_tolerance(&c->goal, c->now.value) - rounding, rounding);
}

/* ---- Endings ---- */

static void finish(struct cubature *c, gpuq_outcome outcome, const char *note)
{
    c->estimate.outcome = outcome;
    (void)snprintf(c->estimate.note, sizeof c->estimate.note, "%s", note);
    if (outcome == GPUQ_DIVERGENT || outcome == GPUQ_NON_FINITE)
        c->estimate.error = INFINITY;
    c->is_finished = true;
}

static void finish_at(struct cubature *c, gpuq_outcome outcome, const char *what, const double *x)
{
    char point[160], note[sizeof c->estimate.note];
    integral_describe_point(c->setup.box->integral, x, point, sizeof point);
    (void)snprintf(note, sizeof note, "%s %s", what, point);
    finish(c, outcome, note);
}

static bool survey_sees_divergence(const struct cubature *c)
{
    return c->setup.survey->pole_diverges || c->setup.survey->tail_diverges;
}

static bool seems_divergent(const struct cubature *c)
{
    return survey_sees_divergence(c) || history_diverges(&c->history, SUSPECTED_DIVERGENCE_ROUNDS);
}

/* Ends as `outcome`, or as divergent if it seems so, naming the worst region. */
static gpuq_status give_up(struct cubature *c, gpuq_outcome outcome, const char *what,
                           gpuq_error *err)
{
    struct any_region worst;
    TRY(regions_locate(c->regions, c->now.words.worst_key, false, &worst, err));
    double t[CUBATURE_MAX_DIMS], x[CUBATURE_MAX_DIMS], slope = 0;
    for (unsigned k = 0; k < c->setup.box->dims; k++)
        t[k] = side_position(&worst.sides[k], 0.5, &slope);
    box_place(c->setup.box, t, x);
    setup_restore(&c->setup, x);
    if (seems_divergent(c))
        finish_at(c, GPUQ_DIVERGENT, DIVERGES_NEAR, x);
    else
        finish_at(c, outcome, what, x);
    return GPUQ_OK;
}

static void finish_at_nonfinite(struct cubature *c, const struct nonfinite *nonfinite)
{
    if (nonfinite->kind == NONFINITE_UNDEFINED) {
        c->estimate.value = NAN;
        finish_at(c, GPUQ_NON_FINITE, "the integrand or a limit is undefined at", nonfinite->x);
    } else if (seems_divergent(c)) {
        finish_at(c, GPUQ_DIVERGENT, DIVERGES_NEAR, nonfinite->x);
    } else {
        finish_at(c, GPUQ_NON_FINITE, "the integrand is not finite in doubles at", nonfinite->x);
    }
}

static void finish_short_of_detail(struct cubature *c, const char *note)
{
    finish(c, GPUQ_MAX_EVALS, note);
    c->has_missed_detail = true;
}

/* The regions' errors are within tolerance(), and the audit has nothing to add. */
static void finish_converged(struct cubature *c)
{
    const struct estimate *estimate = &c->estimate;
    if (survey_sees_divergence(c) && c->now.words.rough > 0)
        finish_at(c, GPUQ_DIVERGENT, DIVERGES_NEAR, c->setup.survey->divergence_at);
    else if (c->auditor.has_doubts || c->setup.first.is_coarsened)
        finish_short_of_detail(c, "the integrand has more fine detail than could be followed");
    else if (c->now.size == 0 && c->setup.survey->peak_count == 0)
        finish_short_of_detail(c, "the integrand was zero at every node, but may not be between");
    else if (estimate->error <= goal_tolerance(&c->goal, estimate->value) ||
             fabs(estimate->value) <= estimate->error)
        finish(c, GPUQ_CONVERGED, "");
    else
        finish(c, GPUQ_ROUNDOFF, "rounding in the integrand's values exceeds the tolerance");
}

/* ---- A round ---- */

static gpuq_status examine_nonfinite(struct cubature *c, struct nonfinite *nonfinite,
                                     gpuq_error *err)
{
    struct any_region region;
    TRY(regions_locate(c->regions, c->now.words.nonfinite_key, true, &region, err));
    struct nonfinite_setting setting = setup_nonfinite_setting(&c->setup, 1e-3 * tolerance(c));
    TRY(nonfinite_examine(&setting, region.sides, nonfinite, err));
    setup_restore(&c->setup, nonfinite->x);
    return GPUQ_OK;
}

static gpuq_status restart(struct cubature *c, gpuq_error *err)
{
    c->history.count = 0;
    c->auditor = auditor_start(&c->setup);
    return regions_seed(c->regions, c->setup.first.list, err);
}

static void record_round(struct cubature *c)
{
    const struct assessment *now = &c->now;
    struct estimate *estimate = &c->estimate;
    if (now->evaluations > 0)
        history_add(&c->history,
                    (struct round){now->value, now->error, now->size, estimate->evaluations});
    c->caution = c->history.count == 1 && now->words.rough > 0 ? FIRST_ROUND_CAUTION
                                                               : history_caution(&c->history);
    estimate->value = now->value == 0 ? 0 : c->setup.box->sign * now->value;
    estimate->error = now->error * (now->error <= tolerance(c) ? c->caution : fmin(c->caution, 4));
    estimate->error += rounding_error(c);
    job_progress(c->job,
                 &(struct progress){-1, estimate->value, estimate->error, estimate->evaluations});
}

static gpuq_status evaluate(struct cubature *c, gpuq_error *err)
{
    TRY(regions_evaluate(c->regions, &c->setup.rule, &c->now, err));
    c->estimate.evaluations += c->now.evaluations;
    c->rounds++;
    struct nonfinite nonfinite = {.kind = NONFINITE_HARMLESS};
    if (c->now.words.nonfinite_key)
        TRY(examine_nonfinite(c, &nonfinite, err));
    if (nonfinite.kind == NONFINITE_ISOLATED && c->setup.rule.skew == 0) {
        c->setup.rule.skew = SKEW;
        TRY(restart(c, err));
        return evaluate(c, err);
    }
    if (nonfinite.kind == NONFINITE_OVERFLOW || nonfinite.kind == NONFINITE_UNDEFINED)
        finish_at_nonfinite(c, &nonfinite);
    else if (!isfinite(c->now.size + c->now.error))
        return give_up(c, GPUQ_NON_FINITE, "the integral overflows near", err);
    else
        record_round(c);
    return GPUQ_OK;
}

/* The error in regions that are retired or cannot be divided. */
static double fixed_error(const struct cubature *c)
{
    return fmax(c->now.retired_error, c->now.error - budget_most_error(c->now.words.bins));
}

static gpuq_status judge(struct cubature *c, gpuq_error *err)
{
    const struct assessment *now = &c->now;
    bool is_within_tolerance = now->error * c->caution <= tolerance(c) && !now->words.suspects;
    uint64_t found = 0;
    TRY(auditor_review(&c->auditor, c->job, c->regions, now, tolerance(c), is_within_tolerance,
                       &found, err));
    c->now.words.suspects += found;
    if (found > 0)
        c->history.count = 0; /* the rounds so far were of another integrand, in effect */
    if (now->words.suspects > 0 && c->rounds < MAX_ROUNDS)
        return GPUQ_OK;
    if (is_within_tolerance && !now->words.suspects) {
        finish_converged(c);
        return GPUQ_OK;
    }
    double fixed = fixed_error(c);
    if (fixed * c->caution > tolerance(c) && fixed > 0.9 * now->error)
        return give_up(c, GPUQ_ROUNDOFF, "doubles cannot resolve the integrand near", err);
    if (c->rounds >= MAX_ROUNDS || history_diverges(&c->history, HISTORY_ROUNDS - 1) ||
        (survey_sees_divergence(c) && history_diverges(&c->history, SUSPECTED_DIVERGENCE_ROUNDS)))
        return give_up(c, GPUQ_MAX_EVALS, "refinement makes no headway near", err);
    return GPUQ_OK;
}

static struct refinement next_refinement(const struct cubature *c)
{
    const struct assessment *now = &c->now;
    double aim = tolerance(c) / (now->error <= tolerance(c) ? c->caution : 1);
    struct error_budget budget = {.allowed = fmax(aim - fixed_error(c), aim / 16)};
    if (!auditor_has_more_to_do(&c->auditor, now)) {
        /* The value may yet shrink, and the tolerance with it. */
        double least = goal_tolerance(&c->goal, fmax(0, fabs(now->value) - now->error));
        budget.retirable = fmax(DBL_TRUE_MIN, (least / 8 - now->retired_error) / 8);
    }
    struct refinement refinement = budget_refinement(now->words.bins, budget);
    if (now->words.suspects > 0 && now->error <= aim)
        refinement.threshold = INFINITY;
    return refinement;
}

/* Makes the next generation if it fits in `limit`, trying smaller ones if that is the last word. */
static gpuq_status refine(struct cubature *c, uint64_t limit, bool is_final, bool *fits,
                          gpuq_error *err)
{
    struct refinement refinement = next_refinement(c);
    for (unsigned i = 0; i <= (is_final ? FRUGAL_PROPOSALS : 0); i++) {
        struct proposal proposal;
        TRY(regions_propose(c->regions, &refinement, &proposal, err));
        c->next_round_evaluations = proposal.evaluations;
        *fits = c->estimate.evaluations + proposal.evaluations <= limit;
        if (*fits && (i == 0 || proposal.fresh > 0))
            return regions_accept(c->regions, err);
        refinement.threshold *= 4;
        refinement.target *= 8;
    }
    *fits = false;
    return GPUQ_OK;
}

static gpuq_status run_rounds(struct cubature *c, uint64_t limit, bool is_final, gpuq_error *err)
{
    while (!c->is_finished) {
        bool fits = c->setup.first.evaluations <= limit || is_final;
        if (c->regions) {
            TRY(refine(c, limit, is_final, &fits, err));
        } else if (fits) {
            TRY(regions_create(c->job, c->setup.box, &c->setup.rules, &c->regions, err));
            TRY(restart(c, err));
        }
        if (!fits && is_final)
            return give_up(c, GPUQ_MAX_EVALS, "out of evaluations, with the most error near", err);
        if (!fits)
            break;
        TRY(evaluate(c, err));
        if (!c->is_finished)
            TRY(judge(c, err));
    }
    return GPUQ_OK;
}

gpuq_status cubature_advance(struct cubature *cubature, uint64_t limit, struct estimate *estimate,
                             gpuq_error *err)
{
    struct cubature *c = cubature;
    bool is_final = limit >= c->goal.max_evaluations;
    gpuq_status status = run_rounds(c, is_final ? c->goal.max_evaluations : limit, is_final, err);
    if (status == GPUQ_ERR_TIMEOUT && !isnan(c->estimate.value))
        finish(c, GPUQ_TIMED_OUT, "out of time");
    else if (status == GPUQ_ERR_NOMEM && !isnan(c->estimate.value))
        finish(c, GPUQ_OUT_OF_MEMORY, "the workers have no memory for more regions");
    else if (status != GPUQ_OK)
        return status;
    if (c->is_finished) {
        regions_destroy(c->regions);
        c->regions = NULL;
    }
    *estimate = c->estimate;
    return GPUQ_OK;
}

bool cubature_has_narrow_peak(const struct cubature *cubature)
{
    return cubature->setup.survey->peak_count > 0 && cubature->setup.survey->peaks[0].is_narrow;
}

bool cubature_has_missed_detail(const struct cubature *cubature)
{
    return cubature->has_missed_detail;
}

double cubature_forecast(const struct cubature *cubature)
{
    const struct cubature *c = cubature;
    if (c->is_finished || c->setup.first.is_coarsened)
        return INFINITY;
    double after_next_round = (double)(c->estimate.evaluations + c->next_round_evaluations);
    /* No other method can do better with an integral that diverges. */
    if (history_diverges(&c->history, SUSPECTED_DIVERGENCE_ROUNDS))
        return after_next_round;
    return fmax(after_next_round, history_forecast(&c->history, tolerance(c)));
}

gpuq_status cubature_create(struct job *job, struct integral *integral, const struct goal *goal,
                            struct cubature **out, gpuq_error *err)
{
    if (integral->dims < 2 || integral->dims > CUBATURE_MAX_DIMS)
        return error_set(err, GPUQ_ERR_INVALID, "cubature takes 2 to %d variables, not %u",
                         CUBATURE_MAX_DIMS, integral->dims);
    struct cubature *c = calloc(1, sizeof *c);
    if (!c)
        return error_no_memory(err, "cubature");
    c->job = job;
    c->goal = *goal;
    c->goal.max_evaluations = cubature_budget(job, integral, goal);
    c->estimate = (struct estimate){
        NAN, INFINITY, GPUQ_MAX_EVALS, GPUQ_METHOD_CUBATURE, 0, "out of evaluations"};
    gpuq_status status = setup_prepare(integral, &c->goal, &c->setup, err);
    if (status != GPUQ_OK) {
        cubature_destroy(c);
        return status;
    }
    assert(c->setup.survey);
    c->next_round_evaluations = c->setup.first.evaluations;
    if (c->setup.survey->is_zero) {
        c->estimate.value = c->estimate.error = 0;
        finish(c, GPUQ_CONVERGED, "");
    } else if (c->setup.nonfinite.kind == NONFINITE_UNDEFINED) {
        finish_at_nonfinite(c, &c->setup.nonfinite);
    }
    *out = c;
    return GPUQ_OK;
}

void cubature_destroy(struct cubature *cubature)
{
    if (!cubature)
        return;
    regions_destroy(cubature->regions);
    setup_release(&cubature->setup);
    free(cubature);
}

gpuq_status cubature_integrate(struct job *job, struct integral *integral, const struct goal *goal,
                               struct estimate *estimate, gpuq_error *err)
{
    struct cubature *cubature = NULL;
    TRY(cubature_create(job, integral, goal, &cubature, err));
    gpuq_status status = cubature_advance(cubature, UINT64_MAX, estimate, err);
    if (cubature->has_missed_detail)
        estimate->error = INFINITY;
    cubature_destroy(cubature);
    return status;
}
