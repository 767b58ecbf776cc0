/* Tails in which the formula cancels away, such as (x - sin(x)) / x^3.5 at zero and
 * sqrt(x^2 + 1) - x at infinity. Their levels stop while there are digits left. */
#include "daemon/integrate/adaptive/tail.h"

enum {
    SOUND_LEVELS = 8 /* that lie where the formula is still sound */
};

#define SOUND_NOISE 1e-9L /* tuned */

static struct wide_value evaluate_along(struct mesh *mesh, const struct tail *tail, double offset)
{
    return mesh_evaluate(mesh, tail->origin, offset, tail_is_inward(tail));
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
