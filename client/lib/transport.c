#include "client/lib/transport.h"

#include "client/lib/tls.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define DEFAULT_PORT "7470"

struct socket_address {
    char host[NI_MAXHOST];
    const char *port;
};

/* Takes HOST, HOST:PORT, [IPV6], [IPV6]:PORT or a bare IPv6 address. */
static gpuq_status split_address(const char *text, struct socket_address *out, gpuq_error *err)
{
    const char *host = text, *rest = strchrnul(text, ':'), *host_end = rest;
    if (text[0] == '[' && strchr(text, ']')) {
        host++;
        host_end = strchr(text, ']');
        rest = host_end + 1;
    } else if (*rest && strchr(rest + 1, ':')) {
        host_end = rest = text + strlen(text);
    }
    out->port = *rest == ':' ? rest + 1 : DEFAULT_PORT;
    char *end;
    long port = strtol(out->port, &end, 10);
    if (host_end == host || host_end - host >= NI_MAXHOST || (*rest && *rest != ':') || *end ||
        port < 1 || port > UINT16_MAX)
        return error_set(err, GPUQ_ERR_INVALID, "'%s' is not an address: write HOST:PORT", text);
    (void)snprintf(out->host, sizeof out->host, "%.*s", (int)(host_end - host), host);
    return GPUQ_OK;
}

/* One receive with a timeout is cheaper than a poll and a receive. */
static bool make_blocking(int fd)
{
    struct timeval tick = {.tv_usec = TRANSPORT_TICK_NS / NS_PER_US};
    return setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &tick, sizeof tick) == 0 &&
           fcntl(fd, F_SETFL, 0) == 0;
}

static int connect_socket(const struct client_transport *transport, const struct addrinfo *to,
                          uint64_t deadline_ns)
{
    int fd = transport->fd;
    if (connect(fd, to->ai_addr, to->ai_addrlen) != 0 && errno != EINPROGRESS && errno != EINTR)
        return errno;
    while (!transport_wait(transport, POLLOUT, deadline_ns)) {
        if (clock_now_ns() >= deadline_ns)
            return ETIMEDOUT;
    }
    int failure = 0, on = 1;
    socklen_t size = sizeof failure;
    if (getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &size) != 0)
        return errno;
    if (!failure &&
        (setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 || !make_blocking(fd)))
        return errno;
    return failure;
}

static gpuq_status connect_to_any(struct client_transport *transport,
                                  const struct socket_address *address, uint64_t deadline_ns,
                                  gpuq_error *err)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found;
    int failure = getaddrinfo(address->host, address->port, &hints, &found);
    if (failure)
        return error_set(err, GPUQ_ERR_UNREACHABLE, "%s", gai_strerror(failure));
    for (const struct addrinfo *to = found; to && transport->fd < 0; to = to->ai_next) {
        transport->fd = socket(to->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        failure = transport->fd < 0 ? errno : connect_socket(transport, to, deadline_ns);
        if (failure)
            transport_close(transport);
    }
    freeaddrinfo(found);
    return failure ? error_errno(err, GPUQ_ERR_UNREACHABLE, failure, "cannot connect") : GPUQ_OK;
}

static gpuq_status start_tls(struct client_transport *transport, const char *certificate,
                             const char *host, uint64_t deadline_ns, gpuq_error *err)
{
    TRY(tls_create(transport->fd, certificate, &transport->tls, err));
    for (;;) {
        int events;
        TRY(tls_handshake(transport->tls, host, &events, err));
        if (!events)
            return GPUQ_OK;
        if (clock_now_ns() >= deadline_ns)
            return error_set(err, GPUQ_ERR_UNREACHABLE, "the TLS handshake took too long");
        transport_wait(transport, events, deadline_ns);
    }
}

static gpuq_status open_tcp(struct client_transport *transport, const struct contact *contact,
                            uint64_t deadline_ns, bool *connected, gpuq_error *err)
{
    struct socket_address address;
    TRY(split_address(contact->server, &address, err));
    TRY(connect_to_any(transport, &address, deadline_ns, err));
    *connected = true;
    if (!contact->certificate)
        return GPUQ_OK;
    return start_tls(transport, contact->certificate, address.host, deadline_ns, err);
}

