#include "daemon/integrate/sampling/profile.h"

#include "daemon/integrate/analysis/box.h"

enum {
    POLE_NODES = 40,
    SIDE_NODES = (PROFILE_MAX_NODES - 3) / 2 - POLE_NODES,
};

/* Shares of a first map's points, over all axes, that go to a heavy tail and to the whole side. */
#define TAIL_SHARE 0.1
#define EVEN_SHARE 0.02
#define FARTHEST_WIDTHS 1e30
#define FARTHEST 1e306

/* In widths from the centre: close together across the peak, then ever farther apart. */
static double next_distance(double z, bool is_pole)
{
    if (z < 0.25)
        return z > 0 ? (z < 0x1p-30 ? 64 : 8) * z : is_pole ? 0x1p-191 : 0.25;
    return z < 2 ? z + 0.25 : z < 8 ? 1.25 * z : z < 64 ? 2 * z : z < 1e6 ? 8 * z : 1e3 * z;
}

/* Appends the nodes on one side of the centre, going outwards. */
static void add_nodes(struct profile *profile, const struct hump *hump, double end)
{
    double centre = hump->centre, own = end < centre ? hump->below : hump->above;
    double width = copysign(fmax(own, profile->unit / 64), end - centre), last = centre, z = 0;
    bool may_end_in_pole = hump->has_poles && isfinite(end);
    if (isinf(end))
        end = fmax(-FARTHEST, fmin(centre + FARTHEST_WIDTHS * width, FARTHEST));
    for (unsigned i = 1; i < SIDE_NODES; i++) {
        z = next_distance(z, hump->has_poles);
        double at = centre + z * width;
        if (!(fabs(at - centre) < fabs(end - centre)))
            break;
        if (at != last)
            last = profile->at[profile->count++] = at;
    }
    for (unsigned i = 0; may_end_in_pole && i < POLE_NODES; i++) {
        double at = end + (last - end) / (i < 2 ? 4 : i < 10 ? 8 : 64);
        if (at != last && at != end)
            last = profile->at[profile->count++] = at;
    }
    if (end != last)
        profile->at[profile->count++] = end;
}

void profile_begin(struct profile *profile, const struct hump *hump)
{
    profile->count = 0;
    profile->unit = fmax(hump->below, hump->above);
    add_nodes(profile, hump, hump->side.lower);
    for (unsigned i = 0, j = profile->count; i + 1 < j; i++, j--) {
        double kept = profile->at[i];
        profile->at[i] = profile->at[j - 1];
        profile->at[j - 1] = kept;
    }
    profile->at[profile->count++] = hump->centre;
    add_nodes(profile, hump, hump->side.upper);
}

static double widths_out(const struct profile *profile, const struct hump *hump, unsigned node)
{
    return fabs(profile->at[node] - hump->centre) / profile->unit;
}

/* Scaled so that the hump's mass is about 1. Zero where there is no finite height. */
static void find_heights(const struct profile *profile, const struct hump *hump, double *heights)
{
    double top = -INFINITY;
    for (unsigned i = 1; i + 1 < profile->count; i++) {
        double span = (profile->at[i + 1] - profile->at[i - 1]) / profile->unit;
        if (isfinite(profile->root[i]) && widths_out(profile, hump, i) <= 4)
            top = fmax(top, profile->root[i] + log(2 * span));
    }
    for (unsigned i = 0; i < profile->count; i++) {
        /* A slice may follow a ridge without end, which the map of one axis cannot. */
        double z = widths_out(profile, hump, i), height = exp(profile->root[i] - top);
        double most = side_is_finite(hump->side) || z < 1 ? 1e100 : 64 / pow(z, 1.25);
        heights[i] = isfinite(height) ? fmin(height, most) : 0;
    }
}

void profile_finish(struct profile *profile, const struct hump *hump)
{
    double heights[PROFILE_MAX_NODES];
    find_heights(profile, hump, heights);
    double widths = side_length(hump->side) / profile->unit;
    double even = widths < 1e6 ? EVEN_SHARE / hump->dims * 4 / widths : 0;
    for (unsigned i = 0; i < profile->count; i++) {
        double height = heights[i], z = widths_out(profile, hump, i);
        /* At a pole, or just past the edge of a support, a neighbour lends its height. */
        if (height == 0 && (z < 4 || profile->root[i] == INFINITY))
            height = fmax(heights[i > 0 ? i - 1 : i], heights[i + 1 < profile->count ? i + 1 : i]) /
                     (profile->root[i] == -INFINITY ? 4 : 1);
        profile->root[i] = hypot(sqrt(height + even), sqrt(TAIL_SHARE / hump->dims) / hypot(1, z));
    }
}

static double bell(double z)
{
    double base = 1 + z * z / 4;
    return 1 / (base * base * base);
}

void profile_from_samples(const struct integral *integral, struct profile *profile,
                          struct hump hump, double *samples, size_t count, double blur)
{
    sort_doubles(integral, samples, count);
    double spread = samples[count - 1 - count / 6] / 2 - samples[count / 6] / 2;
    spread = hump.below = hump.above = fmax(spread, fmax(hump.below, hump.above));
    hump.centre = samples[count / 2];
    hump.has_poles = false;
    profile_begin(profile, &hump);
    for (unsigned node = 0; node < profile->count; node++) {
        double at = profile->at[node], sum = 0;
        integral_pace(integral, 64 * count);
        for (size_t i = 0; i < count; i++) {
            /* Wider in the tails, where samples are few, and mirrored in each end. */
            double width = blur * (spread + fabs(samples[i] - hump.centre));
            sum += (bell((at - samples[i]) / width) +
                    bell(((at - hump.side.lower) + (samples[i] - hump.side.lower)) / width) +
                    bell(((hump.side.upper - at) + (hump.side.upper - samples[i])) / width)) *
                   (spread / width);
        }
        profile->root[node] = log(sum);
    }
    profile_finish(profile, &hump);
}
