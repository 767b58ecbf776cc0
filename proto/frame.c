#include "proto/frame.h"

#include <endian.h>
#include <string.h>

void frame_append(struct text *out, const ProtobufCMessage *message)
{
    size_t length = protobuf_c_message_get_packed_size(message);
    if (length > UINT32_MAX)
        out->failed = true;
    char *frame = text_reserve(out, FRAME_HEADER_BYTES + length);
    if (!frame)
        return;
    uint32_t header = htobe32((uint32_t)length);
    memcpy(frame, &header, sizeof header);
    out->size += sizeof header + protobuf_c_message_pack(message, (uint8_t *)frame + sizeof header);
    out->data[out->size] = '\0';
}

enum frame_state frame_peek(const void *bytes, size_t available, size_t max_length, size_t *length)
{
    uint32_t header;
    *length = 0;
    if (available < sizeof header)
        return FRAME_PARTIAL;
    memcpy(&header, bytes, sizeof header);
    *length = be32toh(header);
    if (*length > max_length)
        return FRAME_TOO_LONG;
    return available - sizeof header < *length ? FRAME_PARTIAL : FRAME_WHOLE;
}
