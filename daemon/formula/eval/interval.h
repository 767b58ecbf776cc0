/* Interval arithmetic. Ends are rounded outward, so an interval holds the true values, and those
 * that doubles give on either back end. Three things are left as doubles have them: constants,
 * overflow and underflow. A zero at one end is taken to have the sign of the rest, so that 1/[0, 1]
 * is [1, inf]. */
#ifndef GPUQ_FORMULA_EVAL_INTERVAL_H
#define GPUQ_FORMULA_EVAL_INTERVAL_H

#include "daemon/formula/graph/graph.h"

#include <float.h>
#include <math.h>

/* Encloses all the values that are not NaN; lower > upper if there are none. */
struct interval {
    double lower, upper;
    bool may_be_nan;
};

#define INTERVAL_NOTHING ((struct interval){INFINITY, -INFINITY, false})
#define INTERVAL_EVERYTHING ((struct interval){-INFINITY, INFINITY, false})

static inline bool is_empty(struct interval a)
{
    return a.lower > a.upper;
}

static inline bool contains(struct interval a, double value)
{
    return a.lower <= value && value <= a.upper;
}

static inline bool is_unbounded(struct interval a)
{
    return isinf(a.lower) || isinf(a.upper);
}

static inline bool has_whole_number(struct interval a)
{
    return ceil(a.lower) <= a.upper;
}

static inline struct interval interval_of(double value)
{
    return isnan(value) ? (struct interval){INFINITY, -INFINITY, true}
                        : (struct interval){value, value, false};
}

static inline struct interval hull(struct interval a, struct interval b)
{
    return (struct interval){a.lower < b.lower ? a.lower : b.lower,
                             a.upper > b.upper ? a.upper : b.upper, a.may_be_nan || b.may_be_nan};
}

static inline struct interval between(double one, double other)
{
    return hull(interval_of(one), interval_of(other));
}

static inline struct interval clipped(struct interval a, double lower, double upper)
{
    return (struct interval){a.lower > lower ? a.lower : lower, a.upper < upper ? a.upper : upper,
                             a.may_be_nan};
}

static inline struct interval or_nan(struct interval a, bool may_be_nan)
{
    a.may_be_nan |= may_be_nan;
    return a;
}

static inline struct interval negated(struct interval a)
{
    return (struct interval){-a.upper, -a.lower, a.may_be_nan};
}

static inline struct interval magnitudes(struct interval a)
{
    return contains(a, 0) ? between(0, fmax(fabs(a.lower), fabs(a.upper)))
                          : between(fabs(a.lower), fabs(a.upper));
}

/* Around a value that may be off by so many units in the last place. */
static inline struct interval blurred(double value, double ulps)
{
    double blur = isinf(value) ? 0 : ulps * DBL_EPSILON * fabs(value);
    return between(value - blur, value + blur);
}

/* Neither is empty. Their NaNs are left to the caller. */
struct interval interval_multiply(struct interval a, struct interval b);
struct interval interval_divide(struct interval a, struct interval b);

#endif
