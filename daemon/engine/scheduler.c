#include "daemon/engine/scheduler_state.h"

#include "proto/common/clock.h"
#include "proto/flow.h"

#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

enum {
    IDLE_SPARE_FIBERS = 16,
    EARLY_STARTS = 16, /* of jobs that then wait for a worker, besides one for each worker */
    DISK_THREADS = 4,
};

#define SPIN_NS (500 * NS_PER_US)
#define STALL_CHECK_NS (10 * NS_PER_MS)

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
    gpuq_status status = leases_open(&scheduler->leases, &engine->pool, err);
    if (status == GPUQ_OK)
        status = blocking_pool_create(DISK_THREADS, &scheduler->disk_threads, err);
    if (status != GPUQ_OK) {
        scheduler_destroy(scheduler);
        return status;
    }
    *out = scheduler;
    return GPUQ_OK;
}

static void drop_spare_fibers(struct scheduler *scheduler, unsigned kept)
{
    while (scheduler->spare_count > kept)
        fiber_destroy(scheduler->spare_fibers[--scheduler->spare_count]);
}

void scheduler_destroy(struct scheduler *scheduler)
{
    if (!scheduler)
        return;
    blocking_pool_destroy(scheduler->disk_threads);
    drop_spare_fibers(scheduler, 0);
    leases_close(&scheduler->leases);
    free(scheduler);
}

/* ---- From any thread ---- */

void job_post_news(struct job *job)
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
    job_post_news(job);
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
    job->wanted_worker = job->home = NO_WORKER;

    pthread_mutex_lock(&scheduler->lock);
    bool accepted = !scheduler->is_stopping;
    if (accepted) {
        *out = job;
        job_post_news(job);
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

gpuq_status job_check(const struct job *job, uint64_t now_ns, gpuq_error *err)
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

void job_set_state(struct job *job, enum job_state state)
{
    struct scheduler *scheduler = job->scheduler;
    if (job->state != JOB_NEW) /* NOLINTNEXTLINE(*.NullDereference): it forgets the list's shape */
        DL_DELETE(scheduler->in_state[job->state], job);
    if (job->state == JOB_QUEUED)
        job->share.parent->queued--;
    if (state == JOB_QUEUED)
        job->share.parent->queued++;
    size_t more_ready = (size_t)(state == JOB_READY) - (job->state == JOB_READY);
    scheduler->ready_count += more_ready;
    scheduler->unstarted_count += job->fiber ? 0 : more_ready;
    scheduler->running_job_leads = false;
    job->state = state;
    if (state == JOB_NEW)
        return;
    if (job->has_report)
        DL_PREPEND(scheduler->in_state[state], job);
    else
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
    job_set_state(job, waits ? JOB_QUEUED : JOB_READY);
}

void scheduler_read_news(struct scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->lock);
    struct job *job;
    DL_FOREACH2 (scheduler->news, job, news_next) {
        job->has_news = false;
        job->was_woken = job->state != JOB_NEW;
        if (job->state == JOB_NEW)
            admit(job);
        else if (job->state != JOB_QUEUED || job->is_cancelled)
            job_set_state(job, JOB_READY);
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
            if (now_ns >= due_ns(job) || job_check(job, now_ns, NULL) != GPUQ_OK)
                job_set_state(job, JOB_READY);
            else if (due_ns(job) < scheduler->next_deadline_ns)
                scheduler->next_deadline_ns = due_ns(job);
        }
    }
}

static struct job *less_served(struct job *job, struct job *other)
{
    return !job || (other && shares_precedes(&other->share, &job->share)) ? other : job;
}

/* A job goes first to take its report, which frees a worker, and to learn that it is ending. One
 * that waits for the whole pool keeps those behind it from taking a worker. While enough jobs wait
 * for workers, a new one waits before it starts, as it would only hold a stack. */
struct job *scheduler_choose(struct scheduler *scheduler, uint64_t now_ns)
{
    struct job *for_host = NULL, *for_step = NULL, *for_pool = NULL, *job;
    bool has_backlog = scheduler->waiting_for_workers >= scheduler->leases.workers + EARLY_STARTS;
    scheduler->running_job_leads = false;
    if (has_backlog && scheduler->leases.held == scheduler->leases.workers &&
        scheduler->ready_count == scheduler->unstarted_count + scheduler->waiting_for_workers)
        return NULL;
    DL_FOREACH (scheduler->in_state[JOB_READY], job) {
        if (job->has_report || job->status != GPUQ_OK ||
            (!job->knows_its_end && job_check(job, now_ns, NULL) != GPUQ_OK))
            return job;
        unsigned wanted = !job->fiber && has_backlog ? ANY_WORKER : job->wanted_worker;
        if (wanted == NO_WORKER)
            for_host = less_served(for_host, job);
        else if (leases_are_free(&scheduler->leases, wanted))
            for_step = less_served(for_step, job);
        else if (wanted == POOL_ALL_WORKERS)
            for_pool = less_served(for_pool, job);
    }
    if (now_ns >= scheduler->ping_ns || less_served(for_pool, for_step) != for_step)
        return for_host;
    scheduler->running_job_leads = !for_pool;
    return less_served(for_step, for_host);
}

