/* What moving limits and fronts add to a derivative in one variable. A jump at a velocity v adds
 * v (f(x-) - f(x+)), and a limit is a jump from zero. A singular point has no such values. It gets
 * a window that moves along with it, and the window's edges give the terms. */
#include "daemon/integrate/calculus/motion.h"

#include <stdlib.h>

enum {
    PARTING_REACHES = 64 /* how far two fronts that meet are moved apart, to look between them */
};

#define SAME_VELOCITY 1e-9 /* tuned: far above rounding, and below what is meant to differ */

struct height {
    double value, error;
};

/* Crossings that doubles cannot tell apart. */
struct cluster {
    double x, reach, slowest, fastest, doubt;
    bool is_singular, has_three_velocities;
    const struct crossing *limit; /* or NULL */
};

static struct height integrand_at(const struct motion *motion, double x, double offset)
{
    const struct integral *integral = motion->written;
    const struct rounding_bound *bound = &motion->rounding;
    double point = x + offset;
    if (motion->is_costly) {
        double value = evaluate_real(integral->evaluator, integral->integrand, &point);
        double error = bound->absolute == EXPR_NONE
                           ? 0
                           : evaluate_real(integral->evaluator, bound->absolute, &point);
        if (isfinite(value + error))
            return (struct height){value, error + (bound->relative + DBL_EPSILON) * fabs(value)};
    }
    struct wide_value f =
        evaluate_wide(integral->evaluator, integral->integrand, &x, offset, false);
    return (struct height){(double)f.value, (double)(f.noise + DBL_EPSILON * fabsl(f.value))};
}

/* The limit at x from the side of `step`, by a line. What no line fits, as a root does not, shows
 * in the error. */
static struct height integrand_beside(const struct motion *motion, double x, double step)
{
    const struct height near = integrand_at(motion, x, step),
                        middle = integrand_at(motion, x, 2 * step),
                        far = integrand_at(motion, x, 3 * step);
    double bend = fabs((near.value - middle.value) - (middle.value - far.value));
    double noise = near.error + 2 * middle.error + far.error;
    return (struct height){near.value + (near.value - middle.value),
                           2 * near.error + middle.error + 16 * fmax(bend - noise, 0)};
}

static void add_term(struct moving_terms *terms, struct height f, double velocity, double doubt)
{
    if (velocity == 0 && doubt == 0)
        return;
    double term = f.value * velocity;
    terms->value += term;
    terms->magnitude += fabs(term);
    terms->error += fabs(f.value) * doubt + 4 * DBL_EPSILON * fabs(term);
    terms->noise += f.error * fabs(velocity);
    terms->noise_norm = hypot(terms->noise_norm, f.error * velocity);
}

static bool differ(double one, double other, double doubt)
{
    return fabs(one - other) > doubt + SAME_VELOCITY * fmax(fabs(one), fabs(other));
}

static void take_velocity(struct cluster *cluster, double velocity)
{
    cluster->has_three_velocities |= differ(cluster->slowest, cluster->fastest, cluster->doubt) &&
                                     differ(velocity, cluster->slowest, cluster->doubt) &&
                                     differ(velocity, cluster->fastest, cluster->doubt);
    cluster->slowest = fmin(cluster->slowest, velocity);
    cluster->fastest = fmax(cluster->fastest, velocity);
}

/* Takes the crossings from *next on that lie within the samples of each other's sides. */
static struct cluster gather(const struct crossing **next, const struct crossing *end)
{
    const struct crossing *first = *next;
    struct cluster cluster = {.slowest = first->velocity, .fastest = first->velocity};
    struct interval span = INTERVAL_NOTHING;
    for (const struct crossing *own = first; own < end; *next = ++own) {
        if (own > first && own->x - 4 * own->reach > span.upper + 2 * (span.upper - span.lower))
            break;
        span = hull(span, between(own->x - own->reach, own->x + own->reach));
        cluster.doubt = fmax(cluster.doubt, own->doubt);
        cluster.is_singular |= own->is_singular;
        cluster.limit = own->side ? own : cluster.limit;
        take_velocity(&cluster, own->velocity);
    }
    cluster.x = cluster.limit ? cluster.limit->x : span.lower + (span.upper - span.lower) / 2;
    cluster.reach = fmax(cluster.x - span.lower, span.upper - cluster.x);
    return cluster;
}

