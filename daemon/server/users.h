/* Who is at the other end of a connection, and what each user has in hand. */
#ifndef GPUQ_SERVER_USERS_H
#define GPUQ_SERVER_USERS_H

#include "daemon/server/state.h"

/* Lasts as long as the server. */
struct user {
    struct user *next;
    size_t connections;
    size_t jobs;
    size_t request_bytes;
    char name[];
};

struct identity {
    struct user *user;
    bool admin;
    struct token_hash hash;
};

gpuq_status users_identify(struct server *server, const char *token, struct identity *out,
                           gpuq_error *err);

/* Closes the connections whose token no longer stands for the same user and role. */
void users_expel_revoked(struct server *server);
void users_free(struct server *server);

#endif
