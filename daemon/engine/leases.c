#include "daemon/engine/leases.h"

#include <stdlib.h>

/* CPU workers all run one image. */
static uint32_t kind_of(const struct pool_info *pool, unsigned worker)
{
    const struct device_info *device = &pool->ranks[pool->first_worker_rank + worker].device;
    return pool->backend == BACKEND_CUDA ? device->target.arch : 0;
}

static unsigned count_of_kind(const struct pool_info *pool, uint32_t kind)
{
    unsigned count = 0;
    for (unsigned worker = 0; worker < pool->workers; worker++)
        count += kind_of(pool, worker) == kind;
    return count;
}

/* Small jobs keep to one kind of device, so that their bits do not tell which worker was free. A
 * head that computes takes them only if it must, since it hands out no others meanwhile. */
gpuq_status leases_open(struct leases *leases, const struct pool_info *pool, gpuq_error *err)
{
    *leases = (struct leases){.workers = pool->workers};
    leases->of_worker = calloc(pool->workers, sizeof *leases->of_worker);
    if (!leases->of_worker)
        return error_no_memory(err, "the list of workers");
    uint32_t commonest = kind_of(pool, 0);
    unsigned most = count_of_kind(pool, commonest);
    for (unsigned worker = 1; worker < pool->workers && 2 * most < pool->workers; worker++)
        if (count_of_kind(pool, kind_of(pool, worker)) > most) {
            commonest = kind_of(pool, worker);
            most = count_of_kind(pool, commonest);
        }
    leases->is_mixed = most < pool->workers;
    for (unsigned worker = 0; worker < pool->workers; worker++) {
        bool is_spared = pool->first_worker_rank + worker == 0 && most > 1;
        leases->of_worker[worker].takes_small_jobs =
            kind_of(pool, worker) == commonest && !is_spared;
        leases->free_small_job_workers += leases->of_worker[worker].takes_small_jobs;
    }
    return GPUQ_OK;
}

void leases_close(struct leases *leases)
{
    free(leases->of_worker);
}

bool leases_are_free(const struct leases *leases, unsigned worker)
{
    if (worker == POOL_ALL_WORKERS)
        return !leases->held;
    return worker == ANY_WORKER ? leases->free_small_job_workers > 0
                                : !leases->of_worker[worker].holder;
}

/* Ties go to the first, which is the likeliest to be awake. */
static unsigned least_inhabited(const struct leases *leases, bool must_be_free)
{
    const struct lease *best = NULL, *end = leases->of_worker + leases->workers;
    for (const struct lease *lease = leases->of_worker; lease < end; lease++) {
        if (!lease->takes_small_jobs || (must_be_free && lease->holder))
            continue;
        if (!best || lease->residents < best->residents)
            best = lease;
        if (!best->residents)
            break;
    }
    return (unsigned)(best - leases->of_worker);
}

unsigned leases_choose_free(const struct leases *leases)
{
    return least_inhabited(leases, true);
}

void leases_grant(struct leases *leases, unsigned worker, struct job *job, uint64_t now_ns)
{
    struct lease *lease = &leases->of_worker[worker];
    lease->holder = job;
    lease->since_ns = now_ns;
    leases->held++;
    leases->free_small_job_workers -= lease->takes_small_jobs;
}

void leases_return(struct leases *leases, unsigned worker)
{
    struct lease *lease = &leases->of_worker[worker];
    lease->holder = NULL;
    leases->held--;
    leases->free_small_job_workers += lease->takes_small_jobs;
}

uint64_t leases_oldest_ns(const struct leases *leases, uint64_t now_ns)
{
    uint64_t oldest_ns = now_ns;
    for (unsigned worker = 0; worker < leases->workers; worker++)
        if (leases->of_worker[worker].holder && leases->of_worker[worker].since_ns < oldest_ns)
            oldest_ns = leases->of_worker[worker].since_ns;
    return oldest_ns;
}

unsigned leases_move_in(struct leases *leases)
{
    unsigned worker = least_inhabited(leases, false);
    leases->of_worker[worker].residents++;
    return worker;
}

void leases_move_out(struct leases *leases, unsigned worker)
{
    leases->of_worker[worker].residents--;
}
