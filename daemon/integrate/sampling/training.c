/* Adapting the maps (Lepage, 1978 and 2021). The variance is least when, along each axis, the mean
 * square of the weighted integrand is level. So each round multiplies a bin's density by the root
 * of its mean square, as far as that stands out from noise. */
#include "daemon/device/exact_sum.h"
#include "daemon/integrate/sampling/map.h"
#include "daemon/integrate/sampling/sampling.h"

#include <string.h>

enum {
    BINS = 2 * MAP_BINS,
    MAX_ROUNDS = 40,
    MAX_ROUND_SIZE = 24, /* in bits, so that a histogram's words cannot overflow */
};

/* A bin is drawn towards no change as if by this many points. That leaves each part of the axis a
 * few points, however empty it has seemed. */
#define PRIOR_POINTS 4.
#define HEAVY_TAIL 0.3
#define TRAINING_SHARE 0.25 /* of the budget */

struct training_round {
    int level;
    double cap; /* in units of 2^power */
    int power;
    double effective_points; /* as many of equal weight would be as noisy */
    double improvement;      /* the fall in relative variance that the new maps promise */
};

static double smoothed(const double *values, unsigned bin)
{
    return (values[bin > 0 ? bin - 1 : bin] + 2 * values[bin] +
            values[bin + 1 < BINS ? bin + 1 : bin]) /
           4;
}

/* `noise` is a bin's variance over its mean. Returns the improvement. */
static double adapt_axis(struct axis_map *map, struct interval side, const u64 *histogram,
                         double points_per_unit, double points, double noise)
{
    double seen[BINS], expected[BINS], chi_square = 0, chance = 0;
    for (unsigned bin = 0; bin < BINS; bin++) {
        seen[bin] = (double)histogram[map_bin_word(bin)] * points_per_unit;
        expected[bin] = map_bin_share(bin) * points;
        double excess = seen[bin] - expected[bin];
        chi_square += excess * excess / (expected[bin] + PRIOR_POINTS);
        chance += noise * expected[bin] / (expected[bin] + PRIOR_POINTS);
    }
    if (!(chi_square > chance + 1e-6))
        return 0;

    /* James and Stein's shrinkage. */
    double trust = 1 - chance / chi_square, factors[BINS], mean = 0, square = 0;
    for (unsigned bin = 0; bin < BINS; bin++) {
        double ratio =
            (smoothed(seen, bin) + PRIOR_POINTS) / (smoothed(expected, bin) + PRIOR_POINTS);
        factors[bin] = pow(ratio, trust / 2);
        mean += map_bin_share(bin) * factors[bin];
        square += map_bin_share(bin) * factors[bin] * factors[bin];
    }
    map_reweight(map, side, factors);
    return square / (mean * mean) - 1;
}

static gpuq_status adapt(const struct sampling *s, struct axis_map *maps, double points,
                         struct training_round *round, gpuq_error *err)
{
    const u64 *histograms = s->words + WORD_HISTOGRAMS;
    double units = 0;
    for (unsigned bin = 0; bin < BINS; bin++)
        units += (double)histograms[bin];
    double total = units / HISTOGRAM_UNITS;
    double squares = exact_sum_round(s->words + SUM_OF_SQUARED_AMOUNTS * EXACT_WORDS);
    round->effective_points = units > 0 ? fmin(total * total / squares, points) : 0;
    round->improvement = 0;
    for (unsigned k = 0; units > 0 && k < s->box->dims; k++) {
        sampling_pace_axis(s);
        round->improvement += adapt_axis(&maps[k], s->box->sides[k], histograms + k * BINS,
                                         round->effective_points / units, round->effective_points,
                                         1 - round->effective_points / points);
    }
    return evaluator_check(s->run.integral->evaluator, err);
}

/* Chooses the next round's size and cap. Returns whether it is worth having. */
static bool plan_next(const struct sampling *s, const struct design *design,
                      struct training_round *round)
{
    const struct reading *reading = &design->reading;
    double points = design_points(design, round->level), wanted = 128 + 16 * s->box->dims;
    bool is_starved = round->effective_points < wanted;
    if (reading->size > 0) {
        /* The cap keeps a few large values from drowning out the rest. */
        double change = is_starved ? 0.5 : round->effective_points > 4 * wanted ? 3 : 1;
        double most = 16 * fmin(reading->square / reading->size, 1e9 * reading->size);
        round->cap = fmax(8 * reading->size, fmin(change * round->cap, most));
    }
    double need = fmin(design_need(design), (double)s->run.budget);
    if (need < 4 * points && !is_starved)
        return false;
    bool is_settled = round->improvement < 0.05 && reading->tail_power < 0.4;
    bool should_grow =
        points < ldexp(1, MAX_ROUND_SIZE - 2) &&
        (is_starved || (round->improvement < 0.5 && need > (is_settled ? 64 : 16) * points));
    round->level += should_grow ? 1 + (round->effective_points < 32 || need > 512 * points) : 0;
    return should_grow || round->improvement >= 0.05;
}

