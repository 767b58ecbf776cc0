#include "daemon/server/supervision.h"

#include "daemon/server/connection.h"
#include "daemon/store/store.h"
#include "proto/common/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

/* A pool is idle after this long without a job. Once a host has waited for such a pause for
 * PATIENCE_NS, a single tick without one will do. */
#define IDLE_NS (2 * NS_PER_S)
#define PATIENCE_NS (10 * NS_PER_S)
#define NEWCOMER_NS (100 * NS_PER_MS) /* a client that has just come is about to ask */

gpuq_status supervision_begin(struct site *site, const char *socket_name, gpuq_error *err)
{
    struct supervision *supervision = site->supervision = calloc(1, sizeof *supervision);
    if (!supervision)
        return error_no_memory(err, "the link to the supervisor");
    struct control_handover handover;
    TRY(control_take_over(socket_name, &supervision->fd, &handover, site, err));
    supervision->head_computes = handover.head_computes;
    site->restarts = handover.restarts;
    site->address = handover.address;
    memcpy(site->owner_token, handover.owner_token, sizeof site->owner_token);
    site->absent = supervision->news.absent;
    return GPUQ_OK;
}

/* A supervisor that is behind with its reading misses some signs of life, but nothing else. */
static void send_report(const struct supervision *supervision, const struct control_report *report)
{
    (void)send(supervision->fd, report, sizeof *report,
               MSG_NOSIGNAL | (report->event == CONTROL_ALIVE ? MSG_DONTWAIT : 0));
}

void supervision_tell(struct server *server, enum control_event event)
{
    struct supervision *supervision = server->site->supervision;
    if (!supervision)
        return;
    uint64_t heard_ns = engine_heard_ns(server->engine);
    supervision->has_told_of_client = server->last_connection_id != 0;
    send_report(supervision, &(struct control_report){
                                 .event = event,
                                 .is_on_gpus = engine_pool(server->engine)->backend == BACKEND_CUDA,
                                 .has_had_client = supervision->has_told_of_client,
                                 .engine_silence_ns = clock_now_ns() - heard_ns,
                             });
}

void supervision_tell_failure(const struct site *site, const struct engine *engine,
                              const gpuq_error *failure)
{
    if (!site->supervision)
        return;
    for (unsigned rank = 0; engine && rank < engine_pool(engine)->rank_count; rank++)
        if (engine_blames(engine, rank))
            send_report(site->supervision,
                        &(struct control_report){.event = CONTROL_BLAME, .rank = rank});
    send_report(site->supervision,
                &(struct control_report){.event = CONTROL_FAILED, .failure = *failure});
}

bool supervision_listen(struct server *server)
{
    struct supervision *supervision = server->site->supervision;
    struct control_news *news = &supervision->news;
    ssize_t size;
    while ((size = recv(supervision->fd, news, sizeof *news, MSG_DONTWAIT)) > 0) {
        server->site->absent_count =
            ((size_t)size - offsetof(struct control_news, absent)) / sizeof *news->absent;
        if (news->wants_restart != (supervision->wanted_ns != 0))
            supervision->wanted_ns = news->wants_restart ? clock_now_ns() : 0;
    }
    return size < 0 && (errno == EAGAIN || errno == EINTR);
}

/* Strangers count only while they are new, so that one who never speaks keeps no host out. */
static bool spares_clients(const struct server *server, uint64_t now_ns)
{
    const struct connection *connection;
    DL_FOREACH (server->strangers.first, connection)
        if (now_ns < connection->since_ns + NEWCOMER_NS)
            return false;
    DL_FOREACH (server->members.first, connection)
        if (connection->has_own_arrays)
            return false;
    return true;
}

bool supervision_allows_restart(struct server *server, uint64_t now_ns)
{
    struct supervision *supervision = server->site->supervision;
    if (!supervision)
        return false;
    bool is_busy = server->call_count || server->metrics.jobs_ended != supervision->jobs_ended;
    supervision->jobs_ended = server->metrics.jobs_ended;
    if (is_busy)
        supervision->busy_ns = now_ns;
    if (!supervision->wanted_ns || server->phase != PHASE_SERVING ||
        store_holds_unsaved(server->store) || is_busy)
        return false;
    return (now_ns >= supervision->busy_ns + IDLE_NS ||
            now_ns >= supervision->wanted_ns + PATIENCE_NS) &&
           spares_clients(server, now_ns);
}
