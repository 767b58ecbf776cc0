/* Describing failures. Whoever detects one describes it; whoever handles it logs it. */
#ifndef GPUQ_PROTO_COMMON_ERROR_H
#define GPUQ_PROTO_COMMON_ERROR_H

#include "gpuq.h"

#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* `err` may be NULL. A message that is too long is cut at a whole UTF-8 character. */
PRINTF_LIKE(4, 5)
void error_describe(gpuq_error *err, gpuq_status status, int errnum, const char *format, ...);

/* Puts context before the message that is already there. */
PRINTF_LIKE(2, 3) void error_prefix(gpuq_error *err, const char *format, ...);

/* These yield `status`, visibly to the static analyser, and so evaluate it twice. */
#define error_set(err, status, ...)                                                                \
    (error_describe(err, status, 0, __VA_ARGS__), (gpuq_status)(status))
#define error_errno(err, status, errnum, ...)                                                      \
    (error_describe(err, status, errnum, __VA_ARGS__), (gpuq_status)(status))
#define error_no_memory(err, what) error_set(err, GPUQ_ERR_NOMEM, "out of memory for %s", what)

/* Returns a failure at once. Only for functions that hold nothing that needs releasing. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        gpuq_status tried = (call);                                                                \
        if (tried != GPUQ_OK)                                                                      \
            return tried;                                                                          \
    } while (0)

#endif
