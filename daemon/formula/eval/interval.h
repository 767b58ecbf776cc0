/* Interval arithmetic. Private to this folder.
 *
 * The ends are computed just as values are, with no outward rounding: rounding keeps order, so the
 * result encloses what evaluation would give, overflow and underflow included. */
#ifndef GPUQ_FORMULA_EVAL_INTERVAL_H
#define GPUQ_FORMULA_EVAL_INTERVAL_H

#include "daemon/formula/graph/graph.h"

#include <math.h>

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

/* For a node from EXPR_NEGATE to EXPR_CALL. Absent operands are the point 0. */
struct interval interval_apply(const struct expr_node *node, struct interval a, struct interval b,
                               struct interval c);

/* The rest take intervals that are not empty, and leave the operands' NaNs to the caller. */

/* For an operation that is monotonic in each operand. */
struct interval interval_corners(const struct expr_node *node, struct interval a,
                                 struct interval b);

struct interval interval_divide(struct interval a, struct interval b);
struct interval interval_call(const struct expr_node *call, struct interval a, struct interval b);

#endif
