/* Which job has which worker. A job leases a worker for one step that runs there alone. A step on
 * all workers needs none to be leased, and keeps the engine's thread until it ends. */
#ifndef GPUQ_ENGINE_LEASES_H
#define GPUQ_ENGINE_LEASES_H

#include "daemon/engine/pool.h"

/* One of those that take small jobs. */
#define ANY_WORKER (POOL_ALL_WORKERS - 1)
#define NO_WORKER (POOL_ALL_WORKERS - 2)

struct lease {
    struct job *holder;
    uint64_t since_ns;
    unsigned residents; /* the jobs that have made it their home */
    bool takes_small_jobs;
};

struct leases {
    unsigned workers, held;
    unsigned free_small_job_workers;
    bool is_mixed; /* the workers' devices are of several kinds, and so may differ in their bits */
    struct lease *of_worker;
};

gpuq_status leases_open(struct leases *leases, const struct pool_info *pool, gpuq_error *err);
void leases_close(struct leases *leases);

/* `worker` may be POOL_ALL_WORKERS or ANY_WORKER. */
bool leases_are_free(const struct leases *leases, unsigned worker);

/* Where ANY_WORKER is free. */
unsigned leases_choose_free(const struct leases *leases);

void leases_grant(struct leases *leases, unsigned worker, struct job *job, uint64_t now_ns);
void leases_return(struct leases *leases, unsigned worker);

/* Of the lease that has been held longest; `now_ns` if none is. */
uint64_t leases_oldest_ns(const struct leases *leases, uint64_t now_ns);

/* Counts one more resident on the worker that has fewest, and returns that. */
unsigned leases_move_in(struct leases *leases);
void leases_move_out(struct leases *leases, unsigned worker);

#endif
