/* Along a ray in n variables, the mass for each doubling of the distance r goes as r^n f. By
 * Fubini's theorem it is enough that a slice through a generic point diverges, which is how a pole
 * along a surface shows. */
#include "daemon/integrate/analysis/divergence.h"

#include "daemon/integrate/analysis/climb.h"

#include <string.h>

enum {
    WAVE_SAMPLES = 8,
    NEAREST_DOUBLING = 60,
    FARTHEST_DOUBLING = 900,
    THIN_SLICE_DIMS = 2, /* slices of more axes than this are not tried, but for that of all */
};

#define MAX_WORK 5e8 /* in additions */
/* Of a pole's place. Derived: the last shell is then 256 doubles from it, so rounding is under the
 * doubt. */
#define LEAST_UNIT 0x1p-8

/* From `origin`, by multiples of `units`, which are zero along the axes that it keeps to. */
struct ray {
    const struct log_integrand *log_f;
    expr_id value; /* whose logarithm that is */
    double origin[MAX_DIMS], units[MAX_DIMS];
    double point[MAX_DIMS]; /* the last that was weighed */
    const int *doublings;   /* of the last three shells that kept their mass */
};

static double log_mass_at(struct ray *ray, double distance)
{
    double mass = 0;
    bool has_moved = false;
    for (unsigned k = 0; k < ray->log_f->box->dims; k++) {
        ray->point[k] = ray->origin[k] + distance * ray->units[k];
        mass += ray->units[k] != 0 ? log(fabs(ray->point[k] - ray->origin[k])) : 0;
        has_moved |= ray->units[k] != 0;
    }
    /* An infinite height is as likely an overflow in one factor. */
    mass += has_moved ? log_integrand_height(ray->log_f, ray->point) : NAN;
    return isfinite(mass) ? mass : -INFINITY;
}

/* Cancellation can leave a pole or a tail in doubles that the integrand does not have. */
static bool is_rounding(const struct ray *ray)
{
    const struct integral *integral = ray->log_f->box->integral;
    double x[MAX_DIMS];
    box_place(ray->log_f->box, ray->point, x);
    double value = evaluate_real(integral->evaluator, ray->value, x);
    long double better = evaluate_wide(integral->evaluator, ray->value, x, 0, false).value;
    return isnormal(value) && fabsl(value - better) > DOUBT_OF_RAYS * fabsl(better);
}

/* No shell may be lighter than the first, nor by more than `doubt` than the one before. Each gets
 * several tries, in case the integrand is a wave that is near a zero there. */
