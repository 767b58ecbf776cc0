/* The code of the features that kernels watch as they sample: see quadrature/panel_watch.cuh. */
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

/* Appends what loop_watch.cu needs of the features of a loop's term. */
void watch_emit_term(const struct integral *integral, const struct expr_feature *features,
                     size_t count, struct text *out);

#endif
