/* All the points at which a front lies in one variable. Interval arithmetic halves the range until
 * each stretch is clear, or g is monotonic on it. Where its bounds stay too wide for that, the
 * stretches that are left are judged as panels are: by whether g crosses its level or turns near
 * it.
 */
#include "daemon/integrate/calculus/motion.h"

#include "daemon/quadrature/rounding.cuh"

#include <stdlib.h>

enum {
    MOST_CROSSINGS = 1 << 17,
    MOST_STRETCHES = 1 << 14,
    MANY_STRETCHES = 512, /* on which g may or may not cross; tuned, as are the next two */
    FEW_LEVELS = 64,
    NARROW_PARTS = 32,
};

#define LEAST_REACH 0x1p-960 /* far enough from underflow for any multiple of it to be exact */
/* Beyond the scales of any units. Four fifths of the doubles lie further out than this or nearer to
 * zero than its reciprocal, and are not searched so closely. */
#define FAR_OUT 0x1p200
#define FADED 0x1p-960
#define NEAR_ZERO 0x1p-30    /* nearer, even a power underflows; tuned */
#define VELOCITY_SPREAD 1e-3 /* between the two sides of a root; more means that it has none */

struct root_search {
    const struct motion *motion;
    struct evaluator *evaluator;
    const struct tracked_front *front;
    struct interval range;
    struct crossings *found;
    struct objection *objection;
    struct interval *stretches; /* a ring: one generation, and then the next */
    size_t first, end;
    bool is_full;
};

bool crossings_add(const struct motion *motion, struct crossings *crossings,
                   struct crossing crossing)
{
    if (crossings->count == crossings->room) {
        size_t room = 2 * crossings->room + 8;
        struct crossing *items = realloc(crossings->items, room * sizeof *items);
        if (!items) {
            evaluator_lack_memory(motion->written->evaluator);
            return false;
        }
        crossings->items = items;
        crossings->room = room;
    }
    crossing.reach += 4 * DBL_EPSILON * fabs(crossing.x) + LEAST_REACH;
    crossings->items[crossings->count++] = crossing;
    return true;
}

static double value_at(const struct root_search *s, expr_id formula, double x)
{
    return evaluate_real(s->evaluator, formula, &x);
}

static struct interval range_on(const struct root_search *s, expr_id formula, double lower,
                                double upper)
{
    return evaluate_interval(s->evaluator, formula, &(struct interval){lower, upper, false});
}

static double rounding_at(const struct root_search *s, double x)
{
    struct interval g = range_on(s, s->front->front.g, x, x);
    return is_empty(g) || is_unbounded(g) ? 0 : g.upper - g.lower;
}

static bool is_clear(const struct root_search *s, double lower, double upper)
{
    expr_id side = s->front->front.clear_side;
    return side != EXPR_NONE && range_on(s, side, lower, upper).lower > 0;
}

/* A singular front that is missed leaves a derivative with no integral, which the method finds. */
static void object(struct root_search *s, enum ending ending, double x)
{
    if (s->front->front.effects & FRONT_JUMPS)
        objection_raise(s->objection, ending, x);
}

/* ---- The velocity of a root ---- */

/* NaN if g rests at its level on that side, or is not near that and only jumps across it. */
static double velocity_beside(const struct root_search *s, double level, double x, double offset)
{
    long double g = evaluate_wide(s->evaluator, s->front->front.g, &x, offset, false).value;
    long double slope = evaluate_wide(s->evaluator, s->front->slope, &x, offset, false).value;
    if (!(fabsl(g - level) <= 16 * (fabsl(slope * offset) + rounding_at(s, x + offset)) + DBL_MIN))
        return NAN;
    long double rate = evaluate_wide(s->evaluator, s->front->rate, &x, offset, false).value;
    return (double)(-rate / slope);
}

/* As that of 1 - cos(a x) at 0, whose velocity would be 0/0. */
static bool stays_put(const struct root_search *s, double level, double x, double reach)
{
    double *parameter = motion_parameter(s->motion);
    const double own = *parameter;
    *parameter += fmax(fabs(own), 1) / 1024;
    struct interval g = range_on(s, s->front->front.g, x - reach, x + reach);
    *parameter = own;
    return g.lower <= level + DBL_MIN && g.upper >= level - DBL_MIN;
}

/* Where g and its slopes have underflowed, as in a tail, its level means nothing. */
static bool has_faded(const struct root_search *s, double x)
{
    double g;
    return fabs(x) > NEAR_ZERO && !(fabs(value_at(s, s->front->slope, x)) > FADED) &&
           !(fabs(value_at(s, s->front->rate, x)) > FADED) &&
           evaluate_leaves_range(s->evaluator, s->front->front.g, &x, &g);
}