/* While the daemon is down, another user may have put a socket in its place. So the kernel is asked
 * who listens, before anything is sent. */
static gpuq_status open_local(struct client_transport *transport, const struct contact *contact,
                              uint64_t deadline_ns, gpuq_error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(contact->socket) >= sizeof address.sun_path)
        return error_set(err, GPUQ_ERR_INVALID, "%s is too long for a socket", contact->socket);
    memcpy(address.sun_path, contact->socket, strlen(contact->socket));
    int fd = transport->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int result = fd;
    while (fd >= 0 && (result = connect(fd, (struct sockaddr *)&address, sizeof address)) != 0 &&
           errno == EAGAIN && clock_now_ns() < deadline_ns)
        clock_sleep_ns(TRANSPORT_TICK_NS); /* a full backlog, which cannot be polled */
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (result != 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
        !make_blocking(fd))
        return error_errno(err, GPUQ_ERR_UNREACHABLE, errno, "cannot connect to %s%s",
                           contact->socket,
                           errno == ENOENT ? " (from another host, a token is needed)" : "");
    if (peer.uid != contact->socket_uid)
        return error_set(
            err, GPUQ_ERR_AUTH,
            "%s is not to be trusted: user id %u listens there, and the daemon's is %u",
            contact->socket, peer.uid, contact->socket_uid);
    return GPUQ_OK;
}

bool transport_is_local(const struct contact *contact)
{
    return contact->socket && !(contact->token && *contact->token);
}

gpuq_status transport_open(struct client_transport *transport, const struct contact *contact,
                           uint64_t deadline_ns, bool *connected, gpuq_error *err)
{
    gpuq_status status = transport_is_local(contact)
                             ? open_local(transport, contact, deadline_ns, err)
                             : open_tcp(transport, contact, deadline_ns, connected, err);
    *connected |= status == GPUQ_OK;
    if (status != GPUQ_OK)
        transport_close(transport);
    return status;
}

void transport_close(struct client_transport *transport)
{
    tls_destroy(transport->tls);
    if (transport->fd >= 0)
        (void)close(transport->fd);
    *transport = (struct client_transport){.fd = -1};
}

static gpuq_status moved(ssize_t size, size_t *out, gpuq_error *err)
{
    *out = size > 0 ? (size_t)size : 0;
    if (size < 0 && errno != EAGAIN && errno != EINTR)
        return error_errno(err, GPUQ_ERR_UNREACHABLE, errno, "the connection broke");
    return GPUQ_OK;
}

gpuq_status transport_send(struct client_transport *transport, const struct iovec *pieces,
                           size_t count, size_t *sent, gpuq_error *err)
{
    if (transport->tls)
        return tls_send(transport->tls, pieces->iov_base, pieces->iov_len, sent, err);
    struct msghdr message = {.msg_iov = (struct iovec *)pieces, .msg_iovlen = count};
    return moved(sendmsg(transport->fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL), sent, err);
}

gpuq_status transport_receive(struct client_transport *transport, void *buffer, size_t capacity,
                              bool block, size_t *received, gpuq_error *err)
{
    if (transport->tls)
        return tls_receive(transport->tls, buffer, capacity, block, received, err);
    ssize_t size = recv(transport->fd, buffer, capacity, block ? 0 : MSG_DONTWAIT);
    if (size == 0)
        return error_set(err, GPUQ_ERR_UNREACHABLE, "the daemon closed the connection");
    return moved(size, received, err);
}

bool transport_has_buffered(const struct client_transport *transport)
{
    return transport->tls && tls_has_buffered(transport->tls);
}

int transport_wait(const struct client_transport *transport, int events, uint64_t until_ns)
{
    if ((events & POLLIN) && transport_has_buffered(transport))
        return POLLIN;
    uint64_t now = clock_now_ns(), left = until_ns > now ? until_ns - now : 0;
    struct timespec length = clock_timespec(left < TRANSPORT_TICK_NS ? left : TRANSPORT_TICK_NS);
    struct pollfd watched = {.fd = transport->fd, .events = (short)events};
    if (ppoll(&watched, 1, &length, NULL) <= 0)
        return 0;
    return watched.revents & ~events ? events : watched.revents;
}
