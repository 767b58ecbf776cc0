#include "daemon/server/usage.h"

#include "daemon/store/store.h"
#include "proto/common/clock.h"

#include <utlist.h>

/* A refresh visits every job and user. With this long between two for each of them, clients that
 * ask without end take a few per cent of the loop's time at most. */
#define REST_PER_VISIT_NS (2 * NS_PER_US)

static void count_device_time(struct call *call)
{
    uint64_t device_ns = job_device_ns(call->job);
    call->connection->identity.user->device_ns += device_ns - call->counted_device_ns;
    call->counted_device_ns = device_ns;
}

static void count_arrays(void *server, const struct array_usage *usage)
{
    struct user *user = users_find(server, usage->user);
    if (user) {
        user->array_bytes = usage->bytes;
        user->arrays = usage->arrays;
    }
}

void usage_refresh(struct server *server)
{
    uint64_t now_ns = clock_now_ns(), visits = server->call_count + HASH_COUNT(server->users);
    if (now_ns - server->usage_refreshed_ns < visits * REST_PER_VISIT_NS)
        return;
    server->usage_refreshed_ns = now_ns;
    struct call *call;
    DL_FOREACH (server->calls, call)
        count_device_time(call);
    store_visit_usage(server->store, count_arrays, server);
}

void usage_count_ended(struct call *call)
{
    struct user *user = call->connection->identity.user;
    count_device_time(call);
    user->jobs_done += call->outcome.status == GPUQ_OK;
    user->jobs_failed += call->outcome.status != GPUQ_OK;
}

uint64_t usage_head_bytes(const struct user *user)
{
    return user->request_bytes + user->input_bytes + user->memory.held_bytes +
           user->memory.unread_bytes;
}
