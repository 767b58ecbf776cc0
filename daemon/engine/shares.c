#include "daemon/engine/shares.h"

#include <stdlib.h>
#include <string.h>
#include <uthash.h>

/* A user or a connection, while it has jobs. */
struct group {
    struct share share;
    UT_hash_handle hh;
    char key[];
};

static void catch_up(const struct shares *shares, struct share *share)
{
    int64_t earliest_ns = share->parent->clock_ns - shares->head_start_ns;
    if (share->served_ns <= earliest_ns) {
        share->served_ns = earliest_ns;
        share->is_newcomer = true;
    }
}

static void adopt(const struct shares *shares, struct share *parent, struct share *child)
{
    *child = (struct share){.parent = parent, .served_ns = INT64_MIN};
    catch_up(shares, child);
    parent->children++;
}

static struct group *find_group(const struct shares *shares, struct group **table,
                                struct share *parent, const void *key, size_t key_size)
{
    struct group *group;
    HASH_FIND(hh, *table, key, (unsigned)key_size, group);
    if (group || !(group = calloc(1, sizeof *group + key_size)))
        return group;
    memcpy(group->key, key, key_size);
    HASH_ADD_KEYPTR(hh, *table, group->key, (unsigned)key_size, group);
    if (!group->hh.tbl) {
        free(group);
        return NULL;
    }
    adopt(shares, parent, &group->share);
    return group;
}

static void drop_if_empty(struct group **table, struct share *share)
{
    if (share->children)
        return;
    struct group *group = (struct group *)share;
    share->parent->children--;
    HASH_DEL(*table, group);
    free(group);
}

gpuq_status shares_join(struct shares *shares, const struct caller *caller, struct share *job,
                        gpuq_error *err)
{
    const char *name = caller->user ? caller->user : "";
    struct group *user = find_group(shares, &shares->users, &shares->root, name, strlen(name) + 1);
    if (!user)
        return error_no_memory(err, "a job");
    uint64_t key[] = {(uintptr_t)user, caller->connection};
    struct group *connection =
        find_group(shares, &shares->connections, &user->share, key, sizeof key);
    if (!connection) {
        drop_if_empty(&shares->users, &user->share);
        return error_no_memory(err, "a job");
    }
    adopt(shares, &connection->share, job);
    return GPUQ_OK;
}

void shares_leave(struct shares *shares, struct share *job)
{
    struct share *connection = job->parent, *user = connection->parent;
    connection->children--;
    drop_if_empty(&shares->connections, connection);
    drop_if_empty(&shares->users, user);
}

void shares_catch_up(const struct shares *shares, struct share *job)
{
    for (struct share *share = job; share->parent; share = share->parent)
        catch_up(shares, share);
}

void shares_charge(struct share *job, uint64_t turn_ns)
{
    for (struct share *share = job; share->parent; share = share->parent) {
        struct share *parent = share->parent;
        if (share->is_newcomer && parent->children > 1)
            parent->clock_ns += (int64_t)(turn_ns / (parent->children - 1));
        else if (parent->clock_ns < share->served_ns)
            parent->clock_ns = share->served_ns;
        share->is_newcomer = false;
        share->served_ns += (int64_t)turn_ns;
    }
}

bool shares_precedes(const struct share *job, const struct share *other)
{
    while (job->parent != other->parent) {
        job = job->parent;
        other = other->parent;
    }
    return job->served_ns < other->served_ns;
}
