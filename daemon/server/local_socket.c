#include "daemon/server/local_socket.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* Clients have other working directories, so the path is absolute. */
static gpuq_status choose_address(const struct config *config, struct sockaddr_un *address,
                                  gpuq_error *err)
{
    const char *path = config->local_socket ? config->local_socket : config->public_contact;
    char *here = *path == '/' ? NULL : getcwd(NULL, 0);
    if (*path != '/' && !here)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot tell where %s is", path);
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length = snprintf(address->sun_path, sizeof address->sun_path, "%s%s%s%s", here ? here : "",
                          here ? "/" : "", path, config->local_socket ? "" : ".socket");
    free(here);
    if (length >= (int)sizeof address->sun_path)
        return error_set(err, GPUQ_ERR_INVALID,
                         "the path of the socket, %s..., has %d bytes, and Linux takes %zu; give a "
                         "shorter one as 'local_socket'",
                         address->sun_path, length, sizeof address->sun_path - 1);
    return GPUQ_OK;
}

static gpuq_status clear_place(const struct sockaddr_un *address, gpuq_error *err)
{
    const char *path = address->sun_path;
    struct stat file;
    if (lstat(path, &file) != 0)
        return GPUQ_OK; /* binding meets any failure again */
    if (!S_ISSOCK(file.st_mode))
        return error_set(err, GPUQ_ERR_IO, "cannot listen on %s: it exists, and is no socket",
                         path);
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int cause = probe < 0 || connect(probe, (const struct sockaddr *)address, sizeof *address) != 0
                    ? errno
                    : 0;
    if (probe >= 0)
        (void)close(probe);
    if (cause == 0 || cause == EAGAIN)
        return error_set(err, GPUQ_ERR_BUSY, "cannot listen on %s: another process does", path);
    if (cause != ECONNREFUSED || unlink(path) != 0)
        return error_errno(err, GPUQ_ERR_IO, cause == ECONNREFUSED ? errno : cause,
                           "cannot replace the socket %s", path);
    return GPUQ_OK;
}

gpuq_status local_socket_open(const struct config *config, int *fd, gpuq_error *err)
{
    *fd = -1;
    bool is_private = !config->state_dir;
    if (is_private || !(config->local_socket || local_policy_admits_any(&config->local)))
        return GPUQ_OK;
    struct sockaddr_un address;
    TRY(choose_address(config, &address, err));
    TRY(clear_place(&address, err));
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        chmod(address.sun_path, DEFFILEMODE) != 0 || listen(listener, SOMAXCONN) != 0) {
        int cause = errno;
        if (listener >= 0)
            (void)close(listener);
        return error_errno(err, GPUQ_ERR_IO, cause, "cannot listen on %s", address.sun_path);
    }
    *fd = listener;
    return GPUQ_OK;
}

struct socket_path local_socket_path(int fd)
{
    struct socket_path path = {""};
    struct sockaddr_un address = {0};
    socklen_t size = sizeof address;
    if (fd >= 0 && getsockname(fd, (struct sockaddr *)&address, &size) == 0)
        memcpy(path.text, address.sun_path, sizeof address.sun_path);
    return path;
}
