#include "daemon/integrate/adaptive/tail.h"

#include "daemon/integrate/analysis/divergence.h"
#include "daemon/integrate/analysis/underflow.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    MAX_TAILS = 64,
    OCTAVES_BETWEEN_LOSSES = 8, /* that are weighed, where doubles give zero throughout */
    FINE_STEPS = 128,           /* of half an octave, since a start later than need be is costly */
    UNDECIDED_LEVELS = 9,       /* of steady steps, after which more would not tell; tuned */
};

/* Tuned: steps that cannot be told from equal ones to this share are taken for equal. */
#define EQUAL_STEPS 1e-6
#define DEAD_SHARE (DBL_EPSILON * DBL_EPSILON) /* of the mass of the heaviest octave */
#define LEAST_COST_TO_SPARE 150.0              /* in additions; tuned */

struct tail tail_toward(double from, double end)
{
    if (isinf(end))
        return (struct tail){
            .start = copysign(fmax(2 * fabs(from), 0x1p-20), end), .ratio = 2, .rest = INFINITY};
    return (struct tail){.origin = end, .start = (from - end) / 2, .ratio = 0.5, .rest = INFINITY};
}

void tail_delay(struct tail *tail, double offset)
{
    if (tail_is_before(tail, tail->start, offset))
        tail->start = offset;
}

/* Landmarks show as a change of sign, a dip or a hump in what is watched. */
void tail_pass_landmarks(struct mesh *mesh, struct tail *tail)
{
    const struct analysis *analysis = mesh->run->analysis;
    double fine = sqrt(tail->ratio), first = tail->start / (tail->ratio * tail->ratio);
    for (const struct expr_feature *item = analysis->features.items;
         item < analysis->features.items + analysis->features.count; item++) {
        if ((expr_node(analysis->integral->graph, item->g)->uses & EXPR_USES_PERIODIC) ||
            tail->is_endless[item - analysis->features.items] || item->place == FEATURE_PHASE)
            continue;
        double a = NAN, b = NAN, offset = first;
        for (int step = 0;
             step < TAIL_MAX_STEPS && tail_is_before(tail, offset, tail_horizon(tail)); step++) {
            if ((expr_node(analysis->integral->graph, item->g)->uses & EXPR_USES_INTEGRAL) &&
                tail_is_dead_at(tail, offset))
                break;
            double c = watch_value(analysis, item, tail->origin + offset);
            bool crosses = item->place == FEATURE_AT_INTEGERS || item->place == FEATURE_AT_KNOTS
                               ? fabs(floor(b) - floor(c)) >= 1
                               : (fmin(a, b) < 0 && c > 0) || (fmax(a, b) > 0 && c < 0);
            bool dips = fabs(b) < 0.999 * fabs(a) && fabs(b) < fabs(c);
            bool peaks = item->place == FEATURE_STEEP && b > a + 0.1 && b > c;
            if (crosses || dips || peaks)
                tail_delay(tail, offset * sqrt(fine));
            a = b, b = c;
            offset *= step < FINE_STEPS ? fine : tail->ratio * tail->ratio;
        }
    }
}

bool tail_spares_wide(const struct mesh *mesh, const struct tail *tail)
{
    return mesh->run->integral->cost >= LEAST_COST_TO_SPARE && !tail_is_inward(tail) &&
           !mesh->is_wide && !tail_has_inner_integrals(mesh);
}

/* The octave from which this argument of an exponential grows at each, up to the last. */
static int onset_of_growth(const struct mesh *mesh, const struct tail *tail,
                           const struct expr_feature *gate)
{
    double later = INFINITY;
    int last = SCANNED_OCTAVES;
    for (; last >= 0; last--) {
        double size = fabs(watch_value(mesh->run->analysis, gate, tail_octave(tail, last)));
        if (!(size < later && size > -log(DEAD_SHARE)))
            break;
        later = size;
    }
    return last + 1;
}

/* Of an octave, roughly. */
static double mass_at(const struct mesh *mesh, double x)
{
    const struct integral *integral = mesh->run->integral;
    return fabs(x * evaluate_real(integral->evaluator, integral->integrand, &x));
}

/* Samples alone could fall between the spikes of a tail that lives on. So one exponent must grow
 * all the while, and the mass fall with it by all its digits in each octave, or be gone. */
