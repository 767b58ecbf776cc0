/* Tails that oscillate without end, such as sin(x)/x at infinity and sin(1/x) at zero.
 *
 * Cutting such a tail off with a smooth window, rather than sharply, removes its oscillating part
 * to rounding, whatever frequencies that has, once the window spans a few dozen periods. What the
 * window still leaves out is the tail of the mean. That falls in powers of the distance, so with
 * the window at geometrically spaced levels it can be extrapolated away. */
#include "daemon/integrate/adaptive/tail.h"
#include "daemon/integrate/analysis/divergence.h"

enum {
    LEAST_LEVEL_PARTS = 16, /* what the window itself needs */
    ENVELOPE_SAMPLES = 48,
    SCANNED_OCTAVES = 64, /* for places where a phase stands still */
};

#define LEVEL_PHASE 150.0 /* derived: leaves exp(-(150/24)^2) = 1e-17: see fade_weight */
#define PANEL_PHASE 6.0
#define ENDLESS_PHASE 1e4 /* over the last ten octaves; tuned */

static long double phase_at(const struct mesh *mesh, const struct tail *tail,
                            const struct expr_feature *item, long double offset)
{
    return evaluate_wide(mesh->run->integral->evaluator, item->g, &tail->origin, offset, true)
               .value *
           (item->place == FEATURE_AT_INTEGERS ? 2 * M_PIl : 1);
}

static long double phase_change(const struct mesh *mesh, const struct tail *tail,
                                const struct expr_feature *item, long double from, long double to)
{
    long double change = phase_at(mesh, tail, item, to) - phase_at(mesh, tail, item, from);
    return isnan(change) ? INFINITY : fabsl(change);
}

static bool is_endless(const struct mesh *mesh, const struct tail *tail,
                       const struct expr_feature *item)
{
    if (item->place != FEATURE_PHASE && item->place != FEATURE_AT_INTEGERS)
        return false;
    long double far =
        tail_is_inward(tail) ? copysign(PANEL_NEAREST, tail->start) : tail_horizon(tail);
    return phase_change(mesh, tail, item, far, far * (tail_is_inward(tail) ? 1024 : 0x1p-10L)) >
           ENDLESS_PHASE;
}

/* How far the endless phases advance between two offsets: the slowest, and the fastest. */
struct advance {
    long double least, most;
};

static struct advance advance_over(const struct mesh *mesh, const struct tail *tail,
                                   long double from, long double to)
{
    const struct analysis *analysis = mesh->run->analysis;
    struct advance advance = {INFINITY, 0};
    for (size_t i = 0; i < analysis->features.count; i++) {
        if (tail->is_endless[i]) {
            long double change = phase_change(mesh, tail, &analysis->features.items[i], from, to);
            advance = (struct advance){fminl(advance.least, change), fmaxl(advance.most, change)};
        }
    }
    return advance;
}

/* Moves the start on until a level holds enough periods: of every phase, if that is affordable. */
static void reach_enough_periods(const struct mesh *mesh, struct tail *tail)
{
    for (int step = 0;
         step < TAIL_MAX_STEPS && tail_is_before(tail, tail->start, tail_horizon(tail)); step++) {
        struct advance advance = advance_over(mesh, tail, tail->start, tail->start * tail->ratio);
        if (advance.least >= LEVEL_PHASE || advance.most >= 256 * LEVEL_PHASE)
            return;
        tail->start *= tail->ratio;
    }
}

/* Where a phase stands still, or keeps pace with another, the integrand stops oscillating. Past the
 * last such place each stride adds more phase than the one before, and the phase that leads in the
 * end is either well ahead or in its final ratio to this one. Returns an offset that is past it. */
static double find_stationary_point(const struct mesh *mesh, const struct tail *tail,
                                    const struct expr_feature *item,
                                    const struct expr_feature *leader, int strides_per_octave)
{
    long double far = tail->start * powl(tail->ratio, SCANNED_OCTAVES), before = 0;
    long double final_share = phase_change(mesh, tail, item, far, 2 * far) /
                              phase_change(mesh, tail, leader, far, 2 * far);
    double stride = pow(tail->ratio, 1.0 / strides_per_octave), past = tail->start;
    long double from = tail->start, phase = phase_at(mesh, tail, item, from);
    for (int i = 0; i < SCANNED_OCTAVES * strides_per_octave && isfinite(phase); i++) {
        long double to = from * stride, next = phase_at(mesh, tail, item, to), step = next - phase;
        long double share =
            item == leader ? 0 : fabsl(step) / phase_change(mesh, tail, leader, from, to);
        bool slows = fabsl(before) > LEVEL_PHASE / 4 && step / before < 0.95L;
        if (slows || (share > 0.3L && !(fabsl(share - final_share) <= share / 8)))
            past = (double)(to * stride);
        from = to, phase = next, before = step;
    }
    return past;
}

