#include "daemon/server/accounts.h"

#include "daemon/server/edge/edge.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum {
    MAX_RUNNING = 8,
    FIRST_ENTRY_BYTES = 4096,
    MAX_ENTRY_BYTES = 64 << 20, /* a group's entry lists all its members */
    FIRST_GROUP_COUNT = 64
};

struct account_lookup {
    struct account_lookup *prev, *next;
    uid_t uid;
    bool is_running;
    bool is_stale; /* the config has been reloaded since it began */

    /* Under the lock. */
    uv_async_t *on_finish; /* NULL once the server has left it to its thread */
    bool is_finished;

    /* The thread's, while it runs. */
    struct text group_names;     /* a copy of local_groups, each with its NUL */
    char name[TOKEN_USER_BYTES]; /* empty unless it was found */
    bool is_in_group;
    gpuq_error failure;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void free_lookup(struct account_lookup *lookup)
{
    text_free(&lookup->group_names);
    free(lookup);
}

/* ---- On a thread of its own ---- */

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

static void finish_lookup(struct account_lookup *lookup)
{
    pthread_mutex_lock(&lock);
    lookup->is_finished = true;
    if (lookup->on_finish)
        uv_async_send(lookup->on_finish);
    else
        free_lookup(lookup);
    pthread_mutex_unlock(&lock);
}

static void *run_lookup(void *argument)
{
    struct account_lookup *lookup = argument;
    struct entry_buffer buffer = {0};
    lookup->failure.status = look_up(lookup, &buffer, &lookup->failure);
    free(buffer.bytes);
    finish_lookup(lookup);
    return NULL;
}

/* ---- On the loop's thread ---- */

static bool is_listed(const struct string_list *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], name) == 0)
            return true;
    return false;
}

static gpuq_status refuse_account(const char *name, gpuq_error *err)
{
    return error_set(err, GPUQ_ERR_AUTH,
                     "it does not admit the account %s; ask its administrator for a place in "
                     "local_users or local_groups, or for a token",
                     name);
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
        return refuse_account(lookup->name, err);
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

static void start_lookup(struct account_lookup *lookup, const struct string_list *groups)
{
    text_free(&lookup->group_names);
    for (size_t i = 0; i < groups->count; i++)
        text_append(&lookup->group_names, groups->items[i], strlen(groups->items[i]) + 1);
    *lookup->name = '\0';
    lookup->is_running = true;
    lookup->is_stale = lookup->is_finished = lookup->is_in_group = false;
    pthread_t thread;
    int code = pthread_create(&thread, NULL, run_lookup, lookup);
    if (code == 0) {
        (void)pthread_detach(thread);
        return;
    }
    lookup->failure.status = check_answer(code, "your account", &lookup->failure);
    finish_lookup(lookup);
}

static void start_lookups(struct server *server)
{
    struct account_lookup *lookup = server->lookups;
    for (int i = 0; lookup && i < MAX_RUNNING; i++, lookup = lookup->next)
        if (!lookup->is_running)
            start_lookup(lookup, &server->local.groups);
}

static void on_looked_up(uv_async_t *async)
{
    struct server *server = async->loop->data;
    struct account_lookup *lookup, *next;
    DL_FOREACH_SAFE (server->lookups, lookup, next) {
        pthread_mutex_lock(&lock);
        bool has_ended = lookup->is_running && lookup->is_finished;
        pthread_mutex_unlock(&lock);
        if (has_ended)
            lookup->is_running = false;
        if (has_ended && !lookup->is_stale) {
            DL_DELETE(server->lookups, lookup);
            apply(server, lookup);
            free_lookup(lookup);
        }
    }
    start_lookups(server);
}

gpuq_status accounts_open(struct server *server, gpuq_error *err)
{
    return loop_check(uv_async_init(&server->loop.uv, &server->looked_up, on_looked_up),
                      "wait for the name service", err);
}

void accounts_close(struct server *server)
{
    struct account_lookup *lookup, *next;
    pthread_mutex_lock(&lock);
    DL_FOREACH_SAFE (server->lookups, lookup, next) {
        lookup->on_finish = NULL;
        if (!lookup->is_running || lookup->is_finished)
            free_lookup(lookup);
    }
    pthread_mutex_unlock(&lock);
    server->lookups = NULL;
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
    *lookup = (struct account_lookup){.uid = uid, .on_finish = &server->looked_up};
    DL_APPEND(server->lookups, lookup);
    start_lookups(server);
    return GPUQ_OK;
}

/* What the lists alone decide must not wait for a name service that may never answer. */
static gpuq_status check_again(struct connection *connection, gpuq_error *err)
{
    const struct local_policy *policy = &connection->server->local;
    const char *name = connection->identity.user->name;
    bool is_admin = is_listed(&policy->admins, name);
    if (!is_admin && !is_listed(&policy->users, name) && !policy->groups.count)
        return refuse_account(name, err);
    users_expel_if_changed(connection, name, is_admin);
    return accounts_check(connection->server, connection->peer_uid, err);
}

void accounts_check_all(struct server *server)
{
    struct account_lookup *lookup;
    DL_FOREACH (server->lookups, lookup)
        lookup->is_stale = true;
    struct connection *connection, *next;
    gpuq_error err;
    DL_FOREACH_SAFE (server->members.first, connection, next)
        if (connection->identity.is_by_account && check_again(connection, &err) != GPUQ_OK)
            connection_fail(connection, 0, &err);
}
