/* Which peaks get channels, and the maps that training starts from. A map follows the integrand
 * along a line through its peak, which is already the best map where the integrand is a product. */
#include "daemon/integrate/sampling/profile.h"
#include "daemon/integrate/sampling/sampling.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_MAPS = 2048, /* over channels and axes: 12 MB */
    TRIAL_POINTS = 48,
    RIDGE_POINTS = 5,
    POINTS_ON_A_PEAK = 16, /* derived: each peak of a crowd is then missed at odds of e^-16 */
};

double sampling_log_tolerance(const struct sampling *s, double log_total)
{
    if (s->run.goal->atol > 0)
        return fmin(log_total, log(s->run.goal->atol));
    return log_total + log(fmin(fmax(s->run.goal->rtol, 1e-16), 1));
}

/* Whether a peak's mass could show within the tolerance. The survey's masses are rough. */
static bool matters(const struct sampling *s, const struct peak *peak)
{
    return peak->log_mass > sampling_log_tolerance(s, s->survey->peaks[0].log_mass) - 10;
}

/* The points that it takes to put enough on each peak, through these maps or evenly. */
static double points_to_cover(const struct sampling *s, const struct axis_map *maps)
{
    double most = 0;
    for (unsigned i = 0; i < s->survey->peak_count; i++) {
        const struct peak *peak = &s->survey->peaks[i];
        integral_pace(s->run.integral, 64 * s->box->dims);
        double log_points = peak->log_height - peak->log_mass;
        for (unsigned k = 0; k < s->box->dims; k++)
            log_points += log(maps ? map_jacobian_at(&maps[k], peak->typical[k])
                                   : side_length(s->box->sides[k]));
        if (peak->is_narrow && matters(s, peak))
            most = fmax(most, POINTS_ON_A_PEAK * exp(log_points));
    }
    return most;
}

double sampling_least_even_points(const struct sampling *s)
{
    if (s->box->is_infinite)
        return INFINITY;
    double points = points_to_cover(s, NULL);
    return points == 0 || (s->survey->is_crowded && points < (double)s->run.budget / 256)
               ? points
               : INFINITY;
}

/* The log of the weighted value at a trial point, with the channel's maps or without. */
static double log_trial_value(struct sampling *s, const struct channels *channels, unsigned channel,
                              unsigned trial, bool is_mapped)
{
    double log_jacobian = 0, position[MAX_DIMS];
    for (unsigned k = 0; k < s->box->dims; k++) {
        const struct axis_map *map = &channels->maps[channel * s->box->dims + k];
        struct interval side = s->box->sides[k];
        double u = generic_fraction(trial, k);
        position[k] = is_mapped ? map_position(map, u) : side.lower + u * side_length(side);
        log_jacobian += is_mapped ? log(map_jacobian(map, u)) : 0;
    }
    return channel_log_size(s, channels, channel, position) + log_jacobian;
}

/* How many of a few trial points count. A slice through the corner of a gentle slope, or through
 * one of many waves, does more harm than good. */
static double evenness(struct sampling *s, const struct channels *channels, unsigned channel,
                       bool is_mapped)
{
    double logs[TRIAL_POINTS], highest = -INFINITY, sum = 0, squares = 0;
    for (unsigned i = 0; i < TRIAL_POINTS; i++) {
        logs[i] = log_trial_value(s, channels, channel, i, is_mapped);
        highest = logs[i] < INFINITY ? fmax(highest, logs[i]) : highest;
    }
    for (unsigned i = 0; i < TRIAL_POINTS; i++) {
        double weight = isfinite(logs[i]) ? exp(logs[i] - highest) : 0;
        sum += weight;
        squares += weight * weight;
    }
    return sum > 0 ? sum * sum / squares : 0;
}

static struct hump hump_of(const struct sampling *s, const struct peak *peak, unsigned k)
{
    return (struct hump){s->box->sides[k], peak->centre[k],   peak->below[k],
                         peak->above[k],   peak->is_singular, s->box->dims};
}

