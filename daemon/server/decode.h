/* From the bytes of a frame to a request that is well formed. Needs no server. */
#ifndef GPUQ_SERVER_DECODE_H
#define GPUQ_SERVER_DECODE_H

#include "daemon/server/wire.h"
#include "proto/common/error.h"

struct decoded_block;

struct decoded {
    Gpuq__Wire__Request *request;
    size_t bytes; /* the memory that it takes */
    struct decoded_block *blocks;
};

/* Refuses unknown fields and enum values at any depth, strings that are not UTF-8 or hold a NUL, an
 * id of 0, a missing body and a timeout that is no length of time. After a failure `request` is set
 * if the bytes were a Request at all. Free `out` in either case. */
gpuq_status decode_request(const void *message, size_t size, struct decoded *out, gpuq_error *err);
void decoded_free(struct decoded *decoded);

#endif
