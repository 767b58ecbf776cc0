/* The local mean of an oscillating tail, for one that changes too far out to follow wave by wave.
 *
 * Smoothing a step with a Gaussian G gives a window W. So, whatever f is,
 *
 *     integral of f  =  integral of f W  +  integral, from the step on, of G * f,
 *
 * where * is convolution. A G of a few periods removes the fast waves from G * f, and what is left
 * is smooth on the scale of the beats and the damping. Panels integrate it like any function, each
 * sample by a trapezoid rule over G, and it ends in a tail of its own. All this is done in
 * u = |offset|^power, in which a chirp has a steady frequency. */
#include "daemon/integrate/adaptive/tail.h"

enum {
    MAX_FILTER_SAMPLES = 2048
};

#define GAUSS_REACH 8.8 /* derived: exp(-8.8^2/2) = 2e-17, of G itself and of its transform */
/* Tuned: the most that two steps may differ by, beside the mean of |f|. */
#define STEP_AGREEMENT 4e-15L
/* Tuned: up to this phase in an octave, a kernel that follows every wave is quicker. */
#define KERNEL_PHASE 1e5
#define MOST_MEAN_PHASE (32 * LEVEL_PHASE) /* more would take all of the usual budget */

/* f dx/du at u(offset) + along, over dx/du at the offset. *shift is how far x is from there. */
static long double sample_beside(struct mesh *mesh, const struct mean_filter *filter,
                                 long double offset, long double along, long double *shift)
{
    long double stretch = 1;
    *shift = offset < 0 ? -along : along;
    if (filter->power != 1) {
        long double share = along / powl(fabsl(offset), filter->power);
        *shift = offset * expm1l(log1pl(share) / filter->power);
        stretch = (1 + *shift / offset) / (1 + share);
    }
    /* The samples of one mean must lie evenly to far better than the last bit of their place. */
    double nearest = (double)(filter->origin + offset + *shift);
    long double rest = (offset - ((long double)nearest - filter->origin)) + *shift;
    return mesh_evaluate(mesh, nearest, rest, false).value * stretch;
}

static int half_count(const struct mean_filter *filter)
{
    return (int)fmin(ceil(GAUSS_REACH * filter->width / filter->step), MAX_FILTER_SAMPLES);
}

int mean_cost(const struct mean_filter *filter)
{
    return 2 * half_count(filter) + 1;
}

static long double convolve(struct mesh *mesh, const struct mean_filter *filter, long double offset,
                            long double *magnitude)
{
    long double sum = 0, pace = (long double)filter->step / filter->width, shift;
    *magnitude = 0;
    for (int k = -half_count(filter); k <= half_count(filter); k++) {
        long double weight = expl(-k * pace * k * pace / 2) * pace / sqrtl(2 * M_PIl);
        long double f = sample_beside(mesh, filter, offset, k * (long double)filter->step, &shift);
        sum += weight * f;
        *magnitude += weight * fabsl(f);
    }
    return sum;
}

struct wide_value mean_at(struct mesh *mesh, const struct mean_filter *filter, long double offset)
{
    long double magnitude, mean = convolve(mesh, filter, offset, &magnitude);
    return (struct wide_value){.value = mean, .noise = WIDE_EPSILON * magnitude};
}

/* The spectrum leaves out high harmonics, so the step is put to the test. None passes if the wave
 * has kinks or jumps. */
static bool find_step(struct mesh *mesh, struct mean_filter *filter, double offset)
{
    while (mean_cost(filter) < MAX_FILTER_SAMPLES) {
        struct mean_filter finer = *filter;
        finer.step *= M_SQRT1_2;
        long double difference = 0, magnitude;
        for (int i = 0; i < 2; i++) {
            double at = offset * (1 + i * M_1_PI / 16);
            difference += fabsl(convolve(mesh, filter, at, &magnitude) -
                                convolve(mesh, &finer, at, &magnitude));
        }
        if (difference <= STEP_AGREEMENT * magnitude)
            return true;
        filter->step /= 1.5;
    }
    return false;
}

