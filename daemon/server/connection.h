/* A client's connection: frames in, frames out, and back-pressure both ways. */
#ifndef GPUQ_SERVER_CONNECTION_H
#define GPUQ_SERVER_CONNECTION_H

#include "daemon/server/transport.h"
#include "daemon/server/users.h"
#include "daemon/server/wire.h"

/* It outlives its calls, so jobs may read the atomic fields. */
struct connection {
    struct server *server;
    uint64_t id;
    struct identity identity; /* its user is NULL until it is admitted */
    struct connection_list *list;
    struct connection *prev, *next;
    struct transport transport;
    bool is_closed;
    uid_t peer_uid;         /* of one that showed no token, on the Unix socket */
    uint64_t waiting_hello; /* its id, while that account is looked up; else 0 */
    uint32_t protocol;

    struct text input;                    /* the frames that are not yet whole, or not yet taken */
    struct text output;                   /* small replies, gathered for one write */
    struct call *calls;                   /* by request id */
    size_t upload_bytes;                  /* received, and not yet used by their jobs */
    size_t counted_input, counted_unsent; /* as its user's totals have them */
    bool has_own_arrays;

    atomic_size_t posted_bytes; /* replies on their way from the engine's thread */
    atomic_uint blocked_jobs;   /* asleep until the client reads */
    atomic_uint starved_jobs;   /* asleep until the client sends */

    uint64_t since_ns; /* when it joined its list, or last showed no sign of a stalled transfer */
    uint64_t seen_progress;
    uint64_t knocked_ns; /* when it was last being read, or written to for want of that */
    bool got_chunk;      /* since the clocks were last checked */
};

void connections_prepare(struct server *server);
gpuq_status connections_listen(struct server *server, gpuq_error *err);
void connections_stop_listening(struct server *server);
void connections_check_clocks(struct server *server, uint64_t now_ns);
void connections_finish_all(struct server *server);

void connection_admit(struct connection *connection, const struct identity *identity);

/* The output that the client has yet to take. Any thread may call it. */
size_t connection_backlog(const struct connection *connection);

/* These three only gather; connection_flush sends. `frames` is left to be freed. */
void connection_reply(struct connection *connection, uint64_t id, Gpuq__Wire__Reply *reply);
void connection_refuse(struct connection *connection, uint64_t id, const gpuq_error *err);
void connection_forward(struct connection *connection, struct text *frames);
void connection_flush(struct connection *connection);

/* Says why, cancels its jobs, and closes. */
void connection_fail(struct connection *connection, uint64_t id, const gpuq_error *err);

/* Goes on reading, if back-pressure had stopped that and no longer does. */
void connection_resume(struct connection *connection);

/* Frees the connection, if it has closed and has no call left. */
void connection_release(struct connection *connection);

#endif
