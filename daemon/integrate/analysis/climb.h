/* Local search: from a point to the top of its hill, and that hill's widths. */
#ifndef GPUQ_INTEGRATE_ANALYSIS_CLIMB_H
#define GPUQ_INTEGRATE_ANALYSIS_CLIMB_H

#include "daemon/integrate/analysis/log_integrand.h"
#include "daemon/integrate/analysis/survey.h"

enum climb_end {
    CLIMB_FOUND_NOTHING,
    CLIMB_FOUND_PEAK,
    CLIMB_RAN_AWAY, /* it does not fall off along an infinite axis: those widths are made up */
};

enum {
    CLIMB_SCRATCH_ARRAYS = 3
};

/* Fills in the peak but for x and is_narrow. `scratch` has room for that many doubles an axis. */
enum climb_end climb_to_peak(struct log_integrand *log_f, const double *start, double *scratch,
                             struct peak *peak);

/* In (0, 1), and in step with no formula: one for each pair of arguments. */
double generic_fraction(unsigned point, unsigned axis);

#endif
