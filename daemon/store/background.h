/* Jobs of the daemon's own, which nobody waits for. */
#ifndef GPUQ_STORE_BACKGROUND_H
#define GPUQ_STORE_BACKGROUND_H

#include "daemon/engine/engine.h"

/* From any thread. `run` gets a copy of the argument, and is skipped if the daemon stops first. */
gpuq_status background_run(struct engine *engine,
                           gpuq_status (*run)(struct job *job, void *argument, gpuq_error *err),
                           const void *argument, size_t argument_size, gpuq_error *err);

#endif
