/* The Unix socket, on which the kernel says whose process is calling. */
#ifndef GPUQ_SERVER_LOCAL_SOCKET_H
#define GPUQ_SERVER_LOCAL_SOCKET_H

#include "daemon/server/config.h"

#include <sys/un.h>

/* Sets *fd to -1 where the config asks for no socket. It takes the place of one that nobody listens
 * on, so the file may be left behind. Anyone may connect: the daemon decides whom it admits. */
gpuq_status local_socket_open(const struct config *config, int *fd, gpuq_error *err);

struct socket_path {
    char text[sizeof((struct sockaddr_un){0}).sun_path + 1];
};

/* Absolute; empty for -1. */
struct socket_path local_socket_path(int fd);

#endif
