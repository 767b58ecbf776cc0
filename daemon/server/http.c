#include "daemon/server/http.h"

#include "daemon/server/transport.h"
#include "proto/common/clock.h"
#include "proto/common/log.h"

#include <stdlib.h>
#include <string.h>

#define VISIT_NS (5 * NS_PER_S)
#define LONGEST_SILENCE_NS (5 * NS_PER_S) /* an idle pool is asked once a second */

enum {
    MAX_VISITS = 32,
    MAX_HEAD_BYTES = 8192
};

struct visit {
    struct http *http; /* NULL while the place is free */
    struct transport transport;
    uint64_t began_ns;
    size_t size;
    char head[MAX_HEAD_BYTES + 1];
};

struct http {
    struct server *server;
    uv_tcp_t listener;
    bool has_caller; /* libuv holds a connection for which there was no place */
    struct visit visits[MAX_VISITS];
};

static const char *complaint(const struct server *server)
{
    if (server->phase != PHASE_SERVING)
        return server->phase == PHASE_STARTING ? "starting" : "stopping";
    uint64_t heard_ns = engine_heard_ns(server->engine);
    return clock_now_ns() - heard_ns > LONGEST_SILENCE_NS ? "a rank is silent" : NULL;
}

static bool is_path(const char *target, const char *path)
{
    size_t length = strcspn(target, " ?\r\n");
    return length == strlen(path) && memcmp(target, path, length) == 0;
}

/* Returns the status line's code and reason. */
static const char *compose(struct server *server, const char *head, struct text *body)
{
    if (strncmp(head, "GET ", 4) != 0 && strncmp(head, "HEAD ", 5) != 0)
        return "405 Method Not Allowed";
    const char *target = strchr(head, ' ') + 1;
    if (is_path(target, "/metrics")) {
        metrics_format(server, body);
        return "200 OK";
    }
    if (is_path(target, "/healthz")) {
        const char *problem = complaint(server);
        const struct site *site = server->site;
        text_add(body, problem ? problem : site->absent_count ? "degraded: without" : "ok");
        for (size_t i = 0; !problem && i < site->absent_count; i++)
            text_printf(body, "%s %s", i ? "," : "", site->absent[i].name);
        text_add(body, "\n");
        return problem ? "503 Service Unavailable" : "200 OK";
    }
    text_add(body, "there are only /metrics and /healthz\n");
    return "404 Not Found";
}

static void respond(struct visit *visit, bool is_whole)
{
    struct text body = {0}, response = {0};
    const char *status = is_whole ? compose(visit->http->server, visit->head, &body)
                                  : "431 Request Header Fields Too Large";
    text_printf(&response,
                "HTTP/1.1 %s\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
                "Content-Length: %zu\r\nAllow: GET, HEAD\r\nConnection: close\r\n\r\n",
                status, body.size);
    if (strncmp(visit->head, "HEAD ", 5) != 0)
        text_append(&response, body.data, body.size);
    response.failed |= body.failed;
    transport_send(&visit->transport, &response);
    transport_finish(&visit->transport, true);
    text_free(&response);
    text_free(&body);
}

static uv_buf_t room(void *owner)
{
    struct visit *visit = owner;
    return (uv_buf_t){.base = visit->head + visit->size, .len = MAX_HEAD_BYTES - visit->size};
}

static void on_received(void *owner, const char *bytes, size_t size)
{
    (void)bytes;
    struct visit *visit = owner;
    visit->size += size;
    visit->head[visit->size] = '\0';
    bool is_whole = strstr(visit->head, "\n\r\n") || strstr(visit->head, "\n\n");
    if (is_whole || visit->size == MAX_HEAD_BYTES)
        respond(visit, is_whole);
}

static void seat_caller(struct http *http);

static void on_closed(void *owner)
{
    struct visit *visit = owner;
    struct http *http = visit->http;
    visit->http = NULL;
    seat_caller(http);
}

static void seat_caller(struct http *http)
{
    static const struct transport_events events = {room, on_received, NULL, on_closed};
    for (struct visit *visit = http->visits; http->has_caller && visit < http->visits + MAX_VISITS;
         visit++) {
        if (visit->http)
            continue;
        http->has_caller = false;
        *visit = (struct visit){.http = http, .began_ns = clock_now_ns()};
        transport_accept(&visit->transport, (uv_stream_t *)&http->listener, NULL, &events, visit);
    }
}

static void on_connection(uv_stream_t *listener, int result)
{
    struct http *http = listener->data;
    http->has_caller = result == 0;
    seat_caller(http);
}

gpuq_status http_open(struct server *server, struct http **out, gpuq_error *err)
{
    struct http *http = *out = calloc(1, sizeof *http);
    if (!http)
        return error_no_memory(err, "the metrics' server");
    http->server = server;
    uv_tcp_init(&server->loop.uv, &http->listener);
    http->listener.data = http;
    TRY(loop_check(uv_tcp_open(&http->listener, server->site->metrics_fd), "serve metrics", err));
    server->site->metrics_fd = -1;
    TRY(loop_check(uv_listen((uv_stream_t *)&http->listener, SOMAXCONN, on_connection),
                   "serve metrics", err));
    log_info("metrics are at http://%s/metrics",
             address_format(&server->site->settings->metrics.address).text);
    return GPUQ_OK;
}

void http_check_clocks(struct http *http, uint64_t now_ns)
{
    for (size_t i = 0; http && i < MAX_VISITS; i++)
        if (http->visits[i].http && now_ns > http->visits[i].began_ns + VISIT_NS)
            transport_close(&http->visits[i].transport);
}

void http_close(struct http *http)
{
    if (http)
        http->has_caller = false;
    http_check_clocks(http, UINT64_MAX);
}

void http_free(struct http *http)
{
    free(http);
}
