#include "daemon/server/users.h"

#include "daemon/server/connection.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

/* The name that a token stands for, or NULL. */
static const char *look_up(const struct server *server, const struct token_hash *hash, bool *admin)
{
    const struct token_entry *entry = tokens_find(&server->tokens, hash);
    bool is_owner = token_hashes_match(hash, &server->site->owner_hash);
    *admin = is_owner || (entry && entry->admin);
    return is_owner ? server->site->owner : entry ? entry->user : NULL;
}

struct user *users_find(struct server *server, const char *name)
{
    struct user *user;
    size_t length = strlen(name);
    HASH_FIND(hh, server->users, name, (unsigned)length, user);
    if (user || !(user = calloc(1, sizeof *user + length + 1)))
        return user;
    memcpy(user->name, name, length);
    user->memory.all_bytes = &server->head_bytes;
    HASH_ADD_KEYPTR(hh, server->users, user->name, (unsigned)length, user);
    if (user->hh.tbl)
        return user;
    free(user);
    return NULL;
}

gpuq_status users_identify(struct server *server, const char *token, struct identity *out,
                           gpuq_error *err)
{
    if (!*token)
        return error_set(err, GPUQ_ERR_AUTH, "the daemon needs a token, and none was given");
    TRY(token_digest(token, &out->hash, err));
    const char *name = look_up(server, &out->hash, &out->admin);
    if (!name)
        return error_set(err, GPUQ_ERR_AUTH, "the daemon does not know this token");
    out->user = users_find(server, name);
    return out->user ? GPUQ_OK : error_no_memory(err, "a user");
}

void users_expel_if_changed(struct connection *connection, const char *name, bool admin)
{
    const struct identity *identity = &connection->identity;
    if (name && strcmp(name, identity->user->name) == 0 && admin == identity->admin)
        return;
    gpuq_error err;
    error_describe(&err, GPUQ_ERR_AUTH, 0, "the %s has been %s",
                   identity->is_by_account ? "account" : "token",
                   name ? "given another name or role" : "revoked");
    connection_fail(connection, 0, &err);
}

void users_expel_revoked(struct server *server)
{
    struct connection *connection, *next;
    DL_FOREACH_SAFE (server->members.first, connection, next) {
        if (connection->identity.is_by_account)
            continue;
        bool admin;
        const char *name = look_up(server, &connection->identity.hash, &admin);
        users_expel_if_changed(connection, name, admin);
    }
}

void users_free(struct server *server)
{
    struct user *user = server->users;
    HASH_CLEAR(hh, server->users);
    for (struct user *next; user; user = next) {
        next = user->hh.next;
        free(user);
    }
    local_policy_free(&server->local);
}