/* A turn that is cut up by waits for workers is billed as one. */
void job_bill(struct job *job, uint64_t ns, bool is_over)
{
    job->unbilled_ns += ns;
    if (!is_over && job->unbilled_ns < TURN_NS)
        return;
    shares_charge(&job->share, job->unbilled_ns);
    job->scheduler->running_job_leads = false;
    job->unbilled_ns = 0;
}

/* Says whether any came. */
static bool collect_reports(struct scheduler *scheduler, uint64_t now_ns)
{
    struct engine *engine = scheduler->engine;
    unsigned rank;
    bool has_come = comm_find_report(&engine->comm, &rank);
    if (has_come) {
        struct job *job = scheduler->leases.of_worker[rank - engine->pool.first_worker_rank].holder;
        job->has_report = true;
        job_set_state(job, JOB_READY);
        comm_note_work(&engine->comm, rank, scheduler->polled_ns);
    } else {
        scheduler->polled_ns = now_ns;
    }
    if (now_ns >= scheduler->stall_check_ns) {
        scheduler->stall_check_ns = now_ns + STALL_CHECK_NS;
        uint64_t clock_ns = scheduler->lease_clock_ns += STALL_CHECK_NS;
        comm_check_wait(&engine->comm, clock_ns - leases_oldest_ns(&scheduler->leases, clock_ns));
    }
    return has_come;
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
            job_set_state(job, JOB_READY);
            return;
        }
}

static void finish(struct job *job)
{
    struct scheduler *scheduler = job->scheduler;
    job_set_state(job, JOB_NEW);
    if (job->share.parent) {
        admit_next_of_connection(job);
        shares_leave(&scheduler->shares, &job->share);
    }
    if (job->home != NO_WORKER)
        leases_move_out(&scheduler->leases, job->home);
    kernel_holds_release(job, job->is_cancelled);
    if (job->fiber && scheduler->spare_count < BUSY_SPARE_FIBERS)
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
    TRY(job_check(job, now_ns, &job->err));
    if (scheduler->spare_count)
        job->fiber = scheduler->spare_fibers[--scheduler->spare_count];
    else
        TRY(fiber_create(&job->fiber, &job->err));
    scheduler->unstarted_count--;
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
    job_bill(job, clock_now_ns() - now_ns, returned || job->state == JOB_ASLEEP);
    /* After a fault nobody is answered: a broken connection tells a client to ask again. */
    if (returned && !engine_has_failed(scheduler->engine))
        finish(job);
}

static void sleep_for_news(struct scheduler *scheduler, uint64_t until_ns)
{
    struct timespec until = clock_timespec(until_ns);
    pthread_mutex_lock(&scheduler->lock);
    if (!scheduler->has_news)
        (void)pthread_cond_clockwait(&scheduler->news_came, &scheduler->lock, CLOCK_MONOTONIC,
                                     &until); /* waking early or on time comes to the same */
    pthread_mutex_unlock(&scheduler->lock);
}

static void await_news(struct scheduler *scheduler, uint64_t now_ns)
{
    if (scheduler->engine->pool.head_has_own_cores && now_ns < scheduler->turn_end_ns + SPIN_NS)
        while (!scheduler->has_news && clock_now_ns() < now_ns + SPIN_NS)
            ;
    if (now_ns > scheduler->turn_end_ns + NS_PER_S / 2)
        drop_spare_fibers(scheduler, IDLE_SPARE_FIBERS);
    if (!scheduler->has_news)
        sleep_for_news(scheduler, MIN(scheduler->ping_ns, scheduler->next_deadline_ns));
}

static void await_news_or_report(struct scheduler *scheduler)
{
    struct backoff *polling = &scheduler->polling;
    do {
        uint64_t nap_ns = backoff_pass(polling);
        if (nap_ns)
            sleep_for_news(scheduler, polling->last_ns + nap_ns);
    } while (!collect_reports(scheduler, polling->last_ns) && !scheduler->has_news &&
             polling->last_ns < scheduler->next_deadline_ns &&
             !engine_has_failed(scheduler->engine));
}

bool scheduler_turn(struct scheduler *scheduler, uint64_t ping_ns)
{
    bool is_stopping = scheduler->is_stopping; /* read first: no job is submitted after it */
    if (scheduler->has_news)
        scheduler_read_news(scheduler);
    uint64_t now_ns = clock_now_ns();
    if (is_stopping || now_ns >= scheduler->next_deadline_ns)
        rouse_ending_jobs(scheduler, now_ns);
    if (scheduler->leases.held && scheduler->ready_count)
        (void)collect_reports(scheduler, now_ns);

    scheduler->ping_ns = ping_ns;
    struct job *job = scheduler_choose(scheduler, now_ns);
    if (job)
        give_turn(job, now_ns);
    else if (scheduler->leases.held)
        await_news_or_report(scheduler);
    else if (is_stopping && !scheduler->in_state[JOB_OFFLOADED])
        return false;
    else if (is_stopping == scheduler->is_stopping) /* or reading the news swallowed the stop */
        await_news(scheduler, now_ns);
    return true;
}

bool scheduler_has_no_step(const struct scheduler *scheduler)
{
    return !scheduler->leases.held;
}
