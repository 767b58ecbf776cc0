/* Line searches along each axis in turn, then along the way that the sweep went (Hooke and
 * Jeeves). Heights are logs, so a parabola through three of them is exact for a Gaussian. */
#include "daemon/integrate/analysis/climb.h"

#include <float.h>
#include <string.h>

enum {
    MAX_REFINEMENTS = 4,
    MAX_BISECTIONS = 24,
    PLATEAU_PASSES = 3,
    RAY_HALVINGS = 40,
    NARROW_HALVINGS = 4,
    TAIL_WIDTHS = 12,
};

#define FARTHEST 1e303
#define LEVEL 0.1     /* a change of height that does not matter */
#define PEAK_DROP 0.5 /* at a peak's width */

#define MAX_SWEEP_WORK 2e8

struct climber {
    const struct log_integrand *log_f;
    const struct interval *sides;
    unsigned dims;
    double *t, *steps;
    double height;
};

struct sample {
    double at, height;
};

static double within_reach(struct interval side, double t)
{
    return side_clamp(side, fmax(-FARTHEST, fmin(t, FARTHEST)));
}

static double first_step(struct interval side, double t)
{
    return side_is_finite(side) ? side_length(side) / 8 : fmax(0.5, fabs(t) / 8);
}

/* Beyond the box's edge there is nothing. */
static struct sample look(struct climber *c, unsigned k, double offset)
{
    double from = c->t[k];
    struct sample sample = {within_reach(c->sides[k], from + offset), -INFINITY};
    if (sample.at != from) {
        c->t[k] = sample.at;
        sample.height = log_integrand_height(c->log_f, c->t);
        c->t[k] = from;
    }
    return sample;
}

static bool move_if_higher(struct climber *c, unsigned k, struct sample sample)
{
    if (!(sample.height > c->height))
        return false;
    c->t[k] = sample.at;
    c->height = sample.height;
    return true;
}

/* Goes uphill until the point lies between two lower ones. */
static void bracket(struct climber *c, unsigned k, struct sample *behind, struct sample *ahead)
{
    double step = c->steps[k];
    *ahead = look(c, k, step);
    if (!(ahead->height > c->height)) {
        *behind = *ahead;
        *ahead = look(c, k, step = -step);
    }
    for (unsigned moves = 0; ahead->height > c->height; moves++) {
        *behind = (struct sample){c->t[k], c->height};
        move_if_higher(c, k, *ahead);
        c->steps[k] = fabs(ahead->at - behind->at);
        step *= moves < 4 ? 2 : moves < 12 ? 16 : 0x1p32;
        *ahead = look(c, k, step);
    }
}

/* Returns whether little more is to be gained along this axis. */
static bool refine(struct climber *c, unsigned k, unsigned tries)
{
    struct sample a = {0}, b = {0};
    double from = c->t[k];
    bracket(c, k, &a, &b);
    double drop_a = c->height - a.height, drop_b = c->height - b.height, before = c->height;
    double to_a = a.at - c->t[k], to_b = b.at - c->t[k],
           shrink = c->t[k] == from ? ldexp(1, 2 << tries) : 4;
    double reach = fmax(fabs(to_a), fabs(to_b));
    if (fmin(fmin(a.height, b.height), c->height) > LOG_INTEGRAND_FLOOR &&
        drop_a + drop_b > LEVEL) {
        double ratio = -to_b / to_a;
        double top = to_a * (drop_b - drop_a * ratio * ratio) / (drop_b + drop_a * ratio) / 2;
        if (fabs(top) > reach / 1024)
            move_if_higher(c, k, look(c, k, top));
        shrink = fmax(shrink, 2 * sqrt(drop_a + drop_b));
    }
    if (fmin(drop_a, drop_b) < LEVEL && c->height - before < LEVEL && reach < 3 * c->steps[k])
        return true;
    c->steps[k] = fmax(reach / shrink, fmax(4 * DBL_EPSILON * fabs(c->t[k]), DBL_MIN));
    return false;
}

