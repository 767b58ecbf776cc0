/* A bell is a datagram socket with a random name in Linux's abstract namespace. */
#include "daemon/engine/bell.h"

#include "proto/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static struct sockaddr_un address_of(uint64_t name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    (void)snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "gpuqd-%016" PRIx64, name);
    return address;
}

struct bell bell_open(void)
{
    struct bell bell = {0};
    if (getrandom(&bell.name, sizeof bell.name, 0) != sizeof bell.name)
        return (struct bell){0};
    bell.name |= 1;
    bell.socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (bell.socket < 0)
        return (struct bell){0};
    struct sockaddr_un address = address_of(bell.name);
    if (bind(bell.socket, (const struct sockaddr *)&address, sizeof address) != 0)
        bell_close(&bell);
    return bell;
}

void bell_close(struct bell *bell)
{
    if (bell->name)
        close(bell->socket);
    bell->name = 0;
}

bool bell_ring(const struct bell *own, uint64_t name)
{
    if (!own->name || !name)
        return false;
    struct sockaddr_un address = address_of(name);
    return sendto(own->socket, "", 1, 0, (const struct sockaddr *)&address, sizeof address) == 1 ||
           errno == EAGAIN; /* it has rung already */
}

bool bell_wait(const struct bell *bell, uint64_t ns)
{
    struct pollfd rung = {.fd = bell->name ? bell->socket : -1, .events = POLLIN};
    struct timespec length = clock_timespec(ns);
    char ring;
    return ppoll(&rung, 1, &length, NULL) > 0 && recv(bell->socket, &ring, 1, 0) >= 0;
}
