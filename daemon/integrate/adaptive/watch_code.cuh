/* The generated code of a kernel that watches features: see watch.h. Its GENERATED has
 * WATCH_LAYOUT, or WATCHED_INTEGRAND for panel_sample.cuh. */
#ifndef GPUQ_INTEGRATE_ADAPTIVE_WATCH_CODE_CUH
#define GPUQ_INTEGRATE_ADAPTIVE_WATCH_CODE_CUH

#define WATCH_LAYOUT(X)                                                                            \
    X(SETTING, WATCHED_ZEROS)                                                                      \
    X(SETTING, WATCHED_LEVELS) X(SETTING, WATCHED_STEEPS) X(SETTING, WATCHED)
#define WATCHED_INTEGRAND(X) WATCH_LAYOUT(X) X(SETTING, HAS_ALARM) X(FUNCTION, watched_integrand)

#include "generated.h"

#if !INTERPRETED && WATCHED <= 16
#define WATCH_UNROLL UNROLL
#else
#define WATCH_UNROLL NO_UNROLL
#endif

#endif