static void add_root(struct root_search *s, double level, double x, double reach)
{
    const struct front *front = &s->front->front;
    if (has_faded(s, x))
        return;
    double by_rounding = 2 * rounding_at(s, x) / fabs(value_at(s, s->front->slope, x));
    reach += 4 * DBL_EPSILON * fabs(x) + LEAST_REACH + (isfinite(by_rounding) ? by_rounding : 0);
    if (is_clear(s, x - reach, x + reach))
        return;
    double below = velocity_beside(s, level, x, -reach),
           above = velocity_beside(s, level, x, reach);
    if (isnan(below) && isnan(above))
        return;
    below = isnan(below) ? above : below;
    above = isnan(above) ? below : above;
    /* Where the branch cut ends, the angle turns through any value. */
    bool is_singular = (front->effects & FRONT_IS_SINGULAR) ||
                       (front->clear_side != EXPR_NONE &&
                        range_on(s, front->clear_side, x - reach, x + reach).upper >= 0);
    struct crossing crossing = {x,           reach, (below + above) / 2, fabs(above - below) / 2,
                                is_singular, 0};
    /* The root of x^2 + a^2 is at rest at a = 0, and gone beside that. */
    if (below == 0 && above == 0 &&
        contains(range_on(s, s->front->slope, x - reach, x + reach), 0) &&
        !stays_put(s, level, x, reach))
        objection_raise(s->objection, END_NO_DERIVATIVE, x);
    if (!(crossing.doubt <= VELOCITY_SPREAD * fabs(crossing.velocity)) || isinf(crossing.doubt)) {
        if (stays_put(s, level, x, reach))
            return;
        if (contains(range_on(s, s->front->slope, x - reach, x + reach), 0) ||
            !isfinite(crossing.doubt)) {
            object(s, END_NO_DERIVATIVE, x);
            return;
        }
    }
    if (s->found->count < MOST_CROSSINGS)
        crossings_add(s->motion, s->found, crossing);
    else
        objection_raise(s->objection, END_UNFOLLOWED_JUMP, x);
}

/* ---- Stretches ---- */

/* The last double on the side of `lower`. */
static double bisect(const struct root_search *s, expr_id formula, double level, double lower,
                     double upper)
{
    bool starts_below = value_at(s, formula, lower) < level;
    for (double middle; (middle = middle_double(lower, upper)) > lower && middle < upper;)
        *((value_at(s, formula, middle) < level) == starts_below ? &lower : &upper) = middle;
    return lower;
}

static struct level_range levels_between(const struct root_search *s, double lower, double upper)
{
    const struct front *front = &s->front->front;
    struct interval ends =
        hull(range_on(s, front->g, lower, lower), range_on(s, front->g, upper, upper));
    return motion_levels_in(s->motion, front, ends);
}

/* Of a stretch on which g is taken to be monotonic. False if they are too many. */
static bool add_roots(struct root_search *s, double lower, double upper)
{
    const struct front *front = &s->front->front;
    struct level_range levels = levels_between(s, lower, upper);
    if (!(levels.last - levels.first < FEW_LEVELS) || fabs(levels.first) > 0x1p52)
        return false;
    double below = value_at(s, front->g, lower), above = value_at(s, front->g, upper);
    for (int i = 0; i <= levels.last - levels.first; i++) {
        double level = motion_level(s->motion, front, levels.first + i);
        add_root(s, level,
                 (below < level) != (above < level) ? bisect(s, front->g, level, lower, upper)
                 : fabs(below - level) < fabs(above - level) ? lower
                                                             : upper,
                 0);
    }
    return true;
}

static bool may_sample(const struct root_search *s, struct interval x, bool takes_samples)
{
    struct interval size = magnitudes(x);
    double length = s->range.upper - s->range.lower;
    double scale = fmax(size.lower, length < DBL_MAX / 2 ? length : 1);
    return size.lower > FAR_OUT || (size.lower > 0 && size.upper < 1 / FAR_OUT) ||
           (takes_samples && x.upper - x.lower <= scale / NARROW_PARTS);
}

static bool add_roots_by_samples(struct root_search *s, double lower, double upper)
{
    if (!(value_at(s, s->front->slope, lower) * value_at(s, s->front->slope, upper) < 0))
        return add_roots(s, lower, upper);
    double turn = bisect(s, s->front->slope, 0, lower, upper);
    return add_roots(s, lower, turn) && add_roots(s, turn, upper);
}

/* Whether doubles lose the formula at both ends and in the middle: it is not finite there, or has
 * underflowed. */
static bool is_out_of_range(const struct root_search *s, expr_id formula, double lower,
                            double upper)
{
    const double points[] = {lower, middle_double(lower, upper), upper};
    for (size_t i = 0; i < COUNT_OF(points); i++) {
        double value;
        if (!evaluate_leaves_range(s->evaluator, formula, &points[i], &value) || isnormal(value))
            return false;
    }
    return true;
}

/* Whether the integrand has underflowed, so that no jump there counts. */
static bool has_died(const struct root_search *s, double lower, double upper)
{
    expr_id f = s->motion->written->integrand;
    struct interval size = range_on(s, f, lower, upper);
    return is_empty(size) || (is_unbounded(size) ? is_out_of_range(s, f, lower, upper)
                                                 : magnitudes(size).upper < DBL_MIN);
}

