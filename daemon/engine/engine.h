/* The engine as its owner sees it: start it on every rank, then hand jobs to the head's. */
#ifndef GPUQ_ENGINE_ENGINE_H
#define GPUQ_ENGINE_ENGINE_H

#include "daemon/engine/job.h"
#include "daemon/engine/pool.h"
#include "daemon/jit/jit.h"

struct engine;

enum bulk_path {
    BULK_AUTO,
    BULK_DEVICE,
    BULK_HOST
};

enum kernel_choice {
    KERNELS_AUTO,
    KERNELS_INTERPRETED,
    KERNELS_COMPILED,
    KERNELS_ALTERNATING /* step by step, to check that the forms agree */
};

/* Strings must outlive the engine. */
struct engine_options {
    enum backend_kind backend;
    bool head_computes;           /* a lone rank always does */
    unsigned cpu_threads;         /* for each worker; 0: its share of its host's cores */
    uint64_t worker_memory_bytes; /* the most that a worker's buffers take; 0: what it has */
    uint64_t step_ns;             /* the longest that a step should last */
    uint64_t stall_ns;            /* a step that takes this long ends the daemon */
    uint64_t heartbeat_ns;        /* and so does a rank that is silent for this long */
    enum bulk_path bulk_path;
    enum kernel_choice kernels;
    struct jit_options jit;
    const struct worker_task *const *tasks; /* NULL-terminated; the same on every rank */
    const gpuq_error *failure; /* why this rank cannot start, for all to agree on; or NULL */
};

/* Every rank calls these three on its main thread. engine_open starts MPI, and fails on all ranks
 * if it fails on one, with the same message. It sets *out even then: log the cause before closing
 * that, as mpirun may cut the head off once a rank has exited. engine_run returns after
 * engine_stop, or with the fault that ends the daemon: jobs are then left as they are, and the
 * process should exit. engine_close takes NULL. */
gpuq_status engine_open(const struct engine_options *options, struct engine **out, gpuq_error *err);
gpuq_status engine_run(struct engine *engine, gpuq_error *err);
void engine_close(struct engine *engine);

/* This process's rank by the launcher's environment, for use before engine_open. */
unsigned engine_launch_rank(void);

/* ---- On the head, from any thread ---- */

bool engine_is_head(const struct engine *engine);
const struct pool_info *engine_pool(const struct engine *engine);
uint64_t engine_compiles(const struct engine *engine);

struct kernel_counts {
    uint64_t interpreted_launches, compiled_launches; /* steps of kernels that have a formula */
    unsigned pending_compiles;
};

struct kernel_counts engine_kernel_counts(const struct engine *engine);

/* True once, if pool_load_interpreters has to wait for a compiler; and the words that say so. */
bool engine_take_building_news(struct engine *engine);
#define ENGINE_BUILDING_NEWS "building the GPU's interpreters, as only a first start has to"

/* When every rank last answered, by clock_now_ns. The pool is asked once a second. */
uint64_t engine_heard_ns(const struct engine *engine);

/* The memory that buffers could take on all workers, as of that. */
uint64_t engine_free_bytes(const struct engine *engine);

/* Once engine_run has failed: whether this rank was the cause, by its silence or its GPU. */
bool engine_blames(const struct engine *engine, unsigned rank);

/* Cancels the jobs that remain and, once they have ended, makes engine_run return everywhere. */
void engine_stop(struct engine *engine);

struct job_order {
    struct caller caller; /* its strings must outlive the job */
    uint64_t deadline_ns; /* by clock_now_ns; 0: none */
    void *context;
    /* These run on the engine's thread. `run` is skipped if the job is cancelled, or its deadline
     * passes, before its first turn; `done` is called once, and last. */
    gpuq_status (*run)(struct job *job, void *context, gpuq_error *err);
    void (*on_progress)(void *context, const struct progress *progress); /* or NULL */
    void (*done)(void *context, gpuq_status status, const gpuq_error *err);
};

/* The handle stays valid until the caller destroys it, which it may do from `done` on.
 * *out is set before the job can start. */
gpuq_status engine_submit(struct engine *engine, const struct job_order *order, struct job **out,
                          gpuq_error *err);
void job_cancel(struct job *job);

/* The time that the job's kernels have taken so far, summed over the workers. */
uint64_t job_device_ns(const struct job *job);
void job_destroy(struct job *job);

#endif
