/* Addresses to listen on. */
#ifndef GPUQ_SERVER_ADDRESS_H
#define GPUQ_SERVER_ADDRESS_H

#include "proto/common/error.h"

#include <stdbool.h>
#include <sys/socket.h>

struct address {
    char host[256];
    uint16_t port;
};

struct address_text {
    char text[sizeof(struct address) + 8];
};

/* HOST:PORT, or [HOST]:PORT for IPv6. */
gpuq_status address_parse(const char *text, struct address *address, gpuq_error *err);
struct address_text address_format(const struct address *address);
struct address address_from_socket(const struct sockaddr_storage *socket_address);

struct listen_endpoint {
    struct sockaddr_storage socket_address;
    socklen_t size;
    bool is_loopback;
    bool is_wildcard;
    struct address address;
};

/* May block on the resolver. */
gpuq_status endpoint_resolve(const char *text, struct listen_endpoint *endpoint, gpuq_error *err);

/* Replaces a port of 0 with the one that was picked. */
gpuq_status endpoint_listen(struct listen_endpoint *endpoint, int *fd, gpuq_error *err);

#endif
