/* Short names for protobuf-c's. */
#ifndef GPUQ_SERVER_WIRE_H
#define GPUQ_SERVER_WIRE_H

#include "gpuq.pb-c.h"

#define REQUEST_BODY(name) GPUQ__WIRE__REQUEST__BODY_##name

/* A Reply around a body, as in REPLY(FAILURE, failure, &failure). It lives as long as its block. */
#define REPLY(name, field, body)                                                                   \
    (&(Gpuq__Wire__Reply){.base = PROTOBUF_C_MESSAGE_INIT(&gpuq__wire__reply__descriptor),         \
                          .body_case = GPUQ__WIRE__REPLY__BODY_##name,                             \
                          .field = (body)})
#define REPLY_DONE REPLY(DONE, done, &(Gpuq__Wire__Empty)GPUQ__WIRE__EMPTY__INIT)

#endif
