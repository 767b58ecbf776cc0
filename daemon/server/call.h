/* A request that has become a job, from its admission to its last reply.
 *
 * call.c is the side of the loop's thread, which makes and frees a call. call_replies.c and
 * upload.c serve the job on the engine's thread. The two sides share only parcels, atomic fields
 * and what is constant. */
#ifndef GPUQ_SERVER_CALL_H
#define GPUQ_SERVER_CALL_H

#include "daemon/request/request.h"
#include "daemon/server/connection.h"
#include "daemon/server/decode.h"

#include <uthash.h>

struct call;
struct scratch;

struct job_kind {
    const char *name;
    /* On the engine's thread. If it succeeds, it has ended with call_finish. */
    gpuq_status (*run)(struct call *call, struct job *job, struct scratch *scratch,
                       gpuq_error *err);
    /* Any of these may be NULL. */
    const char *(*subject)(const Gpuq__Wire__Request *request);
    bool (*takes_upload)(const Gpuq__Wire__Request *request);
    const Gpuq__Wire__Destination *(*destination)(const Gpuq__Wire__Request *request);
};

enum parcel_kind {
    PARCEL_CHUNK, /* goes to the job, and comes back once used */
    PARCEL_REPLY,
    PARCEL_END
};

struct parcel {
    struct letter letter;
    enum parcel_kind kind;
    struct call *call;
    struct text frame;
    size_t posted_bytes; /* that it has added to its connection's */
    struct decoded chunk;
};

struct call {
    /* Constant. */
    const struct job_kind *kind;
    struct connection *connection;
    const Gpuq__Wire__Request *request;
    struct job *job;
    struct store *store;
    uint64_t request_id, job_id;
    uint64_t received_ns;
    struct job_limits limits;
    size_t max_backlog;

    /* The loop's. */
    struct decoded decoded;
    struct call *prev, *next;
    UT_hash_handle hh;
    bool expects_chunks;
    uint64_t counted_device_ns;

    /* Shared. */
    struct head_memory memory;
    struct mailbox chunks;
    _Atomic(const char *) cancel_reason;
    _Atomic double fraction;
    atomic_bool has_started, is_blocked;

    /* The job's, until it posts `end`. */
    struct letter *taken_chunks;
    struct parcel *chunk_in_use;
    bool upload_has_ended;
    bool lost_reply;
    bool missed_tolerance;
    struct parcel end;
    uint64_t ended_ns;
    gpuq_error outcome;
};

/* Whether its job must wait for the client to read. Either thread may ask. */
bool call_is_behind(const struct call *call);

/* ---- On the loop's thread ---- */

/* Takes the request over if it succeeds. */
gpuq_status call_start(struct connection *connection, const struct job_kind *kind,
                       struct decoded *request, gpuq_error *err);
struct call *call_find(const struct connection *connection, uint64_t request_id);
const char *call_subject(const struct call *call);

/* `reason` must be a literal. */
void call_cancel(struct call *call, const char *reason);
void calls_cancel_on(struct connection *connection, const char *reason);
void calls_cancel_all(struct server *server, const char *reason);

void calls_refuse_waiting_uploads(struct connection *connection);
void calls_wake_blocked(struct connection *connection);
void calls_deliver(struct letter *parcels);

/* Takes the Chunk over if it succeeds. */
gpuq_status upload_feed(struct call *call, struct decoded *chunk, gpuq_error *err);
void upload_discard(struct parcel *chunk);

/* Once the job has ended. */
void upload_discard_rest(struct call *call);

/* ---- On the engine's thread ---- */

/* The callbacks of the call's job_order. */
gpuq_status call_run(struct job *job, void *context, gpuq_error *err);
void call_on_progress(void *context, const struct progress *progress);
void call_done(void *context, gpuq_status status, const gpuq_error *err);

/* Sends a reply marked `more`, at once. If it cannot, or is given NULL, the job fails. */
void call_post(struct call *call, Gpuq__Wire__Reply *reply);

/* Gives way first, and sleeps while the client is behind with its reading. */
gpuq_status call_send(struct call *call, Gpuq__Wire__Reply *reply, gpuq_error *err);

/* The same for results that are already computed, which the deadline does not hold back. */
gpuq_status call_send_results(struct call *call, Gpuq__Wire__Reply *reply, gpuq_error *err);

/* Sleeps first too, if the reply is long. */
gpuq_status call_finish(struct call *call, Gpuq__Wire__Reply *reply, gpuq_error *err);

struct upload upload_of(struct call *call);

#endif
