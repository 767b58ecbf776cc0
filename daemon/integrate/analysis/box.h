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
    double *x;               /* the variables at the last position that was evaluated */
    struct interval *ranges; /* and over the last part */
};

gpuq_status box_create(const struct integral *integral, struct box **out, gpuq_error *err);
void box_destroy(struct box *box);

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
