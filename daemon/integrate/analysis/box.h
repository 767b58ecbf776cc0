/* An integral's region as a box, with fixed limits that are in order.
 *
 * Along an axis with fixed limits the coordinate is the variable itself. Along a dependent one it
 * is t, where x = lower + t * (upper - lower) with t from 0 to 1, or, if one limit is infinite,
 * x = the other + t. */
#ifndef GPUQ_INTEGRATE_ANALYSIS_BOX_H
#define GPUQ_INTEGRATE_ANALYSIS_BOX_H

#include "daemon/integrate/problem/integral.h"

#include <math.h>

struct box {
    const struct integral *integral;
    unsigned dims;
    struct interval *sides;
    double sign; /* -1 if an odd number of fixed or infinite limits are reversed */
    bool is_empty;
    bool is_infinite;
};

/* `sides` has an entry for each axis, and becomes the box's. */
struct box box_of(const struct integral *integral, struct interval *sides);

/* Sets the variables at `t`, and returns the log of the size of the Jacobian. */
double box_place(const struct box *box, const double *t, double *x);

/* The same over a part of the box, with an upper bound. */
double box_enclose(const struct box *box, const struct interval *t, struct interval *x);

/* A formula of the variables at a position, and over a part of the box. Each adds what the two
 * above return to *log_jacobian, unless that is NULL. */
double box_evaluate(const struct box *box, expr_id root, const double *t, double *log_jacobian);
struct interval box_range(const struct box *box, expr_id root, const struct interval *part,
                          double *log_jacobian);

/* The log of the size of the integrand times the Jacobian. */
double box_log_size(const struct box *box, const double *t);

/* Of the box, or of a part of it. */
double box_log_volume(const struct box *box, const struct interval *part);

static inline double side_length(struct interval side)
{
    return side.upper - side.lower;
}

static inline bool side_is_finite(struct interval side)
{
    return isfinite(side_length(side));
}

static inline double side_clamp(struct interval side, double t)
{
    return t < side.lower ? side.lower : t > side.upper ? side.upper : t;
}

/* A finite point inside. Taken again and again on an infinite side, it moves out geometrically. */
double side_middle(struct interval side);

/* The point at a share in (0, 1) of the way. On an infinite side, half are within 1 of its end. */
double side_at(struct interval side, double share);

/* Positions along a side, none of them NaN. */
void sort_doubles(const struct integral *integral, double *values, size_t count);

/* In (0, 1), and in step with no formula: one for each pair of arguments. */
double generic_fraction(unsigned point, unsigned axis);

/* One of a series of positions, well inside the box, that are special in no way. */
void box_generic_position(const struct box *box, unsigned number, double *t);

#endif