/* Follows a ridge that lies across the axes.  */
static void extrapolate(struct climber *c, const double *from)
{
    double trial[MAX_DIMS];
    for (unsigned moves = 0; moves < 16; moves++) {
        for (unsigned k = 0; k < c->dims; k++)
            trial[k] = within_reach(c->sides[k], 2 * c->t[k] - from[k]);
        double height = log_integrand_height(c->log_f, trial);
        if (!(height > c->height))
            return;
        memcpy(c->t, trial, c->dims * sizeof *trial);
        c->height = height;
    }
}

/* Returns whether it came to rest. */
static bool ascend(struct climber *c, unsigned sweeps)
{
    double from[MAX_DIMS];
    const struct evaluator *evaluator = c->log_f->box->integral->evaluator;
    double work_limit = evaluator->work + MAX_SWEEP_WORK;
    for (unsigned sweep = 0; sweep < sweeps && evaluator_may_work(evaluator, work_limit); sweep++) {
        double before = c->height;
        bool is_level = true;
        memcpy(from, c->t, c->dims * sizeof *from);
        for (unsigned k = 0; k < c->dims && c->height < INFINITY; k++) {
            if (side_length(c->sides[k]) == 0)
                continue;
            unsigned tries = 0;
            while (tries < MAX_REFINEMENTS && c->height < INFINITY && !refine(c, k, tries))
                tries++;
            is_level &= tries < MAX_REFINEMENTS;
        }
        if (isinf(c->height))
            return false;
        if (is_level && c->height - before < LEVEL)
            return true;
        extrapolate(c, from);
    }
    return false;
}

/* How far one can go along the axis, in one direction, before the height has dropped. */
static double width(struct climber *c, unsigned k, double direction, double wanted)
{
    double room = fabs(within_reach(c->sides[k], direction * INFINITY) - c->t[k]);
    double near = 0, far = INFINITY, reach = fmin(2 * c->steps[k], room), factor = 2;
    for (unsigned tries = 0; tries < MAX_BISECTIONS && near < room && far > 1.2 * near; tries++) {
        struct sample sample = look(c, k, direction * reach);
        double drop = sample.at == c->t[k] ? 0 : c->height - sample.height;
        if (fabs(drop - wanted) < LEVEL * wanted / PEAK_DROP)
            return reach;
        *(drop < wanted ? &near : &far) = reach;
        reach = near == 0    ? fmax(far / factor, DBL_MIN)
                : isinf(far) ? fmin(near * factor, room)
                             : sqrt(near) * sqrt(far);
        factor = fmin(factor * factor, 1e100);
    }
    return near;
}

/* On a plateau the middle stands for it better than the edge at which a climb ends. */
static bool centre_on_plateau(struct climber *c, unsigned k, struct peak *peak)
{
    double shift = (peak->above[k] - peak->below[k]) / 2;
    double half = peak->above[k] / 2 + peak->below[k] / 2;
    if (fabs(shift) < half / 4 || (half > ENDLESS_PLATEAU && !side_is_finite(c->sides[k])))
        return false;
    struct sample middle = look(c, k, shift);
    if (middle.height != c->height)
        return false;

    c->t[k] = middle.at;
    peak->above[k] = peak->below[k] = c->steps[k] = half;
    return true;
}

static void measure(struct climber *c, struct peak *peak)
{
    bool has_moved = true;
    for (unsigned pass = 0; has_moved && pass <= PLATEAU_PASSES; pass++) {
        has_moved = false;
        for (unsigned k = 0; k < c->dims; k++) {
            peak->below[k] = width(c, k, -1, PEAK_DROP);
            peak->above[k] = width(c, k, 1, PEAK_DROP);
            has_moved |= pass < PLATEAU_PASSES && centre_on_plateau(c, k, peak);
        }
    }
    peak->log_height = c->height;
}

/* A point's worth of the mass at a distance of 2^-halvings along the ray: r^dims f. */
static double ray_mass(struct climber *c, const double *ray, int halvings, double *point)
{
    for (unsigned k = 0; k < c->dims; k++) {
        int own = side_is_finite(c->sides[k]) && halvings < 0 ? 0 : halvings;
        point[k] = c->t[k] + ldexp(ray[k], -own);
    }
    double mass = log_integrand_height(c->log_f, point);
    for (unsigned k = 0; k < c->dims; k++)
        mass += log(fabs(point[k] - c->t[k]));
    return mass < INFINITY ? mass : -INFINITY;
}

