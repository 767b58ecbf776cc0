#include "daemon/server/control.h"

#include "proto/common/file_io.h"

#include <errno.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_PASSED = SITE_DESCRIPTORS + 1
};

struct handover_packet {
    struct control_handover handover;
    bool has_descriptor[SITE_DESCRIPTORS];
};

union passed_descriptors {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(MOST_PASSED * sizeof(int))];
};

static socklen_t abstract_address(const char *name, struct sockaddr_un *out)
{
    *out = (struct sockaddr_un){.sun_family = AF_UNIX};
    size_t length = smaller(strlen(name), sizeof out->sun_path - 1);
    memcpy(out->sun_path + 1, name, length);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
}

static bool is_own_users(int fd, pid_t *pid)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
        return false;
    *pid = peer.pid;
    return peer.uid == geteuid();
}

gpuq_status control_listen(struct control_name *name, int *fd, gpuq_error *err)
{
    char random[TOKEN_BYTES];
    TRY(token_generate(random, err));
    (void)snprintf(name->text, sizeof name->text, "gpuqd-%.24s", random);
    struct sockaddr_un address;
    socklen_t size = abstract_address(name->text, &address);
    *fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (*fd < 0 || bind(*fd, (struct sockaddr *)&address, size) != 0 || listen(*fd, SOMAXCONN) != 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot make a socket for the head");
    return GPUQ_OK;
}

int control_accept(int listener, pid_t *pid)
{
    int fd;
    while ((fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0 &&
           !is_own_users(fd, pid))
        (void)close(fd);
    return fd;
}

gpuq_status control_hand_over(int fd, const struct control_handover *handover,
                              const struct site *site, gpuq_error *err)
{
    struct handover_packet packet = {.handover = *handover};
    int descriptors[MOST_PASSED] = {STDERR_FILENO};
    size_t count = 1;
    for (size_t i = 0; i < SITE_DESCRIPTORS; i++)
        if ((packet.has_descriptor[i] = site->descriptors[i] >= 0))
            descriptors[count++] = site->descriptors[i];

    union passed_descriptors passed = {.bytes = {0}};
    passed.header.cmsg_level = SOL_SOCKET;
    passed.header.cmsg_type = SCM_RIGHTS;
    passed.header.cmsg_len = CMSG_LEN(count * sizeof(int));
    memcpy(CMSG_DATA(&passed.header), descriptors, count * sizeof(int));
    struct msghdr message = {.msg_iov = &(struct iovec){&packet, sizeof packet},
                             .msg_iovlen = 1,
                             .msg_control = &passed,
                             .msg_controllen = CMSG_SPACE(count * sizeof(int))};
    if (sendmsg(fd, &message, MSG_NOSIGNAL) < 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot hand the sockets to the head");
    return GPUQ_OK;
}

static gpuq_status call_supervisor(const char *name, int *fd, gpuq_error *err)
{
    struct sockaddr_un address;
    socklen_t size = abstract_address(name, &address);
    pid_t pid;
    *fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (*fd < 0 || connect(*fd, (struct sockaddr *)&address, size) != 0)
        return error_errno(err, GPUQ_ERR_IO, errno,
                           "rank 0 cannot reach the supervisor, whose host must be listed first");
    if (!is_own_users(*fd, &pid))
        return error_set(err, GPUQ_ERR_IO, "the supervisor's socket is another user's");
    return GPUQ_OK;
}

gpuq_status control_take_over(const char *name, int *fd, struct control_handover *handover,
                              struct site *site, gpuq_error *err)
{
    TRY(call_supervisor(name, fd, err));
    struct handover_packet packet;
    union passed_descriptors passed;
    struct msghdr message = {.msg_iov = &(struct iovec){&packet, sizeof packet},
                             .msg_iovlen = 1,
                             .msg_control = &passed,
                             .msg_controllen = sizeof passed};
    ssize_t size = recvmsg(*fd, &message, MSG_CMSG_CLOEXEC);
    if (size <= 0 || !CMSG_FIRSTHDR(&message) || (message.msg_flags & MSG_CTRUNC))
        return error_set(err, GPUQ_ERR_IO, "the supervisor did not hand its sockets over");
    if (size != sizeof packet || (message.msg_flags & MSG_TRUNC) ||
        packet.handover.version != CONTROL_VERSION)
        return error_set(
            err, GPUQ_ERR_IO,
            "gpuqd has been replaced under its supervisor; stop it and start it again");

    int descriptors[MOST_PASSED] = {0};
    memcpy(descriptors, CMSG_DATA(&passed.header), passed.header.cmsg_len - CMSG_LEN(0));
    for (size_t i = 0, next = 1; i < SITE_DESCRIPTORS; i++)
        site->descriptors[i] = packet.has_descriptor[i] ? descriptors[next++] : -1;
    (void)dup2(descriptors[0], STDERR_FILENO); /* or the log goes through mpirun */
    (void)close(descriptors[0]);
    *handover = packet.handover;
    return GPUQ_OK;
}
