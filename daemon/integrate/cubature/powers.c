#include "daemon/integrate/cubature/powers.h"

enum {
    FIRST_DISTANCE_BITS = 13,
    DISTANCES = 4,
};

/* Nearer to -1, an error in the power is magnified more than the probes show. */
#define LEAST_POWER (-0.97)
#define GREATEST_POWER (-0.01)
#define SAME_POWER 2e-9

struct gauge {
    const struct box *box;
    unsigned axis;
};

/* The slope of log |f| against the log of the distance, extrapolated to the face; NaN if it does
 * not settle. */
static double power_at(const struct gauge *g, unsigned point, double at, double span)
{
    double t[CUBATURE_MAX_DIMS];
    double log_sizes[DISTANCES], log_distances[DISTANCES], slopes[DISTANCES - 1];
    box_generic_position(g->box, point, t);
    for (int i = 0; i < DISTANCES; i++) {
        t[g->axis] = at + ldexp(span, -FIRST_DISTANCE_BITS - i);
        log_distances[i] = log(fabs(t[g->axis] - at));
        log_sizes[i] = box_log_size(g->box, t);
    }
    for (int i = 0; i + 1 < DISTANCES; i++)
        slopes[i] = (log_sizes[i] - log_sizes[i + 1]) / (log_distances[i] - log_distances[i + 1]);
    double coarse = 2 * slopes[1] - slopes[0], fine = 2 * slopes[2] - slopes[1];
    return fabs(fine - coarse) < 1e-6 ? (4 * fine - coarse) / 3 : NAN;
}

/* 0 where the graded rule is to be used, as it is for -1/2, which it makes smooth. */
static unsigned char rule_beside(const struct gauge *g, double at, double next,
                                 struct rule_choice *choice)
{
    double span = isfinite(next - at) ? next - at : copysign(fmax(1, fabs(at)), next);
    double power = power_at(g, 0, at, span);
    if (!(power > LEAST_POWER && power < GREATEST_POWER) || fabs(power + 0.5) < 1e-6 ||
        !(fabs(power_at(g, 1, at, span) - power) < 100 * SAME_POWER))
        return 0;
    unsigned i = 0;
    while (i < choice->power_count && fabs(choice->powers[i] - power) > SAME_POWER)
        i++;
    if (i == CUBATURE_MAX_POWERS)
        return 0;
    if (i == choice->power_count) {
        /* People write few decimals, and those are better than the measurement. */
        double written = round(power * 1e6) / 1e6;
        choice->powers[choice->power_count++] =
            fabs(written - power) < SAME_POWER ? written : power;
    }
    return (unsigned char)(i + 1);
}

void powers_find(const struct box *box, struct cuts *cuts, struct rule_choice *choice)
{
    struct gauge g = {.box = box};
    for (; g.axis < box->dims; g.axis++) {
        struct axis_cuts *axis = &cuts->axes[g.axis];
        for (size_t i = 0; i + 1 < axis->count; i++) {
            struct cut *lower = &axis->items[i], *upper = lower + 1;
            if (lower->is_singular && isfinite(lower->at))
                lower->rule_above = rule_beside(&g, lower->at, upper->at, choice);
            if (upper->is_singular && isfinite(upper->at))
                upper->rule_below = rule_beside(&g, upper->at, lower->at, choice);
        }
    }
}
