/* Breadth-first adaptive cubature (after PAGANI: Sakiotis et al., SC21), which raises the order of
 * a region's rule where the integrand is smooth and halves the region where it is not.
 *
 * Each round evaluates the fresh regions, sums over all, and refines those with the most error.
 * docs/integration-cubature.md has the whole method. */
#include "daemon/integrate/analysis/nonfinite.h"
#include "daemon/integrate/analysis/underflow.h"
#include "daemon/integrate/cubature/audit.h"
#include "daemon/integrate/cubature/budget.h"
#include "daemon/integrate/cubature/history.h"

#include <float.h>

enum {
    MAX_ROUNDS = 4000, /* derived: above the halvings from the largest double to the least */
    SUSPECTED_DIVERGENCE_ROUNDS = 8, /* when the run has to end anyway; tuned */

    FRUGAL_PROPOSALS = 3,
    FIRST_ROUND_CAUTION = 100, /* where some region is rough; tuned */
};

#define ROUNDING (8 * DBL_EPSILON) /* as a share of the size; tuned */
#define NEGLIGIBLE_SHARE 1e-3      /* of the tolerance, for what an overflow may hide; tuned */
#define FLOOR_SHARE 0.9            /* of the error that is fixed, at which refining stops; tuned */
/* Tuned: the audit leaves a sixteenth of the sum's tolerance unseen, which is then a quarter of any
 * summand's. */
#define SUMMANDS_SLACK 4.0
#define SKEW 0.0213

/* The default budget, in additions. */
#define CPU_WORK 1.2e11
#define CUDA_WORK 4e13

/* The check's points for a formula of the usual cost, and its share of a longer run. */
#define CPU_CHECK_POINTS 16384.0
#define CUDA_CHECK_POINTS 1048576.0
#define USUAL_COST 200
#define CHECK_SHARE 0.125
#define MOST_CHECK_TILES 65536.0

struct cubature {
    struct run run;
    struct setup setup;

    struct regions *regions; /* NULL until the first round */
    struct assessment now;
    struct history history;       /* since the audit or the check last found something */
    struct history whole_history; /* for the forecast */
    double caution;
    uint64_t next_round_evaluations;
    unsigned rounds, failed_checks;
    struct auditor auditor;
};

static double rounding_error(const struct cubature *c)
{
    return (ROUNDING + integral_relative_rounding(c->run.integral)) * c->now.size +
           c->auditor.rounding + c->run.analysis->lost_mass;
}

static void estimate_summands(const struct cubature *c, double caution, double unseen,
                              struct summand_estimate *out)
{
    for (unsigned i = 0; i < c->run.integral->summand_count; i++)
        out[i] = (struct summand_estimate){c->setup.analysis->box.sign * c->now.summands[i].value,
                                           c->now.summands[i].error * caution + rounding_error(c) +
                                               unseen};
}

/* Of the whole error. With summands, it is that at which the last of them meets its own. */
static double wanted_error(const struct cubature *c)
{
    unsigned count = c->run.integral->summand_count;
    if (count == 0)
        return goal_tolerance(c->run.goal, c->now.value);
    struct summand_estimate summands[MOST_SUMMED];
    estimate_summands(c, 1, 0, summands);
    struct summands_verdict verdict = summands_judge(c->run.goal->summands, summands, count);
    return fmin((c->now.error + rounding_error(c)) / verdict.shortfall,
                SUMMANDS_SLACK * verdict.least_tolerance);
}

/* What the regions' errors may add up to. */
static double tolerance(const struct cubature *c)
{
    double rounding = rounding_error(c);
    return fmax(wanted_error(c) - rounding, rounding);
}

/* ---- Endings ---- */

static void end_at(struct cubature *c, enum ending ending, const double *t)
{
    double x[CUBATURE_MAX_DIMS];
    setup_place(&c->setup, t, x);
    bool diverges =
        ending != END_UNDEFINED && history_diverges(&c->history, SUSPECTED_DIVERGENCE_ROUNDS);
    run_end(&c->run, diverges ? END_SEEMS_TO_DIVERGE : ending, x);
}

