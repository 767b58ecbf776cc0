/* An `integrate` request, and its answer. */
#ifndef GPUQ_INTEGRATE_PROBLEM_REQUEST_H
#define GPUQ_INTEGRATE_PROBLEM_REQUEST_H

#include "daemon/integrate/problem/estimate.h"
#include "proto/common/text.h"

struct breaks {
    const char *variable;
    const char *const *points;
    size_t count;
};

struct sweep {
    const char *name;
    double first, last;
    bool streamed;
    uint64_t count, stride; /* item i takes value i / stride % count; 0: one value for each item */
};

/* Items of a sweep, and their results for one real integrand. */
struct batch {
    uint64_t first;
    size_t count;
    double *values, *errors;
    uint8_t *outcomes; /* each a gpuq_outcome, or 0 until it has one */
    const struct sweep_values *swept;
};

/* The outputs of an item are its components, and then their derivatives in each parameter. */
struct answer_shape {
    uint32_t components, grad_count;
    bool is_vector; /* even of one component */
    bool is_complex;
};

static inline size_t answer_outputs(const struct answer_shape *shape)
{
    return (size_t)shape->components * (1 + shape->grad_count);
}

/* Then its answer is one real number for each item. */
static inline bool answer_is_plain(const struct answer_shape *shape)
{
    return !shape->is_vector && !shape->is_complex && shape->grad_count == 0;
}

/* The results of items in a row. A request without a sweep has one item. */
struct item_results {
    struct answer_shape shape;
    uint64_t first;
    size_t count;
    double *values, *imags, *errors; /* for each output of each item; no imags unless complex */
    uint8_t *outcomes;               /* a gpuq_outcome for each item */
};

/* For a sweep, and for any answer that is not plain. */
struct result_sink {
    void *context;
    /* Takes any count, in order. Sleeps while the client is behind with its reading. */
    gpuq_status (*send)(void *context, struct job *job, const struct item_results *items,
                        gpuq_error *err);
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
    struct result_sink sink;
    bool takes_any_shape; /* otherwise an answer that is not plain is refused */
    bool is_log;
    const struct breaks *poles; /* of a principal value */
    size_t poles_count;
    const char *const *grads; /* names of parameters */
    size_t grad_count;
};

struct integrate_answer {
    struct estimate estimate; /* its value and error are NaN if the results went to the sink */
    struct answer_shape shape;
    struct text remarks; /* lines for the user, whatever the outcome; the caller frees them */
    double *per_worker;  /* the same; NULL unless asked for */
    uint64_t missed_items;
};

#endif
