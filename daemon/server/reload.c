#include "daemon/server/reload.h"

#include "daemon/server/accounts.h"
#include "proto/common/log.h"

#include <stdlib.h>

struct reload {
    uv_work_t work;
    const struct arguments *arguments;
    bool is_stale; /* the files may have changed again since it began */
    struct settings settings;
    gpuq_status status;
    gpuq_error err;
};

void reload_adopt(struct server *server, struct settings *settings)
{
    tokens_free(&server->tokens);
    server->tokens = settings->tokens;
    settings->tokens = (struct tokens){0};
    local_policy_free(&server->local);
    server->local = settings->config.local;
    settings->config.local = (struct local_policy){0};
    server->limits = settings->config.limits;
    log_set_level(settings->config.log_level);
    server->journal.is_wanted = settings->config.log_level >= LOG_LEVEL_INFO;
}

static void read_files(uv_work_t *work)
{
    struct reload *reload = work->data;
    reload->status = settings_load(reload->arguments, true, &reload->settings, &reload->err);
}

static void on_files_read(uv_work_t *work, int result)
{
    (void)result;
    struct server *server = work->loop->data;
    struct reload *reload = work->data;
    if (reload->status == GPUQ_OK) {
        reload_adopt(server, &reload->settings);
        users_expel_revoked(server);
        accounts_check_all(server);
        if (local_policy_admits_any(&server->local) && !*server->site->local_path.text)
            log_warning("local users cannot connect until a restart opens the socket");
        journal_line(&server->journal, "reloaded the limits and %zu tokens", server->tokens.count);
    } else {
        log_error("nothing was reloaded: %s", reload->err.message);
    }
    bool is_stale = reload->is_stale;
    settings_free(&reload->settings);
    free(reload);
    server->reload = NULL;
    if (is_stale)
        reload_begin(server);
}

void reload_begin(struct server *server)
{
    if (server->reload) {
        server->reload->is_stale = true;
        return;
    }
    struct reload *reload = server->reload = malloc(sizeof *reload);
    if (!reload) {
        log_error("nothing was reloaded: out of memory");
        return;
    }
    *reload = (struct reload){.work.data = reload, .arguments = server->site->arguments};
    uv_queue_work(&server->loop.uv, &reload->work, read_files, on_files_read);
}