void tail_find_dead_stretch(const struct mesh *mesh, struct tail *tail)
{
    struct analysis *analysis = mesh->run->analysis;
    const double last = tail_octave(tail, SCANNED_OCTAVES);
    if (!tail_spares_wide(mesh, tail) || mass_at(mesh, last) != 0)
        return;
    int onset = SCANNED_OCTAVES;
    for (size_t i = 0; i < analysis->features.count; i++) {
        const struct expr_feature *item = &analysis->features.items[i];
        int own = item->place == FEATURE_STEEP ? onset_of_growth(mesh, tail, item) : onset;
        onset = MIN(onset, own);
    }
    double masses[SCANNED_OCTAVES + 1], heaviest = 0, later = 0;
    for (int octave = 0; octave <= SCANNED_OCTAVES; octave++) {
        masses[octave] = mass_at(mesh, tail_octave(tail, octave));
        heaviest = fmax(heaviest, masses[octave]);
    }
    for (int octave = SCANNED_OCTAVES; octave >= MAX(onset, 1) && isnormal(heaviest); octave--) {
        double x = tail_octave(tail, octave), mass = masses[octave];
        /* What underflow loses is at its largest where that sets in. */
        if (masses[octave - 1] != 0 || octave % OCTAVES_BETWEEN_LOSSES == 0)
            mass += fabs(x) * underflow_error_at(analysis, &x);
        if (!(mass <= DEAD_SHARE * heaviest) || later > DBL_EPSILON * mass)
            break;
        later = mass < fabs(x) * DBL_MIN ? 0 : mass;
        tail->dead_from = x;
    }
    tail->dead_to = last;
}

bool tail_add(struct mesh *mesh, const struct tail *tail, double *start)
{
    if (mesh->tail_count == MAX_TAILS ||
        !tail_is_before(tail, tail_offset(tail, TAIL_FIRST_LEVELS), tail_horizon(tail)))
        return false;
    struct tail *tails = realloc(mesh->tails, (size_t)(mesh->tail_count + 1) * sizeof *tails);
    if (!tails)
        return false;
    mesh->tails = tails;
    tails[mesh->tail_count++] = *tail;
    *start = tail->origin + tail->start;
    return true;
}

bool tail_add_level(struct mesh *mesh, int number, double parts)
{
    struct tail *tail = &mesh->tails[number];
    double near = tail_offset(tail, tail->levels), far = tail_offset(tail, tail->levels + 1);
    double cost = tail->is_of_mean ? parts * mean_cost(&tail->filter) : parts;
    if (tail->levels == EXTRAPOLATE_MAX_TERMS || !tail_is_before(tail, far, tail_horizon(tail)) ||
        !mesh_affords(mesh, cost) || 4 * parts > MAX_PANELS ||
        (tail->is_of_mean && cost * RULE_SAMPLES > (double)(mesh->wide_left - mesh->promised_wide)))
        return false;
    bool is_beside = !tail->oscillates && tail_is_inward(tail);
    double shift = is_beside || tail->is_of_mean ? 0 : tail->origin;
    const struct panel level = {.origin = tail->origin - shift,
                                .lower = shift + fmin(near, far),
                                .upper = shift + fmax(near, far),
                                .kind = tail->is_of_mean ? PANEL_MEAN
                                        : is_beside      ? PANEL_BESIDE
                                                         : PANEL_PLAIN,
                                .tail = (int16_t)number,
                                .level = (int16_t)tail->levels++,
                                .mean_of = (uint8_t)number};
    for (int part = 0; part < (int)parts; part++)
        mesh_add(mesh, &level, panel_point(&level, part / parts),
                 panel_point(&level, (part + 1) / parts));
    return true;
}

struct fade tail_fade(const struct mesh *mesh, const struct panel *panel)
{
    if (panel->tail == NO_TAIL || !mesh->tails[panel->tail].oscillates)
        return (struct fade){0, 0};
    const struct tail *tail = &mesh->tails[panel->tail];
    double origin = tail->is_of_mean ? 0 : tail->origin;
    return (struct fade){origin + tail_offset(tail, panel->level),
                         origin + tail_offset(tail, panel->level + 1)};
}

