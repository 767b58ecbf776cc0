/* Maps from a random walk (Metropolis) over the size of the integrand. Slices through a peak are
 * too narrow if it is round or slanted, and too wide if it is a ball, and training recovers slowly
 * from either. A walk shows how the mass really spreads along each axis. It only guides the maps,
 * so it need not be long or exact. */
#include "daemon/integrate/sampling/profile.h"
#include "daemon/integrate/sampling/sampling.h"

#include <stdlib.h>
#include <string.h>

enum {
    SAMPLES = 256,
    SETTLING_SAMPLES = 32,
    MOST_SWEEPS = 6, /* between samples */
};

#define MAX_WORK 2e9    /* in additions */
#define MIXED_SPREADS 4 /* mean deviations, between the means of two walks */
#define BLUR 0.3

struct random_walk {
    struct sampling *s;
    const struct channels *channels;
    unsigned channel, dims, sweeps;
    const double *centre;
    double at[MAX_DIMS], trial[MAX_DIMS], steps[MAX_DIMS];
    double log_size;
    unsigned draws;
};

static double draw_fraction(struct random_walk *w)
{
    return generic_fraction(w->draws++, w->channel);
}

static bool accepts(struct random_walk *w, const double *trial, double log_jacobian)
{
    double log_size = channel_log_size(w->s, w->channels, w->channel, trial);
    if (!isfinite(log_size) || log(draw_fraction(w)) > log_size + log_jacobian - w->log_size)
        return false;
    w->log_size = log_size;
    return true;
}

static bool is_inside(struct interval side, double position)
{
    return position > side.lower && position < side.upper;
}

static void step_along(struct random_walk *w, unsigned k, bool is_settling)
{
    double from = w->at[k], length = w->steps[k] * exp2(4 * draw_fraction(w) - 2);
    w->at[k] += draw_fraction(w) < 0.5 ? -length : length;
    bool has_moved = is_inside(w->s->box->sides[k], w->at[k]) && accepts(w, w->at, 0);
    w->at[k] = has_moved ? w->at[k] : from;
    if (is_settling)
        w->steps[k] *= has_moved ? 1.2 : 0.88;
}

/* Towards the centre or away from it, which steps along the axes are slow to do. */
static void step_outwards(struct random_walk *w)
{
    double log_factor = (2 * draw_fraction(w) - 1) * 3 / sqrt(w->dims), factor = exp(log_factor);
    for (unsigned k = 0; k < w->dims; k++) {
        w->trial[k] = w->centre[k] + factor * (w->at[k] - w->centre[k]);
        if (!is_inside(w->s->box->sides[k], w->trial[k]))
            return;
    }
    if (accepts(w, w->trial, w->dims * log_factor))
        memcpy(w->at, w->trial, w->dims * sizeof *w->at);
}

/* Writes the first `count` of each row of samples[dims][SAMPLES]. */
static void walk_from(struct random_walk *w, const struct peak *peak, double *samples,
                      unsigned count)
{
    for (unsigned k = 0; k < w->dims; k++) {
        w->at[k] = peak->typical[k];
        w->steps[k] = fmax(peak->below[k], peak->above[k]);
    }
    w->log_size = channel_log_size(w->s, w->channels, w->channel, w->at);
    for (unsigned i = 0; i < (SETTLING_SAMPLES + count) * w->sweeps; i++) {
        bool is_settling = i / w->sweeps < SETTLING_SAMPLES;
        for (unsigned k = 0; k < w->dims; k++)
            step_along(w, k, is_settling);
        step_outwards(w);
        for (unsigned k = 0; k < w->dims && !is_settling; k++)
            samples[k * SAMPLES + i / w->sweeps - SETTLING_SAMPLES] = w->at[k];
    }
}

/* Whether walks from different peaks have covered the same ground along one axis. */
static bool have_mixed(const double *samples, unsigned walks, unsigned length)
{
    double lowest = INFINITY, highest = -INFINITY, spread = 0;
    for (unsigned i = 0; i < walks; i++, samples += length) {
        double mean = 0;
        for (unsigned j = 0; j < length; j++)
            mean += samples[j] / length;
        for (unsigned j = 0; j < length; j++)
            spread += fabs(samples[j] - mean) / (walks * length);
        lowest = fmin(lowest, mean);
        highest = fmax(highest, mean);
    }
    return spread > 0 && highest - lowest < MIXED_SPREADS * spread;
}

static gpuq_status refit(struct random_walk *w, struct axis_map *maps, double *samples,
                         bool *is_refitted, gpuq_error *err)
{
    uint32_t others = w->channels->also_serves[w->channel];
    unsigned walks = 1 + (unsigned)__builtin_popcount(others), length = SAMPLES / walks;
    walk_from(w, &w->channels->owners[w->channel], samples, length);
    for (unsigned i = 1; others; others &= others - 1, i++)
        walk_from(w, &w->s->survey->peaks[__builtin_ctz(others)], samples + i * length, length);
    for (unsigned k = 0; k < w->dims; k++) {
        sampling_pace_axis(w->s);
        if (!have_mixed(samples + k * SAMPLES, walks, length))
            return GPUQ_OK;
    }

    for (unsigned k = 0; k < w->dims; k++) {
        TRY(evaluator_check(w->s->run.integral->evaluator, err));
        struct hump hump = {
            .side = w->s->box->sides[k], .below = w->steps[k] / 16, .dims = w->dims};
        struct profile profile;
        profile_from_samples(w->s->run.integral, &profile, hump, samples + k * SAMPLES,
                             walks * length, BLUR);
        map_from_profile(&maps[k], hump.side, &profile);
    }
    *is_refitted = true;
    return GPUQ_OK;
}

gpuq_status channel_refit_by_walk(struct sampling *s, struct channels *channels, unsigned channel,
                                  bool *is_refitted, gpuq_error *err)
{
    unsigned dims = s->box->dims;
    double sweeps =
        fmin(MAX_WORK / (SAMPLES * dims * sampling_point_cost(s, channels)), MOST_SWEEPS);
    *is_refitted = false;
    if (sweeps < 1 || s->survey->peak_count == 0)
        return GPUQ_OK;
    double *samples = calloc(SAMPLES * dims, sizeof *samples);
    if (!samples)
        return error_no_memory(err, "a random walk");
    struct random_walk w = {.s = s, .channels = channels, .channel = channel, .dims = dims};
    w.sweeps = (unsigned)sweeps;
    w.centre = channels->owners[channel].centre;
    gpuq_status status = refit(&w, &channels->maps[channel * dims], samples, is_refitted, err);
    free(samples);
    return status;
}
