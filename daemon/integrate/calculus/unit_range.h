/* A change of variable that fixes an axis's limits. */
#ifndef GPUQ_INTEGRATE_CALCULUS_UNIT_RANGE_H
#define GPUQ_INTEGRATE_CALCULUS_UNIT_RANGE_H

#include "daemon/formula/graph/build.h"
#include "daemon/integrate/problem/integral.h"

/* The new variable runs from 0 to 1, or is measured from the one limit that is finite. The axis
 * loses its breaks, and must have no poles. A failure is left in the builder. */
void integral_fix_limits(struct integral *integral, struct builder *builder, unsigned k);

#endif
