#include "daemon/integrate/analysis/divergence.h"

#include "daemon/integrate/analysis/rays.h"

#include <string.h>

enum {
    WAVE_SAMPLES = 8,
    NEAREST_DOUBLING = 60,
    FARTHEST_DOUBLING = 900,
};

/* No shell may be lighter than the first, nor by more than `doubt` than the one before. Each gets
 * several tries, in case the integrand is a wave that is near a zero there. */
static bool keeps_its_mass(struct ray *ray, const int *doublings, size_t count, double doubt)
{
    double first = ray_log_mass(ray, ldexp(1, doublings[0])), before = first;
    for (size_t i = 1; i < count; i++) {
        if (!(before > LOG_INTEGRAND_FLOOR) || ray_is_rounding(ray))
            return false;
        double mass = -INFINITY;
        for (int sample = 0; !shell_keeps_mass(1, exp(mass - first), DOUBT_OF_RAYS) ||
                             !shell_keeps_mass(1, exp(mass - before), doubt);
             sample++) {
            if (sample == WAVE_SAMPLES || (sample > 0 && mass < before - 10))
                return false;
            mass = ray_log_mass(ray, ldexp(1 + sample / (double)WAVE_SAMPLES, doublings[i]));
        }
        before = mass;
    }
    return true;
}

/* The most mass among a shell's samples, in wide numbers, and the signs that they have. */
struct shell {
    long double log_mass;
    bool has_positive, has_negative, is_level;
};

static struct shell weigh_shell(const struct ray *ray, int doublings)
{
    const struct box *box = ray->log_f->box;
    struct shell shell = {-INFINITY, false, false, false};
    long double least = INFINITY;
    for (unsigned i = 0; i < 4 * WAVE_SAMPLES; i++) {
        double t[MAX_DIMS], x[MAX_DIMS], distance = ldexp(1 + generic_fraction(i, 0), doublings);
        long double log_mass = 0;
        for (unsigned k = 0; k < box->dims; k++) {
            t[k] = ray->origin[k] + distance * ray->units[k];
            log_mass += ray->units[k] != 0 ? logl(fabsl(t[k] - ray->origin[k])) : 0;
        }
        log_mass += box_place(box, t, x);
        long double value = evaluate_wide(box->integral->evaluator, ray->value, x, 0, false).value;
        log_mass += logl(fabsl(value));
        shell.log_mass = fmaxl(shell.log_mass, log_mass);
        least = fminl(least, log_mass);
        shell.has_positive |= value > 0;
        shell.has_negative |= value < 0;
    }
    shell.is_level = shell.log_mass - least < DOUBT_OF_RAYS;
    return shell;
}

static bool starts_at_zero(const struct ray *ray)
{
    for (unsigned k = 0; k < ray->log_f->box->dims; k++)
        if (ray->units[k] != 0 &&
            (ray->origin[k] != 0 || ray->log_f->box->integral->axes[k].is_dependent))
            return false;
    return true;
}

/* From the gains in the log of the mass over two equal stretches. Shells of x^-0.9999 also seem to
 * keep their mass, and those of log(x) x^-0.99 to gain. The margins are tuned. */
static bool surely_diverges(long double early, long double late, bool is_wave)
{
    if (late > 0.9L * early && late > (is_wave ? 1 : 0))
        return true;
    bool falls_steadily = late < -1e-12L && fabsl(late - early) < 0.1L * fabsl(late);
    bool is_level = fabsl(late) < DOUBT_OF_LEVEL_RAYS && !falls_steadily;
    bool gains_as_logarithm = late > 0 && fabsl(expl(late) - 2 + expl(-early)) < 1e-9L * late;
    return !is_wave && (is_level || gains_as_logarithm);
}

/* Weighs the ray again, in wide numbers, from `first` to `last` doublings: as far as doubles reach.
 */
static enum ending judge_ray(const struct ray *ray, int first, int last)
{
    enum ending if_sure = ray->is_tail ? END_DIVERGENT_TAIL : END_DIVERGENT_POLE;
    const struct shell shells[] = {weigh_shell(ray, first), weigh_shell(ray, (first + last) / 2),
                                   weigh_shell(ray, last)};
    if (shells[0].has_positive && shells[0].has_negative)
        return END_CANCELS_IF_ANYTHING;
    long double early = shells[1].log_mass - shells[0].log_mass,
                late = shells[2].log_mass - shells[1].log_mass;
    if (shells[2].log_mass == INFINITY || surely_diverges(early, late, !shells[2].is_level))
        return if_sure;
    /* Something may cut it off, or it may die away in the end. */
    return late < -2 || shells[2].log_mass == -INFINITY ? END_NOT_YET : END_SEEMS_TO_DIVERGE;
}

static bool pole_diverges(struct ray *ray, enum ending *ending)
{
    /* A pole such as that of 1/(1 - cos(x)) is infinite, in doubles, well before its centre. */
    int step = isinf(ray_log_mass(ray, 0x1p-36)) &&
                       log_integrand_height(ray->log_f, ray->point) == INFINITY
                   ? -6
                   : -12;
    if (!keeps_its_mass(ray, (const int[]){step, 2 * step, 3 * step + 3, 3 * step}, 4,
                        DOUBT_OF_RAYS))
        return false;
    *ending = starts_at_zero(ray) ? judge_ray(ray, -NEAREST_DOUBLING, -FARTHEST_DOUBLING)
                                  : judge_ray(ray, 2 * step, 3 * step);
    return true;
}

/* As 1 / (x log x) does. A power of the distance may overflow long before the distance. */
static bool fades_too_slowly(struct ray *ray)
{
    for (int doublings = FARTHEST_DOUBLING; doublings > NEAREST_DOUBLING; doublings /= 2) {
        double halfway = ray_log_mass(ray, ldexp(1, doublings / 2));
        double last = ray_log_mass(ray, ldexp(1, doublings));
        if (fmin(halfway, last) > LOG_INTEGRAND_FLOOR)
            return !ray_is_rounding(ray) && isinf(shells_remainder(exp(halfway - last), 1, 1));
    }
    return false;
}

static bool tail_diverges(struct ray *ray, enum ending *ending)
{
    static const int doublings[] = {12, 30, 60, 120, 240};
    if (!keeps_its_mass(ray, doublings, COUNT_OF(doublings), DOUBT_OF_ENVELOPES) &&
        !fades_too_slowly(ray))
        return false;
    *ending = judge_ray(ray, NEAREST_DOUBLING, FARTHEST_DOUBLING);
    return true;
}

struct finding {
    enum ending ending;
    double *t;
};

static bool diverges(struct ray *ray, void *context)
{
    struct finding *finding = context;
    if (!(ray->is_tail ? tail_diverges : pole_diverges)(ray, &finding->ending))
        return false;
    memcpy(finding->t, ray->is_tail ? ray->point : ray->origin,
           ray->log_f->box->dims * sizeof *finding->t);
    return true;
}

enum ending divergence_find(const struct log_integrand *log_f, const struct survey *survey,
                            double *t)
{
    struct finding finding = {END_NOT_YET, t};
    if (rays_visit(log_f, survey, diverges, &finding) || !survey->has_endless_crest)
        return finding.ending;
    memcpy(t, survey->endless_crest.at, log_f->box->dims * sizeof *t);
    return END_SEEMS_TO_DIVERGE;
}
