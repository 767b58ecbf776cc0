/* The real integrals that one complex, vector or gradient request comes to. They lie on one graph,
 * and mostly have the same limits. Each is run in turn, with its own analysis and tolerance, so a
 * method that wants one pass for all keeps here what it has learnt about the others. */
#ifndef GPUQ_INTEGRATE_METHOD_SIBLINGS_H
#define GPUQ_INTEGRATE_METHOD_SIBLINGS_H

#include "daemon/integrate/analysis/analysis.h"

struct sibling {
    const struct integral *integral;
    struct analysis *analysis;
    /* The other part of the same complex number, or NULL. The tolerance is that of the modulus. */
    const struct sibling *partner;
};

enum sharer {
    SHARED_BY_ADAPTIVE,
    SHARED_BY_CUBATURE,
    SHARED_BY_SAMPLING,
    SHARER_COUNT,
};

struct siblings {
    size_t count; /* at least two */
    struct sibling *of;
    uint64_t version; /* changes whenever a parameter does */
    struct {
        void *state;
        void (*release)(void *state);
    } shared[SHARER_COUNT];
};

#endif
