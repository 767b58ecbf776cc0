#include "client/lib/stream.h"

#include <string.h>

enum {
    READ_BYTES = 16 << 10
};

void stream_close(struct stream *stream)
{
    transport_close(&stream->transport);
    text_free(&stream->sending);
    text_free(&stream->queued);
    text_free(&stream->received);
    *stream = (struct stream){.transport = stream->transport};
}

bool stream_is_open(const struct stream *stream)
{
    return stream->transport.fd >= 0;
}

bool stream_has_output(const struct stream *stream)
{
    return stream->sent < stream->sending.size || stream->lent.iov_len || stream->queued.size ||
           stream->queued.failed;
}

void stream_lend_chunk(struct stream *stream, uint64_t id, const void *data, size_t size)
{
    stream->sending.size = stream->sent = 0;
    wire_append_chunk_start(&stream->sending, id, size);
    stream->lent = (struct iovec){.iov_base = (void *)data, .iov_len = size};
    stream->lender = id;
}

void stream_return_loan(struct stream *stream, uint64_t id)
{
    if (stream->lender != id || !stream->lent.iov_len)
        return;
    text_append(&stream->sending, stream->lent.iov_base, stream->lent.iov_len);
    stream->lent.iov_len = 0;
}

static size_t next_pieces(struct stream *stream, struct iovec pieces[2])
{
    if (stream->sent == stream->sending.size && !stream->lent.iov_len) {
        struct text spent = stream->sending;
        stream->sending = stream->queued;
        stream->queued = spent;
        stream->queued.size = stream->sent = 0;
    }
    size_t count = 0;
    if (stream->sent < stream->sending.size)
        pieces[count++] = (struct iovec){.iov_base = stream->sending.data + stream->sent,
                                         .iov_len = stream->sending.size - stream->sent};
    if (stream->lent.iov_len)
        pieces[count++] = stream->lent;
    return count;
}

gpuq_status stream_flush(struct stream *stream, size_t *sent, gpuq_error *err)
{
    *sent = 0;
    TRY(text_check(&stream->sending, "a request", err));
    TRY(text_check(&stream->queued, "a request", err));
    while (stream_has_output(stream)) {
        struct iovec pieces[2];
        size_t size, count = next_pieces(stream, pieces);
        TRY(transport_send(&stream->transport, pieces, count, &size, err));
        if (!size)
            break;
        *sent += size;
        size_t own = stream->sending.size - stream->sent;
        stream->sent += size < own ? size : own;
        if (size > own) {
            stream->lent.iov_base = (char *)stream->lent.iov_base + (size - own);
            stream->lent.iov_len -= size - own;
        }
    }
    return GPUQ_OK;
}

gpuq_status stream_fill(struct stream *stream, bool block, size_t *received, gpuq_error *err)
{
    struct text *buffer = &stream->received;
    if (stream->taken) {
        buffer->size -= stream->taken;
        memmove(buffer->data, buffer->data + stream->taken, buffer->size);
        stream->taken = 0;
    }
    /* Reading only a little past a long frame's end leaves little to move next time. */
    size_t length, wanted = READ_BYTES;
    if (frame_peek(buffer->data, buffer->size, FRAME_MAX_REPLY_BYTES, &length) == FRAME_PARTIAL &&
        length > buffer->size)
        wanted += length - buffer->size;
    char *room = text_reserve(buffer, wanted);
    if (!room)
        return error_no_memory(err, "a reply");
    TRY(transport_receive(&stream->transport, room, wanted, block, received, err));
    buffer->size += *received;
    return GPUQ_OK;
}

gpuq_status stream_take(struct stream *stream, const uint8_t **message, size_t *size,
                        gpuq_error *err)
{
    *message = NULL;
    size_t available = stream->received.size - stream->taken;
    if (!available)
        return GPUQ_OK;
    const uint8_t *frame = (const uint8_t *)stream->received.data + stream->taken;
    enum frame_state state = frame_peek(frame, available, FRAME_MAX_REPLY_BYTES, size);
    if (state == FRAME_TOO_LONG)
        return error_set(err, GPUQ_ERR_PROTOCOL, "the reply is not in gpuq's protocol");
    if (state == FRAME_WHOLE) {
        *message = frame + FRAME_HEADER_BYTES;
        stream->taken += FRAME_HEADER_BYTES + *size;
    }
    return GPUQ_OK;
}
