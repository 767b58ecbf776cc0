/* A connection over TCP, plain or under TLS, or over the Unix socket. */
#ifndef GPUQ_LIB_TRANSPORT_H
#define GPUQ_LIB_TRANSPORT_H

#include "proto/common/clock.h"
#include "proto/common/contact.h"

#include <sys/uio.h>

/* No wait lasts longer, so that a caller can look at its timers and at gpuq_interrupt(). */
#define TRANSPORT_TICK_NS (50 * NS_PER_MS)

struct client_transport {
    int fd; /* -1 when closed */
    struct tls *tls;
};

/* A client that has no token goes by its account, where the daemon has a socket for that. */
bool transport_is_local(const struct contact *contact);

/* Sets *connected once the socket is, even if TLS then fails. */
gpuq_status transport_open(struct client_transport *transport, const struct contact *contact,
                           uint64_t deadline_ns, bool *connected, gpuq_error *err);
void transport_close(struct client_transport *transport);

/* Never blocks; *sent is 0 if the socket is full. The next call must then offer the same bytes. */
gpuq_status transport_send(struct client_transport *transport, const struct iovec *pieces,
                           size_t count, size_t *sent, gpuq_error *err);

/* With `block`, waits up to a tick in the same system call. *received is 0 if nothing came. */
gpuq_status transport_receive(struct client_transport *transport, void *buffer, size_t capacity,
                              bool block, size_t *received, gpuq_error *err);

/* Whether there is input that polling the descriptor would not show. */
bool transport_has_buffered(const struct client_transport *transport);

/* Waits until `until_ns`, for a tick at most, for any of poll's `events`; returns those that hold.
 * A failed connection shows as all of them. */
int transport_wait(const struct client_transport *transport, int events, uint64_t until_ns);

#endif
