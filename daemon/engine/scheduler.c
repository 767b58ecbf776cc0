#include "daemon/engine/scheduler.h"

#include "daemon/engine/blocking_pool.h"
#include "daemon/engine/fiber.h"
#include "daemon/engine/shares.h"
#include "proto/common/clock.h"
#include "proto/flow.h"

#include <pthread.h>
#include <stdlib.h>
#include <utlist.h>

enum {
    SPARE_FIBERS = 16,
    DISK_THREADS = 4,
};

#define TURN_NS NS_PER_MS
#define PROGRESS_NS (100 * NS_PER_MS)
#define SPIN_NS (500 * NS_PER_US)

enum job_state {
    JOB_NEW,
    JOB_QUEUED, /* behind others of its connection */
    JOB_READY,
    JOB_ASLEEP,
    JOB_OFFLOADED, /* asleep, and not even its deadline can end that */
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
    bool was_woken;
    uint64_t alarm_ns; /* the end of a job_sleep; or 0 */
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
    struct shares shares;
    uint64_t next_deadline_ns; /* of a job that is not ready; no later than the true one */
    uint64_t turn_end_ns;
    struct fiber *spare_fibers[SPARE_FIBERS];
    unsigned spare_count;
};

gpuq_status scheduler_create(struct engine *engine, struct scheduler **out, gpuq_error *err)
{
    struct scheduler *scheduler = malloc(sizeof *scheduler);
    if (!scheduler)
        return error_no_memory(err, "the scheduler");
    *scheduler = (struct scheduler){
        .engine = engine,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .news_came = PTHREAD_COND_INITIALIZER,
        .shares.head_start_ns = 2 * (int64_t)engine->options.step_ns,
        .next_deadline_ns = UINT64_MAX,
    };
    gpuq_status status = blocking_pool_create(DISK_THREADS, &scheduler->disk_threads, err);
    if (status != GPUQ_OK) {
        free(scheduler);
        return status;
    }
    *out = scheduler;
    return GPUQ_OK;
}

void scheduler_destroy(struct scheduler *scheduler)
{
    if (!scheduler)
        return;
    blocking_pool_destroy(scheduler->disk_threads);
    while (scheduler->spare_count)
        fiber_destroy(scheduler->spare_fibers[--scheduler->spare_count]);
    free(scheduler);
}

/* ---- From any thread ---- */

static void post_news(struct job *job)
{
    struct scheduler *scheduler = job->scheduler;
    if (!job->has_news && !job->is_done) {
        job->has_news = true;
        DL_APPEND2(scheduler->news, job, news_prev, news_next);
        scheduler->has_news = true;
        pthread_cond_signal(&scheduler->news_came);
    }
}

void job_wake(struct job *job)
{
    struct scheduler *scheduler = job->scheduler;
    pthread_mutex_lock(&scheduler->lock);
    post_news(job);
    pthread_mutex_unlock(&scheduler->lock);
}

gpuq_status engine_submit(struct engine *engine, const struct job_order *order, struct job **out,
                          gpuq_error *err)
{
    struct scheduler *scheduler = engine->scheduler;
    struct job *job = calloc(1, sizeof *job);
    if (!job)
        return error_no_memory(err, "a job");
    job->order = *order;
    job->scheduler = scheduler;

    pthread_mutex_lock(&scheduler->lock);
    bool accepted = !scheduler->is_stopping;
    if (accepted) {
        *out = job;
        post_news(job);
    }
    pthread_mutex_unlock(&scheduler->lock);
    if (accepted)
        return GPUQ_OK;
    free(job);
    return error_set(err, GPUQ_ERR_BUSY, "the daemon is stopping");
}

void job_cancel(struct job *job)
{
    job->is_cancelled = true;
    job_wake(job);
}

uint64_t job_device_ns(const struct job *job)
{
    return job->device_ns;
}

void job_destroy(struct job *job)
{
    free(job);
}

void engine_stop(struct engine *engine)
{
    struct scheduler *scheduler = engine->scheduler;
    pthread_mutex_lock(&scheduler->lock);
    scheduler->is_stopping = scheduler->has_news = true;
    pthread_cond_signal(&scheduler->news_came);
    pthread_mutex_unlock(&scheduler->lock);
}

/* ---- The engine's side ---- */

static gpuq_status check_job(const struct job *job, uint64_t now_ns, gpuq_error *err)
{
    if (job->is_cancelled)
        return error_set(err, GPUQ_ERR_CANCELLED, "the job was cancelled");
    if (job->scheduler->is_stopping || engine_has_failed(job->scheduler->engine))
        return error_set(err, GPUQ_ERR_CANCELLED, "the daemon is stopping");
    if (job->order.deadline_ns && now_ns >= job->order.deadline_ns)
        return error_set(err, GPUQ_ERR_TIMEOUT, "the time ran out before there was a result");
    return GPUQ_OK;
}

/* When a waiting job must run again at the latest. */
static uint64_t due_ns(const struct job *job)
{
    uint64_t deadline_ns = job->order.deadline_ns ? job->order.deadline_ns : UINT64_MAX;
    return job->alarm_ns && job->alarm_ns < deadline_ns ? job->alarm_ns : deadline_ns;
}

