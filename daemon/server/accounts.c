#include "daemon/server/accounts.h"

#include "daemon/server/edge/edge.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum {
    MAX_RUNNING = 2, /* of libuv's four threads, which also serve the log and a reload */
    FIRST_ENTRY_BYTES = 4096,
    MAX_ENTRY_BYTES = 64 << 20, /* a group's entry lists all its members */
    FIRST_GROUP_COUNT = 64
};

struct account_lookup {
    uv_work_t work;
    struct account_lookup *prev, *next;
    uid_t uid;
    bool is_running;
    bool is_stale; /* the config has been reloaded since it began */

    /* The thread's, while it runs. */
    struct text group_names; /* a copy of local_groups, each with its NUL */
    char name[TOKEN_USER_BYTES]; /* empty unless it was found */
    bool is_in_group;
    gpuq_error failure;
};

/* ---- On a thread of libuv's ---- */

struct entry_buffer {
    char *bytes;
    size_t size;
};

static bool enlarge(struct entry_buffer *buffer)
{
    free(buffer->bytes);
    buffer->size = buffer->size ? 4 * buffer->size : FIRST_ENTRY_BYTES;
    buffer->bytes = buffer->size <= MAX_ENTRY_BYTES ? malloc(buffer->size) : NULL;
    return buffer->bytes;
}

static gpuq_status check_answer(int code, const char *what, gpuq_error *err)
{
    if (code == 0 || code == ENOENT || code == ESRCH) /* some services say "not found" so */
        return GPUQ_OK;
    return error_errno(err, GPUQ_ERR_BUSY, code, "the daemon cannot look up %s", what);
}

static gpuq_status find_name(struct account_lookup *lookup, struct entry_buffer *buffer,
                             gid_t *own_group, gpuq_error *err)
{
    struct passwd entry, *found = NULL;
    int code = ERANGE;
    while (code == ERANGE && enlarge(buffer))
        code = getpwuid_r(lookup->uid, &entry, buffer->bytes, buffer->size, &found);
    TRY(check_answer(code, "your account", err));
    if (!found)
        return error_set(err, GPUQ_ERR_AUTH, "user id %u has no account on the daemon's host",
                         lookup->uid);
    if (user_name_check(entry.pw_name, err) != GPUQ_OK) {
        error_prefix(err, "the account %.64s needs a token under another name: ", entry.pw_name);
        return err->status = GPUQ_ERR_AUTH;
    }
    memcpy(lookup->name, entry.pw_name, strlen(entry.pw_name) + 1);
    *own_group = entry.pw_gid;
    return GPUQ_OK;
}

static gid_t *list_groups(const char *user, gid_t own_group, int *count)
{
    for (*count = FIRST_GROUP_COUNT;;) {
        int room = *count;
        gid_t *groups = calloc((size_t)room, sizeof *groups);
        if (!groups || getgrouplist(user, own_group, groups, count) >= 0)
            return groups;
        free(groups);
        if (*count <= room)
            return NULL;
    }
}

static gpuq_status match_group(struct account_lookup *lookup, const char *name, const gid_t *groups,
                               int count, struct entry_buffer *buffer, gpuq_error *err)
{
    struct group entry, *found = NULL;
    int code;
    do
        code = getgrnam_r(name, &entry, buffer->bytes, buffer->size, &found);
    while (code == ERANGE && enlarge(buffer));
    for (int i = 0; found && i < count; i++)
        lookup->is_in_group |= groups[i] == entry.gr_gid;
    return check_answer(code, "a group of local_groups", err);
}

static gpuq_status look_up(struct account_lookup *lookup, struct entry_buffer *buffer,
                           gpuq_error *err)
{
    const struct text *names = &lookup->group_names;
    gid_t own_group;
    TRY(text_check(names, "a list of groups", err));
    TRY(find_name(lookup, buffer, &own_group, err));
    if (!names->size)
        return GPUQ_OK;
    int count;
    gid_t *groups = list_groups(lookup->name, own_group, &count);
    gpuq_status status = groups ? GPUQ_OK : error_no_memory(err, "a list of groups");
    for (size_t at = 0; status == GPUQ_OK && at < names->size && !lookup->is_in_group;
         at += strlen(names->data + at) + 1)
        status = match_group(lookup, names->data + at, groups, count, buffer, err);
    free(groups);
    return status;
}