/* What is narrow along one axis need not be along the others. Doubles each offset of the point from
 * the pole while that gains mass. */
static void stretch_axes(struct climber *c, double *point)
{
    double height = log_integrand_height(c->log_f, point);
    for (unsigned k = 0; k < c->dims; k++) {
        for (int doublings = 0; doublings < RAY_HALVINGS; doublings++) {
            double from = point[k];
            point[k] = c->t[k] + 2 * (from - c->t[k]);
            double next =
                contains(c->sides[k], point[k]) ? log_integrand_height(c->log_f, point) : NAN;
            if (!(next + M_LN2 > height + LEVEL && next < INFINITY)) {
                point[k] = from;
                break;
            }
            height = next;
        }
    }
}

/* A pole has no width of its own: it gets the distance at which most of its mass lies. */
static void measure_pole(struct climber *c, struct peak *peak)
{
    double ray[MAX_DIMS];
    for (unsigned k = 0; k < c->dims; k++) {
        double up = c->sides[k].upper - c->t[k], down = c->t[k] - c->sides[k].lower;
        double reach = side_is_finite(c->sides[k]) ? fmax(up, down) : 1;
        ray[k] = (up >= down ? reach : -reach) * (0.25 + generic_fraction(0, k) / 2);
    }
    int best = 0;
    double most = -INFINITY;
    for (int halvings = c->log_f->box->is_infinite ? -RAY_HALVINGS : 0; halvings <= RAY_HALVINGS;
         halvings++) {
        double mass = ray_mass(c, ray, halvings, peak->typical);
        if (mass > most + LEVEL) {
            most = mass;
            best = halvings;
        }
    }
    ray_mass(c, ray, best, peak->typical);
    if (best >= NARROW_HALVINGS && best < RAY_HALVINGS)
        stretch_axes(c, peak->typical);

    peak->log_height = log_integrand_height(c->log_f, peak->typical);
    for (unsigned k = 0; k < c->dims; k++) {
        double distance = 2 * fabs(peak->typical[k] - c->t[k]);
        peak->below[k] = fmin(distance, c->t[k] - c->sides[k].lower);
        peak->above[k] = fmin(distance, c->sides[k].upper - c->t[k]);
    }
}

/* Tuned: a climb whose steps have shrunk so far, and that still rises, is at a pole. */
static bool has_collapsed(const struct climber *c, const double *start)
{
    for (unsigned k = 0; k < c->dims; k++)
        if (c->steps[k] < 1e-12 * first_step(c->sides[k], start[k]))
            return true;
    return false;
}

static void begin(struct climber *c, const double *start)
{
    for (unsigned k = 0; k < c->dims; k++) {
        c->t[k] = start[k];
        c->steps[k] = first_step(c->sides[k], start[k]);
    }
    c->height = log_integrand_height(c->log_f, c->t);
}

static bool has_run_away(const struct climber *c)
{
    for (unsigned k = 0; k < c->dims; k++)
        if (fabs(c->t[k]) >= FARTHEST && !side_is_finite(c->sides[k]))
            return true;
    return false;
}

/* A plateau that goes on until some part of the formula overflows has no end either. */
static bool is_endless_along(struct climber *c, unsigned k, double offset)
{
    return fabs(offset) > FARTHEST / 2 ||
           (fabs(offset) > ENDLESS_PLATEAU && look(c, k, offset / 2).height == c->height);
}

