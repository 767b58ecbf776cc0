#include "daemon/supervisor/refusals.h"

#include "daemon/server/wire.h"
#include "proto/common/clock.h"
#include "proto/common/utf8.h"
#include "proto/frame.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

#define VISIT_NS (2 * NS_PER_S)

enum {
    MAX_CALLERS = 256,
    MAX_HELLO_BYTES = 4096
};

struct refusing_listener {
    union stream_handle handle;
    struct refusals *refusals;
    enum refused_socket kind;
};

struct refused_caller {
    struct transport transport;
    struct refusals *refusals;
    enum refused_socket kind;
    uint64_t began_ns;
    struct refused_caller *prev, *next;
    size_t size;
    char input[FRAME_HEADER_BYTES + MAX_HELLO_BYTES];
};

static bool is_known(const struct site *site, const Gpuq__Wire__Request *request)
{
    struct token_hash hash;
    return request && request->body_case == REQUEST_BODY(HELLO) &&
           token_digest(request->hello->token, &hash, NULL) == GPUQ_OK &&
           (token_hashes_match(&hash, &site->owner_hash) ||
            tokens_find(&site->settings->tokens, &hash));
}

/* Leaves `reply` empty while the Hello is not whole. */
static void refuse_hello(const struct refused_caller *caller, struct text *reply)
{
    size_t length;
    enum frame_state state = frame_peek(caller->input, caller->size, MAX_HELLO_BYTES, &length);
    if (state == FRAME_PARTIAL)
        return;
    Gpuq__Wire__Request *request =
        state == FRAME_WHOLE
            ? gpuq__wire__request__unpack(NULL, length,
                                          (const uint8_t *)caller->input + FRAME_HEADER_BYTES)
            : NULL;
    bool may_know = caller->kind == REFUSED_LOCAL || is_known(caller->refusals->site, request);
    gpuq_error err;
    error_describe(&err, GPUQ_ERR_UNREACHABLE, 0, "the pool is down, and keeps trying to start: %s",
                   may_know ? caller->refusals->cause->message : "its log says why");
    Gpuq__Wire__Failure failure = GPUQ__WIRE__FAILURE__INIT;
    failure.code = GPUQ__WIRE__CODE__ERR_UNREACHABLE;
    failure.message = utf8_mend(err.message);
    Gpuq__Wire__Reply *message = REPLY(FAILURE, failure, &failure);
    message->id = request ? request->id : 0;
    frame_append(reply, &message->base);
    if (request)
        gpuq__wire__request__free_unpacked(request, NULL);
}

static uv_buf_t room(void *owner)
{
    struct refused_caller *caller = owner;
    return (uv_buf_t){.base = caller->input + caller->size,
                      .len = sizeof caller->input - caller->size};
}

static void on_received(void *owner, const char *bytes, size_t size)
{
    (void)bytes;
    struct refused_caller *caller = owner;
    caller->size += size;
    struct text reply = {0};
    if (caller->kind == REFUSED_METRICS)
        text_printf(&reply,
                    "HTTP/1.1 503 Service Unavailable\r\nContent-Type: text/plain\r\n"
                    "Connection: close\r\n\r\ndown: %s\n",
                    caller->refusals->cause->message);
    else
        refuse_hello(caller, &reply);
    if (reply.size) {
        transport_send(&caller->transport, &reply);
        transport_finish(&caller->transport, true);
    }
    text_free(&reply);
}

static void on_closed(void *owner)
{
    struct refused_caller *caller = owner;
    DL_DELETE(caller->refusals->callers, caller);
    caller->refusals->caller_count--;
    free(caller);
}

static void free_listener(uv_handle_t *handle)
{
    free(handle);
}

static void stop_listening(struct refusals *refusals, enum refused_socket kind)
{
    if (refusals->listeners[kind])
        uv_close(&refusals->listeners[kind]->handle.any, free_listener);
    refusals->listeners[kind] = NULL;
}

static void on_connection(uv_stream_t *stream, int result)
{
    static const struct transport_events events = {room, on_received, NULL, on_closed};
    const struct refusing_listener *listener = (struct refusing_listener *)stream;
    struct refusals *refusals = listener->refusals;
    struct refused_caller *caller =
        result == 0 && refusals->caller_count < MAX_CALLERS ? calloc(1, sizeof *caller) : NULL;
    if (!caller) {
        stop_listening(refusals, listener->kind); /* until the next tick */
        return;
    }
    caller->refusals = refusals;
    caller->kind = listener->kind;
    caller->began_ns = clock_now_ns();
    DL_APPEND(refusals->callers, caller);
    refusals->caller_count++;
    SSL_CTX *tls = caller->kind == REFUSED_TCP ? refusals->site->settings->tls.context : NULL;
    transport_accept(&caller->transport, stream, tls, &events, caller);
}

/* On a copy of the descriptor, since libuv closes the one that it has. A failure is tried again. */
static void start_listening(struct refusals *refusals, enum refused_socket kind, int fd)
{
    struct refusing_listener *listener = refusals->listeners[kind] = calloc(1, sizeof *listener);
    if (!listener)
        return;
    listener->refusals = refusals;
    listener->kind = kind;
    union stream_handle *handle = &listener->handle;
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0), opened;
    if (kind == REFUSED_LOCAL) {
        uv_pipe_init(refusals->loop, &handle->pipe, false);
        opened = uv_pipe_open(&handle->pipe, copy);
    } else {
        uv_tcp_init(refusals->loop, &handle->tcp);
        opened = uv_tcp_open(&handle->tcp, copy);
    }
    if (opened != 0 && copy >= 0)
        (void)close(copy);
    if (opened != 0 || uv_listen(&handle->stream, SOMAXCONN, on_connection) != 0)
        stop_listening(refusals, kind);
}

static void advance(struct refusals *refusals, bool is_down, uint64_t now_ns)
{
    const struct site *site = refusals->site;
    const int sockets[] = {[REFUSED_TCP] = site->listen_fd,
                           [REFUSED_LOCAL] = site->local_fd,
                           [REFUSED_METRICS] = site->metrics_fd};
    for (enum refused_socket kind = 0; kind < REFUSED_SOCKETS; kind++) {
        if (!is_down)
            stop_listening(refusals, kind);
        else if (!refusals->listeners[kind] && sockets[kind] >= 0)
            start_listening(refusals, kind, sockets[kind]);
    }
    struct refused_caller *caller;
    DL_FOREACH (refusals->callers, caller)
        if (now_ns > caller->began_ns + VISIT_NS)
            transport_close(&caller->transport);
}

void refusals_advance(struct refusals *refusals, bool is_down)
{
    advance(refusals, is_down, clock_now_ns());
}

void refusals_close(struct refusals *refusals)
{
    advance(refusals, false, UINT64_MAX);
}