/* Large values that remain lie far out along several axes at once. Training sees too few of them
 * to give them their due, so the tails get more, at a bounded cost to the bulk. */
static void thicken_tails(const struct sampling *s, struct axis_map *maps)
{
    double factors[BINS], passed = 0, power = fmin(0.4, 1 / sqrt(s->box->dims));
    for (unsigned bin = 0; bin < BINS; bin++) {
        double u = passed + map_bin_share(bin) / 2;
        factors[bin] = pow(u * (1 - u), -power);
        passed += map_bin_share(bin);
    }
    for (unsigned k = 0; k < s->box->dims; k++) {
        sampling_pace_axis(s);
        map_reweight(&maps[k], s->box->sides[k], factors);
    }
}

static bool needs_walk(const struct channels *channels, unsigned channel,
                       const struct reading *reading)
{
    double variance = reading->square / reading->size / reading->size - 1;
    if (channels->has_walked)
        return false;
    return channels->starts_even[channel] ? !(variance < 1000)
                                          : !(variance < 3 && reading->tail_power < 0.6);
}

static void begin_round(struct sampling *s, const struct channels *channels, unsigned channel,
                        struct design *design, struct training_round *round)
{
    design_begin(s, design, design->method, channels);
    design->stratum_count = 1;
    design->strata[0].channel = channel;
    design->power = channels->value_powers[channel];
    /* The cap keeps its meaning when new maps change the unit. */
    round->cap = round->cap > 0 ? ldexp(round->cap, round->power - design->power) : 16;
    round->power = design->power;
}

/* Sets *log_deviation to that of the channel's values, in natural units. */
static gpuq_status train_channel(struct sampling *s, struct channels *channels, unsigned channel,
                                 struct design *design, double *log_deviation, gpuq_error *err)
{
    double allowance = TRAINING_SHARE * sampling_points_left(s, channels) / channels->count;
    double first = fmin(fmax(ldexp(1, s->tuning.first_size), 512. * s->box->dims), allowance / 4);
    struct training_round round = {0};
    begin_round(s, channels, channel, design, &round);
    round.level = design_level_within(design, fmax(first, 2 * channels->least_points));
    double tail_power = 0; /* of the latest rounds */
    int least_level = (int)fmax(round.level, 3);
    for (unsigned i = 0; i < MAX_ROUNDS; i++) {
        int affordable = design_level_within(design, allowance / 2);
        channels->is_half_trained |= affordable < round.level;
        round.level = (int)fmin(fmin(round.level, affordable),
                                design_level_within(design, 1 << MAX_ROUND_SIZE));
        if (round.level < least_level)
            break;
        least_level = (int)fmax(least_level, round.level - 1);
        TRY(design_draw(s, design, round.level, (struct draw_options){.cap = round.cap}, err));
        if (channels->count == 1)
            design_offer(s, design);
        const struct reading *reading = &design->reading;
        double points = design_points(design, round.level);
        double variance = fmax(reading->square - pow(reading->value, 2), 1e-4 * reading->square);
        *log_deviation = log(variance) / 2 + design->power * M_LN2;
        allowance -= points;
        tail_power = (tail_power + reading->tail_power) / 2;
        if (sampling_is_over(s) || design->shortfall < 1)
            break;

        bool is_refitted = false;
        if (i == 0 && needs_walk(channels, channel, reading))
            TRY(channel_refit_by_walk(s, channels, channel, &is_refitted, err));
        if (is_refitted)
            round.cap = 0;
        else
            TRY(adapt(s, &channels->maps[channel * s->box->dims], points, &round, err));
        TRY(channels_upload(s, channels, channel, err));
        if (!is_refitted && !plan_next(s, design, &round))
            break;
        begin_round(s, channels, channel, design, &round);
    }
    if (tail_power < HEAVY_TAIL || sampling_is_over(s))
        return GPUQ_OK;
    thicken_tails(s, &channels->maps[channel * s->box->dims]);
    return channels_upload(s, channels, channel, err);
}

gpuq_status channels_train(struct sampling *s, struct channels *channels, gpuq_method method,
                           struct design *design, gpuq_error *err)
{
    double deviations[MAX_CHANNELS] = {0}, highest = -INFINITY;
    design->method = method;
    channels->is_half_trained = false;
    memset(channels->end_shells, 0, sizeof channels->end_shells);
    for (unsigned c = 0; c < channels->count && !sampling_is_over(s); c++) {
        TRY(train_channel(s, channels, c, design, &deviations[c], err));
        channel_inspect_ends(s, channels, c);
        highest = fmax(highest, deviations[c]);
    }
    for (unsigned c = 0; c < channels->count; c++)
        deviations[c] = isfinite(highest) ? exp(deviations[c] - highest) : 1;
    design_begin(s, design, method, channels);
    strata_allocate(design, deviations);
    return GPUQ_OK;
}
