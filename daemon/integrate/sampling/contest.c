/* qmc, vegas and the choice between them: which designs are tried, and when to stop. */
#include "daemon/integrate/sampling/sampling.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_LEAP = 3,     /* levels in one launch */
    PILOT_RATIO = 32, /* of a whole run to its pilot */
    MAX_STRATIFIED_DIMS = 12,
};

#define BEST_RATE 1.5 /* the error falls no faster than n^-this, for long */
#define USUAL_RATE 0.8
#define CAUTIOUS_RATE 0.75

/* A design that has no strata has not begun. All keep their points from one advance to the next. */
struct contest {
    struct sampling sampling;
    struct design even, rotated, mapped, stratified, paired;
    double *rotation;
    bool has_sought_rotation;
    double strata_gain;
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
            double points = fmin(ldexp(1, s->tuning.first_size), s->limit / 64);
            int filled = design_least_level(design) + (int)fmin(s->tuning.lane_bits + 3, 8);
            level = fmax(design_level_within(design, points), filled);
        }
        double spent = (double)s->run.estimate.evaluations;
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
    return log(design_points(design, design->level) * design_point_cost(s, design)) +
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
    struct design *stratified = &contest->stratified;
    if (stratified->stratum_count == 0 || stratified->channels != (*leader)->channels) {
        double points = fmin(design_points(*leader, (*leader)->level),
                             sampling_points_left(s, (*leader)->channels) / 4);
        if (sampling_is_over(s) || points < ldexp(1, STRATA_SURVEY_SIZE))
            return GPUQ_OK;
        if (!contest->cells)
            TRY(sobol_create(s->box->dims, SOBOL_MAX_CELL_BITS, s->run.goal->seed,
                             &s->run.integral->graph->pacer, &contest->cells, err));
        s->leader = s->leader == stratified ? NULL : s->leader;
        TRY(strata_measure(s, *leader, contest->cells, stratified, &contest->strata_gain, err));
    }
    return contest->strata_gain > 1.5 ? challenge(s, leader, stratified, err) : GPUQ_OK;
}

/* Ends the job if mirrored pairs of points cancel, and otherwise leaves no trace in its estimate.
 */
static gpuq_status try_mirror(struct sampling *s, struct contest *contest, gpuq_error *err)
{
    bool flips[MAX_DIMS];
    if (s->has_jumps || s->run.goal->points || s->run.integral->summand_count > 0 ||
        !mirror_find(s, flips))
        return GPUQ_OK;
    TRY(sobol_create(s->box->dims, 0, s->run.goal->seed, &s->run.integral->graph->pacer,
                     &contest->pairs, err));
    sobol_add_mirror(contest->pairs, flips);
    struct channels *channels = s->box->is_infinite ? &contest->mirrored_channels : NULL;
    if (channels)
        TRY(channels_fit_mirrored(s, channels, flips, err));
    struct design *design = &contest->paired;
    design_begin(s, design, s->run.estimate.method, channels);
    design->sobol = contest->pairs;
    design->least_points = 0;
    int level = design_level_within(design, fmin(ldexp(4, s->tuning.first_size), s->limit / 4));
    if (level < 4)
        return GPUQ_OK;
    TRY(design_draw(s, design, level, (struct draw_options){0}, err));
    if (design->reading.unseen == 0)
        sampling_assess(s, design);
    return GPUQ_OK;
}

/* New maps cost the points that were drawn through the old, so they wait until those are few. */
static gpuq_status adapt(struct sampling *s, struct contest *contest, gpuq_method method,
                         gpuq_error *err)
{
    struct channels *channels = &contest->channels;
    if (channels->count == 0)
        TRY(channels_fit(s, channels, err));
    else if (!channels->is_half_trained ||
             sampling_points_left(s, channels) < 2 * (double)s->run.estimate.evaluations)
        return GPUQ_OK;
    if (s->leader && s->leader->channels == channels)
        s->leader = NULL;
    if (contest->stratified.channels == channels)
        contest->stratified.stratum_count = 0;
    return channels_train(s, channels, method, &contest->mapped, err);
}

