/* The daemon's first job. It has every worker compute an integral whose answer is known, and opens
 * the store. */
#ifndef GPUQ_SERVER_START_UP_H
#define GPUQ_SERVER_START_UP_H

#include "daemon/engine/engine.h"

#include <uv.h>

struct store;

struct start_up {
    struct engine *engine;
    struct store *store;
    struct job *job;
    uv_async_t *ended;
    gpuq_error outcome;
};

gpuq_status start_up_submit(struct start_up *start_up, struct engine *engine, struct store *store,
                            uv_async_t *ended, gpuq_error *err);

/* Once `ended` has been signalled. */
gpuq_status start_up_outcome(const struct start_up *start_up, gpuq_error *err);

#endif
