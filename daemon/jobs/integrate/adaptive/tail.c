/* Tails that oscillate without end, such as sin(x)/x at infinity and sin(1/x) at zero.
 *
 * Cutting such a tail off with a smooth window, rather than sharply, removes its oscillating part
 * to rounding, whatever frequencies that has, once the window spans a few dozen periods. What the
 * window still leaves out is the tail of the mean. That falls in powers of the distance, so with
 * the window at geometrically spaced levels it can be extrapolated away. */
#include "daemon/jobs/integrate/adaptive/mesh.h"

#include <float.h>
#include <stdlib.h>

enum {
    FIRST_LEVELS = 3,
    LEAST_LEVEL_PARTS = 16, /* what the window itself needs */
    MAX_STEPS = 2200,       /* of any walk along a tail: more than the octaves of doubles */
    ENVELOPE_SAMPLES = 48,
};

#define LEVEL_PHASE 150.0 /* leaves exp(-(150/24)^2) = 1e-17: see fade_weight */
#define PANEL_PHASE 6.0
#define FARTHEST 0x1p1000

static bool is_inward(const struct tail *tail)
{
    return tail->ratio < 1;
}

/* The last offset at which doubles still tell the way. */
static double horizon(const struct tail *tail)
{
    return copysign(is_inward(tail) ? panel_nudge(tail->origin, INFINITY) : FARTHEST, tail->start);
}

static bool is_before(const struct tail *tail, double offset, double other)
{
    return is_inward(tail) ? fabs(offset) > fabs(other) : fabs(offset) < fabs(other);
}

static double level_offset(const struct tail *tail, int level)
{
    return tail->start * pow(tail->ratio, level);
}

static long double phase_change(const struct mesh *mesh, const struct tail *tail,
                                const struct watched *item, long double from, long double to)
{
    const struct expr_env *env = &mesh->method->integral->env;
    long double change = precise_evaluate(item->precise, &tail->origin, to, true, env).value -
                         precise_evaluate(item->precise, &tail->origin, from, true, env).value;
    return isnan(change) ? INFINITY : fabsl(change) * (item->kind == WATCH_STAIR ? 2 * M_PIl : 1);
}

static bool is_endless(const struct mesh *mesh, const struct tail *tail, const struct watched *item)
{
    if ((item->kind != WATCH_WAVE && item->kind != WATCH_STAIR) || item->has_table)
        return false;
    long double far = is_inward(tail) ? copysign(PANEL_NEAREST, tail->start) : horizon(tail);
    return phase_change(mesh, tail, item, far, far * (is_inward(tail) ? 1024 : 0x1p-10L)) > 1e4;
}

/* How far the endless phases advance between two offsets: the slowest, and the fastest. */
struct advance {
    long double least, most;
};

static struct advance advance_over(const struct mesh *mesh, const struct tail *tail,
                                   long double from, long double to)
{
    const struct watch *watch = &mesh->method->watch;
    struct advance advance = {INFINITY, 0};
    for (size_t i = 0; i < watch->count; i++) {
        if (tail->is_endless[i]) {
            long double change = phase_change(mesh, tail, &watch->items[i], from, to);
            advance = (struct advance){fminl(advance.least, change), fmaxl(advance.most, change)};
        }
    }
    return advance;
}

/* Moves the start on until a level holds enough periods: of every phase, if that is affordable. */
static void reach_enough_periods(const struct mesh *mesh, struct tail *tail)
{
    for (int step = 0; step < MAX_STEPS && is_before(tail, tail->start, horizon(tail)); step++) {
        struct advance advance = advance_over(mesh, tail, tail->start, tail->start * tail->ratio);
        if (advance.least >= LEVEL_PHASE || advance.most >= 256 * LEVEL_PHASE)
            return;
        tail->start *= tail->ratio;
    }
}

/* The window is blind to what lies beyond it, so it must start past every kink, pole and peak that
 * is not itself periodic. Those show as a change of sign or a dip in what is watched. */
