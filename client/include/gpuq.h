/* libgpuq: integrals and reductions on a gpuq daemon. */
#ifndef GPUQ_H
#define GPUQ_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define GPUQ_API __attribute__((visibility("default")))

/* Numbers are never reused. Later versions may add more. */
typedef enum gpuq_status {
    GPUQ_OK = 0,

    /* The daemon or a file failed. */
    GPUQ_ERR_INTERNAL = 1,
    GPUQ_ERR_IO = 2,
    GPUQ_ERR_NOMEM = 3,
    GPUQ_ERR_COMPILE = 4,
    GPUQ_ERR_DEVICE = 5,
    GPUQ_ERR_PROTOCOL = 6,
    GPUQ_ERR_UNKNOWN_OUTCOME = 7, /* the connection broke during a change to an array */

    /* The request is wrong. */
    GPUQ_ERR_INVALID = 8,
    GPUQ_ERR_FORMULA = 9,
    GPUQ_ERR_LIMIT = 10,
    GPUQ_ERR_NOT_FOUND = 11,
    GPUQ_ERR_FORBIDDEN = 12,
    GPUQ_ERR_UNSUPPORTED = 13,

    /* No daemon answers, or it refuses the token. */
    GPUQ_ERR_UNREACHABLE = 14,
    GPUQ_ERR_AUTH = 15,

    /* No result, and asking again may give one. */
    GPUQ_ERR_BUSY = 16,
    GPUQ_ERR_CANCELLED = 17,
    GPUQ_ERR_TIMEOUT = 18
} gpuq_status;

/* Filled in by a call that fails. A formula's message has further lines, with a caret. */
typedef struct gpuq_error {
    gpuq_status status;
    char message[1020];
} gpuq_error;

typedef enum gpuq_method {
    GPUQ_METHOD_AUTO = 0,
    GPUQ_METHOD_MIDPOINT = 1,
    GPUQ_METHOD_TRAPEZOID = 2,
    GPUQ_METHOD_SIMPSON = 3,
    GPUQ_METHOD_GAUSS = 4,
    GPUQ_METHOD_ADAPTIVE = 5,
    GPUQ_METHOD_CUBATURE = 6,
    GPUQ_METHOD_QMC = 7,
    GPUQ_METHOD_VEGAS = 8
} gpuq_method;

/* How an integral ended. Any but the first two means that the tolerance is not met. */
typedef enum gpuq_outcome {
    GPUQ_CONVERGED = 1,
    GPUQ_FIXED = 2, /* a fixed rule, which promises no tolerance */
    GPUQ_MAX_EVALS = 3,
    GPUQ_TIMED_OUT = 4,
    GPUQ_ROUNDOFF = 5,
    GPUQ_DIVERGENT = 6,
    GPUQ_NON_FINITE = 7,
    GPUQ_OUT_OF_MEMORY = 8
} gpuq_outcome;

typedef enum gpuq_dtype {
    GPUQ_DTYPE_DEFAULT = 0,
    GPUQ_BOOL = 1,
    GPUQ_INT8 = 2,
    GPUQ_UINT8 = 3,
    GPUQ_INT16 = 4,
    GPUQ_UINT16 = 5,
    GPUQ_INT32 = 6,
    GPUQ_UINT32 = 7,
    GPUQ_INT64 = 8,
    GPUQ_UINT64 = 9,
    GPUQ_FLOAT16 = 10,
    GPUQ_FLOAT32 = 11,
    GPUQ_FLOAT64 = 12
} gpuq_dtype;

typedef enum gpuq_lifetime {
    GPUQ_STORED = 0,       /* outlives the daemon */
    GPUQ_IN_MEMORY = 1,    /* goes with the daemon, and drops any stored array of its name */
    GPUQ_ON_CONNECTION = 2 /* seen by this connection alone, and goes with it */
} gpuq_lifetime;

typedef enum gpuq_result_kind {
    GPUQ_SCALAR = 0,
    GPUQ_SHAPED = 1, /* along an axis */
    GPUQ_KEYED = 2,
    GPUQ_HISTOGRAM = 3
} gpuq_result_kind;

#define GPUQ_MAX_ARRAY_DIMS 32

#ifdef __cplusplus
}
#endif

#endif
