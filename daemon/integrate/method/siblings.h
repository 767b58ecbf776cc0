/* The real integrals that one complex, vector or gradient request comes to. They lie on one graph,
 * and mostly have the same limits. Each is run in turn, with its own analysis and tolerance, so
 * the adaptive method keeps here the samples that they share. */
#ifndef GPUQ_INTEGRATE_METHOD_SIBLINGS_H
#define GPUQ_INTEGRATE_METHOD_SIBLINGS_H

#include "daemon/integrate/analysis/analysis.h"

struct sibling {
    const struct integral *integral;
    struct analysis *analysis;
};

struct siblings {
    size_t count; /* at least two */
    struct sibling *of;
    uint64_t version; /* changes whenever a parameter does */
    struct kept_sampler kept;
};

#endif