static void pass_landmarks(const struct mesh *mesh, struct tail *tail)
{
    const struct watch *watch = &mesh->method->watch;
    double stride = is_inward(tail) ? 0.25 : 4, first = tail->start / stride;
    for (const struct watched *item = watch->items; item < watch->items + watch->count; item++) {
        if (!item->is_steady || tail->is_endless[item - watch->items] || item->kind == WATCH_WAVE)
            continue;
        double a = NAN, b = NAN, offset = first;
        for (int step = 0; step < MAX_STEPS && is_before(tail, offset, horizon(tail)); step++) {
            double c = watch_value(watch, item, tail->origin + offset);
            bool crosses = item->kind == WATCH_STAIR ? fabs(floor(b) - floor(c)) >= 1
                                                     : (b < 0 && c > 0) || (b > 0 && c < 0);
            bool dips = fabs(b) < 0.999 * fabs(a) && fabs(b) < 0.999 * fabs(c);
            bool peaks = item->kind == WATCH_GATE && b > a + 1 && b > c + 1;
            if ((crosses || dips || peaks) && is_before(tail, tail->start, offset * sqrt(stride)))
                tail->start = offset * sqrt(stride);
            a = b, b = c, offset *= stride;
        }
    }
}

/* In a chirp, levels are drawn closer until each costs no more than about twice the last. */
static void place_levels(const struct mesh *mesh, struct tail *tail)
{
    double earliest = tail->start, octave = tail->ratio;
    reach_enough_periods(mesh, tail);
    for (int halvings = 0; halvings < 5; halvings++) {
        double next = level_offset(tail, 1);
        if (advance_over(mesh, tail, next, level_offset(tail, 2)).most <=
            2.9 * advance_over(mesh, tail, tail->start, next).most)
            break;
        tail->ratio = sqrt(tail->ratio);
    }
    if (is_before(tail, earliest, tail->start))
        tail->start /= octave;
    reach_enough_periods(mesh, tail);
    pass_landmarks(mesh, tail);
}

static double bound_rest(struct mesh *mesh, const struct tail *tail)
{
    double offset = level_offset(tail, tail->levels), bound = 0;
    if (is_inward(tail)) {
        double x = tail->origin + offset;
        double end = tail->origin + horizon(tail);
        return mesh_enclose(mesh, fmin(x, end), fmax(x, end), false, NULL);
    }
    for (int octaves = 1; isfinite(bound) && fabs(offset) < FARTHEST; octaves *= 4) {
        double next = copysign(fmin(ldexp(fabs(offset), octaves), FARTHEST), offset);
        bound += mesh_enclose(mesh, fmin(offset, next), fmax(offset, next), false, NULL);
        offset = next;
    }
    return bound;
}

bool tail_try(struct mesh *mesh, double from, double end, double *start)
{
    const struct watch *watch = &mesh->method->watch;
    if (watch->counts[WATCH_WAVE] + watch->counts[WATCH_STAIR] == 0 ||
        mesh->tail_count == MAX_TAILS)
        return false;
    struct tail tail = {.origin = end, .start = (from - end) / 2, .ratio = 0.5};
    if (isinf(end))
        tail = (struct tail){.start = copysign(fmax(2 * fabs(from), 0x1p-20), end), .ratio = 2};
    bool oscillates = false;
    for (size_t i = 0; i < watch->count; i++)
        oscillates |= tail.is_endless[i] = is_endless(mesh, &tail, &watch->items[i]);
    if (!oscillates)
        return false;
    place_levels(mesh, &tail);
    struct tail *tails = is_before(&tail, level_offset(&tail, FIRST_LEVELS), horizon(&tail))
                             ? realloc(mesh->tails, (size_t)(mesh->tail_count + 1) * sizeof *tails)
                             : NULL;
    if (!tails)
        return false;
    tail.rest = bound_rest(mesh, &tail);
    mesh->tails = tails;
    tails[mesh->tail_count++] = tail;
    *start = tail.origin + tail.start;
    return true;
}

static struct fade level_fade(const struct tail *tail, int level)
{
    return (struct fade){tail->origin + level_offset(tail, level),
                         tail->origin + level_offset(tail, level + 1)};
}

struct fade tail_fade(const struct mesh *mesh, const struct panel *panel)
{
    return panel->tail == NO_TAIL ? (struct fade){0, 0}
                                  : level_fade(&mesh->tails[panel->tail], panel->level);
}

double tail_end(const struct tail *tail)
{
    return is_inward(tail) ? tail->origin : copysign(INFINITY, tail->start);
}

