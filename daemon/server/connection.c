#include "daemon/server/connection.h"

#include "daemon/server/buffered.h"
#include "daemon/server/call.h"
#include "daemon/server/cleanup.h"
#include "daemon/server/dispatch.h"
#include "daemon/server/units.h"
#include "proto/common/clock.h"
#include "proto/common/utf8.h"
#include "proto/frame.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#define LINGER_NS (2 * NS_PER_S)
#define KNOCK_NS NS_PER_S
#define DEADLOCK_NS NS_PER_S

enum {
    MAX_STRANGERS = 2048,
    MAX_HELLO_BYTES = 4096,
    LEAST_READ_BYTES = 16 << 10,
    GATHER_BYTES = 16 << 10 /* a longer reply is sent from its own buffer */
};

/* Most reads bring whole frames, so a connection has a buffer of its own only for the others. */
static char shared_input[64 << 10];

static void move_to(struct connection *connection, struct connection_list *list)
{
    if (connection->list) {
        DL_DELETE(connection->list->first, connection);
        connection->list->count--;
    }
    connection->list = list;
    connection->since_ns = clock_now_ns();
    if (list) {
        DL_APPEND(list->first, connection);
        list->count++;
    }
}

/* ---- Output ---- */

size_t connection_backlog(const struct connection *connection)
{
    /* In the order that bytes move, so that none are missed. */
    size_t posted = connection->posted_bytes;
    return posted + connection->transport.unsent;
}

void connection_reply(struct connection *connection, uint64_t id, Gpuq__Wire__Reply *reply)
{
    reply->id = id;
    frame_append(&connection->output, &reply->base);
}

void connection_refuse(struct connection *connection, uint64_t id, const gpuq_error *err)
{
    gpuq_error mended = *err;
    Gpuq__Wire__Failure failure = GPUQ__WIRE__FAILURE__INIT;
    failure.code = (Gpuq__Wire__Code)err->status;
    failure.message = utf8_mend(mended.message);
    failure.stopping =
        (err->status == GPUQ_ERR_BUSY && connection->server->phase >= PHASE_DRAINING) ||
        (err->status == GPUQ_ERR_CANCELLED && connection->server->phase >= PHASE_CANCELLING);
    connection_reply(connection, id, REPLY(FAILURE, failure, &failure));
}

void connection_forward(struct connection *connection, struct text *frames)
{
    if (frames->size > GATHER_BYTES || connection->output.size > GATHER_BYTES) {
        connection_flush(connection);
        transport_send(&connection->transport, frames);
        buffered_count(connection);
    } else {
        text_append(&connection->output, frames->data, frames->size);
    }
}

void connection_flush(struct connection *connection)
{
    transport_send(&connection->transport, &connection->output);
    buffered_count(connection);
    if (connection->output.capacity > GATHER_BYTES)
        text_free(&connection->output);
}

/* ---- Input ---- */

static size_t frame_limit(const struct connection *connection)
{
    return connection->identity.user ? connection->server->limits.frame_bytes : MAX_HELLO_BYTES;
}

static bool can_take_more(const struct connection *connection)
{
    return transport_is_open(&connection->transport) && !connection->waiting_hello &&
           !buffered_uploads_are_full(connection) && !buffered_output_is_full(connection);
}

static void refuse_frame(struct connection *connection, size_t length)
{
    gpuq_error err;
    if (connection->identity.user)
        error_describe(&err, GPUQ_ERR_LIMIT, 0,
                       "a frame of %zu bytes is above the limit of %s (limits.frame_size)", length,
                       units_format(QUANTITY_BYTES, frame_limit(connection)).text);
    else
        error_describe(&err, GPUQ_ERR_PROTOCOL, 0,
                       "expected a gpuq Hello of at most %d bytes, without TLS", MAX_HELLO_BYTES);
    connection_fail(connection, 0, &err);
}

static void check_long_frame(struct connection *connection)
{
    gpuq_error err;
    if (buffered_check_input(connection, &err) != GPUQ_OK)
        connection_fail(connection, 0, &err);
}

/* Returns how many of the bytes it has used. */
static size_t take_frames(struct connection *connection, const char *bytes, size_t size)
{
    size_t used = 0, length;
    for (;;) {
        if (connection->output.size > GATHER_BYTES)
            connection_flush(connection);
        bool may_go_on = can_take_more(connection);
        enum frame_state state =
            frame_peek(bytes + used, size - used, frame_limit(connection), &length);
        if (!may_go_on || state != FRAME_WHOLE) {
            if (may_go_on && state == FRAME_TOO_LONG)
                refuse_frame(connection, length);
            else if (may_go_on && length > LEAST_READ_BYTES)
                check_long_frame(connection);
            connection_flush(connection);
            if (!may_go_on && can_take_more(connection))
                continue;
            transport_set_reading(&connection->transport, may_go_on);
            return used;
        }
        dispatch_frame(connection, bytes + used + FRAME_HEADER_BYTES, length);
        used += FRAME_HEADER_BYTES + length;
    }
}

