/* An `integrate` request, and its answer. */
#ifndef GPUQ_INTEGRATE_PROBLEM_REQUEST_H
#define GPUQ_INTEGRATE_PROBLEM_REQUEST_H

#include "daemon/integrate/problem/estimate.h"

struct breaks {
    const char *variable;
    const char *const *points;
    size_t count;
};

struct sweep {
    const char *name;
    double first, last;
    bool streamed;
};

/* Items of a sweep, and their results. */
struct batch {
    uint64_t first;
    size_t count;
    double *values, *errors;
    uint8_t *outcomes; /* each a gpuq_outcome, or 0 until it has one */
    const struct sweep_values *swept;
};

struct sweep_sink {
    void *context;
    /* Takes any count, in order. Sleeps while the client is behind with its reading. */
    gpuq_status (*send)(void *context, struct job *job, const struct batch *items, gpuq_error *err);
};

/* As the client sent it: not yet checked, and zero means the default. */
struct integrate_request {
    struct formula_setting setting;
    const char *formula;
    const struct range *ranges;
    size_t range_count;
    gpuq_method method;
    double rtol, atol;
    uint64_t points, max_evaluations, seed;
    bool per_worker;
    const struct breaks *breaks;
    size_t breaks_count;
    const struct sweep *sweeps;
    size_t sweep_count;
    uint64_t sweep_items;
    struct upload swept_values;
    struct sweep_sink sweep_sink;
};

struct integrate_answer {
    struct estimate estimate;
    double *per_worker; /* the caller frees it; NULL unless asked for */
    uint64_t missed_items;
};

#endif
