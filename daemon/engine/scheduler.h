/* Which job has the engine's thread. It implements job.h, and engine.h's calls on jobs. */
#ifndef GPUQ_ENGINE_SCHEDULER_H
#define GPUQ_ENGINE_SCHEDULER_H

#include "daemon/engine/kernel_cache.h"

gpuq_status scheduler_create(struct engine *engine, struct scheduler **out, gpuq_error *err);
void scheduler_destroy(struct scheduler *scheduler);

/* Gives one job a turn, or sleeps until there is news. From `ping_ns` on it starts no step and
 * sleeps only for those under way, so that the caller can have the pool. Returns false once the
 * engine has been told to stop and no job is left. */
bool scheduler_turn(struct scheduler *scheduler, uint64_t ping_ns);
bool scheduler_has_no_step(const struct scheduler *scheduler);

/* Gives way until the worker is free and no other job has a better claim. ANY_WORKER becomes one
 * of them. */
gpuq_status job_await_worker(struct job *job, unsigned *worker, gpuq_error *err);

/* Holds the worker, which has its command, and sleeps until it reports; even if cancelled. */
void job_await_report(struct job *job, unsigned worker);

/* Whether there are jobs enough to keep every worker busy with one of its own. Never on devices of
 * several kinds, where the load must not decide which of them computes what. */
bool job_finds_pool_busy(const struct job *job);

struct engine *job_engine(const struct job *job);
void job_charge_device(struct job *job, uint64_t ns);
struct kernel_hold **job_kernel_holds(struct job *job);

#endif