static void take_own_input(struct connection *connection)
{
    struct text *input = &connection->input;
    size_t used = take_frames(connection, input->size ? input->data : "", input->size);
    input->size -= used;
    if (input->size == 0)
        text_free(input);
    else if (used)
        memmove(input->data, input->data + used, input->size);
}

void connection_resume(struct connection *connection)
{
    if (!connection->transport.is_reading && can_take_more(connection))
        take_own_input(connection);
    buffered_count(connection);
}

/* A long frame is read in place, up to the next one's header, so that next to nothing is moved. */
static uv_buf_t room(void *owner)
{
    struct connection *connection = owner;
    struct text *input = &connection->input;
    if (input->size == 0)
        return uv_buf_init(shared_input, sizeof shared_input);
    size_t length, wanted = LEAST_READ_BYTES;
    if (frame_peek(input->data, input->size, frame_limit(connection), &length) == FRAME_PARTIAL &&
        length > LEAST_READ_BYTES)
        wanted = length + 2 * FRAME_HEADER_BYTES - input->size;
    char *end = text_reserve(input, wanted);
    return (uv_buf_t){.base = end, .len = end ? wanted : 0};
}

static void on_received(void *owner, const char *bytes, size_t size)
{
    struct connection *connection = owner;
    connection->server->loop.active_ns = clock_now_ns();
    if (connection->transport.lacks_tls) {
        gpuq_error err;
        error_describe(&err, GPUQ_ERR_AUTH, 0,
                       "this daemon needs TLS: connect with its certificate, or its contact file");
        connection_fail(connection, 0, &err);
    } else if (bytes == shared_input) {
        size_t used = take_frames(connection, bytes, size);
        if (used < size)
            text_append(&connection->input, bytes + used, size - used);
        if (connection->input.failed)
            transport_close(&connection->transport);
    } else {
        connection->input.size += size;
        take_own_input(connection);
    }
    buffered_count(connection);
}

static void on_sent(void *owner)
{
    struct connection *connection = owner;
    buffered_count(connection);
    calls_wake_blocked(connection);
    connection_resume(connection);
}

/* ---- Beginning and ending ---- */

static void leave(struct connection *connection)
{
    if (connection->list == &connection->server->leavers)
        return;
    if (connection->identity.user)
        connection->identity.user->connections--;
    move_to(connection, &connection->server->leavers);
    calls_cancel_on(connection, "the connection has closed");
}

void connection_fail(struct connection *connection, uint64_t id, const gpuq_error *err)
{
    if (transport_is_open(&connection->transport)) {
        const struct user *user = connection->identity.user;
        connection->server->metrics.connections_refused++;
        journal_line(&connection->server->journal, "closed the connection of %s from %s: %s",
                     user ? user->name : "a stranger", transport_peer(&connection->transport).text,
                     err->message);
        connection_refuse(connection, id, err);
        connection_flush(connection);
        transport_finish(&connection->transport, true);
    }
    leave(connection);
}

void connection_release(struct connection *connection)
{
    if (!connection->is_closed || connection->calls)
        return;
    struct server *server = connection->server;
    if (connection->has_own_arrays && server->phase < PHASE_CLOSING)
        cleanup_forget_connection(server->engine, server->store, connection->id);
    move_to(connection, NULL);
    text_free(&connection->input);
    buffered_count(connection);
    text_free(&connection->output);
    free(connection);
}

static void on_closed(void *owner)
{
    struct connection *connection = owner;
    connection->is_closed = true;
    leave(connection);
    connection_release(connection);
}

/* libuv holds one caller, and listens no further until that one is accepted. */
static void accept_caller(struct server *server, struct listener *listener)
{
    static const struct transport_events events = {room, on_received, on_sent, on_closed};
    struct connection *connection = calloc(1, sizeof *connection);
    listener->caller_awaits_memory = !connection;
    if (!connection)
        return;
    /* The oldest gives way, so that those who never say hello cannot keep users out. */
    if (server->strangers.count >= MAX_STRANGERS) {
        transport_close(&server->strangers.first->transport);
        leave(server->strangers.first);
    }
    connection->server = server;
    connection->id = ++server->last_connection_id;
    move_to(connection, &server->strangers);
    SSL_CTX *tls = listener == &server->tcp_listener ? server->site->settings->tls.context : NULL;
    transport_accept(&connection->transport, &listener->handle.stream, tls, &events, connection);
}

static void on_connection(uv_stream_t *listener, int result)
{
    struct server *server = listener->loop->data;
    if (result < 0)
        journal_line(&server->journal, "cannot accept a connection: %s", uv_strerror(result));
    else
        accept_caller(server, (struct listener *)listener);
}

