/* Maps from a random walk (Metropolis) over the size of the integrand. Slices through a peak are
 * too narrow if it is round or slanted, and too wide if it is a ball, and training recovers slowly
 * from either. A walk shows how the mass really spreads along each axis. It only guides the maps,
 * so it need not be long or exact. */
#include "daemon/jobs/integrate/sampled/profile.h"
#include "daemon/jobs/integrate/sampled/sampling.h"
#include "daemon/jobs/integrate/survey/climb.h"

#include <stdlib.h>
#include <string.h>

enum {
    SAMPLES = 256,
    SETTLING_SAMPLES = 32,
    MOST_SWEEPS = 6, /* between samples */
};

#define MAX_WORK 2e9 /* in additions */
#define BLUR 0.3

struct walker {
    struct sampling *s;
    const struct channels *channels;
    unsigned channel, dims;
    const double *centre;
    double *at, *trial, *steps;
    double log_size;
    unsigned draws;
};

static double draw_fraction(struct walker *w)
{
    return generic_fraction(w->draws++, w->channel);
}

static bool accepts(struct walker *w, const double *trial, double log_jacobian)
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

static void step_along(struct walker *w, unsigned k, bool is_settling)
{
    double from = w->at[k], length = w->steps[k] * exp2(4 * draw_fraction(w) - 2);
    w->at[k] += draw_fraction(w) < 0.5 ? -length : length;
    bool has_moved = is_inside(w->s->box->sides[k], w->at[k]) && accepts(w, w->at, 0);
    w->at[k] = has_moved ? w->at[k] : from;
    if (is_settling)
        w->steps[k] *= has_moved ? 1.2 : 0.88;
}

/* Towards the centre or away from it, which steps along the axes are slow to do. */
static void step_outwards(struct walker *w)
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

/* Fills samples[dims][SAMPLES]. */
static gpuq_status walk(struct walker *w, unsigned sweeps, double *samples, gpuq_error *err)
{
    for (unsigned i = 0; i < (SETTLING_SAMPLES + SAMPLES) * sweeps; i++) {
        bool is_settling = i / sweeps < SETTLING_SAMPLES;
        TRY(job_pause(w->s->job, err));
        for (unsigned k = 0; k < w->dims; k++)
            step_along(w, k, is_settling);
        step_outwards(w);
        for (unsigned k = 0; k < w->dims && !is_settling; k++)
            samples[k * SAMPLES + i / sweeps - SETTLING_SAMPLES] = w->at[k];
    }
    return GPUQ_OK;
}

gpuq_status channel_refit_by_walk(struct sampling *s, struct channels *channels, unsigned channel,
                                  gpuq_error *err)
{
    unsigned dims = s->box->dims;
    const struct peak *peak = &channels->owners[channel];
    struct walker w = {s, channels, channel, dims, peak->centre, NULL, NULL, NULL, 0, 0};
    w.log_size = channel_log_size(s, channels, channel, peak->typical);
    double sweeps = fmin(MAX_WORK / (SAMPLES * dims * point_cost(s, channels)), MOST_SWEEPS);
    if (sweeps < 1 || !isfinite(w.log_size))
        return GPUQ_OK;

    double *samples = calloc((SAMPLES + 3) * dims, sizeof *samples);
    if (!samples)
        return error_no_memory(err, "a random walk");
    w.at = memcpy(samples + SAMPLES * dims, peak->typical, dims * sizeof *samples);
    w.trial = w.at + dims;
    w.steps = w.trial + dims;
    for (unsigned k = 0; k < dims; k++)
        w.steps[k] = fmax(peak->below[k], peak->above[k]);
    gpuq_status status = walk(&w, (unsigned)sweeps, samples, err);
    for (unsigned k = 0; k < dims && status == GPUQ_OK; k++) {
        struct hump hump = {.side = s->box->sides[k], .below = w.steps[k] / 16, .dims = dims};
        struct profile profile;
        profile_from_samples(&profile, hump, samples + k * SAMPLES, SAMPLES, BLUR);
        map_from_profile(&channels->maps[channel * dims + k], hump.side, &profile);
        status = job_pause(s->job, err);
    }
    free(samples);
    return status == GPUQ_OK ? channels_upload(s, channels, channel, err) : status;
}
