/* The host's copy of what the kernel does between a channel's maps and the integrand. */
#include "daemon/integrate/sampling/sampling.h"

#include <string.h>

void channels_set_shapes(struct channels *channels, unsigned dims)
{
    double highest = -INFINITY;
    for (unsigned c = 0; c < channels->count; c++)
        highest = fmax(highest, channels->owners[c].log_height);
    for (unsigned c = 0; c < channels->count; c++) {
        const struct peak *peak = &channels->owners[c];
        double *shape = channels->shapes + c * SHAPE_ROWS * dims;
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

static double share_at(const struct channels *channels, unsigned own, unsigned dims,
                       const double *position)
{
    double mine = 0, total = 0;
    for (unsigned c = 0; c < channels->count; c++) {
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
    return mine / total;
}

void channels_shear(const struct channels *channels, unsigned dims, double *position)
{
    const double *centre = channels->owners[0].centre;
    for (unsigned k = dims; channels->shear && k-- > 1;)
        for (unsigned j = 0; j < k; j++)
            position[k] += channels->shear[k * dims + j] * (position[j] - centre[j]);
}

void channels_unshear(const struct channels *channels, unsigned dims, double *position)
{
    const double *centre = channels->owners[0].centre;
    for (unsigned k = 1; channels->shear && k < dims; k++)
        for (unsigned j = 0; j < k; j++)
            position[k] -= channels->shear[k * dims + j] * (position[j] - centre[j]);
}

double channel_log_size(struct sampling *s, const struct channels *channels, unsigned channel,
                        const double *mapped)
{
    unsigned dims = s->box->dims;
    double position[MAX_DIMS];
    memcpy(position, mapped, dims * sizeof *mapped);
    channels_shear(channels, dims, position);
    double log_size = box_log_size(s->box, position);
    return channels->count > 1 ? log_size + log(share_at(channels, channel, dims, position))
                               : log_size;
}
