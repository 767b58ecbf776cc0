/* The default method. In several variables it races cubature against sampling: whichever is
 * forecast to need less work runs next, for a few times as long as before, and is forecast anew.
 * Work is counted in evaluations, so the clock never decides. */
#include "daemon/integrate/cubature/cubature.h"
#include "daemon/integrate/sampling/sampled.h"

#include <stdio.h>

enum {
    MOST_CUBATURE_DIMS = 10,
    PILOT_SHARE = 512, /* of the budget */
    LEAST_PILOT = 1 << 15,
    OPENING_SAMPLES = 1 << 21,
    GROWTH = 4,
    SAMPLE_COST = 4, /* in nodes of a product rule, which share much of their work */
    HOPELESS = 16,   /* budgets */
    DISAGREEMENT = 2 /* times the sum of two errors */
};

/* A sampled error falls as about this power of the points. */
#define SAMPLING_RATE 0.75

struct runner {
    struct estimate estimate;
    double work_left; /* forecast, in cubature's evaluations */
    uint64_t limit;   /* of its last run */
    bool is_out;
};

struct race {
    struct job *job;
    struct integral *integral;
    const struct goal *goal;
    struct cubature *cubature;
    uint64_t budget, pilot;
    uint64_t samples; /* over all sampled runs */
    struct runner rule, sampler;
};

static uint64_t evaluations_of(const struct race *race)
{
    return race->rule.estimate.evaluations + race->samples;
}

static uint64_t at_most(double wanted, uint64_t most)
{
    return wanted < (double)most ? (uint64_t)wanted : most;
}

static gpuq_status run_cubature(struct race *race, gpuq_error *err)
{
    struct runner *rule = &race->rule;
    uint64_t spent = race->goal->max_evaluations ? race->samples : 0;
    uint64_t most = race->budget > spent ? race->budget - spent : 0;
    double wanted = fmax((double)race->pilot, GROWTH * (double)rule->limit);
    rule->limit = at_most(wanted, most);
    TRY(cubature_advance(race->cubature, rule->limit, &rule->estimate, err));
    rule->is_out = rule->limit == most || rule->estimate.outcome != GPUQ_MAX_EVALS;
    rule->work_left = cubature_forecast(race->cubature) - (double)rule->estimate.evaluations;
    return GPUQ_OK;
}

static gpuq_status run_sampling(struct race *race, gpuq_error *err)
{
    struct runner *sampler = &race->sampler;
    struct goal goal = *race->goal;
    uint64_t spent = evaluations_of(race), most = race->budget / SAMPLE_COST;
    if (goal.max_evaluations)
        most = race->budget > spent ? race->budget - spent : 1;
    double wanted = race->rule.limit > 0 ? (double)race->pilot / SAMPLE_COST : OPENING_SAMPLES;
    if (sampler->limit > 0)
        wanted = GROWTH * fmax((double)sampler->limit, sampler->work_left / SAMPLE_COST);
    sampler->limit = at_most(wanted, most);
    if (goal.max_evaluations || sampler->limit < most)
        goal.max_evaluations = sampler->limit;

    struct estimate estimate;
    TRY(sampled_integrate(race->job, race->integral, &goal, &estimate, err));
    race->samples += estimate.evaluations;
    if (estimate.outcome == GPUQ_TIMED_OUT && sampler->estimate.error < estimate.error)
        sampler->estimate.outcome = GPUQ_TIMED_OUT;
    else
        sampler->estimate = estimate;
    sampler->is_out = sampler->limit == most || estimate.outcome != GPUQ_MAX_EVALS;
    double shortfall = estimate.error / goal_tolerance(&goal, estimate.value);
    double needed = (double)estimate.evaluations * pow(fmax(shortfall, 1), 1 / SAMPLING_RATE);
    sampler->work_left = isnan(shortfall) ? INFINITY : SAMPLE_COST * needed;
    return GPUQ_OK;
}

static bool disagree(const struct estimate *a, const struct estimate *b)
{
    return fabs(a->value - b->value) > DISAGREEMENT * (a->error + b->error);
}

/* Whether one method's word ends the race. An answer that the other contradicts does not. */
static bool is_decisive(const struct runner *runner, const struct runner *other)
{
    gpuq_outcome outcome = runner->estimate.outcome;
    if (outcome == GPUQ_CONVERGED)
        return other->is_out || !disagree(&runner->estimate, &other->estimate);
    return outcome == GPUQ_TIMED_OUT || outcome == GPUQ_DIVERGENT || outcome == GPUQ_NON_FINITE ||
           outcome == GPUQ_OUT_OF_MEMORY;
}

