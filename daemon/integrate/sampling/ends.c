/* What lies beyond the last points at each end of an axis. A map that follows a pole or a slow
 * tail makes the values level as far as it was trained, and so hides from the replicates that they
 * rise or fall farther out. The host can look there directly. */
#include "daemon/integrate/sampling/map.h"
#include "daemon/integrate/sampling/sampling.h"

#include <string.h>

enum {
    BULK_POINTS = 8
};

#define MOST_RATIO 0.97 /* of one shell's mass to the one before, in the extrapolation; tuned */

#define ENDLESS_RATIO 0.995 /* beyond it, a tail's mass has no bound, however faint; tuned */

struct axis_line {
    struct sampling *s;
    const struct channels *channels;
    unsigned channel, axis;
    double *mapped;
};

static double log_value_at(const struct axis_line *line, double u)
{
    const struct axis_map *map =
        &line->channels->maps[line->channel * line->s->box->dims + line->axis];
    line->mapped[line->axis] = map_position(map, u);
    return channel_log_size(line->s, line->channels, line->channel, line->mapped) +
           log(map_jacobian(map, u));
}

static double log_bulk_value(const struct axis_line *line)
{
    double highest = -INFINITY;
    for (unsigned i = 0; i < BULK_POINTS; i++) {
        double value = log_value_at(line, (i + 0.5) / BULK_POINTS);
        highest = value < INFINITY ? fmax(highest, value) : highest;
    }
    return highest;
}

/* Shell i is from 4^-(i + 1) to 4^-i of u from the end. A change of level there is wrong for all
 * of u beyond it. */
static void add_shells(const struct axis_line *line, bool is_upper, double log_bulk, double *shells)
{
    bool may_rise = line->s->has_pole || !side_is_finite(line->s->box->sides[line->axis]);
    double mass = 0, previous_mass = 0, level = 1;
    for (int i = FIRST_END_SHELL; i < (may_rise ? END_SHELLS : END_SHELLS / 2); i++) {
        double v = ldexp(0.5, -2 * i), previous_level = level;
        level = exp(log_value_at(line, is_upper ? 1 - v : v) - log_bulk);
        level = isfinite(level) ? level : 0;
        previous_mass = mass;
        mass = 2 * v * fabs(level - previous_level);
        shells[i] += mass;
        if (level < 1e-9)
            return;
    }
    if (may_rise && previous_mass > 0) {
        double ratio = mass / previous_mass;
        bool is_endless = ratio > ENDLESS_RATIO && !side_is_finite(line->s->box->sides[line->axis]);
        ratio = fmin(ratio, MOST_RATIO);
        shells[END_SHELLS - 1] += is_endless ? INFINITY : mass * ratio / (1 - ratio);
    }
}

void channel_inspect_ends(struct sampling *s, struct channels *channels, unsigned channel)
{
    const double *typical = channels->owners[channel].typical;
    double mapped[MAX_DIMS];
    struct axis_line line = {s, channels, channel, 0, mapped};
    memcpy(line.mapped, typical, s->box->dims * sizeof *typical);
    for (; line.axis < s->box->dims; line.axis++) {
        double log_bulk = log_bulk_value(&line);
        add_shells(&line, false, log_bulk, channels->end_shells);
        add_shells(&line, true, log_bulk, channels->end_shells);
        line.mapped[line.axis] = typical[line.axis];
    }
}

double channels_hidden_share(const struct channels *channels, double points)
{
    double share = 0;
    for (int i = END_SHELLS - 1; i >= FIRST_END_SHELL; i--)
        if (i == END_SHELLS - 1 || ldexp(points, -2 * i) < 16)
            share += channels->end_shells[i];
    return share;
}