/* Returns whether any width was endless. */
static bool tidy_widths(struct climber *c, struct peak *peak)
{
    bool is_endless = false;
    peak->log_mass = peak->log_height;
    for (unsigned k = 0; k < c->dims; k++) {
        double least = fmax(2 * DBL_EPSILON * fabs(c->t[k]), DBL_MIN);
        double *widths[] = {&peak->below[k], &peak->above[k]};
        for (unsigned i = 0; i < 2; i++) {
            if (is_unbounded(c->sides[k]) && is_endless_along(c, k, i ? *widths[i] : -*widths[i])) {
                *widths[i] = 1 + fabs(c->t[k]);
                is_endless = true;
            }
        }
        if (peak->below[k] + peak->above[k] < least)
            *widths[c->t[k] < c->sides[k].upper] = least;
        double span = 1.25 * (peak->below[k] + peak->above[k]);
        peak->log_mass += log(fmin(span, side_length(c->sides[k])));
    }
    return is_endless;
}

/* The order of the Student density that falls about as far as the peak's slowest side. */
static unsigned find_tail_order(struct climber *c, const struct peak *peak)
{
    unsigned order = PEAK_MAX_TAIL_ORDER;
    for (unsigned i = 0; i < 2 * c->dims && order > 1; i++) {
        unsigned k = i / 2;
        double width = i % 2 ? peak->above[k] : -peak->below[k];
        struct sample far = look(c, k, TAIL_WIDTHS * width);
        double z = (far.at - c->t[k]) / width;
        while (order > 1 && order * log1p(z * z / (2 * order)) > c->height - far.height + 1.5)
            order /= 2;
    }
    return order;
}

/* Moves in from each edge that the top lies on, as far as the height allows. */
static void find_typical(struct climber *c, struct peak *peak)
{
    for (int halvings = 2; halvings < 8; halvings++) {
        for (unsigned k = 0; k < c->dims; k++) {
            double inwards = (peak->above[k] - peak->below[k]) * (1 + generic_fraction(1, k));
            peak->typical[k] = c->t[k] + ldexp(inwards, -halvings);
        }
        if (log_integrand_height(c->log_f, peak->typical) > c->height - c->dims)
            return;
    }
    memcpy(peak->typical, c->t, c->dims * sizeof *c->t);
}

void climb_within(const struct log_integrand *log_f, const struct interval *part, unsigned sweeps,
                  double *t)
{
    double steps[MAX_DIMS];
    struct climber c = {log_f, part, log_f->box->dims, t, steps, 0};
    begin(&c, t);
    ascend(&c, sweeps);
}

double climb_to_top(const struct log_integrand *log_f, const struct interval *part, double drop,
                    double *t, double *below, double *above)
{
    double steps[MAX_DIMS];
    struct climber c = {log_f, part, log_f->box->dims, t, steps, 0};
    begin(&c, t);
    ascend(&c, CLIMB_SWEEPS);
    if (!(c.height > LOG_INTEGRAND_FLOOR && c.height < INFINITY))
        return NAN;
    for (unsigned k = 0; k < c.dims; k++) {
        below[k] = width(&c, k, -1, drop);
        above[k] = width(&c, k, 1, drop);
    }
    return c.height;
}

enum climb_end climb_to_peak(const struct log_integrand *log_f, const double *start,
                             struct peak *peak)
{
    double steps[MAX_DIMS];
    struct climber c = {log_f, log_f->box->sides, log_f->box->dims, peak->centre, steps, 0};
    begin(&c, start);
    bool is_at_rest = ascend(&c, CLIMB_SWEEPS);
    bool ran_away = has_run_away(&c);
    if (ran_away)
        begin(&c, start);
    if (c.height <= LOG_INTEGRAND_FLOOR)
        return CLIMB_FOUND_NOTHING;

    peak->is_singular = c.height == INFINITY || (!is_at_rest && has_collapsed(&c, start));
    if (peak->is_singular) {
        measure_pole(&c, peak);
        if (!(peak->log_height > LOG_INTEGRAND_FLOOR && peak->log_height < INFINITY))
            return CLIMB_FOUND_NOTHING;
    } else {
        measure(&c, peak);
    }
    ran_away |= tidy_widths(&c, peak);
    if (!peak->is_singular)
        find_typical(&c, peak);
    peak->tail_order = peak->is_singular ? 1 : find_tail_order(&c, peak);
    return ran_away ? CLIMB_RAN_AWAY : CLIMB_FOUND_PEAK;
}