/* Whether the sums move by steps in a steady ratio of 1 or more. Its margins are tuned. */
static bool grows_steadily(const long double *sums, int count, double noise)
{
    if (count < 5)
        return false;
    const long double *last = sums + count - 1;
    long double step = last[0] - last[-1], before = last[-1] - last[-2];
    long double ratio = step / before, ratio_before = before / (last[-2] - last[-3]);
    return fabsl(step) > 1e3 * noise && shell_keeps_mass(1, ratio, DOUBT_OF_PANELS) &&
           fabsl(ratio - ratio_before) < 1e-2L;
}

/* Steps that are nearly equal may still fall in the end, as those of log(x)/x^1.001 do. So the
 * verdict goes by the limit of their ratios. */
static enum ending judge_growth(const struct tail *tail, const long double *sums, double noise)
{
    long double ratios[EXTRAPOLATE_MAX_TERMS];
    int count = tail->levels - 2;
    for (int i = 0; i < count; i++)
        ratios[i] = (sums[i + 2] - sums[i + 1]) / (sums[i + 1] - sums[i]);
    double blur = 4 * noise / (double)fabsl(sums[count + 1] - sums[count]);
    struct limit ratio = extrapolate_limit(ratios, count, blur);
    double doubt = 2 * (ratio.error + blur);
    if (tail->has_endless_mass &&
        (ratio.value - doubt > 1 || (ratio.value + doubt >= 1 && doubt < EQUAL_STEPS)))
        return END_DIVERGES;
    bool has_value = tail->limit.error < fabsl(tail->limit.value);
    bool may_tell = !tail->is_exhausted &&
                    (tail->levels < UNDECIDED_LEVELS || !tail->oscillates ||
                     (tail->ahead.onset != 0 &&
                      tail_is_before(tail, tail_offset(tail, tail->levels), tail->ahead.settled)));
    return has_value || may_tell ? END_NOT_YET : END_SLOW_CONVERGENCE;
}

static void find_limit(struct mesh *mesh, struct tail *tail)
{
    long double sums[EXTRAPOLATE_MAX_TERMS], plain = 0;
    for (int level = 0; level < tail->levels; level++) {
        sums[level] = plain + (tail->oscillates ? tail->faded : tail->sums)[level];
        plain += tail->sums[level];
    }
    double noise =
        4 * DBL_EPSILON * tail->magnitude + (double)sqrtl(tail->noise_squared) + tail->lost;
    if (tail->has_handed_over) {
        tail->limit = (struct limit){sums[tail->last_level] + tail->window_change, noise, true};
        return;
    }
    tail->limit = extrapolate_limit(sums, tail->levels, noise);
    tail->limit.is_at_noise &= tail->unforeseen <= tail->limit.error;
    tail->limit.error += tail->unforeseen;
    if (tail->limit.error > tail->rest)
        tail->limit = (struct limit){plain, tail->rest, false};
    tail->limit.is_at_noise |= tail->is_exhausted;
    if (tail->unforeseen > 0 || !grows_steadily(sums, tail->levels, noise))
        return;
    enum ending ending = judge_growth(tail, sums, noise);
    if (ending)
        mesh_end(mesh, ending, tail_end(tail));
}

void tails_extrapolate(struct mesh *mesh)
{
    if (mesh->tail_count == 0)
        return;
    for (struct tail *tail = mesh->tails; tail < mesh->tails + mesh->tail_count; tail++) {
        memset(tail->sums, 0, sizeof tail->sums);
        memset(tail->faded, 0, sizeof tail->faded);
        tail->noise_squared = tail->magnitude = 0;
        tail->is_busy = false;
    }
    for (size_t i = 0; i < mesh->count; i++) {
        const struct panel *panel = mesh_panel(mesh, i);
        if (panel->tail == NO_TAIL)
            continue;
        struct tail *tail = &mesh->tails[panel->tail];
        long double noise = fmin(panel->error, panel->report.rounding);
        tail->sums[panel->level] += panel->report.value;
        tail->faded[panel->level] += panel->report.faded;
        tail->magnitude += panel->report.magnitude;
        tail->noise_squared += noise * noise;
    }
    for (int i = 0; i < mesh->tail_count; i++)
        find_limit(mesh, &mesh->tails[i]);
}
