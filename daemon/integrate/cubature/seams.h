/* Curved kinks, jumps and poles as formulas: on each axis, the values at which one is crossed, in
 * terms of the earlier variables. */
#ifndef GPUQ_INTEGRATE_CUBATURE_SEAMS_H
#define GPUQ_INTEGRATE_CUBATURE_SEAMS_H

#include "daemon/formula/passes/solve.h"
#include "daemon/integrate/analysis/analysis.h"

enum {
    SEAMS_MAX_DIMS = 6,
    AXIS_MAX_SEAMS = 8,
    AXIS_MAX_MEETINGS = 32,
};

struct axis_seams {
    unsigned count; /* 0: the axis is left as it is */
    expr_id items[AXIS_MAX_SEAMS];
    bool is_singular; /* it may be, at a seam */
    bool has_pole;    /* the integrand itself may be infinite on one */
    /* If it is left as it is: formulas of it alone, that are zero where later axes' seams meet. */
    unsigned meeting_count;
    expr_id meetings[AXIS_MAX_MEETINGS];
};

/* Fills in an entry for each axis. It finds those that it can: the rest cost time, not accuracy. */
void seams_find(struct builder *builder, const struct analysis *analysis, struct axis_seams *seams);

#endif