static void pass_stationary_points(const struct mesh *mesh, struct tail *tail)
{
    const struct analysis *analysis = mesh->run->analysis;
    const struct expr_feature *leader = analysis->features.items;
    long double far = tail->start * powl(tail->ratio, SCANNED_OCTAVES), most = -1;
    for (size_t i = 0; i < analysis->features.count; i++) {
        long double change =
            tail->is_endless[i]
                ? phase_change(mesh, tail, &analysis->features.items[i], far, 2 * far)
                : -1;
        if (change > most)
            most = change, leader = &analysis->features.items[i];
    }
    for (size_t i = 0; i < analysis->features.count; i++) {
        /* Every octave too far can cost several times the panels, so a find is made again finely.
         */
        const struct expr_feature *item = &analysis->features.items[i];
        if (tail->is_endless[i] &&
            find_stationary_point(mesh, tail, item, leader, 1) != tail->start)
            tail_delay(tail, find_stationary_point(mesh, tail, item, leader, 4));
    }
}

/* In a chirp, levels are drawn closer until each costs no more than about twice the last. */
static void place_levels(const struct mesh *mesh, struct tail *tail)
{
    double earliest = tail->start, octave = tail->ratio;
    reach_enough_periods(mesh, tail);
    for (int halvings = 0; halvings < 5; halvings++) {
        double next = tail_offset(tail, 1);
        if (advance_over(mesh, tail, next, tail_offset(tail, 2)).most <=
            2.9 * advance_over(mesh, tail, tail->start, next).most)
            break;
        tail->ratio = sqrt(tail->ratio);
    }
    if (tail_is_before(tail, earliest, tail->start))
        tail->start /= octave;
    reach_enough_periods(mesh, tail);
}

static double bound_rest(struct mesh *mesh, const struct tail *tail)
{
    double offset = tail_offset(tail, tail->levels), bound = 0;
    if (tail_is_inward(tail)) {
        double x = tail->origin + offset;
        double end = tail->origin + tail_horizon(tail);
        return mesh_enclose(mesh, fmin(x, end), fmax(x, end), false, NULL);
    }
    for (int octaves = 1; isfinite(bound) && fabs(offset) < fabs(tail_horizon(tail));
         octaves *= 4) {
        double next =
            copysign(fmin(ldexp(fabs(offset), octaves), fabs(tail_horizon(tail))), offset);
        bound += mesh_enclose(mesh, fmin(offset, next), fmax(offset, next), false, NULL);
        offset = next;
    }
    return bound;
}

/* The integral of |f| over one octave, roughly, and over one radian of the fastest phase. */
struct envelope {
    long double mass, lobe;
};

static struct envelope envelope_at(struct mesh *mesh, const struct tail *tail, int octaves)
{
    long double offset = ldexpl(tail->start, tail_is_inward(tail) ? -octaves : octaves), mass = 0;
    for (int i = 0; i < ENVELOPE_SAMPLES; i++) {
        long double at = offset * (1 + sqrtl(i + 0.3L) / 64);
        struct wide_value f = mesh_evaluate(mesh, tail->origin, at, tail_is_inward(tail));
        mass += fabsl(f.value * at) / ENVELOPE_SAMPLES;
    }
    long double phase = advance_over(mesh, tail, offset, offset * 1.01L).most;
    return (struct envelope){mass, isfinite(phase) ? mass / phase : NAN};
}

/* The window gives sin(x) itself an integral, so it takes a look far out to see if lobes shrink. */
static void check_far_out(struct mesh *mesh, struct tail *tail)
{
    for (int octaves = 512; octaves > 0; octaves /= 8) {
        struct envelope far = envelope_at(mesh, tail, octaves);
        if (!isfinite(far.lobe))
            continue;
        struct envelope near = envelope_at(mesh, tail, octaves / 8);
        tail->has_endless_mass = shell_keeps_mass(near.mass, far.mass, DOUBT_OF_ENVELOPES);
        if (shell_keeps_mass(near.lobe, far.lobe, DOUBT_OF_ENVELOPES))
            mesh_end(mesh, END_ENDLESS_WAVES, tail_end(tail));
        return;
    }
}

bool oscillation_try(struct mesh *mesh, double from, double end, double *start)
{
    const struct analysis *analysis = mesh->run->analysis;
    struct tail tail = tail_toward(from, end);
    for (size_t i = 0; i < analysis->features.count; i++)
        tail.oscillates |= tail.is_endless[i] =
            is_endless(mesh, &tail, &analysis->features.items[i]);
    if (!tail.oscillates)
        return false;
    pass_stationary_points(mesh, &tail);
    tail_pass_landmarks(mesh, &tail);
    place_levels(mesh, &tail);
    tail.rest = bound_rest(mesh, &tail);
    return tail_add(mesh, &tail, start);
}

static bool add_level(struct mesh *mesh, int number)
{
    const struct tail *tail = &mesh->tails[number];
    long double phase = advance_over(mesh, tail, tail_offset(tail, tail->levels),
                                     tail_offset(tail, tail->levels + 1))
                            .most;
    return tail_add_level(mesh, number, fmax(LEAST_LEVEL_PARTS, ceil((double)phase / PANEL_PHASE)));
}

bool oscillation_extend(struct mesh *mesh, int number)
{
    struct tail *tail = &mesh->tails[number];
    int levels = tail->levels;
    if (levels == 0)
        check_far_out(mesh, tail);
    while (add_level(mesh, number) && tail->levels < TAIL_FIRST_LEVELS)
        ;
    tail->rest = bound_rest(mesh, tail);
    return tail->levels > levels || mesh->estimate->ending;
}
