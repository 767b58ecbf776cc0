/* Who is at the other end of a connection, and what each user has in hand. */
#ifndef GPUQ_SERVER_USERS_H
#define GPUQ_SERVER_USERS_H

#include "daemon/engine/head_memory.h"
#include "daemon/server/state.h"

#include <uthash.h>

struct connection;

/* Lasts as long as the server. A name is one user, whether it comes from a token or an account. */
struct user {
    UT_hash_handle hh;
    size_t connections;
    size_t jobs;
    size_t request_bytes;
    size_t input_bytes; /* of frames that are not yet whole, and uploads that are not yet used */
    struct memory_account memory;
    uint64_t jobs_done, jobs_failed;
    uint64_t device_ns, arrays, array_bytes; /* as of usage_refresh */
    char name[];
};

struct identity {
    struct user *user;
    bool admin;
    bool is_by_account;
    struct token_hash hash; /* otherwise */
};

/* Makes the user if need be. NULL if there is no memory. */
struct user *users_find(struct server *server, const char *name);

gpuq_status users_identify(struct server *server, const char *token, struct identity *out,
                           gpuq_error *err);

void users_expel_if_changed(struct connection *connection, const char *name, bool admin);

/* Closes the connections whose token no longer stands for the same user and role. */
void users_expel_revoked(struct server *server);
void users_free(struct server *server);

#endif
