/* Which peaks get channels, and the maps that training starts from. A map follows the integrand
 * along a line through its peak, which is already the best map where the integrand is a product. */
#include "daemon/jobs/integrate/sampled/map.h"
#include "daemon/jobs/integrate/sampled/sampling.h"
#include "daemon/jobs/integrate/survey/climb.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_MAPS = 2048, /* over channels and axes: 12 MB */
    POLE_NODES = 12,
    TRIAL_POINTS = 48,
    SIDE_NODES = (PROFILE_MAX_NODES - 3) / 2,
};

/* Shares of a first map's points, over all axes, that go to a heavy tail and to the whole side. */
#define TAIL_SHARE 0.1
#define EVEN_SHARE 0.02
#define FARTHEST_WIDTHS 1e30

/* Whether a peak's mass could show within the tolerance. The survey's masses are rough. */
static bool matters(const struct sampling *s, const struct peak *peak)
{
    double log_total = s->survey->peaks[0].log_mass;
    double log_tolerance = fmin(log_total, log(s->goal->atol));
    if (s->goal->atol <= 0)
        log_tolerance = log_total + log(fmin(fmax(s->goal->rtol, 1e-16), 1));
    return peak->log_mass > log_tolerance - 10;
}

bool even_points_suffice(const struct sampling *s)
{
    for (unsigned i = 0; i < s->survey->peak_count; i++)
        if (s->survey->peaks[i].is_narrow && matters(s, &s->survey->peaks[i]))
            return false;
    return !s->box->is_infinite;
}

/* As in the kernel. */
static double channel_share(const struct channels *channels, unsigned own, unsigned dims,
                            const double *position)
{
    double mine = 1, total = 0;
    for (unsigned c = 0; channels->count > 1 && c < channels->count; c++) {
        const double *shape = channels->shapes + c * SHAPE_ROWS * dims;
        double remoteness = shape[SHAPE_DEPTH * dims];
        for (unsigned k = 0; k < dims; k++) {
            double z = position[k] - shape[SHAPE_CENTRE * dims + k];
            z *= shape[(z < 0 ? SHAPE_STEEPNESS_BELOW : SHAPE_STEEPNESS_ABOVE) * dims + k];
            remoteness *= 1 + z * z;
        }
        double claim = 1 / fmin(pow(remoteness, shape[SHAPE_ORDER * dims]), MOST_REMOTENESS);
        total += claim;
        mine = c == own ? claim : mine;
    }
    return total > 0 ? mine / total : 1;
}

static double log_share_at(struct sampling *s, const struct channels *channels, unsigned channel,
                           const double *position)
{
    return log_size_at(s, position) + log(channel_share(channels, channel, s->box->dims, position));
}

/* In widths from the centre: close together across the peak, then ever farther apart. */
static double next_distance(double z, bool is_pole)
{
    if (z < 0.25)
        return z > 0 ? 4 * z : is_pole ? ldexp(0.25, -2 * POLE_NODES) : 0.25;
    return z < 2 ? z + 0.25 : z < 8 ? 1.25 * z : z < 64 ? 2 * z : z < 1e6 ? 8 * z : z * z;
}

/* Appends the nodes on one side of the centre, going outwards. */
static void add_nodes(struct profile *profile, const struct peak *peak, unsigned k, double end)
{
    double centre = peak->centre[k], own = end < centre ? peak->below[k] : peak->above[k];
    double width = copysign(fmax(own, profile->unit / 64), end - centre), last = centre;
    if (isinf(end))
        end = fmax(-1e306, fmin(centre + FARTHEST_WIDTHS * width, 1e306));
    double z = 0;
    for (unsigned i = 1; i < SIDE_NODES; i++) {
        z = next_distance(z, peak->is_singular);
        double at = centre + z * width;
        if (!(fabs(at - centre) < fabs(end - centre)))
            break;
        if (at != last)
            last = profile->at[profile->count++] = at;
    }
    if (end != last)
        profile->at[profile->count++] = end;
}

static void place_nodes(struct profile *profile, const struct peak *peak, unsigned k,
                        struct interval side)
{
    profile->count = 0;
    profile->unit = fmax(peak->below[k], peak->above[k]);
    add_nodes(profile, peak, k, side.lower);
    for (unsigned i = 0, j = profile->count; i + 1 < j; i++, j--) {
        double kept = profile->at[i];
        profile->at[i] = profile->at[j - 1];
        profile->at[j - 1] = kept;
    }
    profile->at[profile->count++] = peak->centre[k];
    add_nodes(profile, peak, k, side.upper);
}

/* Turns the logs of the slice's heights, in profile->root, into the map's density. Where there is
 * no height, as at a pole or past the edge of a support, the neighbours lend theirs. */
