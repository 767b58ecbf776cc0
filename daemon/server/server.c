#include "daemon/server/server.h"

#include "daemon/server/accounts.h"
#include "daemon/server/call.h"
#include "daemon/server/connection.h"
#include "daemon/server/contact_files.h"
#include "daemon/server/http.h"
#include "daemon/server/reload.h"
#include "daemon/server/signals.h"
#include "daemon/server/supervision.h"
#include "daemon/server/users.h"
#include "daemon/store/store.h"
#include "proto/common/clock.h"
#include "proto/common/log.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    TICK_MS = 200
};

/* ---- Stopping ---- */

static void drain(struct server *server, uint64_t grace_ns, const char *cause)
{
    uint64_t ends_ns = clock_now_ns() + grace_ns;
    if (server->phase < PHASE_DRAINING) {
        journal_line(&server->journal, "stopping on %s, with %zu jobs in hand", cause,
                     server->call_count);
        notifier_stopping(&server->notifier);
        server->phase = PHASE_DRAINING;
        server->drain_ends_ns = ends_ns;
    } else if (ends_ns < server->drain_ends_ns) {
        server->drain_ends_ns = ends_ns;
    }
}

void server_drain(struct server *server, uint64_t grace_ns, const char *cause)
{
    supervision_tell(server, CONTROL_STOPPING);
    drain(server, grace_ns, cause);
}

/* Returns whether nothing is left to wait for. */
static bool advance_stop(struct server *server)
{
    if (server->phase == PHASE_DRAINING &&
        (!server->call_count || clock_now_ns() >= server->drain_ends_ns)) {
        server->phase = PHASE_CANCELLING;
        connections_stop_listening(server);
        calls_cancel_all(server, "the daemon is stopping");
    }
    if (server->phase == PHASE_CANCELLING && !server->call_count) {
        server->phase = PHASE_CLOSING;
        connections_finish_all(server);
        engine_stop(server->engine);
    }
    return server->phase == PHASE_CLOSING && !server->leavers.count;
}

static void on_signals(uv_poll_t *watch, int result, int events)
{
    (void)result;
    (void)events;
    struct server *server = watch->loop->data;
    unsigned wishes = signals_take();
    uint64_t grace_ns = server->site->settings->config.drain_ns;
    /* mpirun has lost a rank. The sooner clients' connections break, the sooner they ask again. */
    if ((wishes & SIGNAL_TEARDOWN) && server->site->supervision)
        _exit(EXIT_FAILURE);
    if (wishes & SIGNAL_RELOAD)
        reload_begin(server);
    if (wishes & SIGNAL_DRAIN)
        server_drain(server, grace_ns, "SIGUSR1");
    if (wishes & SIGNAL_TERMINATE)
        server_drain(server, server->phase >= PHASE_DRAINING ? 0 : grace_ns,
                     "SIGTERM, SIGINT or SIGHUP");
}

static void on_parent_input(uv_poll_t *watch, int result, int events)
{
    (void)events;
    struct server *server = watch->loop->data;
    char ignored[256];
    ssize_t size = result < 0 ? 0 : read(server->site->arguments->exit_fd, ignored, sizeof ignored);
    if (size > 0 || (size < 0 && (errno == EAGAIN || errno == EINTR)))
        return;
    uv_poll_stop(watch);
    server_drain(server, 0, "the end of --exit-with-fd");
}

static void on_supervisor_input(uv_poll_t *watch, int result, int events)
{
    (void)events;
    struct server *server = watch->loop->data;
    if (result == 0 && supervision_listen(server))
        return;
    uv_poll_stop(watch);
    drain(server, 0, "the end of its supervisor");
}

/* ---- Starting ---- */

static gpuq_status begin_serving(struct server *server, gpuq_error *err)
{
    TRY(connections_listen(server, err));
    const struct pool_info *pool = engine_pool(server->engine);
    log_info("gpuqd %s is ready on %s%s, with %u %s worker%s%s%s", GPUQ_VERSION_STRING,
             server->site->address.text, server->site->settings->tls.context ? " (TLS)" : "",
             pool->workers, backend_kind_name(pool->backend), pool->workers == 1 ? "" : "s",
             *pool->backend_reason ? ": " : "", pool->backend_reason);
    if (!server->site->supervision)
        TRY(contact_files_write(server->site, getpid(), err));
    supervision_tell(server, CONTROL_READY);
    server->phase = PHASE_SERVING;
    notifier_ready(&server->notifier, server->site->address.text);
    return GPUQ_OK;
}

static void on_start_up_ended(uv_async_t *async)
{
    struct server *server = async->loop->data;
    if (server->phase != PHASE_STARTING)
        return;
    gpuq_error err;
    if (start_up_outcome(&server->start_up, &err) != GPUQ_OK ||
        begin_serving(server, &err) != GPUQ_OK) {
        server->failure = err;
        drain(server, 0, "a failure to start");
    }
}

