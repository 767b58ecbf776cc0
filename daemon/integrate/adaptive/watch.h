/* The code of the features that kernels watch as they sample: see quadrature/panel_watch.cuh. */
#ifndef GPUQ_INTEGRATE_ADAPTIVE_WATCH_H
#define GPUQ_INTEGRATE_ADAPTIVE_WATCH_H

#include "daemon/integrate/analysis/analysis.h"
#include "daemon/integrate/problem/integral_code.h"

/* Whether every kink, pole and peak would show. */
static inline bool watch_sees_all_places(const struct analysis *analysis)
{
    return !analysis->features.misses_breaks && !analysis->features.misses_steep_arguments;
}

/* Adds the WATCHED_INTEGRAND of watch_code.cuh, with room for a panel's arrays. `alarm` is a
 * condition for panel_sample to report, or EXPR_NONE. */
void watch_add_integrand(const struct analysis *analysis, expr_id alarm, struct kernel_code *code);

/* Adds the function watched_levels, which gives the WATCHED_LEVELS breaks alone. */
void watch_add_levels(const struct analysis *analysis, struct kernel_code *code);

/* Adds the WATCH_LAYOUT of the features of a loop's term, and the function watched_term. */
void watch_add_term(const struct expr_feature *features, size_t count, struct kernel_code *code);

#endif
