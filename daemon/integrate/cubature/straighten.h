/* A change of variables that makes curved kinks and jumps parallel to the axes.
 *
 * An axis with m seams gets a new variable that runs from 0 to m + 1, and meets the seams, in
 * order, at the whole numbers. */
#ifndef GPUQ_INTEGRATE_CUBATURE_STRAIGHTEN_H
#define GPUQ_INTEGRATE_CUBATURE_STRAIGHTEN_H

#include "daemon/integrate/cubature/seams.h"

struct straightened {
    struct integral integral; /* with the same value; it borrows from the original */
    struct axis_seams seams[SEAMS_MAX_DIMS];

    struct axis axes[SEAMS_MAX_DIMS];
    expr_id breaks[AXIS_MAX_SEAMS], roots[1 + 2 * SEAMS_MAX_DIMS], summands[MOST_SUMMED];
    /* Of the new variables; EXPR_NONE for an axis that is as it was. */
    expr_id old_variables[SEAMS_MAX_DIMS], old_positions[SEAMS_MAX_DIMS];
};

/* *out is NULL if there is nothing that it can straighten. Adds nodes to the graph. Free it. */
gpuq_status straightened_create(const struct analysis *analysis, struct straightened **out,
                                gpuq_error *err);

/* From the new variables to the old. */
void straightened_restore(const struct straightened *straightened, const double *x, double *old_x);

/* Moves a peak of the original to `box`, the new integral's. False if it is too narrow there for a
 * rule to resolve, and was not before. */
bool straightened_move_peak(const struct straightened *straightened, const struct box *box,
                            struct peak *peak);

#endif