/* Whether the windowed sums move by steps in a steady ratio of 1 or more. */
static bool grows_steadily(const long double *windowed, int count, double noise)
{
    if (count < 5)
        return false;
    const long double *last = windowed + count - 1;
    long double step = last[0] - last[-1], before = last[-1] - last[-2];
    long double ratio = step / before, ratio_before = before / (last[-2] - last[-3]);
    return fabsl(step) > 1e3 * noise && ratio > 1 - 1e-4L && fabsl(ratio - ratio_before) < 1e-3L;
}

void tail_extrapolate(struct mesh *mesh, struct tail *tail)
{
    long double windowed[EXTRAPOLATE_MAX_TERMS], plain = 0;
    for (int level = 0; level < tail->levels; level++) {
        windowed[level] = plain + tail->faded[level];
        plain += tail->sums[level];
    }
    double noise = 4 * DBL_EPSILON * tail->magnitude + (double)sqrtl(tail->noise_squared);
    tail->limit = extrapolate(windowed, (size_t)tail->levels, noise);
    if (!(tail->limit.error < tail->rest))
        tail->limit = (struct limit){plain, tail->rest, false};
    if (tail->has_endless_mass && grows_steadily(windowed, tail->levels, noise))
        mesh_conclude(mesh, GPUQ_DIVERGENT, "the integral diverges at", tail_end(tail), "");
}

/* The integral of |f| over one octave, roughly, and over one radian of the fastest phase. */
struct envelope {
    long double mass, lobe;
};

static struct envelope envelope_at(struct mesh *mesh, const struct tail *tail, int octaves)
{
    long double offset = ldexpl(tail->start, is_inward(tail) ? -octaves : octaves), mass = 0;
    for (int i = 0; i < ENVELOPE_SAMPLES; i++) {
        long double at = offset * (1 + sqrtl(i + 0.3L) / 64);
        struct precise_value f = mesh_evaluate(mesh, tail->origin, at, is_inward(tail));
        mass += fabsl(f.value * at) / ENVELOPE_SAMPLES;
    }
    long double phase = advance_over(mesh, tail, offset, offset * 1.01L).most;
    return (struct envelope){mass, isfinite(phase) ? mass / phase : NAN};
}

/* The window gives sin(x) itself an integral, so it takes a look far out to see if lobes shrink. */
static void check_far_out(struct mesh *mesh, struct tail *tail)
{
    tail->is_checked = true;
    for (int octaves = 512; octaves > 0; octaves /= 8) {
        struct envelope far = envelope_at(mesh, tail, octaves);
        if (!isfinite(far.lobe))
            continue;
        struct envelope near = envelope_at(mesh, tail, octaves / 8);
        tail->has_endless_mass = far.mass > near.mass / 2;
        if (far.lobe > near.lobe / 2)
            mesh_conclude(mesh, GPUQ_DIVERGENT,
                          "the integrand's oscillations do not die down toward", tail_end(tail),
                          "");
        return;
    }
}

static bool add_level(struct mesh *mesh, int number)
{
    struct tail *tail = &mesh->tails[number];
    double next = level_offset(tail, tail->levels + 1);
    long double phase = advance_over(mesh, tail, level_offset(tail, tail->levels), next).most;
    double wanted = fmax(LEAST_LEVEL_PARTS, ceil((double)phase / PANEL_PHASE));
    if (tail->levels == EXTRAPOLATE_MAX_TERMS || !is_before(tail, next, horizon(tail)) ||
        !mesh_affords(mesh, wanted) || wanted > MAX_PANELS / 4)
        return false;
    struct fade fade = level_fade(tail, tail->levels);
    const struct panel level = {.lower = fmin(fade.from, fade.to),
                                .upper = fmax(fade.from, fade.to),
                                .tail = (int16_t)number,
                                .level = (int16_t)tail->levels++};
    for (int part = 0, parts = (int)wanted; part < parts; part++)
        mesh_add(mesh, &level, panel_point(&level, (double)part / parts),
                 panel_point(&level, (double)(part + 1) / parts));
    return true;
}

bool tail_extend(struct mesh *mesh, int number)
{
    struct tail *tail = &mesh->tails[number];
    if (!tail->is_checked)
        check_far_out(mesh, tail);
    int levels = tail->levels;
    while (add_level(mesh, number) && tail->levels < FIRST_LEVELS)
        ;
    tail->rest = bound_rest(mesh, tail);
    return tail->levels > levels || mesh->verdict;
}