struct stretch_check {
    const struct motion *motion;
    struct interval x;
};

static bool is_elsewhere(void *context, const struct tracked_front *front)
{
    const struct stretch_check *check = context;
    return !motion_may_meet(check->motion, &front->front, &check->x);
}

static bool has_still_front(const struct motion *motion, double lower, double upper)
{
    struct stretch_check check = {motion, between(lower, upper)};
    for (size_t i = 0; i < motion->front_count; i++) {
        const struct tracked_front *front = &motion->fronts[i];
        if (front->rate == EXPR_NONE && !motion_visit_turns(motion, front, is_elsewhere, &check))
            return true;
    }
    return false;
}

static struct height side_of(const struct motion *motion, const struct cluster *cluster, int side)
{
    return cluster->limit && cluster->limit->side == side
               ? (struct height){0, 0}
               : integrand_beside(motion, cluster->x, side * cluster->reach);
}

static void add_jump(const struct motion *motion, const struct cluster *cluster,
                     struct moving_terms *terms)
{
    struct height below = side_of(motion, cluster, -1), above = side_of(motion, cluster, 1);
    add_term(terms, (struct height){below.value - above.value, below.error + above.error},
             cluster->fastest, cluster->doubt + (cluster->fastest - cluster->slowest));
}

/* What lies between two fronts once the parameter has parted them, upward or downward. */
static struct height look_between(const struct motion *motion, const struct cluster *cluster,
                                  int direction)
{
    double velocity = (cluster->slowest + cluster->fastest) / 2;
    const struct crossing *limit = cluster->limit;
    if (limit && direction * limit->side * (velocity - limit->velocity) > 0)
        return (struct height){0, 0};
    double *parameter = motion_parameter(motion);
    const double own = *parameter;
    double step = PARTING_REACHES * fmax(cluster->reach / (cluster->fastest - cluster->slowest),
                                         DBL_EPSILON * fabs(own));
    *parameter += direction * step;
    struct height f = integrand_at(motion, cluster->x, velocity * (*parameter - own));
    *parameter = own;
    return f;
}

/* Where fronts of two velocities meet, the derivative from above is not always that from below.
 * This takes their mean, with half their gap as its error. */
static void add_meeting(const struct motion *motion, const struct cluster *cluster,
                        struct moving_terms *terms)
{
    struct height below = side_of(motion, cluster, -1), above = side_of(motion, cluster, 1);
    struct height up = look_between(motion, cluster, 1), down = look_between(motion, cluster, -1);
    double mean = (cluster->slowest + cluster->fastest) / 2;
    double half = (cluster->fastest - cluster->slowest) / 2;
    add_term(terms, below, mean, cluster->doubt);
    add_term(terms, above, -mean, cluster->doubt);
    add_term(terms, up, half, 0);
    add_term(terms, down, -half, 0);
    double gap = half * fabs(up.value + down.value - below.value - above.value);
    if (cluster->has_three_velocities)
        gap =
            2 * half * (fabs(up.value) + fabs(down.value) + fabs(below.value) + fabs(above.value));
    if (!(gap + half * (below.error + above.error) < terms->error + terms->noise))
        terms->conflict = (struct objection){END_NO_DERIVATIVE, cluster->x};
    terms->error += gap;
}

/* `room` is the distance to the next crossing on that side. The edge lies short of half of that, so
 * that windows never touch. */
static double window_edge(const struct motion *motion, const struct cluster *cluster, int side,
                          double room, struct moving_terms *terms)
{
    if (cluster->limit && cluster->limit->side == side)
        return cluster->x;
    double reach = fmin(room, fmax(fabs(cluster->x), 1));
    while (reach > 2 * cluster->reach && motion_may_work(motion) &&
           has_still_front(motion, cluster->x, cluster->x + side * reach * 0.5))
        reach /= 2;
    double edge = cluster->x + side * reach * 0.375;
    add_term(terms, integrand_at(motion, edge, 0), -side * cluster->fastest, 0);
    return edge;
}

static void add_window(const struct motion *motion, struct cluster *cluster, double before,
                       double after, struct moving_terms *terms, struct objection *objection)
{
    if (terms->window_count == MOST_WINDOWS) {
        objection_raise(objection, END_UNFOLLOWED_JUMP, cluster->x);
        return;
    }
    if (cluster->limit)
        cluster->fastest = cluster->limit->velocity;
    struct window *window = &terms->windows[terms->window_count++];
    window->lower = window_edge(motion, cluster, -1, cluster->x - before, terms);
    window->upper = window_edge(motion, cluster, 1, after - cluster->x, terms);
    window->velocity = cluster->fastest;
}

