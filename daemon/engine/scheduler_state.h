/* What the scheduler's side of a turn, in scheduler.c, shares with the job's, in job.c. */
#ifndef GPUQ_ENGINE_SCHEDULER_STATE_H
#define GPUQ_ENGINE_SCHEDULER_STATE_H

#include "daemon/engine/blocking_pool.h"
#include "daemon/engine/fiber.h"
#include "daemon/engine/leases.h"
#include "daemon/engine/scheduler.h"
#include "daemon/engine/shares.h"
#include "proto/common/clock.h"

#include <pthread.h>

#define TURN_NS NS_PER_MS
#define LEAST_TURN_NS (TURN_NS / 10)

enum {
    BUSY_SPARE_FIBERS = 256 /* small jobs that wait for a worker hold one each */
};

enum job_state {
    JOB_NEW,
    JOB_QUEUED, /* behind others of its connection */
    JOB_READY,
    JOB_ASLEEP,
    JOB_OFFLOADED, /* another thread or a worker has its work: not even its deadline ends that */
    JOB_STATES,
};

struct job {
    struct job_order order;
    struct scheduler *scheduler;

    atomic_bool is_cancelled;
    _Atomic uint64_t device_ns;
    /* Under the scheduler's lock. */
    bool has_news, is_done;
    struct job *news_prev, *news_next;

    /* The engine thread's own. */
    enum job_state state;
    struct job *prev, *next; /* in its state's list */
    struct share share;
    struct fiber *fiber;
    struct kernel_hold *kernels;
    unsigned wanted_worker, home; /* or NO_WORKER */
    bool was_woken, has_report, knows_its_end, was_preempted;
    uint64_t unbilled_ns;
    uint64_t alarm_ns;     /* the end of a job_sleep; or 0 */
    uint64_t slice_end_ns; /* or 0 */
    uint64_t reported_ns;
    gpuq_status status;
    gpuq_error err;
};

struct scheduler {
    struct engine *engine;
    struct blocking_pool *disk_threads;

    pthread_mutex_t lock;
    pthread_cond_t news_came;
    struct job *news; /* jobs submitted, woken or cancelled */
    atomic_bool has_news, is_stopping;

    struct job *in_state[JOB_STATES];
    size_t ready_count, unstarted_count, waiting_for_workers; /* the last two are among the ready */
    bool running_job_leads; /* no other had a better claim to a worker, and nothing has changed */
    struct shares shares;
    struct leases leases;
    uint64_t ping_ns;
    struct backoff polling;  /* for reports, since the last lease began */
    uint64_t lease_clock_ns; /* it stands while the process is suspended */
    uint64_t polled_ns, stall_check_ns;
    uint64_t next_deadline_ns; /* of a job that is not ready; no later than the true one */
    uint64_t turn_end_ns;
    struct fiber *spare_fibers[BUSY_SPARE_FIBERS];
    unsigned spare_count;
};

gpuq_status job_check(const struct job *job, uint64_t now_ns, gpuq_error *err);
void job_set_state(struct job *job, enum job_state state);
void scheduler_read_news(struct scheduler *scheduler);
struct job *scheduler_choose(struct scheduler *scheduler, uint64_t now_ns);
void job_bill(struct job *job, uint64_t ns, bool is_over);

/* With the scheduler's lock held. */
void job_post_news(struct job *job);

#endif
