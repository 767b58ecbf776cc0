#include "daemon/server/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

gpuq_status address_parse(const char *text, struct address *address, gpuq_error *err)
{
    bool bracketed = *text == '[';
    const char *host = text + bracketed;
    size_t length = strcspn(host, bracketed ? "] " : ": /");
    const char *colon = host + length + (bracketed && host[length] == ']');
    if (length == 0 || length >= sizeof address->host || *colon != ':' || !colon[1] ||
        colon[1 + strspn(colon + 1, "0123456789")])
        return error_set(err, GPUQ_ERR_INVALID,
                         "'%.60s' is not HOST:PORT, such as 127.0.0.1:7470 or [::1]:7470", text);
    unsigned long port = strtoul(colon + 1, NULL, 10);
    if (port > UINT16_MAX)
        return error_set(err, GPUQ_ERR_INVALID, "the port of '%.60s' is above 65535", text);
    *address = (struct address){.port = (uint16_t)port};
    memcpy(address->host, host, length);
    return GPUQ_OK;
}

struct address_text address_format(const struct address *address)
{
    struct address_text out;
    (void)snprintf(out.text, sizeof out.text, strchr(address->host, ':') ? "[%s]:%u" : "%s:%u",
                   address->host, address->port);
    return out;
}

struct address address_from_socket(const struct sockaddr_storage *socket_address)
{
    struct address address = {.host = "unknown"};
    if (socket_address->ss_family == AF_INET) {
        const struct sockaddr_in *v4 = (const struct sockaddr_in *)socket_address;
        (void)inet_ntop(AF_INET, &v4->sin_addr, address.host, sizeof address.host);
        address.port = ntohs(v4->sin_port);
    } else if (socket_address->ss_family == AF_INET6) {
        const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)socket_address;
        (void)inet_ntop(AF_INET6, &v6->sin6_addr, address.host, sizeof address.host);
        address.port = ntohs(v6->sin6_port);
    }
    return address;
}

static void classify(struct listen_endpoint *endpoint)
{
    if (endpoint->socket_address.ss_family == AF_INET) {
        uint32_t host = ntohl(((struct sockaddr_in *)&endpoint->socket_address)->sin_addr.s_addr);
        endpoint->is_loopback = host >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
        endpoint->is_wildcard = host == INADDR_ANY;
    } else {
        struct in6_addr *host = &((struct sockaddr_in6 *)&endpoint->socket_address)->sin6_addr;
        endpoint->is_loopback = IN6_IS_ADDR_LOOPBACK(host);
        endpoint->is_wildcard = IN6_IS_ADDR_UNSPECIFIED(host);
    }
}

gpuq_status endpoint_resolve(const char *text, struct listen_endpoint *endpoint, gpuq_error *err)
{
    *endpoint = (struct listen_endpoint){0};
    TRY(address_parse(text, &endpoint->address, err));
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found;
    int code = getaddrinfo(endpoint->address.host, strrchr(text, ':') + 1, &hints, &found);
    if (code != 0) {
        gpuq_status status = code == EAI_NONAME ? GPUQ_ERR_INVALID : GPUQ_ERR_IO;
        return error_set(err, status, "cannot resolve %s: %s", text, gai_strerror(code));
    }
    memcpy(&endpoint->socket_address, found->ai_addr, found->ai_addrlen);
    endpoint->size = found->ai_addrlen;
    freeaddrinfo(found);
    classify(endpoint);
    return GPUQ_OK;
}

gpuq_status endpoint_listen(struct listen_endpoint *endpoint, int *fd, gpuq_error *err)
{
    struct sockaddr *name = (struct sockaddr *)&endpoint->socket_address;
    int on = 1;
    int listener = socket(name->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        bind(listener, name, endpoint->size) != 0 || listen(listener, SOMAXCONN) != 0 ||
        getsockname(listener, name, &endpoint->size) != 0) {
        int cause = errno;
        if (listener >= 0)
            close(listener);
        return error_errno(err, GPUQ_ERR_IO, cause, "cannot listen on %s",
                           address_format(&endpoint->address).text);
    }
    endpoint->address.port = address_from_socket(&endpoint->socket_address).port;
    *fd = listener;
    return GPUQ_OK;
}