static void set_state(struct job *job, enum job_state state)
{
    struct scheduler *scheduler = job->scheduler;
    if (job->state != JOB_NEW) /* NOLINTNEXTLINE(*.NullDereference): it forgets the list's shape */
        DL_DELETE(scheduler->in_state[job->state], job);
    if (job->state == JOB_QUEUED)
        job->share.parent->queued--;
    if (state == JOB_QUEUED)
        job->share.parent->queued++;
    job->state = state;
    if (state == JOB_NEW)
        return;
    DL_APPEND(scheduler->in_state[state], job);
    if (state == JOB_READY)
        shares_catch_up(&scheduler->shares, &job->share);
    else if (state != JOB_OFFLOADED && due_ns(job) < scheduler->next_deadline_ns)
        scheduler->next_deadline_ns = due_ns(job);
}

static void admit(struct job *job)
{
    job->status = shares_join(&job->scheduler->shares, &job->order.caller, &job->share, &job->err);
    bool waits = job->status == GPUQ_OK && !job->is_cancelled &&
                 job->share.parent->children > MAX_RUNNING_PER_CONNECTION;
    set_state(job, waits ? JOB_QUEUED : JOB_READY);
}

static void read_news(struct scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->lock);
    struct job *job;
    DL_FOREACH2 (scheduler->news, job, news_next) {
        job->has_news = false;
        job->was_woken = job->state != JOB_NEW;
        if (job->state == JOB_NEW)
            admit(job);
        else if (job->state != JOB_QUEUED || job->is_cancelled)
            set_state(job, JOB_READY);
    }
    scheduler->news = NULL;
    scheduler->has_news = false;
    pthread_mutex_unlock(&scheduler->lock);
}

/* Readies the waiting jobs that must end, or have slept enough. */
static void rouse_ending_jobs(struct scheduler *scheduler, uint64_t now_ns)
{
    scheduler->next_deadline_ns = UINT64_MAX;
    static const enum job_state waiting[] = {JOB_QUEUED, JOB_ASLEEP};
    for (size_t i = 0; i < COUNT_OF(waiting); i++) {
        struct job *job, *next;
        DL_FOREACH_SAFE (scheduler->in_state[waiting[i]], job, next) {
            if (now_ns >= due_ns(job) || check_job(job, now_ns, NULL) != GPUQ_OK)
                set_state(job, JOB_READY);
            else if (due_ns(job) < scheduler->next_deadline_ns)
                scheduler->next_deadline_ns = due_ns(job);
        }
    }
}

/* A job that is ending goes first, since that is quick and frees what it holds. */
static struct job *choose_job(const struct scheduler *scheduler, uint64_t now_ns)
{
    struct job *best = NULL, *job;
    DL_FOREACH (scheduler->in_state[JOB_READY], job) {
        if (job->status != GPUQ_OK || check_job(job, now_ns, NULL) != GPUQ_OK)
            return job;
        if (!best || shares_precedes(&job->share, &best->share))
            best = job;
    }
    return best;
}

/* A job that ends straight from the queue had no place to leave. */
static void admit_next_of_connection(const struct job *ended)
{
    const struct share *connection = ended->share.parent;
    if (!connection->queued ||
        connection->children - connection->queued > MAX_RUNNING_PER_CONNECTION)
        return;
    struct job *job;
    DL_FOREACH (ended->scheduler->in_state[JOB_QUEUED], job)
        if (job->share.parent == connection) {
            set_state(job, JOB_READY);
            return;
        }
}

static void finish(struct job *job)
{
    struct scheduler *scheduler = job->scheduler;
    set_state(job, JOB_NEW);
    if (job->share.parent) {
        admit_next_of_connection(job);
        shares_leave(&scheduler->shares, &job->share);
    }
    kernel_holds_release(job->kernels, job->is_cancelled);
    if (job->fiber && scheduler->spare_count < SPARE_FIBERS)
        scheduler->spare_fibers[scheduler->spare_count++] = job->fiber;
    else
        fiber_destroy(job->fiber);

    pthread_mutex_lock(&scheduler->lock);
    job->is_done = true;
    if (job->has_news)
        DL_DELETE2(scheduler->news, job, news_prev, news_next);
    pthread_mutex_unlock(&scheduler->lock);
    job->err.status = job->status;
    job->order.done(job->order.context, job->status, &job->err);
}

static void run_job(void *argument)
{
    struct job *job = argument;
    job->status = job->order.run(job, job->order.context, &job->err);
}

static gpuq_status start(struct job *job, uint64_t now_ns)
{
    struct scheduler *scheduler = job->scheduler;
    TRY(job->status);
    TRY(check_job(job, now_ns, &job->err));
    if (scheduler->spare_count)
        job->fiber = scheduler->spare_fibers[--scheduler->spare_count];
    else
        TRY(fiber_create(&job->fiber, &job->err));
    fiber_assign(job->fiber, run_job, job);
    job->reported_ns = now_ns;
    return GPUQ_OK;
}

