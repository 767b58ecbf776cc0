#include "daemon/server/cleanup.h"

#include "daemon/store/background.h"
#include "daemon/store/store.h"
#include "proto/common/log.h"

struct forgetting {
    struct store *store;
    uint64_t connection;
};

static gpuq_status forget(struct job *job, void *argument, gpuq_error *err)
{
    const struct forgetting *forgetting = argument;
    return store_forget_connection(forgetting->store, job, forgetting->connection, err);
}

void cleanup_forget_connection(struct engine *engine, struct store *store, uint64_t connection)
{
    const struct forgetting forgetting = {store, connection};
    gpuq_error err;
    if (background_run(engine, forget, &forgetting, sizeof forgetting, &err) != GPUQ_OK)
        log_error("the arrays of a closed connection stay in memory: %s", err.message);
}
