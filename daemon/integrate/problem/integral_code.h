/* From a checked integral to the code that its kernels take. */
#ifndef GPUQ_INTEGRATE_PROBLEM_INTEGRAL_CODE_H
#define GPUQ_INTEGRATE_PROBLEM_INTEGRAL_CODE_H

#include "daemon/integrate/problem/integral.h"
#include "daemon/request/kernels.h"

/* Empty code over the integral's graph and the parameters that it has by now. */
static inline struct kernel_code integral_code(const struct integral *integral)
{
    return (struct kernel_code){.graph = integral->graph,
                                .parameter_count = integral->bindings.parameter_count,
                                .fuses = true};
}

/* Adds DIMS; evaluate_integrand, which gives the integrand and then its SUMMANDS summands; and the
 * cases axis_limits, each of which gives two limits from the variables before its own. */
void integral_add_axes(const struct integral *integral, struct kernel_code *code);

/* Adds the same for the integrand, and all else that BOX_CODE in box_code.cuh lists. */
void integral_add_box(const struct integral *integral, struct kernel_code *code);

#endif
