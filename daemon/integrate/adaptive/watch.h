/* The features that kernels watch as they sample (see panel_watch.cuh): generating their code, and
 * on the host, finding the exact places that a kernel has bracketed. */
#ifndef GPUQ_INTEGRATE_ADAPTIVE_WATCH_H
#define GPUQ_INTEGRATE_ADAPTIVE_WATCH_H

#include "daemon/integrate/analysis/analysis.h"

/* Whether every kink, pole and peak would show. */
static inline bool watch_sees_all_places(const struct analysis *analysis)
{
    return !analysis->features.misses_breaks && !analysis->features.misses_steep_arguments;
}

/* Appends all that panel_watch.cuh needs from "generated.h", and for the WATCHED_LEVELS breaks
 * alone, watched_levels(x, env, out). `alarm` is a condition for panel_sample to report, or
 * EXPR_NONE. */
void watch_emit(const struct analysis *analysis, expr_id alarm, struct text *out);

/* Of g, or of its position among a table's knots. */
double watch_value(const struct analysis *analysis, const struct expr_feature *feature, double x);

/* Finds a point in [lower, upper] at which a break crosses its level, to the last bit. Returns
 * that break, or NULL if each is on one side at both ends. */
const struct expr_feature *watch_find_crossing(const struct analysis *analysis, double lower,
                                               double upper, double *point);

/* How far beyond `point` the crossing really lies, for the rounding in g and in the point. */
double watch_crossing_remainder(const struct analysis *analysis, const struct expr_feature *feature,
                                double point);

/* Finds where a break that is nearest its level at x[1] turns between x[0] and x[2]. */
bool watch_find_turn(const struct analysis *analysis, const double x[3], double *point);

#endif
