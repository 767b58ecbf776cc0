/* The word for each status, which the library, the log and the metrics share. */
#ifndef GPUQ_PROTO_COMMON_STATUS_NAME_H
#define GPUQ_PROTO_COMMON_STATUS_NAME_H

#include "proto/common/error.h"

static inline const char *status_name(gpuq_status status)
{
    static const char *const names[] = {
        [GPUQ_OK] = "ok",
        [GPUQ_ERR_INTERNAL] = "internal",
        [GPUQ_ERR_IO] = "io",
        [GPUQ_ERR_NOMEM] = "no_memory",
        [GPUQ_ERR_COMPILE] = "compile",
        [GPUQ_ERR_DEVICE] = "device",
        [GPUQ_ERR_PROTOCOL] = "protocol",
        [GPUQ_ERR_UNKNOWN_OUTCOME] = "unknown_outcome",
        [GPUQ_ERR_INVALID] = "invalid",
        [GPUQ_ERR_FORMULA] = "formula",
        [GPUQ_ERR_LIMIT] = "limit",
        [GPUQ_ERR_NOT_FOUND] = "not_found",
        [GPUQ_ERR_FORBIDDEN] = "forbidden",
        [GPUQ_ERR_UNSUPPORTED] = "unsupported",
        [GPUQ_ERR_UNREACHABLE] = "unreachable",
        [GPUQ_ERR_AUTH] = "auth",
        [GPUQ_ERR_BUSY] = "busy",
        [GPUQ_ERR_CANCELLED] = "cancelled",
        [GPUQ_ERR_TIMEOUT] = "timeout",
    };
    return (size_t)status < COUNT_OF(names) ? names[status] : "unknown";
}

#endif