/* Names the worst region. */
static gpuq_status give_up(struct cubature *c, enum ending ending, gpuq_error *err)
{
    struct any_region worst;
    TRY(regions_locate(c->regions, c->now.words.worst_key, false, &worst, err));
    double t[CUBATURE_MAX_DIMS], slope = 0;
    for (unsigned k = 0; k < c->run.integral->dims; k++)
        t[k] = side_position(&worst.sides[k], 0.5, &slope);
    end_at(c, ending, t);
    return GPUQ_OK;
}

/* Once the regions' errors are within tolerance(), and the audit has nothing to add. */
static enum ending ending_at_rest(const struct cubature *c)
{
    const struct estimate *estimate = &c->run.estimate;
    if (c->auditor.has_doubts || c->setup.first.is_coarsened)
        return END_MISSED_DETAIL;
    if (c->now.size == 0 && estimate->error == 0 && !underflow_takes_peaks(c->setup.analysis))
        return END_ONLY_ZEROS;
    bool converges = estimate->error <= wanted_error(c) ||
                     is_zero_to_rounding(estimate->value, estimate->error, c->now.size);
    return converges                                          ? END_CONVERGED
           : c->run.analysis->lost_mass > estimate->error / 2 ? END_LOST_DIGITS
                                                              : END_ROUNDING;
}

static void end_at_rest(struct cubature *c)
{
    enum ending ending = ending_at_rest(c);
    double x[CUBATURE_MAX_DIMS];
    setup_place(&c->setup, c->auditor.rounding_at, x);
    run_end(&c->run, ending,
            ending == END_ROUNDING && c->auditor.rounding > rounding_error(c) / 4 ? x : NULL);
}

/* ---- A round ---- */

/* Ends the run if the node matters. */
static gpuq_status examine_nonfinite(struct cubature *c, enum nonfinite_kind *kind, gpuq_error *err)
{
    struct any_region region;
    TRY(regions_locate(c->regions, c->now.words.nonfinite_key, true, &region, err));
    double t[CUBATURE_MAX_DIMS], sizes[CUBATURE_MAX_DIMS], clearance[CUBATURE_MAX_DIMS];
    for (unsigned k = 0; k < c->run.integral->dims; k++) {
        const struct side *side = &region.sides[k];
        double span = fabs(side->to - side->from), way = fabs(side->mark - side->from);
        t[k] = side->mark;
        sizes[k] = fmax(span, way);
        clearance[k] = fmin(span, 100 * way); /* the side may start at a pole */
    }
    const struct nonfinite_point node = {t, sizes, clearance, log(NEGLIGIBLE_SHARE * tolerance(c))};
    *kind = nonfinite_classify(c->setup.analysis, &node);
    if (nonfinite_ending(*kind))
        end_at(c, nonfinite_ending(*kind), t);
    return GPUQ_OK;
}

static gpuq_status restart(struct cubature *c, gpuq_error *err)
{
    c->history.count = c->whole_history.count = 0;
    c->auditor = auditor_start(&c->setup);
    return regions_seed(c->regions, c->setup.first.list, err);
}

static void set_error(struct cubature *c)
{
    double caution = c->now.error <= tolerance(c) ? c->caution : fmin(c->caution, 4);
    c->run.estimate.error = c->now.error * caution + rounding_error(c) + c->auditor.unseen;
    estimate_summands(c, caution, c->auditor.unseen, c->run.summands);
}

static void record_round(struct cubature *c)
{
    const struct assessment *now = &c->now;
    struct estimate *estimate = &c->run.estimate;
    if (now->evaluations > 0) {
        const struct round round = {now->value, now->error, now->size, estimate->evaluations};
        history_add(&c->history, round);
        history_add(&c->whole_history, round);
    }
    c->caution = c->history.count == 1 && now->words.rough > 0 ? FIRST_ROUND_CAUTION
                                                               : history_caution(&c->history);
    estimate->value = c->setup.analysis->box.sign * now->value;
    set_error(c);
    run_report(&c->run, -1);
}

