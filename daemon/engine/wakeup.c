/* A wakeup is a datagram sent to a socket with a random name in Linux's abstract namespace. */
#include "daemon/engine/wakeup.h"

#include "proto/common/clock.h"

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

struct wakeup wakeup_open(void)
{
    struct wakeup wakeup = {0};
    if (getrandom(&wakeup.name, sizeof wakeup.name, 0) != sizeof wakeup.name)
        return (struct wakeup){0};
    wakeup.name |= 1;
    wakeup.socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (wakeup.socket < 0)
        return (struct wakeup){0};
    struct sockaddr_un address = address_of(wakeup.name);
    if (bind(wakeup.socket, (const struct sockaddr *)&address, sizeof address) != 0)
        wakeup_close(&wakeup);
    return wakeup;
}

void wakeup_close(struct wakeup *wakeup)
{
    if (wakeup->name)
        close(wakeup->socket);
    wakeup->name = 0;
}

bool wakeup_send(const struct wakeup *own, uint64_t name)
{
    if (!own->name || !name)
        return false;
    struct sockaddr_un address = address_of(name);
    return sendto(own->socket, "", 1, 0, (const struct sockaddr *)&address, sizeof address) == 1 ||
           errno == EAGAIN; /* it has rung already */
}

bool wakeup_wait(const struct wakeup *wakeup, uint64_t ns)
{
    struct pollfd rung = {.fd = wakeup->name ? wakeup->socket : -1, .events = POLLIN};
    struct timespec length = clock_timespec(ns);
    char ring;
    return ppoll(&rung, 1, &length, NULL) > 0 && recv(wakeup->socket, &ring, 1, 0) >= 0;
}
