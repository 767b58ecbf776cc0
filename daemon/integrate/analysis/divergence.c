#include "daemon/integrate/analysis/divergence.h"

#include "daemon/integrate/analysis/climb.h"

#include <string.h>

enum {
    ALL_AXES = -1,
    WAVE_SAMPLES = 8,
};

#define SLACK 0.02 /* in the log of a mass */

/* The ray moves along one axis, or along all for which `moves` holds. The others stay at the
 * peak's typical point. */
struct ray {
    struct log_integrand *log_f;
    const struct peak *peak;
    int axis;
    double direction; /* of an outward ray, where there is a choice; 0 for one towards the centre */
    const struct interval *moves; /* inward: those of positive length; outward: infinite ones */
    double *point;
};

static bool moves_along(const struct ray *ray, unsigned k)
{
    bool may_move =
        ray->direction == 0 ? side_length(ray->moves[k]) > 0 : !side_is_finite(ray->moves[k]);
    return may_move && (ray->axis == ALL_AXES || ray->axis == (int)k);
}

static double mass_at(const struct ray *ray, double distance)
{
    const struct peak *peak = ray->peak;
    double mass = 0;
    bool has_moved = false;
    for (unsigned k = 0; k < ray->log_f->box->dims; k++) {
        ray->point[k] = peak->typical[k];
        if (!moves_along(ray, k))
            continue;
        double unit = peak->typical[k] - peak->centre[k];
        if (ray->direction != 0) {
            struct interval side = ray->moves[k];
            double outwards = isfinite(side.lower) ? 1 : isfinite(side.upper) ? -1 : ray->direction;
            unit = outwards * (peak->below[k] + peak->above[k]) * (1 + generic_fraction(2, k));
        }
        ray->point[k] = peak->centre[k] + distance * unit;
        mass += log(fabs(ray->point[k] - peak->centre[k]));
        has_moved = true;
    }
    /* An infinite height is as likely an overflow in one factor. */
    mass += has_moved ? log_integrand_height(ray->log_f, ray->point) : NAN;
    return isfinite(mass) ? mass : -INFINITY;
}

/* Each distance gets several tries, in case the integrand is a wave that is near a zero there. */
static bool keeps_its_mass(const struct ray *ray, const int *doublings, size_t count)
{
    double previous = mass_at(ray, ldexp(1, doublings[0]));
    for (size_t i = 1; i < count && previous > LOG_INTEGRAND_FLOOR; i++) {
        double mass = -INFINITY;
        for (int sample = 0; sample < WAVE_SAMPLES && mass < previous - SLACK; sample++) {
            mass = mass_at(ray, ldexp(1 + sample / (double)WAVE_SAMPLES, doublings[i]));
            if (mass < previous - 10)
                return false;
        }
        if (mass < previous - SLACK)
            return false;
    }
    return previous > LOG_INTEGRAND_FLOOR;
}

static bool some_ray_keeps_its_mass(struct ray ray, const int *doublings, size_t count)
{
    for (ray.axis = ALL_AXES; ray.axis < (int)ray.log_f->box->dims; ray.axis++)
        if (keeps_its_mass(&ray, doublings, count))
            return true;
    return false;
}

bool pole_diverges(struct log_integrand *log_f, const struct peak *peak, double *point,
                   struct interval *sides)
{
    static const int doublings[] = {-12, -24, -36};
    const struct box *box = log_f->box;
    for (unsigned k = 0; k < box->dims; k++) {
        double reach = 0x1p-40 * (fabs(peak->centre[k]) + peak->below[k] + peak->above[k]);
        sides[k] = (struct interval){side_clamp(box->sides[k], peak->centre[k] - reach),
                                     side_clamp(box->sides[k], peak->centre[k] + reach), false};
    }
    if (log_integrand_ceiling(log_f, sides) < INFINITY)
        return false;

    /* An axis along which it is still a pole adds nothing to the count of variables. */
    memcpy(point, peak->centre, box->dims * sizeof *point);
    double top = log_integrand_height(log_f, point);
    for (unsigned k = 0; k < box->dims; k++) {
        point[k] = peak->typical[k];
        if (log_integrand_height(log_f, point) >= top - 5 && top > LOG_INTEGRAND_FLOOR)
            sides[k].upper = sides[k].lower;
        point[k] = peak->centre[k];
    }
    struct ray ray = {.log_f = log_f, .peak = peak, .moves = sides, .point = point};
    return some_ray_keeps_its_mass(ray, doublings, COUNT_OF(doublings));
}

bool tail_diverges(struct log_integrand *log_f, const struct peak *peak, double *point)
{
    static const int doublings[] = {12, 30, 60, 120, 240};
    struct ray ray = {.log_f = log_f, .peak = peak, .moves = log_f->box->sides};
    ray.point = point;
    for (int direction = 1; log_f->box->is_infinite && direction >= -1; direction -= 2) {
        ray.direction = direction;
        if (some_ray_keeps_its_mass(ray, doublings, COUNT_OF(doublings)))
            return true;
    }
    return false;
}
