/* Tails that oscillate without end, such as sin(x)/x at infinity and sin(1/x) at zero.
 *
 * Cutting such a tail off with a smooth window, rather than sharply, removes its oscillating part
 * to rounding, whatever frequencies that has, once the window spans a few dozen periods. What the
 * window still leaves out is the tail of the mean. That falls in powers of the distance, so with
 * the window at geometrically spaced levels it can be extrapolated away. Where the mean
 * changes its law far out (foresight.c), it is integrated as a function of its own (mean.c). */
#include "daemon/integrate/adaptive/tail.h"
#include "daemon/integrate/analysis/divergence.h"
#include "daemon/integrate/analysis/underflow.h"

enum {
    LEAST_LEVEL_PARTS = 16, /* what the window itself needs */
    DEAD_LEVEL_PARTS = 4,
    ENVELOPE_SAMPLES = 48,
    DEAD_ENVELOPE_SAMPLES = 4, /* beyond a dead stretch, if even wide numbers make them zero */
    FINE_STRIDES = 4,          /* in an octave */
};

#define PANEL_PHASE 6.0
#define COSTLY_PHASE 2e4  /* over a level; tuned */
#define ENDLESS_PHASE 1e4 /* over the last ten octaves; tuned */

long double oscillation_phase(const struct mesh *mesh, const struct tail *tail,
                              const struct expr_feature *item, long double offset)
{
    return evaluate_wide(mesh->run->integral->evaluator, item->g, &tail->origin, offset, true)
               .value *
           (item->place == FEATURE_AT_INTEGERS ? 2 * M_PIl : 1);
}

static long double phase_change(const struct mesh *mesh, const struct tail *tail,
                                const struct expr_feature *item, long double from, long double to)
{
    long double change =
        oscillation_phase(mesh, tail, item, to) - oscillation_phase(mesh, tail, item, from);
    return isnan(change) ? INFINITY : fabsl(change);
}