/* Half of a level's length in u, and the offset of its middle. */
static double level_reach(const struct tail *tail, int level, double *middle)
{
    long double power = tail->ahead.power, near = powl(fabs(tail_offset(tail, level)), power),
                far = powl(fabs(tail_offset(tail, level + 1)), power);
    *middle = copysign((double)powl((near + far) / 2, 1 / power), tail->start);
    return (double)(far - near) / 2;
}

/* What W adds to the integral under a level's own window. They differ inside that level alone. */
static long double change_of_window(struct mesh *mesh, const struct tail *tail, int level)
{
    const struct mean_filter *filter = &tail->filter;
    const struct fade fade = {tail_offset(tail, level), tail_offset(tail, level + 1)};
    double middle;
    int count = (int)(level_reach(tail, level, &middle) / filter->step);
    long double sum = 0, shift;
    for (int k = -count; k <= count; k++) {
        long double along = k * (long double)filter->step;
        long double f = sample_beside(mesh, filter, middle, along, &shift);
        sum += f * (erfcl(along / filter->width * M_SQRT1_2l) / 2 -
                    fade_weight(fade, (double)(middle + shift)));
    }
    return sum * filter->step * powl(fabs(middle), 1 - filter->power) / fabs(filter->power);
}

/* Wide panels while the mean is a power, and then enough for the waves of its own. */
static void cover_mean(struct mesh *mesh, const struct panel *like, const struct tail *rest,
                       double from)
{
    double phase = rest->ahead.mean_phase, fall = exp2(-rest->ahead.mean_power);
    for (double to = rest->start; tail_is_before(rest, from, to);) {
        phase *= fall;
        double next = to / pow(rest->ratio, phase > 1 ? 1 : 4);
        next = tail_is_before(rest, from, next) ? next : from;
        const struct panel octave = {.lower = fmin(next, to), .upper = fmax(next, to)};
        double parts = fmax(1, ceil(phase / MEAN_PANEL_PHASE));
        for (int part = 0; part < (int)parts; part++)
            mesh_add(mesh, like, panel_point(&octave, part / parts),
                     panel_point(&octave, (part + 1) / parts));
        to = next;
    }
}

bool mean_take_over(struct mesh *mesh, int number)
{
    struct tail *tail = &mesh->tails[number];
    const struct foresight *ahead = &tail->ahead;
    if (tail->has_no_mean || !(ahead->kernel_phase > KERNEL_PHASE) ||
        ahead->mean_phase > MOST_MEAN_PHASE)
        return false;
    double width = GAUSS_REACH / ahead->least_frequency, middle = 0, start;
    int level = 0;
    while (level < tail->levels && level_reach(tail, level, &middle) < GAUSS_REACH * width)
        level++;
    if (level == tail->levels)
        return false;
    tail->filter =
        (struct mean_filter){tail->origin, ahead->power, width,
                             2 * M_PI / (ahead->most_frequency + ahead->least_frequency)};
    struct tail rest = {
        .origin = tail->origin,
        .start = ahead->settled,
        .ratio = tail_is_inward(tail) ? 0.5 : 2,
        .oscillates = true,
        .is_of_mean = true,
        .has_endless_mass = tail->has_endless_mass,
        .ahead = {.mean_phase = ahead->mean_phase, .mean_power = ahead->mean_power}};
    tail_delay(&rest, middle);
    rest.rest = oscillation_bound_rest(mesh, &rest, rest.start);
    tail->has_no_mean =
        !mesh_affords(mesh, MAX_FILTER_SAMPLES) || !find_step(mesh, &tail->filter, middle) ||
        2 * level_reach(tail, level, &middle) / tail->filter.step > (double)mesh->wide_left;
    rest.filter = tail->filter;
    if (tail->has_no_mean || !tail_add(mesh, &rest, &start))
        return false;
    tail = &mesh->tails[number];
    tail->has_handed_over = true;
    tail->last_level = level;
    tail->window_change = change_of_window(mesh, tail, level);
    const struct panel like = {
        .origin = tail->origin, .kind = PANEL_MEAN, .tail = NO_TAIL, .mean_of = (uint8_t)number};
    cover_mean(mesh, &like, &rest, middle);
    return true;
}
