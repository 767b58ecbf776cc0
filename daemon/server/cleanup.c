#include "daemon/server/cleanup.h"

#include "daemon/store/store.h"
#include "proto/common/log.h"

#include <stdlib.h>

struct forgetting {
    struct store *store;
    uint64_t connection;
    struct job *job;
};

static gpuq_status run(struct job *job, void *context, gpuq_error *err)
{
    (void)job;
    (void)err;
    const struct forgetting *forgetting = context;
    store_forget_connection(forgetting->store, forgetting->connection);
    return GPUQ_OK;
}

static void done(void *context, gpuq_status status, const gpuq_error *err)
{
    (void)status;
    (void)err;
    struct forgetting *forgetting = context;
    job_destroy(forgetting->job);
    free(forgetting);
}

void cleanup_forget_connection(struct engine *engine, struct store *store, uint64_t connection)
{
    struct forgetting *forgetting = malloc(sizeof *forgetting);
    const struct job_order order = {
        .caller = {.user = "", .admin = true}, .context = forgetting, .run = run, .done = done};
    gpuq_error err = {.message = "out of memory"};
    if (forgetting) {
        *forgetting = (struct forgetting){.store = store, .connection = connection};
        if (engine_submit(engine, &order, &forgetting->job, &err) == GPUQ_OK)
            return;
    }
    free(forgetting);
    log_error("the arrays of a closed connection stay in memory: %s", err.message);
}
