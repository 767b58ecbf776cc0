/* What the parts of the server share. It belongs to the loop's thread, but for the fields that are
 * constant while the server runs. */
#ifndef GPUQ_SERVER_STATE_H
#define GPUQ_SERVER_STATE_H

#include "daemon/engine/engine.h"
#include "daemon/server/journal.h"
#include "daemon/server/loop.h"
#include "daemon/server/metrics.h"
#include "daemon/server/notify.h"
#include "daemon/server/site.h"
#include "daemon/server/start_up.h"
#include "daemon/server/transport.h"

#include <pthread.h>

enum phase {
    PHASE_STARTING,
    PHASE_SERVING,
    PHASE_DRAINING,   /* jobs go on, and no new one is taken */
    PHASE_CANCELLING, /* the jobs that outlasted the drain are ending */
    PHASE_CLOSING     /* the last replies are leaving */
};

struct connection_list {
    struct connection *first; /* the oldest */
    size_t count;
};

struct listener {
    union stream_handle handle;
    bool caller_awaits_memory;
};

struct server {
    struct engine *engine;
    struct store *store;
    struct site *site;
    struct loop loop;
    pthread_t thread;
    bool has_thread;
    uint64_t started_ns;

    enum phase phase;
    uint64_t drain_ends_ns;
    gpuq_error failure; /* what stopped the server, if anything */

    /* A reload replaces these. */
    struct limits limits;
    struct tokens tokens;
    struct local_policy local;
    struct reload *reload; /* the one under way */

    struct user *users;          /* by name, in the order in which they were first seen */
    _Atomic uint64_t head_bytes; /* in all their accounts */
    uint64_t usage_refreshed_ns;
    struct account_lookup *lookups;
    struct connection_list strangers; /* yet to be admitted */
    struct connection_list members;
    struct connection_list leavers; /* closing, or waiting for their jobs to end */
    uint64_t last_connection_id;
    struct call *calls; /* the oldest first */
    size_t call_count;
    uint64_t last_job_id;

    struct listener tcp_listener, local_listener;
    uv_timer_t ticker;
    uv_poll_t signal_watch, parent_watch;
    uv_async_t start_up_ended, looked_up;
    struct start_up start_up;
    struct journal journal;
    struct metrics metrics;
    struct http *http;
    struct service_notifier notifier;
};

/* Takes no more jobs, and stops once those in hand have ended or `grace_ns` has passed. */
void server_drain(struct server *server, uint64_t grace_ns, const char *cause);

#endif
