/* `auto` in a few variables races cubature against sampling: whichever is forecast to need less
 * work goes on, for a few times as long as before, and is forecast anew. Work is counted in
 * evaluations, so the clock never decides. A product of separate integrals that the first runs do
 * not settle is integrated factor by factor. */
#include "daemon/integrate/separate.h"

#include <stdio.h>

enum {
    PILOT_SHARE = 512, /* of the budget */
    LEAST_PILOT = 1 << 15,
    LEAST_SAMPLES = 128,
    OPENING_SAMPLES = 1 << 21,
    GROWTH = 4,
    SAMPLE_COST = 4, /* in nodes of a product rule, which share much of their work */
    HOPELESS = 16,   /* budgets; tuned */
    DISAGREEMENT = 2 /* times the sum of two errors; tuned */
};

struct runner {
    struct run *run; /* NULL until it is needed */
    struct estimate estimate;
    double work_left; /* forecast, in cubature's evaluations */
    uint64_t limit;   /* of its last advance */
    bool is_out;
};

struct race {
    struct run run;
    uint64_t pilot;
    struct runner rule, sampler;
    struct estimate product; /* of the factors */
    bool has_tried_factors;
};

static uint64_t at_most(double wanted, uint64_t most)
{
    return wanted < (double)most ? (uint64_t)wanted : most;
}

/* A budget that the user gave is for both together. */
static gpuq_status advance_runner(struct race *race, struct runner *runner, uint64_t limit,
                                  gpuq_error *err)
{
    struct run *run = runner->run;
    uint64_t spent = (runner == &race->rule ? &race->sampler : &race->rule)->estimate.evaluations +
                     race->product.evaluations;
    if (race->run.goal->max_evaluations)
        run->budget = race->run.budget > spent ? race->run.budget - spent : 0;
    runner->limit = limit;
    gpuq_status status = run_advance(run, limit, err);
    runner->estimate = run->estimate;
    runner->is_out =
        limit >= run->budget || (run->estimate.ending && run->estimate.outcome != GPUQ_MAX_EVALS);
    runner->work_left = (run->method->forecast(run) - (double)run->estimate.evaluations) *
                        (runner == &race->rule ? 1 : SAMPLE_COST);
    return status;
}

static gpuq_status advance_rule(struct race *race, gpuq_error *err)
{
    double wanted = fmax((double)race->pilot, GROWTH * (double)race->rule.limit);
    return advance_runner(race, &race->rule, at_most(wanted, UINT64_MAX), err);
}

/* Training takes a share of what it is offered, so sampling is offered all that it may need. */
static gpuq_status advance_sampler(struct race *race, gpuq_error *err)
{
    struct runner *sampler = &race->sampler;
    double wanted = GROWTH * fmax((double)sampler->limit, sampler->work_left / SAMPLE_COST);
    if (!sampler->run) {
        TRY(run_open(&sampling_method, &race->run, &sampler->run, err));
        wanted = race->rule.limit > 0 ? fmax((double)race->pilot / SAMPLE_COST, LEAST_SAMPLES)
                                      : fmin(OPENING_SAMPLES, (double)race->run.budget / 2);
    }
    return advance_runner(race, sampler, at_most(wanted, UINT64_MAX), err);
}

static bool disagree(const struct estimate *a, const struct estimate *b)
{
    return fabs(a->value - b->value) > DISAGREEMENT * (a->error + b->error);
}

/* Whether one method's word ends the race. An answer that the other contradicts does not. */
static bool is_decisive(const struct runner *runner, const struct runner *other)
{
    if (runner->estimate.ending == END_CONVERGED)
        return other->is_out || !disagree(&runner->estimate, &other->estimate);
    return estimate_rules_out_value(&runner->estimate);
}

/* NULL when the race is over. */
static const struct runner *next_runner(const struct race *race)
{
    const struct runner *rule = &race->rule, *sampler = &race->sampler;
    if (is_decisive(rule, sampler) || is_decisive(sampler, rule) ||
        (rule->is_out && sampler->is_out))
        return NULL;
    double hopeless = HOPELESS * (double)race->run.budget;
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
    if (estimate_rules_out_value(a) || estimate_rules_out_value(b))
        return estimate_rules_out_value(a);
    if ((a->ending == END_CONVERGED) != (b->ending == END_CONVERGED))
        return a->ending == END_CONVERGED;
    return isnan(b->value) || a->error <= b->error;
}

