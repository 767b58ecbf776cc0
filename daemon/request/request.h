/* What all kinds of job are given. The server fills these in from the wire; nothing below it sees a
 * protobuf type. Strings and lists outlive the job, and a string is never NULL. */
#ifndef GPUQ_REQUEST_REQUEST_H
#define GPUQ_REQUEST_REQUEST_H

#include "daemon/engine/job.h"
#include "daemon/formula/graph/graph.h"

enum {
    MAX_DIMS = 1000 /* the most that max_dimensions can be */
};

struct store;

struct job_limits {
    struct expr_limits formula;
    unsigned max_dimensions;
    uint64_t max_sweep_items;
    uint64_t user_memory_bytes; /* of arrays, over all workers; 0: no limit */
};

struct parameter {
    const char *name;
    double value;
    double imag;
    bool is_complex; /* even with an imaginary part of zero */
};

struct range {
    const char *variable;
    const char *lower, *upper;
};

/* What any request with formulas brings besides them. */
struct formula_setting {
    const struct parameter *parameters;
    size_t parameter_count;
    const struct job_limits *limits;
    struct store *store;
    uint64_t if_unchanged_since; /* see the protocol; 0: no condition */
};

#endif
