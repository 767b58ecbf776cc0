/* Frames over a transport: what waits to be sent, and what has arrived. Nothing here blocks unless
 * it says so. After a failure, close the stream. */
#ifndef GPUQ_LIB_STREAM_H
#define GPUQ_LIB_STREAM_H

#include "client/lib/transport.h"
#include "client/lib/wire.h"

struct stream {
    struct client_transport transport;

    /* Bytes leave in this order: the rest of `sending`, `lent`, `queued`. */
    struct text sending;
    size_t sent;
    struct iovec lent;
    uint64_t lender; /* the id of the request whose data `lent` is */
    struct text queued;

    struct text received;
    size_t taken;
};

void stream_close(struct stream *stream);
bool stream_is_open(const struct stream *stream);
bool stream_has_output(const struct stream *stream);

/* Queues a Chunk without copying its data. Only when there is no other output. */
void stream_lend_chunk(struct stream *stream, uint64_t id, const void *data, size_t size);

/* Copies whatever the request has lent and is still unsent. */
void stream_return_loan(struct stream *stream, uint64_t id);

/* Sends until there is no more or the socket is full. */
gpuq_status stream_flush(struct stream *stream, size_t *sent, gpuq_error *err);

/* Reads once; see transport_receive(). */
gpuq_status stream_fill(struct stream *stream, bool block, size_t *received, gpuq_error *err);

/* Sets *message to NULL if no whole frame is there. It is valid until the next fill. */
gpuq_status stream_take(struct stream *stream, const uint8_t **message, size_t *size,
                        gpuq_error *err);

#endif