static void give_turn(struct job *job, uint64_t now_ns)
{
    struct scheduler *scheduler = job->scheduler;
    if (!job->fiber && (job->status = start(job, now_ns)) != GPUQ_OK) {
        finish(job);
        return;
    }
    scheduler->turn_end_ns = now_ns + TURN_NS;
    bool returned = fiber_resume(job->fiber);
    shares_charge(&job->share, clock_now_ns() - now_ns);
    /* After a fault nobody is answered: a broken connection tells a client to ask again. */
    if (returned && !engine_has_failed(scheduler->engine))
        finish(job);
}

static void await_news(struct scheduler *scheduler, uint64_t now_ns, uint64_t until_ns)
{
    if (scheduler->engine->pool.head_has_own_cores && now_ns < scheduler->turn_end_ns + SPIN_NS)
        while (!scheduler->has_news && clock_now_ns() < now_ns + SPIN_NS)
            ;
    if (scheduler->has_news)
        return;
    struct timespec until = clock_timespec(until_ns);
    pthread_mutex_lock(&scheduler->lock);
    if (!scheduler->has_news)
        (void)pthread_cond_clockwait(&scheduler->news_came, &scheduler->lock, CLOCK_MONOTONIC,
                                     &until); /* waking early or on time comes to the same */
    pthread_mutex_unlock(&scheduler->lock);
}

bool scheduler_turn(struct scheduler *scheduler, uint64_t until_ns)
{
    bool is_stopping = scheduler->is_stopping; /* read first: no job is submitted after it */
    if (scheduler->has_news)
        read_news(scheduler);
    uint64_t now_ns = clock_now_ns();
    if (is_stopping || now_ns >= scheduler->next_deadline_ns)
        rouse_ending_jobs(scheduler, now_ns);

    struct job *job = choose_job(scheduler, now_ns);
    if (job)
        give_turn(job, now_ns);
    else if (is_stopping && !scheduler->in_state[JOB_OFFLOADED])
        return false;
    else if (is_stopping == scheduler->is_stopping) /* or read_news may have swallowed the stop */
        await_news(scheduler, now_ns,
                   until_ns < scheduler->next_deadline_ns ? until_ns : scheduler->next_deadline_ns);
    return true;
}

/* ---- The job's side ---- */

struct engine *job_engine(const struct job *job)
{
    return job->scheduler->engine;
}

struct kernel_hold **job_kernel_holds(struct job *job)
{
    return &job->kernels;
}

void job_charge_device(struct job *job, uint64_t ns)
{
    job->device_ns += ns;
}

const struct caller *job_caller(const struct job *job)
{
    return &job->order.caller;
}

gpuq_status job_pause(struct job *job, gpuq_error *err)
{
    uint64_t now_ns = clock_now_ns();
    if (now_ns >= job->scheduler->turn_end_ns) {
        fiber_yield(job->fiber);
        now_ns = clock_now_ns();
    }
    return check_job(job, now_ns, err);
}

gpuq_status job_wait(struct job *job, gpuq_error *err)
{
    TRY(check_job(job, clock_now_ns(), err));
    if (!job->was_woken) {
        set_state(job, JOB_ASLEEP);
        fiber_yield(job->fiber);
    }
    job->was_woken = false;
    return check_job(job, clock_now_ns(), err);
}

gpuq_status job_sleep(struct job *job, uint64_t ns, gpuq_error *err)
{
    gpuq_status status = GPUQ_OK;
    job->alarm_ns = clock_now_ns() + ns;
    while (status == GPUQ_OK && clock_now_ns() < job->alarm_ns)
        status = job_wait(job, err);
    job->alarm_ns = 0;
    return status;
}

uint64_t job_swap_deadline(struct job *job, uint64_t deadline_ns)
{
    uint64_t before_ns = job->order.deadline_ns;
    job->order.deadline_ns = deadline_ns;
    return before_ns;
}

struct offload {
    struct job *job;
    void (*work)(void *argument);
    void *argument;
    atomic_bool is_finished;
};

static void run_offload(void *argument)
{
    struct offload *offload = argument;
    struct job *job = offload->job;
    struct scheduler *scheduler = job->scheduler;
    offload->work(offload->argument);
    /* The job cannot end while the lock is held. */
    pthread_mutex_lock(&scheduler->lock);
    offload->is_finished = true;
    post_news(job);
    pthread_mutex_unlock(&scheduler->lock);
}

void job_offload(struct job *job, void (*work)(void *argument), void *argument)
{
    struct offload offload = {job, work, argument, false};
    struct blocking_task task = {.work = run_offload, .argument = &offload};
    blocking_pool_add(job->scheduler->disk_threads, &task);
    while (!offload.is_finished) {
        set_state(job, JOB_OFFLOADED);
        fiber_yield(job->fiber);
    }
}

void job_progress(struct job *job, const struct progress *progress)
{
    uint64_t now_ns = clock_now_ns();
    if (!job->order.on_progress || now_ns < job->reported_ns + PROGRESS_NS)
        return;
    job->reported_ns = now_ns;
    job->order.on_progress(job->order.context, progress);
}
