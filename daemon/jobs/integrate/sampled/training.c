/* Adapting the maps (Lepage, 1978 and 2021). The variance is least when, along each axis, the mean
 * square of the weighted integrand is level. So each round multiplies a bin's density by the root
 * of its mean square, as far as that stands out from noise. */
#include "daemon/engine/exact_sum.h"
#include "daemon/jobs/integrate/sampled/map.h"
#include "daemon/jobs/integrate/sampled/sampling.h"

enum {
    BINS = 2 * MAP_BINS,
    MAX_ROUNDS = 40,
    MAX_ROUND_SIZE = 24, /* in bits, so that a histogram's words cannot overflow */
};

/* A bin is drawn towards no change as if by this many points. That leaves each part of the axis a
 * few points, however empty it has seemed. */
#define PRIOR_POINTS 4.
#define TRAINING_SHARE 0.25 /* of the budget */

struct round {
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

static void adapt(const struct sampling *s, struct axis_map *maps, double points,
                  struct round *round)
{
    const u64 *histograms = s->words + WORD_HISTOGRAMS;
    double units = 0;
    for (unsigned bin = 0; bin < BINS; bin++)
        units += (double)histograms[bin];
    double total = units / HISTOGRAM_UNITS;
    double squares = exact_sum_round(s->words + SUM_OF_SQUARED_AMOUNTS * EXACT_WORDS);
    round->effective_points = units > 0 ? fmin(total * total / squares, points) : 0;
    round->improvement = 0;
    for (unsigned k = 0; units > 0 && k < s->box->dims; k++)
        round->improvement += adapt_axis(&maps[k], s->box->sides[k], histograms + k * BINS,
                                         round->effective_points / units, round->effective_points,
                                         1 - round->effective_points / points);
}

/* Chooses the next round's size and cap. Returns whether it is worth having. */
static bool plan_next(const struct sampling *s, const struct design *design, double need,
                      struct round *round)
{
    const struct reading *reading = &design->reading;
    double points = design_points(design, round->level);
    bool is_starved = round->effective_points < 128 + 16 * s->box->dims;
    if (reading->size > 0) {
        /* A low cap keeps a few large values from drowning out the rest. */
        double dominant = fmin(reading->square / reading->size, 1e9 * reading->size);
        round->cap = is_starved ? 32 * reading->size : 16 * dominant;
    }
    bool may_grow = points < ldexp(1, MAX_ROUND_SIZE - 2);
    if (is_starved) {
        round->level += may_grow ? 1 + (round->effective_points < 32) : 0;
        return may_grow || round->improvement > 0.05;
    }
    if (need < 4 * points)
        return false;
    bool should_grow = may_grow && 64 * points < need && round->improvement < 0.5;
    round->level += should_grow ? 1 + (512 * points < need) : 0;
    return should_grow || round->improvement > 0.05;
}

/* Sets *log_deviation to that of the channel's values, in natural units. */
static gpuq_status train_channel(struct sampling *s, struct channels *channels, unsigned channel,
                                 struct design *design, double *log_deviation, gpuq_error *err)
{
    double allowance = TRAINING_SHARE * s->budget / channels->count;
    gpuq_method method = design->method;
    struct round round = {.level = NO_LEVEL};
    *log_deviation = 0;
    for (unsigned i = 0; i < MAX_ROUNDS; i++) {
        design_begin(s, design, method, channels);
        design->stratum_count = 1;
        design->strata[0].channel = channel;
        design->power = channels->powers[channel] + (int)(channels->log_heights[channel] / M_LN2);
        if (i == 0) {
            double first = fmax(ldexp(1, s->tuning.first_size), 512. * s->box->dims);
            round.level = design_level_within(design, fmin(first, allowance / 4));
            round.cap = 16;
        }
        round.level = (int)fmin(round.level, design_level_within(design, allowance / 2));
        if (round.level < 3)
            break;
        /* The cap keeps its meaning when new maps change the unit. */
        round.cap = ldexp(round.cap, i == 0 ? 0 : round.power - design->power);
        round.power = design->power;
        TRY(draw(s, design, round.level, (struct draw_options){.cap = round.cap}, err));
        if (is_over(s))
            break;
        if (channels->count == 1)
            design_offer(s, design);

        double points = design_points(design, round.level);
        const struct reading *reading = &design->reading;
        *log_deviation =
            log(fmax(reading->square - pow(reading->value, 2), 1e-4 * reading->square)) / 2 +
            design->power * M_LN2;
        allowance -= points;
        if (design->shortfall < 1)
            break;
        adapt(s, &channels->maps[channel * s->box->dims], points, &round);
        TRY(channels_upload(s, channels, channel, err));
        if (!plan_next(s, design, fmin(design_need(design), 4 * allowance), &round))
            break;
    }
    return GPUQ_OK;
}

gpuq_status train(struct sampling *s, struct channels *channels, gpuq_method method,
                  struct design *design, gpuq_error *err)
{
    double deviations[MAX_CHANNELS] = {0}, highest = -INFINITY;
    design->method = method;
    for (unsigned c = 0; c < channels->count && !is_over(s); c++) {
        TRY(train_channel(s, channels, c, design, &deviations[c], err));
        highest = fmax(highest, deviations[c]);
    }
    for (unsigned c = 0; c < channels->count; c++)
        deviations[c] = isfinite(highest) ? exp(deviations[c] - highest) : 1;
    design_begin(s, design, method, channels);
    strata_allocate(design, deviations);
    return GPUQ_OK;
}