static void follow_slices(struct sampling *s, struct channels *channels, unsigned channel)
{
    const struct peak *peak = &channels->owners[channel];
    unsigned dims = s->box->dims;
    double position[MAX_DIMS];
    memcpy(position, peak->typical, dims * sizeof *position);
    for (unsigned k = 0; k < dims; k++) {
        sampling_pace_axis(s);
        struct hump hump = hump_of(s, peak, k);
        struct profile profile;
        profile_begin(&profile, &hump);
        for (unsigned i = 0; i < profile.count; i++) {
            position[k] = profile.at[i];
            profile.root[i] = channel_log_size(s, channels, channel, position);
        }
        position[k] = peak->typical[k];
        profile_finish(&profile, &hump);
        map_from_profile(&channels->maps[channel * dims + k], hump.side, &profile);
    }
}

/* A wide peak gets even maps unless slices are both safe and better: they would starve any peak
 * that the survey has missed. */
static void fit_maps(struct sampling *s, struct channels *channels, unsigned channel)
{
    bool may_be_even = !channels->owners[channel].is_narrow && !s->box->is_infinite;
    bool is_even = may_be_even && !s->survey->is_complete;
    if (!is_even) {
        follow_slices(s, channels, channel);
        is_even = may_be_even &&
                  evenness(s, channels, channel, false) >= evenness(s, channels, channel, true);
    }
    for (unsigned k = 0; is_even && k < s->box->dims; k++) {
        sampling_pace_axis(s);
        map_uniform(&channels->maps[channel * s->box->dims + k], s->box->sides[k]);
    }
    channels->starts_even[channel] = is_even;
}

static bool are_alike(const struct peak *a, const struct peak *b, unsigned dims)
{
    double narrower = 0, wider = 0;
    for (unsigned k = 0; k < dims; k++) {
        double ratio = log((a->below[k] + a->above[k]) / (b->below[k] + b->above[k]));
        narrower += fmax(0, -ratio);
        wider += fmax(0, ratio);
    }
    return fmax(narrower, wider) < log(64);
}

/* Climbs along the axes stop short on a slanted ridge, and so find one peak several times. */
static bool are_one_ridge(struct sampling *s, const struct peak *a, const struct peak *b)
{
    double lower = fmin(box_log_size(s->box, a->typical), box_log_size(s->box, b->typical));
    for (unsigned i = 0; i < RIDGE_POINTS; i++) {
        double fraction = (i + generic_fraction(i, 0)) / RIDGE_POINTS, position[MAX_DIMS];
        for (unsigned k = 0; k < s->box->dims; k++)
            position[k] = a->typical[k] + fraction * (b->typical[k] - a->typical[k]);
        if (!(box_log_size(s->box, position) > lower - 0.01))
            return false;
    }
    return are_alike(a, b, s->box->dims);
}

static bool has_one_ridge(struct sampling *s)
{
    const struct peak *peaks = s->survey->peaks;
    for (unsigned i = 1; i < s->survey->peak_count; i++)
        if (matters(s, &peaks[i]) && !are_one_ridge(s, &peaks[0], &peaks[i]))
            return false;
    return s->survey->peak_count > 0;
}

/* Whether a channel's maps put enough points on another peak as well. */
static bool serves(const struct channels *channels, unsigned channel, const struct peak *peak,
                   unsigned dims)
{
    if (channels->starts_even[channel] && !peak->is_narrow)
        return true;
    const struct peak *owner = &channels->owners[channel];
    const struct axis_map *maps = &channels->maps[channel * dims];
    double heavier = peak->log_height - owner->log_height;
    for (unsigned k = 0; k < dims; k++) {
        heavier += log(map_jacobian_at(&maps[k], peak->typical[k]) /
                       map_jacobian_at(&maps[k], owner->typical[k]));
    }
    double log_share_of_points = peak->log_mass - owner->log_mass - heavier;
    return are_alike(owner, peak, dims) && heavier < log(4) && log_share_of_points > log(0.01);
}

