/* What the head claims before MPI starts, so that a clash shows at once: the state directory and
 * the ports. And the contact files through which clients then find them. */
#ifndef GPUQ_SERVER_SITE_H
#define GPUQ_SERVER_SITE_H

#include "daemon/server/local_socket.h"
#include "daemon/server/settings.h"

/* A host whose workers, or some of them, the supervisor has had to leave out of the pool. */
struct absent_host {
    char name[256];
    unsigned workers; /* how many are missing */
    char reason[256];
};

struct site {
    const struct arguments *arguments;
    struct settings *settings;
    int lock_fd, listen_fd, local_fd,
        metrics_fd;                  /* -1 if there is none, or the server has taken it */
    char *arrays_dir, *contact_path; /* NULL for a private daemon */
    struct address_text address;     /* as clients should dial it */
    struct socket_path local_path;
    char owner[64];
    char owner_token[TOKEN_BYTES];
    struct token_hash owner_hash;
    bool announced;

    /* The pool is degraded while there are any. They change on the server's thread. */
    struct absent_host *absent;
    size_t absent_count;
    uint64_t restarts; /* of the ranks, by this supervisor */
};

#define SITE_UNCLAIMED                                                                             \
    {                                                                                              \
        .lock_fd = -1, .listen_fd = -1, .local_fd = -1, .metrics_fd = -1                           \
    }

/* The arguments and the settings must outlive the site. Release it also after a failure. */
gpuq_status site_claim(struct site *site, const struct arguments *arguments,
                       struct settings *settings, gpuq_error *err);
gpuq_status site_announce(struct site *site, gpuq_error *err);

/* The public contact file stays, so that clients know where to wait for the next daemon. */
void site_release(struct site *site);

#endif