static void push(struct root_search *s, double lower, double upper)
{
    if (s->end - s->first == MOST_STRETCHES) {
        object(s, END_UNFOLLOWED_JUMP, lower);
        s->is_full = true;
        return;
    }
    s->stretches[s->end++ % MOST_STRETCHES] = (struct interval){lower, upper, false};
}

/* Of a stretch that halving would tell no more of. */
static void add_least(struct root_search *s, struct interval x, struct level_range levels)
{
    double middle = x.lower + (x.upper - x.lower) / 2;
    if (levels.last - levels.first >= FEW_LEVELS)
        object(s, END_UNFOLLOWED_JUMP, middle);
    for (int i = 0; i <= levels.last - levels.first && i < FEW_LEVELS; i++)
        add_root(s, motion_level(s->motion, &s->front->front, levels.first + i), middle,
                 x.upper - x.lower);
}

static bool is_monotonic(const struct root_search *s, struct interval x, struct interval g)
{
    if (!s->front->is_continuous || is_unbounded(g) || g.may_be_nan)
        return false;
    struct interval slope = range_on(s, s->front->slope, x.lower, x.upper);
    return !contains(slope, 0) && !slope.may_be_nan;
}

/* As max(x - a, 0) has below a. Only its edge is a front. */
static bool is_plateau(const struct root_search *s, struct interval x, struct interval g)
{
    return g.lower == g.upper &&
           magnitudes(range_on(s, s->front->rate, x.lower, x.upper)).upper == 0;
}

/* Returns whether the stretch was halved with no sign that g crosses a level in it. */
static bool examine(struct root_search *s, struct interval x, bool is_crowded, bool takes_samples)
{
    const struct front *front = &s->front->front;
    struct interval g = range_on(s, front->g, x.lower, x.upper);
    struct level_range levels = motion_levels_in(s->motion, front, g);
    if (levels.first > levels.last || is_clear(s, x.lower, x.upper) ||
        (is_monotonic(s, x, g) && add_roots(s, x.lower, x.upper)))
        return false;
    if (is_plateau(s, x, g))
        return false;
    double middle = middle_double(x.lower, x.upper), distance = fmin(fabs(x.lower), fabs(x.upper));
    bool is_least = middle <= x.lower ||
                    (!is_unbounded(g) && g.upper - g.lower <= 4 * rounding_at(s, middle) + DBL_MIN);
    bool may_be_dead =
        distance > FAR_OUT || (is_least ? distance > 1 && x.upper - x.lower > 1 : is_crowded);
    if ((may_be_dead || levels.last - levels.first >= FEW_LEVELS) && has_died(s, x.lower, x.upper))
        return false;
    if (is_least && !is_unbounded(g))
        add_least(s, x, levels);
    if (is_least || (may_sample(s, x, takes_samples) && add_roots_by_samples(s, x.lower, x.upper)))
        return false;
    push(s, x.lower, middle);
    push(s, middle, x.upper);
    levels = motion_levels_in(
        s->motion, front, between(value_at(s, front->g, x.lower), value_at(s, front->g, x.upper)));
    return levels.first > levels.last;
}

static bool search_turn(void *context, const struct tracked_front *front)
{
    struct root_search *s = context;
    s->front = front;
    if (!motion_may_meet(s->motion, &front->front, &s->range))
        return true;
    if (!s->stretches && !(s->stretches = malloc(MOST_STRETCHES * sizeof *s->stretches))) {
        evaluator_lack_memory(s->evaluator);
        return false;
    }
    s->first = s->end = 0;
    s->is_full = false;
    if (s->range.lower < 0)
        push(s, s->range.lower, fmin(s->range.upper, 0));
    if (s->range.upper > 0)
        push(s, fmax(s->range.lower, 0), s->range.upper);
    bool takes_samples = false;
    while (s->first < s->end && !s->is_full && !s->objection->ending) {
        size_t count = s->end - s->first, doubtful = 0;
        for (size_t i = 0; i < count; i++) {
            if (!motion_may_work(s->motion))
                return false;
            doubtful += examine(s, s->stretches[s->first++ % MOST_STRETCHES],
                                count > MANY_STRETCHES, takes_samples);
        }
        takes_samples |= doubtful > MANY_STRETCHES;
    }
    return !s->objection->ending;
}

void crossings_find(const struct motion *motion, struct interval range, struct crossings *out,
                    struct objection *objection)
{
    struct root_search search = {motion, motion->written->evaluator, .found = out,
                                 .objection = objection};
    /* A little beyond the limits, for a front that lies on one but for rounding. */
    search.range =
        clipped(hull(blurred(range.lower, 4), blurred(range.upper, 4)), -DBL_MAX, DBL_MAX);
    for (size_t i = 0; i < motion->front_count && !objection->ending; i++) {
        const struct tracked_front *front = &motion->fronts[i];
        if (front->slope != EXPR_NONE && !motion_visit_turns(motion, front, search_turn, &search))
            objection_raise(objection, END_UNFOLLOWED_JUMP, NAN);
    }
    free(search.stretches);
}