static void add_clusters(const struct motion *motion, const struct crossings *crossings,
                         struct interval range, struct moving_terms *terms,
                         struct objection *objection)
{
    const struct crossing *next = crossings->items, *end = next + crossings->count;
    for (double before = -INFINITY; next < end && !objection->ending;) {
        struct cluster cluster = gather(&next, end);
        double previous = before;
        before = cluster.x;
        if ((cluster.slowest == 0 && cluster.fastest == 0) || !contains(range, cluster.x))
            continue;
        if (has_still_front(motion, cluster.x - 3 * cluster.reach, cluster.x + 3 * cluster.reach))
            take_velocity(&cluster, 0);
        if (differ(cluster.slowest, cluster.fastest, cluster.doubt)) {
            add_meeting(motion, &cluster, terms);
        } else if (cluster.is_singular) {
            add_window(motion, &cluster, previous, next < end ? next->x : INFINITY, terms,
                       objection);
        } else {
            add_jump(motion, &cluster, terms);
        }
        if (!isfinite(terms->value + terms->error + terms->noise))
            objection_raise(objection, END_NO_DERIVATIVE, cluster.x);
        if (!motion_may_work(motion))
            objection_raise(objection, END_UNFOLLOWED_JUMP, cluster.x);
    }
}

/* A range of no length grows to either side, unless the integrand has only one. */
static void add_empty_range(const struct motion *motion, const struct crossing *ends,
                            struct moving_terms *terms, struct objection *objection)
{
    double growth = ends[1].velocity - ends[0].velocity;
    if (growth == 0)
        return;
    struct height below = integrand_beside(motion, ends->x, -ends->reach);
    struct height above = integrand_beside(motion, ends->x, ends->reach);
    below = isnan(below.value) ? above : below;
    above = isnan(above.value) ? below : above;
    add_term(terms, below, growth / 2, 0);
    add_term(terms, above, growth / 2, 0);
    terms->error += fabs(growth * (above.value - below.value)) / 2;
    terms->conflict = (struct objection){END_NO_DERIVATIVE, ends->x};
    if (!isfinite(terms->value + terms->error + terms->noise))
        objection_raise(objection, END_NO_DERIVATIVE, ends->x);
}

static int compare_crossings(const void *left, const void *right)
{
    const struct crossing *a = left, *b = right;
    return a->x != b->x ? (a->x > b->x) - (a->x < b->x)
                        : (a->reach < b->reach) - (a->reach > b->reach);
}

void moving_terms_find(const struct motion *motion, struct moving_terms *out,
                       struct objection *objection)
{
    const struct integral *integral = motion->written;
    const double limits[] = {integral->axes->lower_value, integral->axes->upper_value};
    const struct interval range = between(limits[0], limits[1]);
    struct crossings crossings = {0};
    for (int i = 0; i < 2; i++) {
        int which = limits[0] > limits[1] ? 1 - i : i;
        expr_id rate = motion->limit_rates[which];
        struct wide_value velocity = {0};
        if (rate != EXPR_NONE)
            velocity = evaluate_wide(integral->evaluator, rate, NULL, 0, false);
        if (!isfinite(limits[which]))
            continue;
        if (!isfinite(velocity.value))
            objection_raise(objection, END_NO_DERIVATIVE, limits[which]);
        crossings_add(motion, &crossings,
                      (struct crossing){limits[which], 0, (double)velocity.value,
                                        (double)velocity.noise, false, 2 * i - 1});
    }
    if (crossings.count == 2 && range.upper - range.lower <= 16 * crossings.items->reach) {
        add_empty_range(motion, crossings.items, out, objection);
    } else if (range.lower < range.upper) {
        crossings_find(motion, range, &crossings, objection);
        integral_pace(integral, 16 * NODE_WORK * crossings.count);
        if (crossings.count > 0) {
            qsort(crossings.items, crossings.count, sizeof *crossings.items, compare_crossings);
            add_clusters(motion, &crossings, range, out, objection);
        }
    }
    free(crossings.items);
    /* The heights' errors are bounds, and independent from one jump to the next. */
    out->error += fmin(out->noise, 2 * out->noise_norm);
}