static void choose_result(struct race *race)
{
    const struct estimate *rule = &race->rule.estimate, *sampled = &race->sampler.estimate;
    const struct estimate *other = is_better(rule, sampled) ? sampled : rule;
    struct estimate *result = &race->run.estimate;
    *result = other == rule ? *sampled : *rule;
    const struct run *winner = other == rule ? race->sampler.run : race->rule.run;
    double gap = disagree(rule, sampled) ? fabs(rule->value - sampled->value) + other->error : 0;
    for (unsigned i = 0; winner && i < race->run.integral->summand_count; i++)
        race->run.summands[i] =
            (struct summand_estimate){winner->summands[i].value, winner->summands[i].error + gap};
    uint64_t evaluations = rule->evaluations + sampled->evaluations + race->product.evaluations;
    if (race->product.ending)
        *result = race->product;
    result->evaluations = evaluations;
    if (!race->product.ending && !estimate_rules_out_value(result) && disagree(rule, sampled)) {
        result->error = gap;
        if (result->error > goal_tolerance(race->run.goal, result->value)) {
            estimate_overrule(result, END_DISAGREEMENT);
            (void)snprintf(result->note, sizeof result->note,
                           "cubature gives %.10g but sampling gives %.10g", rule->value,
                           sampled->value);
        }
    }
    run_end(&race->run, END_OUT_OF_EVALUATIONS, NULL);
}

/* A map fitted to a narrow peak often meets the tolerance for less than cubature's first round
 * would cost. docs/integration-cubature.md has the measurements. */
static bool sampling_opens(const struct race *race)
{
    const struct survey *survey = race->run.analysis->survey;
    double first_round = cubature_method.forecast(race->rule.run);
    return survey->peak_count > 0 && survey->peaks[0].is_narrow && isfinite(first_round) &&
           first_round > OPENING_SAMPLES / 2.0;
}

/* Once the race has been lost, or has taken more than a pilot's work. */
static gpuq_status try_factors(struct race *race, gpuq_error *err)
{
    uint64_t spent = race->rule.estimate.evaluations + race->sampler.estimate.evaluations;
    const struct estimate *rule = &race->rule.estimate, *sampled = &race->sampler.estimate;
    bool is_won = (rule->ending == END_CONVERGED || sampled->ending == END_CONVERGED) &&
                  !disagree(rule, sampled);
    bool is_due =
        !next_runner(race) || race->rule.is_out || race->rule.limit > 0 || spent >= race->pilot / 2;
    if (race->has_tried_factors || is_won || !is_due || race->run.integral->summand_count > 0)
        return GPUQ_OK;
    race->has_tried_factors = true;
    return separate_factors(&race->run, spent, &race->product, err);
}

static gpuq_status run_race(struct run *run, uint64_t limit, gpuq_error *err)
{
    (void)limit;
    struct race *race = (struct race *)run;
    gpuq_status status = GPUQ_OK;
    const struct runner *next = sampling_opens(race) ? &race->sampler : &race->rule;
    for (; next && status == GPUQ_OK && !race->product.ending; next = next_runner(race)) {
        status = next == &race->rule ? advance_rule(race, err) : advance_sampler(race, err);
        if (status == GPUQ_OK)
            status = try_factors(race, err);
    }
    choose_result(race);
    return status;
}

static gpuq_status open_race(struct run *run, gpuq_error *err)
{
    struct race *race = (struct race *)run;
    TRY(run_open(&cubature_method, run, &race->rule.run, err));
    race->rule.estimate = race->rule.run->estimate;
    run->budget = race->rule.run->budget;
    double pilot = fmax((double)race->rule.run->usual_budget / PILOT_SHARE, LEAST_PILOT);
    race->pilot = at_most(pilot, run->budget / GROWTH + 1);
    race->sampler =
        (struct runner){.estimate = NO_ESTIMATE, .work_left = GROWTH * (double)race->pilot};
    return GPUQ_OK;
}

static void close_race(struct run *run)
{
    run_close(((struct race *)run)->rule.run);
    run_close(((struct race *)run)->sampler.run);
}

const struct method race_method = {sizeof(struct race), .open = open_race, .advance = run_race,
                                   .close = close_race};
