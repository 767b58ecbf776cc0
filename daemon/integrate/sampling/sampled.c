/* qmc, vegas and the choice between them: which designs are tried, and when to stop. */
#include "daemon/integrate/sampling/sampled.h"

#include "daemon/integrate/sampling/sampling.h"

#include <stdlib.h>

enum {
    MAX_LEAP = 3,     /* levels in one launch */
    PILOT_RATIO = 32, /* of a whole run to its pilot */
    MAX_STRATIFIED_DIMS = 12,
};

#define BEST_RATE 1.5 /* the error falls no faster than n^-this, for long */
#define USUAL_RATE 0.8

struct contest {
    struct design even, mapped, stratified, paired;
    struct channels channels, mirrored_channels;
    struct sobol *cells, *pairs;
};

static int highest_level(const struct sampling *s, const struct design *design)
{
    return design_level_within(design, design_points(design, design->level) +
                                           sampling_points_left(s, design->channels));
}

/* Adds levels up to `last`, or until the job is over or the budget spent. */
static gpuq_status advance(struct sampling *s, struct design *design, int last, gpuq_error *err)
{
    last = (int)fmin(last, highest_level(s, design));
    while (!sampling_is_over(s) && design->level < last && last >= design_least_level(design)) {
        double level =
            design->level + fmax(1, fmin(ceil(log2(design->shortfall) / BEST_RATE), MAX_LEAP));
        if (design->level == NO_LEVEL) {
            double points = fmin(ldexp(1, s->tuning.first_size), s->budget / 64);
            int filled = design_least_level(design) + (int)fmin(s->tuning.lane_bits + 3, 8);
            level = fmax(design_level_within(design, points), filled);
        }
        double spent = (double)s->estimate->evaluations;
        s->expected_evaluations =
            spent + fmin(2 * design_need(design), sampling_points_left(s, design->channels));
        TRY(design_draw(s, design, (int)fmin(level, last), (struct draw_options){0}, err));
        sampling_assess(s, design);
    }
    return GPUQ_OK;
}

static double outlook(const struct sampling *s, const struct design *design)
{
    return fmin(design_need(design), sampling_points_left(s, design->channels));
}

/* Goes on for a small part of what the whole run would take, or to its end if that is cheap. */
static gpuq_status pilot(struct sampling *s, struct design *design, gpuq_error *err)
{
    double cheap = ldexp(1, s->tuning.cheap_size);
    for (int before = NO_LEVEL - 1; !sampling_is_over(s) && design->level > before;) {
        before = design->level;
        double points = outlook(s, design) / PILOT_RATIO;
        if (before == NO_LEVEL)
            points = fmin(points, ldexp(1, s->tuning.first_size));
        else if (design_need(design) < cheap)
            points = fmin(2 * cheap, sampling_points_left(s, design->channels) / 4);
        int level = design_level_within(design, points);
        if (before != NO_LEVEL && level > before + MAX_LEAP)
            level = before + MAX_LEAP;
        TRY(advance(s, design, level, err));
    }
    return GPUQ_OK;
}

/* The log of the work that it would take to reach a given error. */
static double log_work(const struct sampling *s, const struct design *design)
{
    if (design->level == NO_LEVEL)
        return INFINITY;
    return log(design_points(design, design->level) * sampling_point_cost(s, design->channels)) +
           (log(design->error) + design->power * M_LN2) / USUAL_RATE;
}

/* Gives the challenger as many points as the leader has had, and keeps the better. */
static gpuq_status challenge(struct sampling *s, struct design **leader, struct design *challenger,
                             gpuq_error *err)
{
    double points = design_points(*leader, (*leader)->level);
    TRY(advance(s, challenger, design_level_within(challenger, 1.5 * points), err));
    if (log_work(s, challenger) <= log_work(s, *leader))
        *leader = challenger;
    return GPUQ_OK;
}

static gpuq_status try_strata(struct sampling *s, struct contest *contest, struct design **leader,
                              gpuq_error *err)
{
    if ((*leader)->stratum_count > 1 || s->box->dims > MAX_STRATIFIED_DIMS)
        return GPUQ_OK;
    TRY(pilot(s, *leader, err));
    if (sampling_is_over(s) ||
        design_points(*leader, (*leader)->level) < ldexp(1, STRATA_SURVEY_SIZE))
        return GPUQ_OK;
    double gain = 1;
    TRY(sobol_create(s->box->dims, SOBOL_MAX_CELL_BITS, s->goal->seed, &contest->cells, err));
    TRY(strata_measure(s, *leader, contest->cells, &contest->stratified, &gain, err));
    return gain > 1.5 ? challenge(s, leader, &contest->stratified, err) : GPUQ_OK;
}

/* Ends the job if mirrored pairs of points cancel, and otherwise leaves no trace in its estimate.
 */