/* Stands in where the survey found nothing. */
static struct peak guess_peak(struct sampling *s)
{
    struct peak peak = {.tail_order = 1};
    peak.centre = peak.typical = s->guessed_centre;
    peak.below = peak.above = s->guessed_widths;
    for (unsigned k = 0; k < s->box->dims; k++) {
        struct interval side = s->box->sides[k];
        peak.centre[k] = side_middle(side);
        peak.below[k] = side_is_finite(side) ? side_length(side) : 1 + fabs(peak.centre[k]);
    }
    return peak;
}

/* Returns whether `most` channels can serve all the peaks. If not, only the first is kept. */
static bool choose_owners(struct sampling *s, struct channels *channels, unsigned most)
{
    unsigned count = 1;
    for (unsigned i = 1; i < s->survey->peak_count; i++) {
        const struct peak *peak = &s->survey->peaks[i];
        if (!matters(s, peak))
            continue;
        integral_pace(s->run.integral, 128 * count * s->box->dims);
        unsigned c = 0;
        while (c < count && !serves(channels, c, peak, s->box->dims))
            c++;
        if (c < count) {
            channels->also_serves[c] |= 1U << i;
        } else if (count == most) {
            return false;
        } else {
            channels->owners[count] = *peak;
            fit_maps(s, channels, count++);
        }
    }
    channels->count = count;
    return true;
}

/* How far apart the peaks lie, in the first one's widths. Others may lie as far off on any axis. */
static double crowd_widths(const struct sampling *s)
{
    const struct peak *first = s->survey->peaks;
    double most = 0;
    for (unsigned i = 1; i < s->survey->peak_count; i++)
        for (unsigned k = 0; k < s->box->dims; k++)
            most = fmax(most, fabs(s->survey->peaks[i].centre[k] - first->centre[k]) /
                                  fmax(first->below[k], first->above[k]));
    return most;
}

/* One channel, wide enough for the peaks found, for any others like them, and for their mirror
 * images along the axes that `flips` names, unless it is NULL. */
static void cover_crowd(struct sampling *s, struct channels *channels, const bool *flips)
{
    const struct survey *survey = s->survey;
    double widths = crowd_widths(s);
    for (unsigned k = 0; k < s->box->dims; k++) {
        sampling_pace_axis(s);
        struct hump hump = hump_of(s, &survey->peaks[0], k);
        if (side_is_finite(hump.side)) {
            map_uniform(&channels->maps[k], hump.side);
            continue;
        }
        bool is_flipped = flips && flips[k];
        double centres[2 * SURVEY_MAX_PEAKS];
        unsigned count = 0;
        for (unsigned i = 0; i < survey->peak_count; i++) {
            centres[count++] = survey->peaks[i].centre[k];
            if (is_flipped)
                centres[count++] = -survey->peaks[i].centre[k];
        }
        hump.below = fmax(1, widths / 2) * fmax(hump.below, hump.above);
        struct profile profile;
        profile_from_samples(s->run.integral, &profile, hump, centres, count, 1);
        map_from_profile(&channels->maps[k], hump.side, &profile);
        if (is_flipped)
            map_mirror(&channels->maps[k]);
    }
}

static gpuq_status add_wide_channels(struct sampling *s, struct channels *channels, unsigned most,
                                     gpuq_error *err)
{
    unsigned doubles = WIDE_PEAK_ARRAYS * s->box->dims;
    channels->wide_peak_arrays =
        calloc(MAX_WIDE_CHANNELS * doubles, sizeof *channels->wide_peak_arrays);
    if (!channels->wide_peak_arrays)
        return error_no_memory(err, "importance maps");
    for (unsigned i = 0; i < MAX_WIDE_CHANNELS && channels->count < most; i++) {
        if (!wide_channel_find(s, channels, channels->wide_peak_arrays + i * doubles,
                               &channels->owners[channels->count]))
            break;
        channels->count++;
        channels_set_shapes(channels, s->box->dims);
        fit_maps(s, channels, channels->count - 1);
    }
    return GPUQ_OK;
}

