/* An integral's region as a box, with fixed limits that are in order.
 *
 * Along an axis with fixed limits the coordinate is the variable itself. Along a dependent one it
 * is t, where x = lower + t * (upper - lower) with t from 0 to 1, or, if one limit is infinite,
 * x = the other + t. */
#ifndef GPUQ_INTEGRATE_ANALYSIS_BOX_H
#define GPUQ_INTEGRATE_ANALYSIS_BOX_H

#include "daemon/integrate/integral.h"

#include <math.h>

struct box {
    const struct integral *integral;
    unsigned dims;
    struct interval *sides;
    double sign; /* -1 if an odd number of fixed or infinite limits are reversed */
    bool is_empty;
    bool is_infinite;
    struct expr_program **limits; /* two for each axis; NULL where it is not dependent */
};

gpuq_status box_create(const struct integral *integral, struct box **out, gpuq_error *err);
void box_destroy(struct box *box);

/* Sets the variables at `t`, and returns the log of the size of the Jacobian. */
double box_place(const struct box *box, const double *t, double *x);

/* The same over a part of the box, with an upper bound. */
double box_enclose(const struct box *box, const struct interval *t, struct interval *x);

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

#endif
