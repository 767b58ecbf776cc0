/* Short names for the protocol's types, and the messages that carry bulk data. Those are coded by
 * hand, because protobuf-c would copy the data. */
#ifndef GPUQ_LIB_WIRE_H
#define GPUQ_LIB_WIRE_H

#include "gpuq.pb-c.h"
#include "proto/frame.h"

#define REQUEST(name) GPUQ__WIRE__REQUEST__BODY_##name
#define REPLY(name) GPUQ__WIRE__REPLY__BODY_##name

typedef Gpuq__Wire__Request wire_request;
typedef Gpuq__Wire__Reply wire_reply;

/* As in WIRE_REQUEST(PUT, .put = &body). */
#define WIRE_REQUEST(name, ...)                                                                    \
    ((wire_request){.base = PROTOBUF_C_MESSAGE_INIT(&gpuq__wire__request__descriptor),             \
                    .body_case = REQUEST(name),                                                    \
                    __VA_ARGS__})

/* A request whose body is Empty. */
wire_request wire_empty_request(Gpuq__Wire__Request__BodyCase body);

/* No frame of a Chunk is longer than its data by more. */
enum {
    WIRE_CHUNK_OVERHEAD = 64
};

/* Appends all of a Chunk's frame that comes before its `size` bytes of data. */
void wire_append_chunk_start(struct text *out, uint64_t id, size_t size);

struct bulk_reply {
    wire_reply reply;
    Gpuq__Wire__Chunk chunk;
    Gpuq__Wire__SweepItems items;
};

/* True for a Chunk or SweepItems that is marked `more`. out->reply then points into `message`. */
bool wire_view_bulk_reply(const uint8_t *message, size_t size, struct bulk_reply *out);

/* Frees an unpacked reply. Accepts NULL. */
void wire_free_reply(void *reply);

gpuq_status wire_failure(const Gpuq__Wire__Failure *failure, gpuq_error *err);

#endif