static gpuq_status evaluate(struct cubature *c, gpuq_error *err)
{
    TRY(regions_evaluate(c->regions, &c->setup.rule, &c->now, err));
    c->run.estimate.evaluations += c->now.evaluations;
    c->rounds++;
    enum nonfinite_kind nonfinite = NONFINITE_HARMLESS;
    if (c->now.words.nonfinite_key)
        TRY(examine_nonfinite(c, &nonfinite, err));
    if (nonfinite == NONFINITE_ISOLATED && c->setup.rule.skew == 0) {
        c->setup.rule.skew = SKEW;
        TRY(restart(c, err));
        return evaluate(c, err);
    }
    if (c->run.estimate.ending)
        return GPUQ_OK;
    if (!isfinite(c->now.size + c->now.error))
        return give_up(c, END_TOO_LARGE, err);
    record_round(c);
    return GPUQ_OK;
}

/* The error in regions that are retired or cannot be divided. */
static double fixed_error(const struct cubature *c)
{
    return fmax(c->now.retired_error, c->now.error - budget_most_error(c->now.words.bins));
}

/* At points that the rules did not choose: as many as cost little beside the run, and after a find
 * more, so that it is not lost again. */
static gpuq_status check_regions(struct cubature *c, uint64_t *failures, gpuq_error *err)
{
    struct run *run = &c->run;
    double spent = (double)run->estimate.evaluations;
    double least =
        pool_of(run->job)->backend == BACKEND_CUDA ? CUDA_CHECK_POINTS : CPU_CHECK_POINTS;
    least *= fmin(1, USUAL_COST / run->integral->cost) * pow(4, fmin(c->failed_checks, 3));
    double points = fmin(fmax(least, CHECK_SHARE * spent), (double)run->budget - spent);
    double tile_points = (double)c->now.words.probe_nodes * CHECK_STRETCHES;
    struct cubature_rule_args check = {.check_seed = c->rounds,
                                       .check_negligible =
                                           tolerance(c) / (16 * sqrt((double)c->now.held))};
    if (c->now.held == 0 || !(points >= tile_points))
        return GPUQ_OK;
    check.check_tiles = (u64)fmin(points / tile_points, MOST_CHECK_TILES);
    TRY(regions_check(c->regions, check, failures, err));
    run->estimate.evaluations += check.check_tiles * (uint64_t)tile_points;
    c->failed_checks += *failures > 0;
    return GPUQ_OK;
}

static gpuq_status judge(struct cubature *c, gpuq_error *err)
{
    const struct assessment *now = &c->now;
    bool is_within_tolerance = now->error * c->caution <= tolerance(c) && !now->words.suspects;
    uint64_t found = 0;
    TRY(auditor_review(&c->auditor, c->regions, now, tolerance(c), is_within_tolerance, &found,
                       err));
    set_error(c);
    is_within_tolerance &= now->error * c->caution <= tolerance(c);
    if (is_within_tolerance && found == 0)
        TRY(check_regions(c, &found, err));
    c->now.words.suspects += found;
    if (found > 0)
        c->history.count = 0; /* the rounds so far were of another integrand, in effect */
    if (now->words.suspects > 0 && c->rounds < MAX_ROUNDS)
        return GPUQ_OK;
    if (is_within_tolerance && !now->words.suspects) {
        end_at_rest(c);
        return GPUQ_OK;
    }
    double fixed = fixed_error(c);
    if (fixed * c->caution > tolerance(c) && fixed > FLOOR_SHARE * now->error)
        return give_up(c, END_UNRESOLVED, err);
    if (c->rounds >= MAX_ROUNDS || history_diverges(&c->history, HISTORY_ROUNDS - 1))
        return give_up(c, END_NO_HEADWAY, err);
    return GPUQ_OK;
}

