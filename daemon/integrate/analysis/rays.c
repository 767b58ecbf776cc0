#include "daemon/integrate/analysis/rays.h"

#include "daemon/integrate/analysis/climb.h"
#include "daemon/integrate/analysis/divergence.h"

enum {
    THIN_SLICE_DIMS = 2, /* slices of more axes than this are not tried, but for that of all */
    /* Tuned: from there on, the slowest part of the integrand leads. */
    POLE_OCTAVES = 12,
    TAIL_OCTAVES = 40,
};

#define MAX_WORK 5e8 /* in additions */
/* Of a pole's place. Derived: 36 halvings in, a shell is then 256 doubles from it, so rounding is
 * under DOUBT_OF_RAYS. */
#define LEAST_UNIT 0x1p-8

struct tour {
    struct ray ray;
    bool (*visit)(struct ray *ray, void *context);
    void *context;
    double last_work;
};

unsigned ray_free_axes(const struct ray *ray)
{
    unsigned count = 0;
    for (unsigned k = 0; k < ray->log_f->box->dims; k++)
        count += ray->units[k] != 0;
    return count;
}

double ray_log_mass(struct ray *ray, double distance)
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

bool ray_is_rounding(const struct ray *ray)
{
    const struct integral *integral = ray->log_f->box->integral;
    double x[MAX_DIMS];
    box_place(ray->log_f->box, ray->point, x);
    double value = evaluate_real(integral->evaluator, ray->value, x);
    long double better = evaluate_wide(integral->evaluator, ray->value, x, 0, false).value;
    return isnormal(value) && fabsl(value - better) > DOUBT_OF_RAYS * fabsl(better);
}

double ray_log_mass_after(struct ray *ray, int octaves)
{
    return ray_log_mass(ray, ldexp(1, ray->is_tail ? octaves : -octaves));
}

double ray_slow_fading(struct ray *ray)
{
    int octaves = ray->is_tail ? TAIL_OCTAVES : POLE_OCTAVES;
    double first = ray_log_mass_after(ray, octaves);
    double fading = (first - ray_log_mass_after(ray, 2 * octaves)) / (octaves * M_LN2);
    return fading < SLOW_FADING && !ray_is_rounding(ray) ? fmax(fading, SLOWEST_FADING) : NAN;
}

/* Derived for (x + y + ...)^-n along its diagonal, and doubled as a ray is not quite on that. */
double ray_log_breadth(const struct ray *ray)
{
    double free_axes = ray_free_axes(ray);
    return log(2) + free_axes * log(free_axes) - lgamma(free_axes);
}

static bool may_be_pole(const struct log_integrand *log_f, const struct peak *peak, const double *t)
{
    return log_integrand_may_be_infinite(log_f, t, peak->below, peak->above);
}

/* In the slice along the axes from `first` up to `end` through the peak's typical point. False if
 * that has no pole. */
static bool aim_at_pole(struct ray *ray, unsigned first, unsigned end)
{
    const struct box *box = ray->log_f->box;
    const struct peak *peak = ray->peak;
    struct interval slice[MAX_DIMS];
    for (unsigned k = 0; k < box->dims; k++) {
        bool is_free = k >= first && k < end;
        ray->origin[k] = is_free ? peak->centre[k] : peak->typical[k];
        slice[k] = is_free ? box->sides[k] : interval_of(peak->typical[k]);
        /* The mass may lie so far out that no shell would come near the pole. */
        double most = fmax(1, fabs(peak->centre[k]));
        double unit = side_clamp(between(-most, most), peak->typical[k] - peak->centre[k]);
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
    return true;
}

static bool visit_pole(struct tour *tour)
{
    struct ray *ray = &tour->ray;
    const struct box *box = ray->log_f->box;
    if (!ray->peak->is_singular || !may_be_pole(ray->log_f, ray->peak, ray->peak->centre))
        return false;
    for (unsigned count = 1; count <= THIN_SLICE_DIMS && count < box->dims; count++)
        for (unsigned k = 0; k + count <= box->dims &&
                             evaluator_may_work(box->integral->evaluator, tour->last_work);
             k++)
            if (aim_at_pole(ray, k, k + count) && tour->visit(ray, tour->context))
                return true;
    return aim_at_pole(ray, 0, box->dims) && tour->visit(ray, tour->context);
}

/* Along the infinite axes from `first` up to `end`; a whole line is taken in that direction. False
 * if that is no new ray. */
static bool aim_along_tail(struct ray *ray, unsigned first, unsigned end, double direction)
{
    const struct peak *peak = ray->peak;
    bool is_new = false;
    for (unsigned k = 0; k < ray->log_f->box->dims; k++) {
        struct interval side = ray->log_f->box->sides[k];
        bool is_free = k >= first && k < end && is_unbounded(side);
        double outwards = isfinite(side.lower) ? 1 : isfinite(side.upper) ? -1 : direction;
        ray->origin[k] = is_free ? peak->centre[k] : peak->typical[k];
        ray->units[k] =
            is_free ? outwards * (peak->below[k] + peak->above[k]) * (1 + generic_fraction(2, k))
                    : 0;
        is_new |= is_free && (direction > 0 || !(isfinite(side.lower) || isfinite(side.upper)));
    }
    return is_new;
}

static bool visit_tails(struct tour *tour, double direction)
{
    struct ray *ray = &tour->ray;
    unsigned dims = ray->log_f->box->dims;
    bool is_done = aim_along_tail(ray, 0, dims, direction) && tour->visit(ray, tour->context);
    for (unsigned k = 0; k < dims && dims > 1 && !is_done; k++)
        is_done = aim_along_tail(ray, k, k + 1, direction) && tour->visit(ray, tour->context);
    return is_done;
}

bool rays_visit(const struct log_integrand *log_f, const struct survey *survey,
                bool (*visit)(struct ray *ray, void *context), void *context)
{
    const struct box *box = log_f->box;
    struct tour tour = {.visit = visit, context, box->integral->evaluator->work + MAX_WORK};
    struct log_integrand own = *log_f;
    struct ray *ray = &tour.ray;
    ray->log_f = &own;
    for (ray->peak = survey->peaks; ray->peak < survey->peaks + survey->peak_count; ray->peak++) {
        const struct term *lone = ray->peak->lone_term;
        own.term = lone ? *lone : log_f->term;
        ray->value = lone ? lone->value : box->integral->integrand;
        if (visit_pole(&tour))
            return true;
    }
    own.term = log_f->term;
    ray->value = box->integral->integrand;
    ray->peak = survey->peaks;
    ray->is_tail = true;
    return box->is_infinite && survey->peak_count > 0 &&
           (visit_tails(&tour, 1) || visit_tails(&tour, -1));
}