/* NULL when the race is over. */
static const struct runner *next_runner(const struct race *race)
{
    const struct runner *rule = &race->rule, *sampler = &race->sampler;
    if (is_decisive(rule, sampler) || is_decisive(sampler, rule) ||
        (rule->is_out && sampler->is_out))
        return NULL;
    double hopeless = HOPELESS * (double)race->budget;
    if (!rule->is_out && !sampler->is_out) {
        if (fmin(rule->work_left, sampler->work_left) > hopeless)
            return rule->estimate.error < sampler->estimate.error ? rule : sampler;
        return rule->work_left <= sampler->work_left ? rule : sampler;
    }
    const struct runner *last = rule->is_out ? sampler : rule;
    bool has_hope = last->work_left <= hopeless || disagree(&rule->estimate, &sampler->estimate);
    return has_hope ? last : NULL;
}

/* A verdict on the integrand comes first, then convergence, then the smaller error. */
static bool is_better(const struct estimate *a, const struct estimate *b)
{
    bool a_rules = a->outcome == GPUQ_DIVERGENT || a->outcome == GPUQ_NON_FINITE;
    bool b_rules = b->outcome == GPUQ_DIVERGENT || b->outcome == GPUQ_NON_FINITE;
    if (a_rules || b_rules)
        return a_rules;
    if ((a->outcome == GPUQ_CONVERGED) != (b->outcome == GPUQ_CONVERGED))
        return a->outcome == GPUQ_CONVERGED;
    return isnan(b->value) || a->error <= b->error;
}

static struct estimate result_of(const struct race *race, bool timed_out)
{
    const struct estimate *rule = &race->rule.estimate, *sampled = &race->sampler.estimate;
    const struct estimate *other = is_better(rule, sampled) ? sampled : rule;
    struct estimate result = other == rule ? *sampled : *rule;
    if (other == sampled && cubature_has_missed_detail(race->cubature))
        result.error = INFINITY;
    if (disagree(rule, sampled)) {
        result.error = fabs(rule->value - sampled->value) + other->error;
        if (result.error > goal_tolerance(race->goal, result.value)) {
            result.outcome = GPUQ_MAX_EVALS;
            (void)snprintf(result.note, sizeof result.note,
                           "cubature gives %.10g but sampling gives %.10g", rule->value,
                           sampled->value);
        }
    }
    if ((timed_out || other->outcome == GPUQ_TIMED_OUT) && result.outcome == GPUQ_MAX_EVALS)
        estimate_mark_timed_out(&result);
    result.evaluations = evaluations_of(race);
    return result;
}

/* A map fitted to a narrow peak in many variables often meets a loose tolerance for less than
 * cubature's first round would cost. */
static bool sampling_opens(const struct race *race)
{
    double first_round = cubature_forecast(race->cubature);
    return race->integral->dims >= 5 && race->goal->rtol >= 1e-5 &&
           cubature_has_narrow_peak(race->cubature) && isfinite(first_round) &&
           first_round > OPENING_SAMPLES / 2.0;
}

static gpuq_status run_race(struct race *race, struct estimate *estimate, gpuq_error *err)
{
    gpuq_status status = GPUQ_OK;
    const struct runner *next = sampling_opens(race) ? &race->sampler : &race->rule;
    for (; next && status == GPUQ_OK; next = next_runner(race))
        status = next == &race->rule ? run_cubature(race, err) : run_sampling(race, err);
    *estimate = result_of(race, status == GPUQ_ERR_TIMEOUT);
    return status == GPUQ_ERR_TIMEOUT && !isnan(estimate->value) ? GPUQ_OK : status;
}

gpuq_status auto_integrate(struct job *job, struct integral *integral, const struct goal *goal,
                           struct estimate *estimate, gpuq_error *err)
{
    if (integral->dims == 1)
        return adaptive_integrate(job, integral, goal, estimate, err);
    if (integral->dims > MOST_CUBATURE_DIMS)
        return sampled_integrate(job, integral, goal, estimate, err);

    struct race race = {.job = job, .integral = integral, .goal = goal};
    race.budget = cubature_budget(job, integral, goal);
    struct goal unbounded = {0};
    uint64_t usual = cubature_budget(job, integral, &unbounded);
    race.pilot = at_most(fmax((double)usual / PILOT_SHARE, LEAST_PILOT), race.budget / GROWTH + 1);
    race.sampler.estimate =
        (struct estimate){.value = NAN, .error = INFINITY, .outcome = GPUQ_MAX_EVALS};
    race.rule.estimate = race.sampler.estimate;
    race.sampler.work_left = GROWTH * (double)race.pilot;
    TRY(cubature_create(job, integral, goal, &race.cubature, err));
    gpuq_status status = run_race(&race, estimate, err);
    cubature_destroy(race.cubature);
    return status;
}