static void run_lookup(uv_work_t *work)
{
    struct account_lookup *lookup = work->data;
    struct entry_buffer buffer = {0};
    *lookup->name = '\0';
    lookup->is_in_group = false;
    lookup->failure.status = look_up(lookup, &buffer, &lookup->failure);
    free(buffer.bytes);
}

/* ---- On the loop's thread ---- */

static bool is_listed(const struct string_list *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], name) == 0)
            return true;
    return false;
}

static gpuq_status judge(struct server *server, const struct account_lookup *lookup,
                         struct identity *out, gpuq_error *err)
{
    *out = (struct identity){.is_by_account = true,
                             .admin = is_listed(&server->local.admins, lookup->name)};
    bool is_named = out->admin || is_listed(&server->local.users, lookup->name);
    if (!is_named && lookup->failure.status != GPUQ_OK)
        return (*err = lookup->failure).status;
    if (!is_named && !lookup->is_in_group)
        return error_set(err, GPUQ_ERR_AUTH,
                         "it does not admit the account %s; ask its administrator for a place in "
                         "local_users or local_groups, or for a token",
                         lookup->name);
    out->user = users_find(server, lookup->name);
    return out->user ? GPUQ_OK : error_no_memory(err, "a user");
}

static void apply(struct server *server, const struct account_lookup *lookup)
{
    struct identity identity = {0};
    gpuq_error err;
    gpuq_status status = judge(server, lookup, &identity, &err);
    struct connection *connection, *next;
    DL_FOREACH_SAFE (server->members.first, connection, next) {
        if (!connection->identity.is_by_account || connection->peer_uid != lookup->uid)
            continue;
        if (status == GPUQ_ERR_AUTH) /* a name service that fails puts nobody out */
            connection_fail(connection, 0, &err);
        else if (status == GPUQ_OK)
            users_expel_if_changed(connection, identity.user->name, identity.admin);
    }
    DL_FOREACH_SAFE (server->strangers.first, connection, next) {
        if (connection->waiting_hello && connection->peer_uid == lookup->uid)
            finish_hello(connection, status == GPUQ_OK ? &identity : NULL, &err);
    }
}

static void start_lookups(struct server *server);

static void on_looked_up(uv_work_t *work, int result)
{
    (void)result;
    struct server *server = work->loop->data;
    struct account_lookup *lookup = work->data;
    lookup->is_running = false;
    if (!lookup->is_stale) {
        DL_DELETE(server->lookups, lookup);
        apply(server, lookup);
        text_free(&lookup->group_names);
        free(lookup);
    }
    start_lookups(server);
}

static void start_lookups(struct server *server)
{
    struct account_lookup *lookup = server->lookups;
    for (int i = 0; lookup && i < MAX_RUNNING; i++, lookup = lookup->next) {
        if (lookup->is_running)
            continue;
        const struct string_list *groups = &server->local.groups;
        text_free(&lookup->group_names);
        for (size_t group = 0; group < groups->count; group++)
            text_append(&lookup->group_names, groups->items[group],
                        strlen(groups->items[group]) + 1);
        lookup->is_running = true;
        lookup->is_stale = false;
        uv_queue_work(&server->loop.uv, &lookup->work, run_lookup, on_looked_up);
    }
}

gpuq_status accounts_check(struct server *server, uid_t uid, gpuq_error *err)
{
    struct account_lookup *lookup;
    DL_SEARCH_SCALAR(server->lookups, lookup, uid, uid);
    if (lookup)
        return GPUQ_OK;
    lookup = malloc(sizeof *lookup);
    if (!lookup)
        return error_no_memory(err, "looking up an account");
    *lookup = (struct account_lookup){.work.data = lookup, .uid = uid};
    DL_APPEND(server->lookups, lookup);
    start_lookups(server);
    return GPUQ_OK;
}

void accounts_check_all(struct server *server)
{
    struct account_lookup *lookup;
    DL_FOREACH (server->lookups, lookup)
        lookup->is_stale = true;
    struct connection *connection, *next;
    gpuq_error err;
    DL_FOREACH_SAFE (server->members.first, connection, next)
        if (connection->identity.is_by_account &&
            accounts_check(server, connection->peer_uid, &err) != GPUQ_OK)
            connection_fail(connection, 0, &err);
}
