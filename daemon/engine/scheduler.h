/* Which job has the engine's thread. It implements job.h, and engine.h's calls on jobs. */
#ifndef GPUQ_ENGINE_SCHEDULER_H
#define GPUQ_ENGINE_SCHEDULER_H

#include "daemon/engine/kernel_cache.h"

gpuq_status scheduler_create(struct engine *engine, struct scheduler **out, gpuq_error *err);
void scheduler_destroy(struct scheduler *scheduler);

/* Gives one job a turn, or sleeps until there is news, but not past `until_ns`. Returns false once
 * the engine has been told to stop and no job is left. */
bool scheduler_turn(struct scheduler *scheduler, uint64_t until_ns);

struct engine *job_engine(const struct job *job);
void job_charge_device(struct job *job, uint64_t ns);
struct kernel_hold **job_kernel_holds(struct job *job);

#endif