static void on_tick(uv_timer_t *ticker)
{
    struct server *server = ticker->loop->data;
    uint64_t now_ns = clock_now_ns();
    connections_check_clocks(server, now_ns);
    http_check_clocks(server->http, now_ns);
    notifier_heard(&server->notifier, engine_heard_ns(server->engine));
    supervision_tell(server, CONTROL_ALIVE);
    if (engine_take_building_news(server->engine)) {
        supervision_tell(server, CONTROL_BUILDING);
        notifier_status(&server->notifier, ENGINE_BUILDING_NEWS);
    }
    if (supervision_allows_restart(server, now_ns)) {
        supervision_tell(server, CONTROL_RESTARTING);
        drain(server, 0, "the return of a host, to start again with it");
        uv_stop(ticker->loop); /* it closes before anyone can be turned away */
    }
}

static gpuq_status watch_descriptor(struct server *server, uv_poll_t *watch, int fd,
                                    uv_poll_cb on_input, const char *what, gpuq_error *err)
{
    TRY(loop_check(uv_poll_init(&server->loop.uv, watch, fd), what, err));
    return loop_check(uv_poll_start(watch, UV_READABLE, on_input), what, err);
}

static gpuq_status open_handles(struct server *server, gpuq_error *err)
{
    uv_loop_t *loop = &server->loop.uv;
    loop->data = server;
    journal_open(&server->journal, loop);
    connections_prepare(server);
    uv_timer_init(loop, &server->ticker);
    uv_timer_start(&server->ticker, on_tick, TICK_MS, TICK_MS);
    TRY(loop_check(uv_async_init(loop, &server->start_up_ended, on_start_up_ended),
                   "wait for the engine", err));
    TRY(accounts_open(server, err));
    TRY(watch_descriptor(server, &server->signal_watch, signals_fd(), on_signals,
                         "watch for signals", err));
    if (server->site->supervision)
        TRY(watch_descriptor(server, &server->parent_watch, server->site->supervision->fd,
                             on_supervisor_input, "watch the supervisor", err));
    else if (server->site->arguments->exit_fd >= 0)
        TRY(watch_descriptor(server, &server->parent_watch, server->site->arguments->exit_fd,
                             on_parent_input, "watch --exit-with-fd", err));
    return server->site->metrics_fd >= 0 ? http_open(server, &server->http, err) : GPUQ_OK;
}

static void *serve(void *context)
{
    struct server *server = context;
    const struct supervision *supervision = server->site->supervision;
    do {
        calls_deliver(loop_turn(&server->loop, server->call_count > 0));
        if (supervision && server->last_connection_id && !supervision->has_told_of_client)
            supervision_tell(server, CONTROL_ALIVE);
    } while (server->phase < PHASE_DRAINING || !advance_stop(server));
    return NULL;
}

static gpuq_status launch(struct server *server, gpuq_error *err)
{
    struct settings *settings = server->site->settings;
    reload_adopt(server, settings);
    notifier_open(&server->notifier,
                  !server->site->arguments->is_private && !server->site->supervision);
    TRY(open_handles(server, err));
    const struct store_options options = {.directory = server->site->arrays_dir,
                                          .data_dirs =
                                              (const char *const *)settings->config.data_dirs.items,
                                          .data_dir_count = settings->config.data_dirs.count};
    TRY(store_create(&options, &server->store, err));
    TRY(start_up_submit(&server->start_up, server->engine, server->store, &server->start_up_ended,
                        err));
    int code = pthread_create(&server->thread, NULL, serve, server);
    if (code != 0)
        return error_errno(err, GPUQ_ERR_IO, code, "cannot start the server's thread");
    (void)pthread_setname_np(server->thread, "gpuqd-server");
    return GPUQ_OK;
}

gpuq_status server_start(struct engine *engine, struct site *site, struct server **out,
                         gpuq_error *err)
{
    struct server *server = malloc(sizeof *server);
    if (!server)
        return error_no_memory(err, "the server");
    *server = (struct server){.engine = engine, .site = site, .started_ns = clock_now_ns()};
    if (loop_open(&server->loop, engine_pool(engine)->head_has_own_cores, err) != GPUQ_OK) {
        free(server);
        return err->status;
    }
    /* Only a run of the engine lets the workers go, so server_finish reports a failure here. */
    gpuq_error failure;
    server->has_thread = launch(server, &failure) == GPUQ_OK;
    if (!server->has_thread) {
        server->failure = failure;
        engine_stop(engine);
    }
    *out = server;
    return GPUQ_OK;
}

gpuq_status server_finish(struct server *server, gpuq_error *err)
{
    if (server->has_thread)
        (void)pthread_join(server->thread, NULL);
    accounts_close(server);
    http_close(server->http);
    loop_close(&server->loop);
    http_free(server->http);
    journal_close(&server->journal);
    store_destroy(server->store);
    users_free(server);
    tokens_free(&server->tokens);
    *err = server->failure;
    free(server);
    return err->status;
}
