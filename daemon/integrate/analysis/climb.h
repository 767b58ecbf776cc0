/* Local search: from a point to the top of its hill, and that hill's widths. */
#ifndef GPUQ_INTEGRATE_ANALYSIS_CLIMB_H
#define GPUQ_INTEGRATE_ANALYSIS_CLIMB_H

#include "daemon/integrate/analysis/survey.h"

enum {
    CLIMB_SWEEPS = 32 /* enough to close in on a pole */
};

#define ENDLESS_PLATEAU 1e30 /* a wider one probably ends only by an overflow; tuned */

enum climb_end {
    CLIMB_FOUND_NOTHING,
    CLIMB_FOUND_PEAK,
    CLIMB_RAN_AWAY, /* it does not fall off along an infinite axis: those widths are made up */
};

/* Fills in the peak but for is_narrow. */
enum climb_end climb_to_peak(const struct log_integrand *log_f, const double *start,
                             struct peak *peak);

/* Moves `t` to a top within a part, and measures how far it is from there until the height has
 * fallen by `drop`, or the part ends. Returns the height, or NaN at a pole or where there is none.
 */
double climb_to_top(const struct log_integrand *log_f, const struct interval *part, double drop,
                    double *t, double *below, double *above);

/* Moves `t` uphill, along each axis that many times, in a part whose sides may have no length. */
void climb_within(const struct log_integrand *log_f, const struct interval *part, unsigned sweeps,
                  double *t);

#endif