static struct refinement next_refinement(const struct cubature *c)
{
    const struct assessment *now = &c->now;
    double aim = tolerance(c) / (now->error <= tolerance(c) ? c->caution : 1);
    struct error_budget budget = {.allowed = fmax(aim - fixed_error(c), aim / 16)};
    if (!auditor_has_more_to_do(&c->auditor, now) && c->run.integral->summand_count == 0) {
        /* The value may yet shrink, and the tolerance with it. */
        double least = goal_tolerance(c->run.goal, fmax(0, fabs(now->value) - now->error));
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
        *fits = c->run.estimate.evaluations + proposal.evaluations <= limit;
        if (*fits && (i == 0 || proposal.fresh > 0))
            return regions_accept(c->regions, err);
        refinement.threshold *= 4;
        refinement.target *= 8;
    }
    *fits = false;
    return GPUQ_OK;
}

static gpuq_status run_rounds(struct run *run, uint64_t limit, gpuq_error *err)
{
    struct cubature *c = (struct cubature *)run;
    bool is_final = limit >= run->budget;
    limit = is_final ? run->budget : limit;
    while (!c->run.estimate.ending) {
        /* The first round always runs, unless a race has another method to turn to. */
        bool fits = c->setup.first.evaluations <= limit ||
                    (is_final && run->goal->method == GPUQ_METHOD_CUBATURE);
        if (c->regions) {
            TRY(refine(c, limit, is_final, &fits, err));
        } else if (fits) {
            TRY(regions_create(c->run.job, &c->setup.analysis->box, &c->setup.rules, &c->regions,
                               err));
            TRY(restart(c, err));
        }
        if (!fits && is_final && c->regions)
            return give_up(c, END_OUT_OF_EVALUATIONS, err);
        if (!fits)
            break;
        TRY(evaluate(c, err));
        if (!c->run.estimate.ending)
            TRY(judge(c, err));
    }
    return GPUQ_OK;
}

static double forecast(const struct run *run)
{
    const struct cubature *c = (const struct cubature *)run;
    if (run->estimate.ending || c->setup.first.is_coarsened)
        return INFINITY;
    double after_next_round = (double)(run->estimate.evaluations + c->next_round_evaluations);
    /* No other method can do better with an integral that diverges. */
    if (history_diverges(&c->history, SUSPECTED_DIVERGENCE_ROUNDS))
        return after_next_round;
    /* Finds keep the history too short to tell, and raise the error without making it hopeless. */
    double overall = fmin(history_forecast(&c->whole_history, tolerance(c)), (double)run->budget);
    return fmax(fmax(after_next_round, overall), history_forecast(&c->history, tolerance(c)));
}

static gpuq_status open_cubature(struct run *run, gpuq_error *err)
{
    struct cubature *c = (struct cubature *)run;
    unsigned dims = run->integral->dims;
    if (dims < 2 || dims > CUBATURE_MAX_DIMS)
        return error_set(err, GPUQ_ERR_INVALID, "cubature takes 2 to %d variables, not %u",
                         CUBATURE_MAX_DIMS, dims);
    run->estimate.method = GPUQ_METHOD_CUBATURE;
    double work = pool_of(run->job)->backend == BACKEND_CUDA ? CUDA_WORK : CPU_WORK;
    /* In few variables, regions are small and their upkeep outweighs their nodes. */
    run_set_budget(run,
                   1 + work / (run->integral->cost + CUBATURE_NODE_COST + 6400 / pow(dims, 4)));
    TRY(run_survey(run, err));
    if (!run->estimate.ending)
        TRY(setup_prepare(run, &c->setup, err));
    c->next_round_evaluations = c->setup.first.evaluations;
    return GPUQ_OK;
}

static void close_cubature(struct run *run)
{
    struct cubature *c = (struct cubature *)run;
    regions_destroy(c->regions);
    setup_release(&c->setup);
}

const struct method cubature_method = {sizeof(struct cubature), open_cubature, run_rounds, forecast,
                                       close_cubature};
