/* A variable whose limits move together, as in w = u:u+1 or w = u:inf, is measured from them:
 * w - u becomes the variable, and its limits are fixed. */
#ifndef GPUQ_INTEGRATE_PROBLEM_SHIFT_H
#define GPUQ_INTEGRATE_PROBLEM_SHIFT_H

#include "daemon/formula/passes/stabilize.h"
#include "daemon/integrate/problem/integral.h"

/* Also makes a limit such as inf + u plain infinity. It changes the integrand, the limits and the
 * names of axes, and no more. A failure is left in the builder. */
void integral_shift_axes(struct integral *integral, struct stabilizer *stabilizer);

#endif