static void finish_profile(struct profile *profile, double centre, struct interval side,
                           unsigned dims)
{
    double heights[PROFILE_MAX_NODES], top = -INFINITY;
    for (unsigned i = 0; i < profile->count; i++) {
        double z = fabs(profile->at[i] - centre) / profile->unit;
        if (isfinite(profile->root[i]) && z <= 4)
            top = fmax(top, profile->root[i] + log(fmax(z, 1e-30)));
    }
    for (unsigned i = 0; i < profile->count; i++) {
        double z = fabs(profile->at[i] - centre) / profile->unit;
        double height = exp(profile->root[i] - top);
        /* The slice may follow a ridge without end, which a map of one axis cannot. */
        heights[i] =
            isfinite(height) ? fmin(height, side_is_finite(side) ? 1e30 : 64 / pow(z, 1.25)) : 0;
    }
    double widths = side_length(side) / profile->unit;
    double even = widths < 1e6 ? EVEN_SHARE / dims * 4 / widths : 0;
    for (unsigned i = 0; i < profile->count; i++) {
        double height = heights[i], z = (profile->at[i] - centre) / profile->unit;
        if (height == 0 && fabs(z) < 4)
            height = fmax(heights[i > 0 ? i - 1 : i], heights[i + 1 < profile->count ? i + 1 : i]) /
                     (profile->root[i] == -INFINITY ? 4 : 1);
        profile->root[i] = hypot(sqrt(height + even), sqrt(TAIL_SHARE / dims) / hypot(1, z));
    }
}

/* How many of a few trial points count, with or without the channel's maps. A slice through the
 * corner of a gentle slope, or through one of many waves, does more harm than good. */
static double evenness(struct sampling *s, const struct channels *channels, unsigned channel,
                       bool is_mapped)
{
    unsigned dims = s->box->dims;
    double logs[TRIAL_POINTS], highest = -INFINITY, sum = 0, squares = 0, *position = s->points;
    for (unsigned i = 0; i < TRIAL_POINTS; i++) {
        double log_jacobian = 0;
        for (unsigned k = 0; k < dims; k++) {
            const struct axis_map *map = &channels->maps[channel * dims + k];
            struct interval side = s->box->sides[k];
            double u = generic_fraction(i, k);
            position[k] = is_mapped ? map_position(map, u) : side.lower + u * side_length(side);
            log_jacobian += is_mapped ? log(map_jacobian_at(map, position[k])) : 0;
        }
        logs[i] = log_share_at(s, channels, channel, position) + log_jacobian;
        highest = logs[i] < INFINITY ? fmax(highest, logs[i]) : highest;
    }
    for (unsigned i = 0; i < TRIAL_POINTS; i++) {
        double weight = isfinite(logs[i]) ? exp(logs[i] - highest) : 0;
        sum += weight;
        squares += weight * weight;
    }
    return sum > 0 ? sum * sum / squares : 0;
}

static gpuq_status follow_slices(struct sampling *s, struct channels *channels, unsigned channel,
                                 const struct peak *peak, gpuq_error *err)
{
    unsigned dims = s->box->dims;
    double *position = memcpy(s->points, peak->typical, dims * sizeof *position);
    for (unsigned k = 0; k < dims; k++) {
        struct axis_map *map = &channels->maps[channel * dims + k];

        struct profile profile;
        place_nodes(&profile, peak, k, s->box->sides[k]);
        for (unsigned i = 0; i < profile.count; i++) {
            TRY(job_pause(s->job, err));
            position[k] = profile.at[i];
            profile.root[i] = log_share_at(s, channels, channel, position);
        }
        position[k] = peak->typical[k];
        finish_profile(&profile, peak->centre[k], s->box->sides[k], dims);
        map_from_profile(map, s->box->sides[k], &profile);
    }
    return GPUQ_OK;
}

/* A wide peak gets even maps unless slices are both safe and better: they would starve any peak
 * that the survey has missed. */
static gpuq_status fit_maps(struct sampling *s, struct channels *channels, unsigned channel,
                            const struct peak *peak, gpuq_error *err)
{
    bool may_be_even = !peak->is_narrow && !s->box->is_infinite;
    bool is_even = may_be_even && !s->survey->is_complete;
    if (!is_even) {
        TRY(follow_slices(s, channels, channel, peak, err));
        is_even = may_be_even &&
                  evenness(s, channels, channel, false) >= evenness(s, channels, channel, true);
    }
    for (unsigned k = 0; is_even && k < s->box->dims; k++)
        map_uniform(&channels->maps[channel * s->box->dims + k], s->box->sides[k]);
    channels->starts_even[channel] = is_even;
    return GPUQ_OK;
}

