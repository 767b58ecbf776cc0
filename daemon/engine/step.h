/* One step, from both sides: see command.h. */
#ifndef GPUQ_ENGINE_STEP_H
#define GPUQ_ENGINE_STEP_H

#include "daemon/engine/leases.h"
#include "daemon/engine/state.h"

struct step {
    struct engine *engine;
    struct job *job;
    unsigned worker; /* or POOL_ALL_WORKERS */
    struct command *command;
    const void *bulk; /* command->bulk_size bytes */
    void *answers;    /* each worker's lands at the offset that it gives; or NULL */
};

/* Gives way until the job may have `worker`, which may be POOL_ALL_WORKERS or ANY_WORKER. From then
 * until step_run it must not give way. It may drop the step instead. */
gpuq_status step_begin(struct job *job, unsigned worker, enum operation operation,
                       struct step *step, gpuq_error *err);

/* Returns the place of `size` more bytes of payload, copied from `data` unless that is NULL. */
void *step_append(struct step *step, const void *data, size_t size);

/* Leaves the words in engine->words, until the job next gives way. */
gpuq_status step_run(struct step *step, gpuq_error *err);

/* A step of the engine's own on all workers, while none is leased. */
gpuq_status step_run_alone(struct engine *engine, enum operation operation, gpuq_error *err);

/* The other ranks' side. Returns once told to stop, or at a fault. */
void step_follow(struct engine *engine);

#endif
