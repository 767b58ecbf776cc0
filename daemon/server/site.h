/* What a daemon claims before MPI starts, so that a clash shows at once: the state directory and
 * the ports. A supervisor keeps them for its whole life, and lends them to each head. */
#ifndef GPUQ_SERVER_SITE_H
#define GPUQ_SERVER_SITE_H

#include "daemon/server/local_socket.h"
#include "daemon/server/settings.h"

enum {
    SITE_DESCRIPTORS = 5
};

/* A host whose workers, or some of them, the supervisor has had to leave out of the pool. */
struct absent_host {
    char name[256];
    unsigned workers; /* how many are missing */
    char reason[256];
};

struct site {
    const struct arguments *arguments;
    struct settings *settings;
    /* Each is -1 if there is none, or the server has taken it. */
    union {
        int descriptors[SITE_DESCRIPTORS];
        struct {
            int directory_fd, lock_fd, listen_fd, local_fd, metrics_fd;
        };
    };
    char *arrays_dir, *contact_path, *lock_path; /* NULL for a private daemon */
    struct address_text address;                 /* as clients should dial it */
    struct socket_path local_path;
    char owner[64];
    char owner_token[TOKEN_BYTES];
    struct token_hash owner_hash;
    pid_t head_pid;        /* in the contact files that this process has written; else 0 */
    int contact_in_memory; /* stands in for those while the disk is full; else -1 */

    struct supervision *supervision; /* on a head that has a supervisor */
    /* The pool is degraded while there are any. They change on the server's thread. */
    struct absent_host *absent;
    size_t absent_count;
    uint64_t restarts; /* of the ranks, by this supervisor */
};

#define SITE_UNCLAIMED                                                                             \
    {                                                                                              \
        .descriptors = {-1, -1, -1, -1, -1}, .contact_in_memory = -1                               \
    }

/* The arguments and the settings must outlive the site. Release it also after a failure. */
gpuq_status site_claim(struct site *site, const struct arguments *arguments,
                       struct settings *settings, gpuq_error *err);
void site_release(struct site *site);

/* The part of releasing that lets another daemon in: the contact files, the lock and the ports. */
void site_vacate(struct site *site);

/* Whether the state directory has been deleted, moved or replaced. */
bool site_is_gone(const struct site *site);

#endif
