/* Tails in which the formula cancels away, such as (x - sin(x)) / x^3.5 at zero and
 * sqrt(x^2 + 1) - x at infinity. Their levels stop while there are digits left. */
#include "daemon/integrate/adaptive/tail.h"

enum {
    SOUND_LEVELS = 8 /* that lie where the formula is still sound */
};

#define SOUND_NOISE 1e-9L /* tuned */
/* Tuned. A term has died away if, where it is lost, its rounding over this span of log x is at most
 * this share of the others' mass. The wide run asks for more, as it can extrapolate instead. */
#define DEAD_TERM_SPAN 8
#define DEAD_TERM_SHARE 1e-6L
#define DEAD_TERM_SHARE_IF_WIDE 1e-11L

static struct wide_value evaluate_along(struct mesh *mesh, const struct tail *tail, double offset)
{
    return mesh_evaluate(mesh, tail->origin, offset, tail_is_inward(tail));
}

static struct wide_value evaluate_sound_part(struct mesh *mesh, double x)
{
    const struct integral *integral = mesh->run->integral;
    mesh->evaluations++;
    return evaluate_wide_without_lost_terms(integral->evaluator, integral->integrand, &(double){0},
                                            x);
}

double cancellation_drop_terms(struct mesh *mesh, double end)
{
    const struct tail tail = tail_toward(0, end);
    double horizon = tail_horizon(&tail), sound = 1, lost = fabs(horizon);
    struct wide_value others = evaluate_sound_part(mesh, horizon);
    if (!others.has_dropped || others.is_lost || others.value == 0 || isnan(others.value) ||
        !evaluate_along(mesh, &tail, horizon).is_lost)
        return 0;
    while (lost > 1.1 * sound) {
        double middle = middle_double(sound, lost);
        *(evaluate_sound_part(mesh, copysign(middle, end)).has_dropped ? &lost : &sound) = middle;
    }
    struct wide_value whole = evaluate_along(mesh, &tail, copysign(lost, end));
    long double share = mesh->is_wide ? DEAD_TERM_SHARE_IF_WIDE : DEAD_TERM_SHARE;
    if (!(DEAD_TERM_SPAN * whole.noise < share * fabsl(whole.value)))
        return (double)fminl(PANEL_UNSEEN_SPAN * fabsl(others.value * horizon), DBL_MAX);
    mesh->drops_from[end > 0] = lost;
    mesh->unseen += (double)(DEAD_TERM_SPAN * whole.noise * lost);
    return 0;
}

bool cancellation_try(struct mesh *mesh, double from, double end, double *start)
{
    struct tail tail = tail_toward(from, end);
    double offset = tail_horizon(&tail);
    if (!mesh_affords(mesh, (double)TAIL_MAX_STEPS / RULE_SAMPLES) ||
        !evaluate_along(mesh, &tail, offset).is_lost)
        return false;
    while (tail_is_before(&tail, tail.start, offset)) {
        struct wide_value f = evaluate_along(mesh, &tail, offset);
        if (f.noise < SOUND_NOISE * fabsl(f.value))
            break;
        offset /= tail.ratio * tail.ratio;
    }
    tail_pass_landmarks(mesh, &tail);
    tail_delay(&tail, offset / pow(tail.ratio, SOUND_LEVELS));
    tail.has_endless_mass = true;
    return tail_add(mesh, &tail, start);
}

bool cancellation_extend(struct mesh *mesh, int number)
{
    struct tail *tail = &mesh->tails[number];
    int levels = tail->levels;
    do {
        double offset = tail_offset(tail, tail->levels + 1);
        struct wide_value f = evaluate_along(mesh, tail, offset);
        double lost = (double)f.noise * fabs(offset) / 16; /* the bound is for the worst sample */
        bool is_sound = f.noise < SOUND_NOISE * fabsl(f.value) && tail->levels < SOUND_LEVELS;
        if (tail->levels > levels && tail->levels >= TAIL_FIRST_LEVELS && !is_sound)
            break;
        tail->is_exhausted =
            f.is_lost || !(8 * lost < tail->limit.error) || !tail_add_level(mesh, number, 1);
        tail->lost = tail->is_exhausted ? tail->lost : lost;
    } while (!tail->is_exhausted);
    return true;
}
