#include "daemon/engine/scheduler.h"

#include "daemon/engine/blocking_pool.h"
#include "daemon/engine/fiber.h"
#include "daemon/engine/leases.h"
#include "daemon/engine/shares.h"
#include "proto/common/clock.h"
#include "proto/flow.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

enum {
    BUSY_SPARE_FIBERS = 256, /* small jobs that wait for a worker hold one each */
    IDLE_SPARE_FIBERS = 16,
    EARLY_STARTS = 16, /* of jobs that then wait for a worker, besides one for each worker */
    DISK_THREADS = 4,
};

#define TURN_NS NS_PER_MS
#define PROGRESS_NS (100 * NS_PER_MS)
#define SPIN_NS (500 * NS_PER_US)
#define STALL_CHECK_NS (10 * NS_PER_MS)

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
    bool was_woken, has_report, knows_its_end;
    uint64_t unbilled_ns;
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
    job->wanted_worker = job->home = NO_WORKER;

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

static struct job *less_served(struct job *job, struct job *other)
{
    return !job || (other && shares_precedes(&other->share, &job->share)) ? other : job;
}

/* A job goes first to take its report, which frees a worker, and to learn that it is ending. One
 * that waits for the whole pool keeps those behind it from taking a worker. While enough jobs wait
 * for workers, a new one waits before it starts, as it would only hold a stack. */
static struct job *choose_job(struct scheduler *scheduler, uint64_t now_ns)
{
    struct job *for_host = NULL, *for_step = NULL, *for_pool = NULL, *job;
    bool has_backlog = scheduler->waiting_for_workers >= scheduler->leases.workers + EARLY_STARTS;
    scheduler->running_job_leads = false;
    if (has_backlog && scheduler->leases.held == scheduler->leases.workers &&
        scheduler->ready_count == scheduler->unstarted_count + scheduler->waiting_for_workers)
        return NULL;
    DL_FOREACH (scheduler->in_state[JOB_READY], job) {
        if (job->has_report || job->status != GPUQ_OK ||
            (!job->knows_its_end && check_job(job, now_ns, NULL) != GPUQ_OK))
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
static void bill(struct job *job, uint64_t ns, bool is_over)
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
        set_state(job, JOB_READY);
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
    if (job->home != NO_WORKER)
        leases_move_out(&scheduler->leases, job->home);
    kernel_holds_release(job->kernels, job->is_cancelled);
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
    TRY(check_job(job, now_ns, &job->err));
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
    bill(job, clock_now_ns() - now_ns, returned || job->state == JOB_ASLEEP);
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
        read_news(scheduler);
    uint64_t now_ns = clock_now_ns();
    if (is_stopping || now_ns >= scheduler->next_deadline_ns)
        rouse_ending_jobs(scheduler, now_ns);
    if (scheduler->leases.held && scheduler->ready_count)
        (void)collect_reports(scheduler, now_ns);

    scheduler->ping_ns = ping_ns;
    struct job *job = choose_job(scheduler, now_ns);
    if (job)
        give_turn(job, now_ns);
    else if (scheduler->leases.held)
        await_news_or_report(scheduler);
    else if (is_stopping && !scheduler->in_state[JOB_OFFLOADED])
        return false;
    else if (is_stopping == scheduler->is_stopping) /* or read_news may have swallowed the stop */
        await_news(scheduler, now_ns);
    return true;
}

bool scheduler_has_no_step(const struct scheduler *scheduler)
{
    return !scheduler->leases.held;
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

static gpuq_status tell_if_ending(struct job *job, uint64_t now_ns, gpuq_error *err)
{
    gpuq_status status = check_job(job, now_ns, err);
    job->knows_its_end = status != GPUQ_OK;
    return status;
}

gpuq_status job_pause(struct job *job, gpuq_error *err)
{
    uint64_t now_ns = clock_now_ns();
    if (now_ns >= job->scheduler->turn_end_ns) {
        fiber_yield(job->fiber);
        now_ns = clock_now_ns();
    }
    return tell_if_ending(job, now_ns, err);
}

gpuq_status job_await_worker(struct job *job, unsigned *worker, gpuq_error *err)
{
    struct scheduler *scheduler = job->scheduler;
    uint64_t now_ns = clock_now_ns();
    TRY(tell_if_ending(job, now_ns, err));
    if (scheduler->has_news)
        read_news(scheduler);
    job->wanted_worker = *worker;
    if (now_ns >= scheduler->turn_end_ns || !leases_are_free(&scheduler->leases, *worker) ||
        (!scheduler->running_job_leads && choose_job(scheduler, now_ns) != job)) {
        scheduler->waiting_for_workers++;
        fiber_yield(job->fiber);
        scheduler->waiting_for_workers--;
        now_ns = clock_now_ns();
    }
    job->wanted_worker = NO_WORKER;
    TRY(tell_if_ending(job, now_ns, err));
    if (*worker == ANY_WORKER)
        *worker = leases_choose_free(&scheduler->leases);
    return GPUQ_OK;
}

void job_await_report(struct job *job, unsigned worker)
{
    struct scheduler *scheduler = job->scheduler;
    uint64_t start_ns = clock_now_ns();
    if (!scheduler->leases.held)
        scheduler->polled_ns = start_ns;
    leases_grant(&scheduler->leases, worker, job, scheduler->lease_clock_ns);
    scheduler->polling = comm_step_backoff(&scheduler->engine->comm);
    while (!job->has_report) {
        set_state(job, JOB_OFFLOADED);
        fiber_yield(job->fiber);
    }
    job->has_report = false;
    leases_return(&scheduler->leases, worker);
    bill(job, (clock_now_ns() - start_ns) / scheduler->leases.workers, false);
}

bool job_finds_pool_busy(const struct job *job)
{
    const struct scheduler *scheduler = job->scheduler;
    const struct leases *leases = &scheduler->leases;
    return !leases->is_mixed && scheduler->ready_count + leases->held >= leases->workers;
}

unsigned pool_home(struct job *job)
{
    if (job->home == NO_WORKER)
        job->home = leases_move_in(&job->scheduler->leases);
    return job->home;
}

gpuq_status job_wait(struct job *job, gpuq_error *err)
{
    TRY(tell_if_ending(job, clock_now_ns(), err));
    if (!job->was_woken) {
        set_state(job, JOB_ASLEEP);
        fiber_yield(job->fiber);
    }
    job->was_woken = false;
    return tell_if_ending(job, clock_now_ns(), err);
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
    job->knows_its_end = false;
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