static gpuq_status try_mirror(struct sampling *s, struct contest *contest, gpuq_error *err)
{
    bool flips[SOBOL_MAX_DIMS], is_found = false;
    if (!s->has_jumps && !s->goal->points)
        TRY(mirror_find(s, flips, &is_found, err));
    if (!is_found)
        return GPUQ_OK;
    TRY(sobol_create(s->box->dims, 0, s->goal->seed, &contest->pairs, err));
    sobol_add_mirror(contest->pairs, flips);
    struct channels *channels = s->box->is_infinite ? &contest->mirrored_channels : NULL;
    if (channels)
        TRY(channels_fit_mirrored(s, channels, flips, err));
    struct design *design = &contest->paired;
    design_begin(s, design, s->estimate->method, channels);
    design->sobol = contest->pairs;
    design->least_points = 0;
    int level = design_level_within(design, fmin(ldexp(4, s->tuning.first_size), s->budget / 4));
    if (level < 4)
        return GPUQ_OK;
    TRY(design_draw(s, design, level, (struct draw_options){0}, err));
    if (design->reading.unseen == 0)
        sampling_assess(s, design);
    return GPUQ_OK;
}

static gpuq_status adapt(struct sampling *s, struct contest *contest, gpuq_method method,
                         gpuq_error *err)
{
    TRY(channels_fit(s, &contest->channels, err));
    return channels_train(s, &contest->channels, method, &contest->mapped, err);
}

static gpuq_status choose_design(struct sampling *s, struct contest *contest, gpuq_method method,
                                 struct design **chosen, gpuq_error *err)
{
    if (method == GPUQ_METHOD_VEGAS || isinf(sampling_least_even_points(s))) {
        *chosen = &contest->mapped;
        TRY(adapt(s, contest, method == GPUQ_METHOD_QMC ? method : GPUQ_METHOD_VEGAS, err));
    } else {
        *chosen = &contest->even;
        design_begin(s, *chosen, GPUQ_METHOD_QMC, NULL);
    }
    if (method == GPUQ_METHOD_QMC || s->goal->points)
        return GPUQ_OK;
    if (*chosen == &contest->even) {
        TRY(pilot(s, *chosen, err));
        if (sampling_is_over(s))
            return GPUQ_OK;
        TRY(adapt(s, contest, GPUQ_METHOD_VEGAS, err));
        TRY(challenge(s, chosen, &contest->mapped, err));
    }
    return try_strata(s, contest, chosen, err);
}

static gpuq_status run(struct sampling *s, struct contest *contest, gpuq_method method,
                       gpuq_error *err)
{
    struct design *design = NULL;

    TRY(try_mirror(s, contest, err));
    if (sampling_is_over(s))
        return GPUQ_OK;
    TRY(choose_design(s, contest, method, &design, err));
    if (!s->goal->points) {
        TRY(advance(s, design, MAX_LEVEL, err));
    } else if (!sampling_is_over(s)) {
        int level = design_level_within(design, 2 * (double)s->goal->points - 1);
        level = (int)fmax(fmin(level, highest_level(s, design)), design_least_level(design));
        s->expected_evaluations = (double)s->estimate->evaluations + design_points(design, level);
        TRY(design_draw(s, design, level, (struct draw_options){0}, err));
        sampling_assess(s, design);
    }
    if (!sampling_is_over(s))
        sampling_give_up(s, design);
    return GPUQ_OK;
}

static gpuq_status integrate(struct job *job, struct integral *integral, const struct goal *goal,
                             gpuq_method method, struct estimate *estimate, gpuq_error *err)
{
    *estimate = (struct estimate){.value = NAN, .error = INFINITY};
    estimate->method = method == GPUQ_METHOD_AUTO ? GPUQ_METHOD_QMC : method;
    struct contest *contest = calloc(1, sizeof *contest);
    if (!contest)
        return error_no_memory(err, "sampling");
    struct sampling s = {.job = job, .integral = integral, .goal = goal, .estimate = estimate};
    gpuq_status status = sampling_open(&s, integral, err);
    if (status == GPUQ_OK)
        sampling_settle_without_points(&s);
    if (status == GPUQ_OK && !sampling_is_over(&s))
        status = run(&s, contest, method, err);
    if (status == GPUQ_ERR_TIMEOUT && s.leader) {
        sampling_end(&s, GPUQ_TIMED_OUT, "the time ran out");
        status = GPUQ_OK;
    }
    sampling_close(&s);
    channels_free(&contest->channels);
    channels_free(&contest->mirrored_channels);
    free(contest->cells);
    free(contest->pairs);
    free(contest);
    return status;
}

gpuq_status qmc_integrate(struct job *job, struct integral *integral, const struct goal *goal,
                          struct estimate *estimate, gpuq_error *err)
{
    return integrate(job, integral, goal, GPUQ_METHOD_QMC, estimate, err);
}

gpuq_status vegas_integrate(struct job *job, struct integral *integral, const struct goal *goal,
                            struct estimate *estimate, gpuq_error *err)
{
    return integrate(job, integral, goal, GPUQ_METHOD_VEGAS, estimate, err);
}

gpuq_status sampled_integrate(struct job *job, struct integral *integral, const struct goal *goal,
                              struct estimate *estimate, gpuq_error *err)
{
    return integrate(job, integral, goal, GPUQ_METHOD_AUTO, estimate, err);
}