/* Its points are as even as the leader's, so what they may miss is the same. */
static gpuq_status try_rotation(struct sampling *s, struct contest *contest, struct design **leader,
                                gpuq_error *err)
{
    if (!contest->has_sought_rotation)
        TRY(rotation_find(s->box, &contest->rotation, err));
    contest->has_sought_rotation = true;
    if (!contest->rotation)
        return GPUQ_OK;
    const struct design *even = *leader;
    struct design *rotated = &contest->rotated;
    TRY(advance(s, *leader, design_level_within(even, ldexp(1, s->tuning.first_size + 2)), err));
    if (sampling_is_over(s) || even->level == NO_LEVEL)
        return GPUQ_OK;
    if (rotated->stratum_count == 0) {
        design_begin(s, rotated, GPUQ_METHOD_QMC, NULL);
        rotated->rotation = contest->rotation;
        rotated->is_inspected = even->is_inspected;
        memcpy(rotated->thin_mass, even->thin_mass, sizeof even->thin_mass);
        memcpy(rotated->cancellation, even->cancellation, sizeof even->cancellation);
    }
    TRY(advance(s, rotated, even->level, err));
    /* So few points are bounded mostly by what they may have missed, which soon falls away. */
    double cost_ratio = design_point_cost(s, rotated) / design_point_cost(s, even);
    if (rotated->level >= even->level &&
        rotated->reading.scatter * cost_ratio < even->reading.scatter)
        *leader = rotated;
    return GPUQ_OK;
}

static gpuq_status choose_design(struct sampling *s, struct contest *contest,
                                 struct design **chosen, gpuq_error *err)
{
    gpuq_method method = s->run.goal->method;
    if (method == GPUQ_METHOD_VEGAS || isinf(sampling_least_even_points(s))) {
        *chosen = &contest->mapped;
        TRY(adapt(s, contest, method == GPUQ_METHOD_QMC ? method : GPUQ_METHOD_VEGAS, err));
    } else {
        *chosen = &contest->even;
        if (contest->even.stratum_count == 0)
            design_begin(s, *chosen, GPUQ_METHOD_QMC, NULL);
        if (!s->run.goal->points)
            TRY(try_rotation(s, contest, chosen, err));
    }
    if (method == GPUQ_METHOD_QMC || s->run.goal->points || (*chosen)->rotation)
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

static gpuq_status run_contest(struct run *run, uint64_t limit, gpuq_error *err)
{
    struct contest *contest = (struct contest *)run;
    struct sampling *s = &contest->sampling;
    struct design *design = NULL;
    s->limit = fmin((double)limit, (double)run->budget);
    if (s->limit < LEAST_POINTS) {
        if (limit >= run->budget)
            run_end(run, END_OUT_OF_EVALUATIONS, NULL);
        return GPUQ_OK;
    }
    if (s->streams == 0)
        TRY(try_mirror(s, contest, err));
    if (sampling_is_over(s))
        return GPUQ_OK;
    TRY(choose_design(s, contest, &design, err));
    if (!s->run.goal->points) {
        TRY(advance(s, design, MAX_LEVEL, err));
    } else if (!sampling_is_over(s)) {
        int level = design_level_within(design, 2 * (double)s->run.goal->points - 1);
        level = (int)fmax(fmin(level, highest_level(s, design)), design_least_level(design));
        s->expected_evaluations =
            (double)s->run.estimate.evaluations + design_points(design, level);
        TRY(design_draw(s, design, level, (struct draw_options){0}, err));
        sampling_assess(s, design);
    }
    sampling_give_up(s, design, limit >= run->budget);
    return GPUQ_OK;
}

static double forecast(const struct run *run)
{
    const struct estimate *now = &run->estimate;
    double shortfall = run_shortfall(run);
    if (now->ending || !(shortfall < INFINITY))
        return INFINITY;
    return (double)now->evaluations * pow(fmax(shortfall, 1), 1 / CAUTIOUS_RATE);
}

static gpuq_status open_contest(struct run *run, gpuq_error *err)
{
    if (run->goal->method == GPUQ_METHOD_AUTO)
        run->estimate.method = GPUQ_METHOD_QMC;
    return sampling_open((struct sampling *)run, err);
}

static void close_contest(struct run *run)
{
    struct contest *contest = (struct contest *)run;
    sampling_close(&contest->sampling);
    free(contest->even.summand_tallies);
    free(contest->mapped.summand_tallies);
    free(contest->stratified.summand_tallies);
    channels_free(&contest->channels);
    channels_free(&contest->mirrored_channels);
    free(contest->rotated.summand_tallies);
    free(contest->rotation);
    free(contest->cells);
    free(contest->pairs);
}

/* For `auto` it is the better of qmc and vegas, by a pilot run. The estimate says which. */
const struct method sampling_method = {sizeof(struct contest), open_contest, run_contest, forecast,
                                       close_contest};