static bool keeps_its_mass(struct ray *ray, const int *doublings, size_t count, double doubt)
{
    double first = log_mass_at(ray, ldexp(1, doublings[0])), before = first;
    for (size_t i = 1; i < count; i++) {
        if (!(before > LOG_INTEGRAND_FLOOR) || is_rounding(ray))
            return false;
        double mass = -INFINITY;
        for (int sample = 0; !shell_keeps_mass(1, exp(mass - first), DOUBT_OF_RAYS) ||
                             !shell_keeps_mass(1, exp(mass - before), doubt);
             sample++) {
            if (sample == WAVE_SAMPLES || (sample > 0 && mass < before - 10))
                return false;
            mass = log_mass_at(ray, ldexp(1 + sample / (double)WAVE_SAMPLES, doublings[i]));
        }
        before = mass;
    }
    ray->doublings = doublings + count - 3;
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

/* Weighs the ray again, in wide numbers and as far as doubles reach. */
static enum ending judge_ray(const struct ray *ray, enum ending if_sure)
{
    bool is_tail = if_sure == END_DIVERGENT_TAIL, goes_far = is_tail || starts_at_zero(ray);
    int first = goes_far ? (is_tail ? 1 : -1) * NEAREST_DOUBLING : ray->doublings[0];
    int last = goes_far ? (is_tail ? 1 : -1) * FARTHEST_DOUBLING : ray->doublings[2];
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

static bool may_be_pole(const struct log_integrand *log_f, const struct peak *peak, const double *t)
{
    return log_integrand_may_be_infinite(log_f, t, peak->below, peak->above);
}

/* In the slice along the axes from `first` up to `end` through the peak's typical point. */
static bool pole_diverges(struct ray *ray, const struct peak *peak, unsigned first, unsigned end)
{
    const struct box *box = ray->log_f->box;
    struct interval slice[MAX_DIMS];
    for (unsigned k = 0; k < box->dims; k++) {
        bool is_free = k >= first && k < end;
        ray->origin[k] = is_free ? peak->centre[k] : peak->typical[k];
        slice[k] = is_free ? box->sides[k] : interval_of(peak->typical[k]);
        double unit = peak->typical[k] - peak->centre[k];
        ray->units[k] = is_free
                            ? copysign(fmax(fabs(unit), LEAST_UNIT * (1 + generic_fraction(2, k)) *
                                                            fabs(peak->centre[k])),
                                       unit)
                            : 0;
    }
    if (end - first < box->dims)
        climb_within(ray->log_f, slice, CLIMB_SWEEPS, ray->origin);
    if (!may_be_pole(ray->log_f, peak, ray->origin))
        return false;

    /* An axis along which it is still a pole adds nothing to the count of variables. */
    double top = log_integrand_height(ray->log_f, ray->origin);
    for (unsigned k = first; k < end && end - first > 1 && top > LOG_INTEGRAND_FLOOR; k++) {
        double pole = ray->origin[k];
        ray->origin[k] += ray->units[k];
        if (log_integrand_height(ray->log_f, ray->origin) >= top - 5)
            ray->units[k] = 0;
        else
            ray->origin[k] = pole;
    }
    /* A pole such as that of 1/(1 - cos(x)) is infinite, in doubles, well before its centre. */
    int step =
        isinf(log_mass_at(ray, 0x1p-36)) && log_integrand_height(ray->log_f, ray->point) == INFINITY
            ? -6
            : -12;
    return keeps_its_mass(ray, (const int[]){step, 2 * step, 3 * step + 3, 3 * step}, 4,
                          DOUBT_OF_RAYS);
}

static bool some_slice_diverges(struct ray *ray, const struct peak *peak, double last_work)
{
    const struct box *box = ray->log_f->box;
    if (!peak->is_singular || !may_be_pole(ray->log_f, peak, peak->centre))
        return false;
    for (unsigned count = 1; count <= THIN_SLICE_DIMS && count < box->dims; count++)
        for (unsigned k = 0; k + count <= box->dims && box->integral->evaluator->work < last_work;
             k++)
            if (pole_diverges(ray, peak, k, k + count))
                return true;
    return pole_diverges(ray, peak, 0, box->dims);
}

/* Along the infinite axes from `first` up to `end`; a whole line is taken in that direction. */
static bool tail_diverges(struct ray *ray, const struct peak *peak, unsigned first, unsigned end,
                          double direction)
{
    static const int doublings[] = {12, 30, 60, 120, 240};
    for (unsigned k = 0; k < ray->log_f->box->dims; k++) {
        struct interval side = ray->log_f->box->sides[k];
        bool is_free = k >= first && k < end && is_unbounded(side);
        double outwards = isfinite(side.lower) ? 1 : isfinite(side.upper) ? -1 : direction;
        ray->origin[k] = is_free ? peak->centre[k] : peak->typical[k];
        ray->units[k] =
            is_free ? outwards * (peak->below[k] + peak->above[k]) * (1 + generic_fraction(2, k))
                    : 0;
    }
    if (keeps_its_mass(ray, doublings, COUNT_OF(doublings), DOUBT_OF_ENVELOPES))
        return true;
    /* As 1 / (x log x) does. */
    double halfway = log_mass_at(ray, ldexp(1, FARTHEST_DOUBLING / 2));
    double last = log_mass_at(ray, ldexp(1, FARTHEST_DOUBLING));
    ray->doublings = doublings + 2;
    return fmin(halfway, last) > LOG_INTEGRAND_FLOOR && !is_rounding(ray) &&
           isinf(shells_remainder(exp(halfway - last), 1, 1));
}

static bool some_tail_diverges(struct ray *ray, const struct peak *peak, double direction)
{
    unsigned dims = ray->log_f->box->dims;
    bool diverges = tail_diverges(ray, peak, 0, dims, direction);
    for (unsigned k = 0; k < dims && !diverges; k++)
        diverges = tail_diverges(ray, peak, k, k + 1, direction);
    return diverges;
}

enum ending divergence_find(const struct log_integrand *log_f, const struct survey *survey,
                            double *t)
{
    const struct box *box = log_f->box;
    double last_work = box->integral->evaluator->work + MAX_WORK;
    struct ray ray = {0};
    for (unsigned i = 0; i < survey->peak_count; i++) {
        const struct term *lone = survey->peaks[i].lone_term;
        const struct log_integrand own = {box, lone ? *lone : log_f->term, false};
        ray.log_f = &own;
        ray.value = lone ? lone->value : box->integral->integrand;
        if (some_slice_diverges(&ray, &survey->peaks[i], last_work)) {
            memcpy(t, ray.origin, box->dims * sizeof *t);
            return judge_ray(&ray, END_DIVERGENT_POLE);
        }
    }
    ray.log_f = log_f;
    ray.value = box->integral->integrand;
    if (box->is_infinite && survey->peak_count > 0 &&
        (some_tail_diverges(&ray, survey->peaks, 1) ||
         some_tail_diverges(&ray, survey->peaks, -1))) {
        memcpy(t, ray.point, box->dims * sizeof *t);
        return judge_ray(&ray, END_DIVERGENT_TAIL);
    }
    if (!survey->has_endless_crest)
        return END_NOT_YET;
    memcpy(t, survey->endless_crest.at, box->dims * sizeof *t);
    return END_SEEMS_TO_DIVERGE;
}