/* Whether the maps of `owner` put enough points on `peak` as well. */
static bool serves(const struct channels *channels, unsigned channel, const struct peak *owner,
                   const struct peak *peak, unsigned dims)
{
    if (channels->starts_even[channel] && !peak->is_narrow)
        return true;
    const struct axis_map *maps = &channels->maps[channel * dims];
    double narrower = 0, wider = 0, heavier = peak->log_height - owner->log_height;
    for (unsigned k = 0; k < dims; k++) {
        double ratio = log((peak->below[k] + peak->above[k]) / (owner->below[k] + owner->above[k]));
        narrower += fmax(0, -ratio);
        wider += fmax(0, ratio);
        heavier += log(map_jacobian_at(&maps[k], peak->typical[k]) /
                       map_jacobian_at(&maps[k], owner->typical[k]));
    }
    double log_share_of_points = peak->log_mass - owner->log_mass - heavier;
    return fmax(narrower, wider) < log(64) && heavier < log(4) && log_share_of_points > log(0.01);
}

static void set_shapes(struct channels *channels, const struct peak *const *owners, unsigned dims)
{
    double highest = -INFINITY;
    for (unsigned c = 0; c < channels->count; c++)
        highest = fmax(highest, channels->log_heights[c] = owners[c]->log_height);
    for (unsigned c = 0; c < channels->count; c++) {
        double *shape = channels->shapes + c * SHAPE_ROWS * dims;
        const struct peak *peak = owners[c];
        double order = shape[SHAPE_ORDER * dims] = peak->tail_order;
        shape[SHAPE_DEPTH * dims] = exp(fmin(highest - peak->log_height, 600) / order);
        for (unsigned k = 0; k < dims; k++) {
            /* A side that the box or a support cuts short says nothing of the slope. */
            double least = fmax(peak->below[k], peak->above[k]) / 2, spread = sqrt(2 * order);
            shape[SHAPE_CENTRE * dims + k] = peak->centre[k];
            shape[SHAPE_STEEPNESS_BELOW * dims + k] = 1 / (spread * fmax(peak->below[k], least));
            shape[SHAPE_STEEPNESS_ABOVE * dims + k] = 1 / (spread * fmax(peak->above[k], least));
        }
    }
}

/* Stands in where the survey found nothing. `arrays` has room for two points. */
static struct peak guess_peak(const struct sampling *s, double *arrays)
{
    unsigned dims = s->box->dims;
    struct peak peak = {.centre = arrays, .typical = arrays, .below = arrays + dims};
    peak.above = peak.below;
    peak.tail_order = 1;
    for (unsigned k = 0; k < dims; k++) {
        struct interval side = s->box->sides[k];
        peak.centre[k] = side_middle(side);
        peak.below[k] = side_is_finite(side) ? side_length(side) : 1 + fabs(peak.centre[k]);
    }
    return peak;
}

static gpuq_status choose_owners(struct sampling *s, struct channels *channels, unsigned most,
                                 const struct peak **owners, gpuq_error *err)
{
    unsigned dims = s->box->dims, count = 1;
    TRY(fit_maps(s, channels, 0, owners[0], err));
    for (unsigned i = 1; i < s->survey->peak_count && count < most; i++) {
        const struct peak *peak = &s->survey->peaks[i];
        bool is_served = !matters(s, peak);
        for (unsigned c = 0; c < count && !is_served; c++)
            is_served = serves(channels, c, owners[c], peak, dims);
        if (!is_served) {
            owners[count] = peak;
            TRY(fit_maps(s, channels, count++, peak, err));
        }
    }
    channels->count = count;
    return GPUQ_OK;
}

gpuq_status channels_fit(struct sampling *s, struct channels *channels, gpuq_error *err)
{
    unsigned dims = s->box->dims, most = s->survey->peak_count ? s->survey->peak_count : 1;
    most = (unsigned)fmin(fmin(most, MAX_MAPS / (double)dims), s->budget / LEAST_POINTS);
    channels->maps = malloc(most * dims * sizeof *channels->maps);
    channels->shapes = calloc(most * dims, SHAPE_ROWS * sizeof *channels->shapes);
    if (!channels->maps || !channels->shapes)
        return error_no_memory(err, "importance maps");

    struct peak guess = guess_peak(s, s->points + dims);
    const struct peak *owners[MAX_CHANNELS] = {s->survey->peak_count ? s->survey->peaks : &guess};
    TRY(choose_owners(s, channels, most, owners, err));
    set_shapes(channels, owners, dims);
    TRY(pool_alloc_each(s->job, channels->count * dims * sizeof *channels->maps,
                        &channels->device_maps, err));
    for (unsigned c = 0; c < channels->count; c++) {
        if (channels->count > 1)
            TRY(fit_maps(s, channels, c, owners[c], err));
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
    channels->unresolved_shares[channel] = 0;
    for (unsigned k = 0; k < dims; k++)
        channels->unresolved_shares[channel] += map_unresolved_share(&maps[k]);
    struct place place = {channels->device_maps, POOL_ALL_WORKERS, channel * dims * sizeof *maps};
    return pool_write(s->job, place, maps, dims * sizeof *maps, err);
}

void channels_free(struct channels *channels)
{
    pool_free(channels->device_maps);
    free(channels->maps);
    free(channels->shapes);
}
