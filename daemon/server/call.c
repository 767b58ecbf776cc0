#include "daemon/server/call.h"

#include "daemon/server/buffered.h"
#include "daemon/server/units.h"
#include "daemon/server/usage.h"
#include "proto/common/clock.h"
#include "proto/common/status_name.h"

#include <inttypes.h>
#include <stdlib.h>
#include <utlist.h>

#define LONGEST_TIMEOUT_S 1e9 /* a longer one would overflow the clock, and counts as none */

static gpuq_status check_room(const struct connection *connection, size_t bytes, gpuq_error *err)
{
    const struct server *server = connection->server;
    const struct limits *limits = &server->limits;
    const struct user *user = connection->identity.user;
    if (server->phase != PHASE_SERVING)
        return error_set(err, GPUQ_ERR_BUSY, "the daemon is stopping, and takes no new job");
    if (user->jobs >= limits->user_jobs)
        return error_set(err, GPUQ_ERR_BUSY,
                         "%s already has %zu jobs, and may have %" PRIu64 " (limits.user_jobs)",
                         user->name, user->jobs, limits->user_jobs);
    if (user->jobs && user->request_bytes + bytes > limits->user_request_bytes)
        return error_set(err, GPUQ_ERR_BUSY,
                         "the requests of %s would take more than %s (limits.user_request_size)",
                         user->name, units_format(QUANTITY_BYTES, limits->user_request_bytes).text);
    if (server->call_count >= limits->queued_jobs)
        return error_set(err, GPUQ_ERR_BUSY,
                         "the daemon already has %zu jobs, and takes %" PRIu64
                         " (limits.queued_jobs)",
                         server->call_count, limits->queued_jobs);
    return GPUQ_OK;
}

static struct job_limits job_limits_of(const struct limits *limits)
{
    return (struct job_limits){.formula = {.max_text_bytes = limits->formula_bytes,
                                           .max_depth = (unsigned)limits->formula_depth,
                                           .max_nodes = limits->formula_nodes,
                                           .max_cost = (double)limits->formula_cost,
                                           .max_data_cost = (double)limits->data_cost},
                               .max_dimensions = (unsigned)limits->dimensions,
                               .max_sweep_items = limits->sweep_items,
                               .user_memory_bytes = limits->user_memory_bytes};
}

static gpuq_status submit(struct call *call, gpuq_error *err)
{
    struct connection *connection = call->connection;
    double timeout_s = call->request->timeout_seconds;
    bool has_deadline = timeout_s > 0 && timeout_s < LONGEST_TIMEOUT_S;
    const struct job_order order = {
        .caller = {connection->identity.user->name, connection->identity.admin, connection->id,
                   &call->memory},
        .deadline_ns = has_deadline ? call->received_ns + (uint64_t)(timeout_s * 1e9) : 0,
        .context = call,
        .run = call_run,
        .on_progress = call_on_progress,
        .done = call_done};
    HASH_ADD(hh, connection->calls, request_id, sizeof call->request_id, call);
    if (!call->hh.tbl)
        return error_no_memory(err, "a job");
    gpuq_status status = engine_submit(connection->server->engine, &order, &call->job, err);
    if (status != GPUQ_OK)
        HASH_DELETE(hh, connection->calls, call);
    return status;
}

gpuq_status call_start(struct connection *connection, const struct job_kind *kind,
                       struct decoded *request, gpuq_error *err)
{
    TRY(check_room(connection, request->bytes, err));
    struct server *server = connection->server;
    struct call *call = malloc(sizeof *call);
    if (!call)
        return error_no_memory(err, "a job");
    *call =
        (struct call){.kind = kind,
                      .connection = connection,
                      .request = request->request,
                      .store = server->store,
                      .request_id = request->request->id,
                      .job_id = ++server->last_job_id,
                      .received_ns = clock_now_ns(),
                      .limits = job_limits_of(&server->limits),
                      .max_backlog = server->limits.unread_output_bytes,
                      .decoded = *request,
                      .memory = {.account = &connection->identity.user->memory,
                                 .user_limit_bytes = server->limits.user_head_bytes,
                                 .all_limit_bytes = server->limits.head_bytes},
                      .expects_chunks = kind->takes_upload && kind->takes_upload(request->request),
                      .fraction = -1,
                      .end = {.kind = PARCEL_END, .call = call}};
    call->upload_has_ended = !call->expects_chunks;
    /* Freeing what another thread allocated takes that thread's lock, and a clash costs a sleep. */
    text_reserve(&call->end.frame, 0);
    if (submit(call, err) != GPUQ_OK) {
        text_free(&call->end.frame);
        free(call);
        return err->status;
    }
    *request = (struct decoded){0};

    const Gpuq__Wire__Destination *to = kind->destination ? kind->destination(call->request) : NULL;
    connection->has_own_arrays |= to && to->lifetime == GPUQ__WIRE__LIFETIME__LIFETIME_CONNECTION;
    DL_APPEND(server->calls, call);
    server->call_count++;
    connection->identity.user->jobs++;
    connection->identity.user->request_bytes += call->decoded.bytes;
    return GPUQ_OK;
}

