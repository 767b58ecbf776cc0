/* Framing: a 4-byte big-endian length, then a protobuf message. */
#ifndef GPUQ_PROTO_FRAME_H
#define GPUQ_PROTO_FRAME_H

#include "proto/common/text.h"

#include <protobuf-c/protobuf-c.h>

enum {
    PROTOCOL_VERSION = 2,
    FRAME_HEADER_BYTES = 4,
    FRAME_CHUNK_BYTES = 1 << 20,     /* the most data that either end puts in one Chunk */
    FRAME_MAX_REPLY_BYTES = 1 << 26, /* no reply is longer */
};

void frame_append(struct text *out, const ProtobufCMessage *message);

enum frame_state {
    FRAME_PARTIAL,
    FRAME_WHOLE,
    FRAME_TOO_LONG
};

/* Looks at the frame that starts at `bytes`. Sets *length, that of the message alone, as soon as
 * the header is there, and to 0 before. */
enum frame_state frame_peek(const void *bytes, size_t available, size_t max_length, size_t *length);

#endif
