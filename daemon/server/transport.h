/* A stream of bytes to and from one peer, over TCP, TLS or a Unix socket. A failure or the peer's
 * leaving closes it. No call here runs one of its owner's callbacks: those come from the loop. */
#ifndef GPUQ_SERVER_TRANSPORT_H
#define GPUQ_SERVER_TRANSPORT_H

#include "daemon/server/address.h"
#include "proto/common/text.h"

#include <openssl/types.h>
#include <stdatomic.h>
#include <uv.h>

struct transport_events {
    uv_buf_t (*room)(void *owner); /* for the next bytes; an empty one closes the transport */
    void (*received)(void *owner, const char *bytes, size_t size);
    void (*sent)(void *owner); /* `unsent` has fallen; may be NULL */
    void (*closed)(void *owner);
};

union stream_handle {
    uv_handle_t any;
    uv_stream_t stream;
    uv_tcp_t tcp;
    uv_pipe_t pipe;
};

struct transport {
    union stream_handle handle;
    uv_shutdown_t shutdown;
    SSL *ssl;
    const struct transport_events *events;
    void *owner;
    atomic_size_t unsent; /* any thread may read it */
    uint64_t queued_ever;
    bool is_reading, is_finishing, awaits_peer;
    bool has_input;
    bool lacks_tls; /* the peer began in the clear where TLS is due, and can only be told so */
};

/* Starts reading. However it goes, `closed` is called in the end, and the memory must last until
 * then. `tls` may be NULL. */
void transport_accept(struct transport *transport, uv_stream_t *listener, SSL_CTX *tls,
                      const struct transport_events *events, void *owner);

/* Neither finishing nor closing. */
bool transport_is_open(const struct transport *transport);
struct address_text transport_peer(const struct transport *transport);

/* Whose process connected, by the kernel's word. False over TCP. */
bool transport_peer_uid(const struct transport *transport, uid_t *uid);

void transport_set_reading(struct transport *transport, bool wanted);

/* Leaves `bytes` empty, with or without its memory. */
void transport_send(struct transport *transport, struct text *bytes);

/* Grows for as long as the peer takes what was queued. */
uint64_t transport_progress(const struct transport *transport);

/* Sends what is queued, and discards what comes. It then closes at once, or waits for the peer to:
 * closing while input still arrives would reset the connection, and lose the last message. The
 * owner bounds the wait. */
void transport_finish(struct transport *transport, bool awaits_peer);
void transport_close(struct transport *transport);

#endif