static gpuq_status allocate(struct channels *channels, unsigned count, unsigned dims,
                            gpuq_error *err)
{
    channels->maps = malloc(count * dims * sizeof *channels->maps);
    channels->shapes = calloc(count * dims, SHAPE_ROWS * sizeof *channels->shapes);
    return channels->maps && channels->shapes ? GPUQ_OK : error_no_memory(err, "importance maps");
}

gpuq_status channels_fit_mirrored(struct sampling *s, struct channels *channels, const bool *flips,
                                  gpuq_error *err)
{
    TRY(allocate(channels, 1, s->box->dims, err));
    channels->count = 1;
    channels->owners[0] = s->survey->peaks[0];
    cover_crowd(s, channels, flips);
    return channels_upload(s, channels, 0, err);
}

gpuq_status channels_fit(struct sampling *s, struct channels *channels, gpuq_error *err)
{
    unsigned dims = s->box->dims;
    double room =
        fmin(MAX_MAPS / (double)dims, (double)s->run.budget / (SAMPLING_REPLICATES << MAX_LAG));
    unsigned most = s->survey->is_crowded
                        ? 1
                        : (unsigned)fmax(1, fmin(s->survey->peak_count + MAX_WIDE_CHANNELS, room));
    TRY(allocate(channels, most, dims, err));

    channels->count = 1;
    channels->owners[0] = s->survey->peak_count ? s->survey->peaks[0] : guess_peak(s);
    bool is_one_ridge = has_one_ridge(s), serves_all = true;
    if (is_one_ridge)
        TRY(channels_try_shear(s, channels, err));
    fit_maps(s, channels, 0);
    if (!channels->shear && (!is_one_ridge || s->survey->is_crowded))
        serves_all = choose_owners(s, channels, most);
    for (unsigned i = 1; i < s->survey->peak_count && channels->count == 1 && !channels->shear; i++)
        channels->also_serves[0] |= (uint32_t)matters(s, &s->survey->peaks[i]) << i;
    if (!serves_all) {
        bool is_one_body = false;
        TRY(channel_refit_by_walk(s, channels, 0, &is_one_body, err));
        channels->has_walked = true;
        if (!is_one_body) {
            cover_crowd(s, channels, NULL);
            channels->least_points = points_to_cover(s, channels->maps);
        }
    }
    if (serves_all && !channels->shear && s->survey->peak_count > 0)
        TRY(add_wide_channels(s, channels, most, err));
    channels_set_shapes(channels, dims);

    for (unsigned c = 0; c < channels->count; c++) {
        if (channels->count > 1)
            fit_maps(s, channels, c);
        TRY(channels_upload(s, channels, c, err));
    }
    return GPUQ_OK;
}

gpuq_status channels_upload(struct sampling *s, struct channels *channels, unsigned channel,
                            gpuq_error *err)
{
    unsigned dims = s->box->dims;
    struct axis_map *maps = &channels->maps[channel * dims];
    channels->powers[channel] = map_normalise(maps, dims);
    /* In many variables, typical values lie far below the one at the peak. */
    double at_peak = channels->powers[channel] + channels->owners[channel].log_height / M_LN2;
    double typical = log_trial_value(s, channels, channel, 0, true) / M_LN2;
    channels->value_powers[channel] =
        (int)(isfinite(typical) ? fmax(at_peak - 2 * dims, fmin(typical, at_peak)) : at_peak);
    channels->unresolved_shares[channel] = 0;
    for (unsigned k = 0; k < dims; k++) {
        sampling_pace_axis(s);
        channels->unresolved_shares[channel] += map_unresolved_share(&maps[k]);
    }
    if (!channels->device_maps)
        return pool_mirror(s->run.job, channels->maps, channels->count * dims * sizeof *maps,
                           &channels->device_maps, err);
    pool_mirror_changed(channels->device_maps);
    return GPUQ_OK;
}

void channels_free(struct channels *channels)
{
    pool_free(channels->device_maps);
    free(channels->maps);
    free(channels->shapes);
    free(channels->shear);
    free(channels->wide_peak_arrays);
}