void connections_prepare(struct server *server)
{
    uv_tcp_init(&server->loop.uv, &server->tcp_listener.handle.tcp);
    uv_pipe_init(&server->loop.uv, &server->local_listener.handle.pipe, false);
}

/* `opened` is the result of giving it the descriptor. */
static gpuq_status start_listener(struct listener *listener, int opened, int *fd, gpuq_error *err)
{
    TRY(loop_check(opened, "listen", err));
    *fd = -1;
    return loop_check(uv_listen(&listener->handle.stream, SOMAXCONN, on_connection), "listen", err);
}

gpuq_status connections_listen(struct server *server, gpuq_error *err)
{
    struct listener *tcp = &server->tcp_listener, *local = &server->local_listener;
    int *tcp_fd = &server->site->listen_fd, *local_fd = &server->site->local_fd;
    TRY(start_listener(tcp, uv_tcp_open(&tcp->handle.tcp, *tcp_fd), tcp_fd, err));
    if (*local_fd < 0)
        return GPUQ_OK;
    return start_listener(local, uv_pipe_open(&local->handle.pipe, *local_fd), local_fd, err);
}

void connections_stop_listening(struct server *server)
{
    uv_close(&server->tcp_listener.handle.any, NULL);
    uv_close(&server->local_listener.handle.any, NULL);
}

void connection_admit(struct connection *connection, const struct identity *identity)
{
    connection->identity = *identity;
    identity->user->connections++;
    move_to(connection, &connection->server->members);
}

void connections_finish_all(struct server *server)
{
    struct connection_list *lists[] = {&server->strangers, &server->members};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        while (lists[i]->first) {
            transport_finish(&lists[i]->first->transport, false);
            leave(lists[i]->first);
        }
    }
}

/* ---- Clocks ---- */

static void time_out(struct connection *connection, const char *what, uint64_t limit_ns,
                     const char *key)
{
    gpuq_error err;
    error_describe(&err, GPUQ_ERR_TIMEOUT, 0, "%s for %s (limits.%s)", what,
                   units_format(QUANTITY_NS, limit_ns).text, key);
    connection_fail(connection, 0, &err);
}

static void check_transfer(struct connection *connection, uint64_t now_ns)
{
    uint64_t progress = transport_progress(&connection->transport);
    uint64_t limit_ns = connection->server->limits.transfer_idle_ns;
    bool is_unread = connection->transport.unsent && progress == connection->seen_progress;
    bool is_starved = connection->starved_jobs && !connection->got_chunk;
    connection->seen_progress = progress;
    connection->got_chunk = false;
    /* The job that holds the memory may be waiting for data behind that of one that wants it. */
    if (is_starved && buffered_uploads_are_full(connection) &&
        now_ns > connection->since_ns + DEADLOCK_NS)
        calls_refuse_waiting_uploads(connection);
    if (!is_unread && !is_starved)
        connection->since_ns = now_ns;
    else if (now_ns > connection->since_ns + limit_ns)
        time_out(connection, is_unread ? "the client read nothing" : "the upload stood still",
                 limit_ns, "transfer_idle_time");
}

/* While the connection is not read, only a write can show that the client has gone. */
static void knock(struct connection *connection, uint64_t now_ns)
{
    if (connection->transport.is_reading || connection->transport.unsent || !connection->calls) {
        connection->knocked_ns = now_ns;
    } else if (now_ns >= connection->knocked_ns + KNOCK_NS) {
        Gpuq__Wire__Reply nothing = GPUQ__WIRE__REPLY__INIT;
        nothing.more = true;
        connection_reply(connection, connection->calls->request_id, &nothing);
        connection_flush(connection);
        connection->knocked_ns = now_ns;
    }
}

void connections_check_clocks(struct server *server, uint64_t now_ns)
{
    struct listener *listeners[] = {&server->tcp_listener, &server->local_listener};
    for (size_t i = 0; i < COUNT_OF(listeners); i++)
        if (listeners[i]->caller_awaits_memory && server->phase < PHASE_CANCELLING)
            accept_caller(server, listeners[i]);
    struct connection *connection, *next;
    DL_FOREACH (server->leavers.first, connection)
        if (now_ns > connection->since_ns + LINGER_NS)
            transport_close(&connection->transport);
    DL_FOREACH_SAFE (server->strangers.first, connection, next)
        if (now_ns > connection->since_ns + server->limits.hello_ns)
            time_out(connection,
                     connection->waiting_hello ? "the name service gave no answer"
                                               : "no Hello came",
                     server->limits.hello_ns, "hello_time");
    DL_FOREACH_SAFE (server->members.first, connection, next) {
        knock(connection, now_ns);
        check_transfer(connection, now_ns);
    }
}
