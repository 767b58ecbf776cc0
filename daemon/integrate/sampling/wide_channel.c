/* Mass round a peak that its maps would hardly ever reach: a plain that it stands on, or a tail
 * that is heavy along many axes at once. A point there needs every axis to be far out together, so
 * the replicates could all agree without it. A made-up wide peak gives it a channel. */
#include "daemon/integrate/sampling/map.h"
#include "daemon/integrate/sampling/sampling.h"

enum {
    FIRST_SHELL = 3, /* nearer tails, such as exponential ones, are within reach of training */
    SHELLS = 24,
    SHELL_POINTS = 2,
};

#define SHELL_RATIO 4.
#define NEGLECT 1000. /* how much rarer than their mass deserves points must be */

/* Spreads `wide` round the peak, and puts its typical point in the outer part. Returns whether it
 * now fills the box. */
static bool spread(const struct box *box, const struct peak *peak, double widths, unsigned trial,
                   struct peak *wide)
{
    bool fills_box = true;
    wide->log_mass = 0;
    for (unsigned k = 0; k < box->dims; k++) {
        double centre = peak->centre[k], reach = widths * fmax(peak->below[k], peak->above[k]);
        wide->below[k] = fmin(reach, centre - box->sides[k].lower);
        wide->above[k] = fmin(reach, box->sides[k].upper - centre);
        fills_box &= wide->below[k] < reach && wide->above[k] < reach;
        double length = wide->below[k] + wide->above[k];
        wide->typical[k] = centre - wide->below[k] + generic_fraction(trial, k) * length;
        wide->log_mass += log(length);
    }
    return fills_box;
}

/* The log of the least weight that any channel would give a point there. */
static double least_log_jacobian(const struct channels *channels, unsigned dims,
                                 const double *position)
{
    double least = INFINITY;
    for (unsigned c = 0; c < channels->count; c++) {
        double sum = 0;
        for (unsigned k = 0; k < dims; k++)
            sum += log(map_jacobian_at(&channels->maps[c * dims + k], position[k]));
        least = fmin(least, sum);
    }
    return least;
}

bool wide_channel_find(struct sampling *s, const struct channels *channels, double *arrays,
                       struct peak *wide)
{
    unsigned dims = s->box->dims;
    const struct peak *peak = &channels->owners[0];
    *wide = (struct peak){.centre = peak->centre, .tail_order = 1};
    wide->typical = arrays;
    wide->below = arrays + dims;
    wide->above = arrays + 2 * dims;
    double log_total = peak->log_height + least_log_jacobian(channels, dims, peak->typical);
    log_total = fmax(log_total, peak->log_mass);

    for (unsigned shell = FIRST_SHELL; shell <= SHELLS; shell++) {
        bool fills_box = false, is_dead = true;
        for (unsigned i = 0; i < SHELL_POINTS; i++) {
            fills_box =
                spread(s->box, peak, pow(SHELL_RATIO, shell), shell * SHELL_POINTS + i, wide);
            wide->log_height = box_log_size(s->box, wide->typical);
            wide->log_mass += wide->log_height;
            is_dead &= wide->log_height == -INFINITY;
            if (isfinite(wide->log_mass) &&
                wide->log_mass > sampling_log_tolerance(s, log_total) - 2 &&
                wide->log_height + least_log_jacobian(channels, dims, wide->typical) >
                    log_total + log(NEGLECT)) {
                wide->is_narrow = !fills_box;
                return true;
            }
        }
        if (fills_box || is_dead)
            break;
    }
    return false;
}
