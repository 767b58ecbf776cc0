#include "daemon/integrate/sampling/sampling.h"

/* For each axis, in additions. */
enum {
    EVEN_COST = 4,
    MAP_COST = 40,
    SHARE_COST = 4,
    MEMORY_COST = 100,
    ROTATION_COST = 150,
    SUM_COST = 10,
};

double sampling_point_cost(const struct sampling *s, const struct channels *channels)
{
    unsigned axis_cost = channels ? MAP_COST + SHARE_COST * (channels->count - 1) : EVEN_COST;
    if (s->box->dims > SAMPLING_REGISTER_DIMS && pool_of(s->run.job)->backend == BACKEND_CUDA)
        axis_cost += MEMORY_COST;
    if (channels && channels->shear)
        axis_cost += s->box->dims;
    return s->run.integral->cost + SUM_COST + axis_cost * s->box->dims;
}

double design_point_cost(const struct sampling *s, const struct design *design)
{
    return sampling_point_cost(s, design->channels) +
           (design->rotation ? ROTATION_COST * s->box->dims : 0);
}

double sampling_points_left(const struct sampling *s, const struct channels *channels)
{
    double budget = (double)s->run.budget;
    if (!s->run.goal->max_evaluations && !s->run.goal->points)
        budget *= sampling_point_cost(s, NULL) / sampling_point_cost(s, channels);
    return fmin(budget, s->limit) - (double)s->run.estimate.evaluations;
}

/* Near the log of the integral's size, so that neither values nor their squares leave the range. */
static int choose_power(const struct sampling *s, const struct channels *channels)
{
    double power = -INFINITY;
    for (unsigned c = 0; channels && c < channels->count; c++)
        power = fmax(power, channels->value_powers[c]);
    if (!channels) {
        power = s->survey->peak_count ? s->survey->peaks[0].log_height / M_LN2 : 0;
        for (unsigned k = 0; k < s->box->dims; k++)
            power += log2(side_length(s->box->sides[k]));
    }
    return (int)fmax(-4000, fmin(power, 4000));
}

void design_begin(struct sampling *s, struct design *design, gpuq_method method,
                  const struct channels *channels)
{
    *design = (struct design){
        .method = method,
        .sobol = s->sobol,
        .channels = channels,
        .stratum_count = channels ? channels->count : 1,
        .power = choose_power(s, channels),
        .stream = s->streams++,
        .least_points = channels ? channels->least_points : sampling_least_even_points(s),
        .level = NO_LEVEL,
        .summand_tallies = design->summand_tallies,
        .shortfall = INFINITY,
    };
    for (unsigned i = 0; i < design->stratum_count; i++)
        design->strata[i].channel = i;
}

double design_points(const struct design *design, int level)
{
    double points = 0;
    for (unsigned i = 0; i < design->stratum_count; i++)
        points += (double)SAMPLING_REPLICATES / (1 << design->strata[i].lag);
    return level == NO_LEVEL ? 0 : ldexp(points, level);
}

int design_level_within(const struct design *design, double points)
{
    double ratio = points / design_points(design, 0);
    return ratio < 1 ? NO_LEVEL : ratio > 0x1p60 ? MAX_LEVEL : (int)fmin(ilogb(ratio), MAX_LEVEL);
}

int design_least_level(const struct design *design)
{
    int most = 0;
    for (unsigned i = 0; i < design->stratum_count; i++)
        most = design->strata[i].lag > most ? design->strata[i].lag : most;
    return most;
}

/* Returns the whole bound. What may lie unseen is judged by the size of the whole integrand. */
static double read_tally(const struct sampling *s, const struct design *design,
                         const struct replicate_sums *tally, struct reading *reading)
{
    /* A narrow channel's share leaves a hole in a wide one's, which is as good as a jump. */
    bool may_jump = s->has_jumps || (design->channels && design->channels->count > 1);
    *reading = tally_read(tally, design->level, (struct hazards){may_jump, s->has_pole});
    double points = design_points(design, design->level), size = design->reading.size;
    if (design->channels)
        reading->unseen +=
            size * channels_hidden_share(design->channels, points / design->channels->count);
    if (points < design->least_points)
        reading->unseen = INFINITY;
    for (unsigned c = 0; design->channels && c < design->channels->count; c++)
        reading->rounding += design->channels->unresolved_shares[c] * size;
    /* No sliver has gone unseen if every replicate cancels to rounding (0.25 is tuned). */
    if (!may_jump && (reading->tail_power < 0.25 || !s->has_pole) && isfinite(reading->unseen) &&
        fabs(reading->value) + reading->scatter < reading->rounding)
        reading->unseen = 0;
    design_add_unseen(design, reading);
    reading->rounding += integral_relative_rounding(s->run.integral) * size +
                         ldexp(s->run.analysis->lost_mass, -design->power);
    return hypot(reading->scatter, reading->unseen) + reading->rounding + design->lost_share * size;
}

static double read_summands(const struct sampling *s, struct design *design)
{
    unsigned count = s->run.integral->summand_count;
    for (unsigned i = 0; i < count; i++) {
        struct reading reading;
        double error = read_tally(s, design, &design->summand_tallies[i], &reading);
        design->summands[i] = (struct summand_estimate){
            s->box->sign * ldexp(reading.value, design->power), ldexp(error, design->power)};
    }
    return summands_judge(s->run.goal->summands, design->summands, count).shortfall;
}

void design_read(const struct sampling *s, struct design *design)
{
    const struct reading *reading = &design->reading;
    design->error = read_tally(s, design, &design->tally, &design->reading);
    double tolerance = fmax(ldexp(s->run.goal->atol, -design->power),
                            fmax(s->run.goal->rtol, 0) * fabs(reading->value));
    double shortfall =
        s->run.integral->summand_count > 0 ? read_summands(s, design) : design->error / tolerance;
    design->shortfall = design->error < INFINITY ? shortfall : INFINITY;
}

void design_offer(struct sampling *s, const struct design *design)
{
    struct estimate *estimate = &s->run.estimate;
    double error = ldexp(design->error, design->power);
    if (sampling_is_over(s) ||
        (s->leader != design && !isnan(estimate->value) && error >= estimate->error))
        return;
    s->leader = design;
    estimate->value = s->box->sign * ldexp(design->reading.value, design->power);
    estimate->error = error;
    estimate->method = design->method;
    for (unsigned i = 0; i < s->run.integral->summand_count; i++)
        s->run.summands[i] = design->summands[i];
}

double design_need(const struct design *design)
{
    double points = design_points(design, design->level);
    return points == 0                     ? INFINITY
           : points < design->least_points ? 4 * design->least_points
                                           : points * design->shortfall;
}