static bool is_endless(const struct mesh *mesh, const struct tail *tail,
                       const struct expr_feature *item)
{
    if (item->place != FEATURE_PHASE && item->place != FEATURE_AT_INTEGERS)
        return false;
    long double far =
        tail_is_inward(tail) ? copysign(PANEL_NEAREST, tail->start) : tail_horizon(tail);
    struct wide_value phase =
        evaluate_wide(mesh->run->integral->evaluator, item->g, &tail->origin, far, true);
    if (isnan(phase.value) && !phase.out_of_range)
        return false; /* undefined, as it may be in a branch that is not taken */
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

/* A scan asks for two digits of a phase's steps, which doubles have while they stay in range. */
static long double rough_phase(const struct mesh *mesh, const struct tail *tail,
                               const struct expr_feature *item, long double offset)
{
    double phase;
    if (tail_spares_wide(mesh, tail) && item->place == FEATURE_PHASE &&
        !evaluate_leaves_range(mesh->run->integral->evaluator, item->g, &(double){(double)offset},
                               &phase) &&
        isfinite(phase))
        return phase;
    return oscillation_phase(mesh, tail, item, offset);
}

/* A phase at the strides along a tail, each worked out when it is first needed. */
struct phase_scan {
    const struct expr_feature *item;
    int strides_per_octave, known;
    double start, stride;
    long double offset, phases[SCANNED_OCTAVES * FINE_STRIDES + 1];
};

static void scan_begin(struct phase_scan *scan, const struct tail *tail,
                       const struct expr_feature *item, int strides_per_octave)
{
    scan->item = item;
    scan->strides_per_octave = strides_per_octave;
    scan->known = 0;
    scan->offset = scan->start = tail->start;
    scan->stride = pow(tail->ratio, 1.0 / strides_per_octave);
}

static long double scan_phase(const struct mesh *mesh, const struct tail *tail,
                              struct phase_scan *scan, int stride)
{
    while (scan->known <= stride) {
        scan->phases[scan->known++] = rough_phase(mesh, tail, scan->item, scan->offset);
        scan->offset *= scan->stride;
    }
    return scan->phases[stride];
}

/* Where a phase stands still, or keeps pace with another, the integrand stops oscillating. Past the
 * last such place each stride adds more phase than the one before, and the phase that leads in the
 * end is either well ahead or in its final ratio to this one. Returns an offset that is past it. */
static double find_stationary_point(const struct mesh *mesh, const struct tail *tail,
                                    const struct expr_feature *item, struct phase_scan *leader)
{
    if (leader->start != tail->start)
        scan_begin(leader, tail, leader->item, leader->strides_per_octave);
    const bool leads = item == leader->item;
    long double far = tail->start * powl(tail->ratio, SCANNED_OCTAVES), before = 0;
    long double final_share = leads ? 1
                                    : phase_change(mesh, tail, item, far, 2 * far) /
                                          phase_change(mesh, tail, leader->item, far, 2 * far);
    double stride = leader->stride, past = tail->start;
    long double from = tail->start, phase = rough_phase(mesh, tail, item, from);
    for (int i = 0; i < SCANNED_OCTAVES * leader->strides_per_octave && isfinite(phase); i++) {
        if (tail_is_dead_at(tail, (double)from))
            break;
        long double to = from * stride, ahead = scan_phase(mesh, tail, leader, i + 1);
        long double next = leads ? ahead : rough_phase(mesh, tail, item, to);
        long double step = next - phase, lead = fabsl(ahead - leader->phases[i]);
        long double share = leads ? 0 : fabsl(step) / (isnan(lead) ? INFINITY : lead);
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
    struct phase_scan coarse, fine;
    scan_begin(&coarse, tail, leader, 1);
    scan_begin(&fine, tail, leader, FINE_STRIDES);
    for (size_t i = 0; i < analysis->features.count; i++) {
        /* Every octave too far can cost several times the panels, so a find is made again finely.
         */
        const struct expr_feature *item = &analysis->features.items[i];
        if (tail->is_endless[i] && find_stationary_point(mesh, tail, item, &coarse) != tail->start)
            tail_delay(tail, find_stationary_point(mesh, tail, item, &fine));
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

double oscillation_bound_rest(struct mesh *mesh, const struct tail *tail, double offset)
{
    /* Enclosures take an underflow for zero, even that of exp(-x)^0.001. */
    double x = tail->origin + offset;
    double bound = PANEL_UNSEEN_SPAN * fabs(offset) * underflow_error_at(mesh->run->analysis, &x);
    if (tail_is_inward(tail)) {
        double end = tail->origin + tail_horizon(tail);
        return bound + mesh_enclose(mesh, fmin(x, end), fmax(x, end), false, NULL);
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
    for (int i = 0; i < ENVELOPE_SAMPLES && !isnan(mass); i++) {
        long double at = offset * (1 + sqrtl(i + 0.3L) / 64);
        struct wide_value f = mesh_evaluate(mesh, tail->origin, at, tail_is_inward(tail));
        mass += fabsl(f.value * at) / ENVELOPE_SAMPLES;
        if (tail->dead_from != 0 && mass == 0 && i + 1 == DEAD_ENVELOPE_SAMPLES)
            break;
    }
    long double phase = advance_over(mesh, tail, offset, offset * 1.01L).most;
    return (struct envelope){mass, isfinite(phase) ? mass / phase : NAN};
}

/* An envelope's few samples cannot show a slight fall, as in sin(x)/x^0.001. An enclosure can. */
static bool lobes_may_shrink(struct mesh *mesh, const struct tail *tail, int octaves)
{
    long double lobes[2];
    for (int i = 0; i < 2; i++) {
        double from = tail_octave(tail, octaves >> (1 - i)), to = 1.01 * from;
        lobes[i] = mesh_enclose(mesh, tail->origin + fmin(from, to), tail->origin + fmax(from, to),
                                false, NULL) /
                   advance_over(mesh, tail, from, to).most;
    }
    return isnormal(lobes[0]) && isnormal(lobes[1]) &&
           !shell_keeps_mass(lobes[0], lobes[1], DOUBT_OF_QUADRATURE);
}

/* The window gives sin(x) itself an integral, so it takes a look far out to see if lobes shrink. */
static void check_far_out(struct mesh *mesh, struct tail *tail)
{
    for (int octaves = 512; octaves > 0; octaves /= 8) {
        struct envelope far = envelope_at(mesh, tail, octaves);
        if (!isfinite(far.lobe))
            continue;
        if (far.mass == 0)
            return;
        struct envelope near = envelope_at(mesh, tail, octaves / 8);
        tail->has_endless_mass = shell_keeps_mass(near.mass, far.mass, DOUBT_OF_ENVELOPES);
        if (shell_keeps_mass(near.lobe, far.lobe, DOUBT_OF_ENVELOPES))
            mesh_end(mesh,
                     lobes_may_shrink(mesh, tail, octaves) ? END_SLOW_CONVERGENCE
                                                           : END_ENDLESS_WAVES,
                     tail_end(tail));
        return;
    }
}

/* Far out, each sample of an inner integral may take all its budget, and enclosures cost little. */
static void enclose_dead_stretch(struct mesh *mesh, struct tail *tail)
{
    for (int octave = 0; octave < SCANNED_OCTAVES && !tail_is_inward(tail); octave++) {
        const double near = tail_octave(tail, octave), far = 1.0625 * near;
        bool may_be_nan = false;
        if (!(mesh_enclose(mesh, fmin(near, far), fmax(near, far), false, &may_be_nan) < DBL_MIN))
            continue;
        if (!may_be_nan && oscillation_bound_rest(mesh, tail, near) < DBL_MIN)
            tail->dead_from = near, tail->dead_to = tail_horizon(tail);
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
    if (tail_has_inner_integrals(mesh))
        enclose_dead_stretch(mesh, &tail);
    tail_find_dead_stretch(mesh, &tail);
    pass_stationary_points(mesh, &tail);
    tail_pass_landmarks(mesh, &tail);
    place_levels(mesh, &tail);
    tail.rest = oscillation_bound_rest(mesh, &tail, tail.start);
    return tail_add(mesh, &tail, start);
}

static bool add_level(struct mesh *mesh, int number)
{
    const struct tail *tail = &mesh->tails[number];
    if (tail->is_of_mean) {
        double phase = tail->ahead.mean_phase * exp2(tail->ahead.mean_power * tail->levels);
        return tail_add_level(mesh, number,
                              fmax(LEAST_LEVEL_PARTS, ceil(phase / MEAN_PANEL_PHASE)));
    }
    /* As anywhere else, a panel that has too many periods is split if its samples matter. */
    if (tail_is_dead_at(tail, tail_offset(tail, tail->levels)))
        return tail_add_level(mesh, number, DEAD_LEVEL_PARTS);
    long double phase = advance_over(mesh, tail, tail_offset(tail, tail->levels),
                                     tail_offset(tail, tail->levels + 1))
                            .most;
    return tail_add_level(mesh, number, fmax(LEAST_LEVEL_PARTS, ceil((double)phase / PANEL_PHASE)));
}

static void bound_unforeseen(struct mesh *mesh, struct tail *tail)
{
    const struct foresight *ahead = &tail->ahead;
    double last = tail_offset(tail, tail->levels - 1);
    tail->unforeseen = 0;
    if (ahead->onset != 0 && tail_is_before(tail, last, ahead->visible))
        tail->unforeseen = oscillation_bound_rest(
            mesh, tail, tail_is_before(tail, last, ahead->onset) ? ahead->onset : last);
}

/* A change that the levels cannot show yet matters, or one that they show is costly to follow. */
static bool wants_mean(const struct mesh *mesh, const struct tail *tail)
{
    double last = tail_offset(tail, tail->levels - 1);
    return tail->unforeseen > goal_tolerance(mesh->run->goal, mesh->estimate->value) / 16 ||
           (tail->ahead.onset != 0 && tail_is_before(tail, tail->ahead.onset, last) &&
            tail_is_before(tail, last, tail->ahead.settled) &&
            advance_over(mesh, tail, last, last * tail->ratio).most > COSTLY_PHASE);
}

bool oscillation_extend(struct mesh *mesh, int number)
{
    struct tail *tail = &mesh->tails[number];
    int levels = tail->levels;
    if (levels == 0 && !tail->is_of_mean) {
        check_far_out(mesh, tail);
        tail->ahead = foresight_find(mesh, tail);
    }
    if (levels > 0 && wants_mean(mesh, tail) && mean_take_over(mesh, number))
        return true;
    while (add_level(mesh, number) && tail->levels < TAIL_FIRST_LEVELS)
        ;
    tail->rest = oscillation_bound_rest(mesh, tail, tail_offset(tail, tail->levels));
    bound_unforeseen(mesh, tail);
    return tail->levels > levels || mesh->estimate->ending;
}