struct call *call_find(const struct connection *connection, uint64_t request_id)
{
    struct call *call;
    HASH_FIND(hh, connection->calls, &request_id, sizeof request_id, call);
    return call;
}

const char *call_subject(const struct call *call)
{
    return call->kind->subject ? call->kind->subject(call->request) : "";
}

void call_cancel(struct call *call, const char *reason)
{
    if (!call->cancel_reason)
        call->cancel_reason = reason;
    job_cancel(call->job);
}

void calls_cancel_on(struct connection *connection, const char *reason)
{
    for (struct call *call = connection->calls; call; call = call->hh.next)
        call_cancel(call, reason);
}

void calls_cancel_all(struct server *server, const char *reason)
{
    struct call *call;
    DL_FOREACH (server->calls, call)
        call_cancel(call, reason);
}

void calls_refuse_waiting_uploads(struct connection *connection)
{
    for (struct call *call = connection->calls; call; call = call->hh.next)
        if (!mailbox_is_empty(&call->chunks))
            head_memory_refuse(call->job);
}

/* Once a user's unread replies pass the limit, each connection gets one reply at a time. */
bool call_is_behind(const struct call *call)
{
    size_t backlog = connection_backlog(call->connection);
    return backlog >= call->max_backlog ||
           (backlog && call->memory.account->unread_bytes >= call->memory.user_limit_bytes);
}

void calls_wake_blocked(struct connection *connection)
{
    if (!connection->blocked_jobs)
        return;
    for (struct call *call = connection->calls; call; call = call->hh.next)
        if (call->is_blocked && !call_is_behind(call))
            job_wake(call->job);
}

/* ---- What jobs post ---- */

static void forward(struct parcel *parcel)
{
    struct call *call = parcel->call;
    if (parcel->kind == PARCEL_END && call->outcome.status != GPUQ_OK) {
        if (call->outcome.status == GPUQ_ERR_CANCELLED && call->cancel_reason)
            error_describe(&call->outcome, GPUQ_ERR_CANCELLED, 0, "%s", call->cancel_reason);
        connection_refuse(call->connection, call->request_id, &call->outcome);
    } else if (parcel->frame.size) {
        connection_forward(call->connection, &parcel->frame);
    }
    if (parcel->posted_bytes)
        buffered_add_posted(call->connection, -(int64_t)parcel->posted_bytes);
}

/* The client's text comes last in the line, where it cannot pass for a field. */
static void record(const struct call *call)
{
    struct server *server = call->connection->server;
    uint64_t elapsed_ns = call->ended_ns - call->received_ns;
    gpuq_status status = call->outcome.status;
    metrics_count_job(&server->metrics, status, elapsed_ns);
    journal_line(&server->journal,
                 "job=%" PRIu64 " user=%s kind=%s seconds=%" PRIu64 ".%06" PRIu64
                 " outcome=%s text=%.100s",
                 call->job_id, call->connection->identity.user->name, call->kind->name,
                 elapsed_ns / NS_PER_S, elapsed_ns % NS_PER_S / NS_PER_US,
                 status == GPUQ_OK && call->missed_tolerance ? "unconverged" : status_name(status),
                 call_subject(call));
}

static void retire(struct call *call)
{
    struct connection *connection = call->connection;
    record(call);
    usage_count_ended(call);
    HASH_DELETE(hh, connection->calls, call);
    DL_DELETE(connection->server->calls, call);
    connection->server->call_count--;
    connection->identity.user->jobs--;
    connection->identity.user->request_bytes -= call->decoded.bytes;

    upload_discard_rest(call);
    job_destroy(call->job);
    text_free(&call->end.frame);
    decoded_free(&call->decoded);
    free(call);
}

static void clear_away(struct parcel *parcel)
{
    if (parcel->kind == PARCEL_END) {
        retire(parcel->call);
    } else if (parcel->kind == PARCEL_CHUNK) {
        upload_discard(parcel);
    } else {
        text_free(&parcel->frame);
        free(parcel);
    }
}

static struct connection *addressee(const struct letter *letter)
{
    return letter ? ((const struct parcel *)letter)->call->connection : NULL;
}

/* A run of parcels for one connection shares a write, and the books are done after it. */
void calls_deliver(struct letter *parcels)
{
    while (parcels) {
        struct connection *connection = addressee(parcels);
        struct letter *end = parcels;
        for (; end && addressee(end) == connection; end = end->next)
            forward((struct parcel *)end);
        connection_flush(connection);
        for (struct letter *next; parcels != end; parcels = next) {
            next = parcels->next;
            clear_away((struct parcel *)parcels);
        }
        calls_wake_blocked(connection);
        connection_resume(connection);
        connection_release(connection);
    }
}
