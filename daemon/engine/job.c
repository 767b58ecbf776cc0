/* The calls that a job makes on its own fiber, and in which it gives way. */
#include "daemon/engine/scheduler_state.h"
#include "proto/common/clock.h"

#define PROGRESS_NS (100 * NS_PER_MS)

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
    gpuq_status status = job_check(job, now_ns, err);
    job->knows_its_end = status != GPUQ_OK;
    return status;
}

/* A newcomer is mostly small, so it need not wait out a long turn. */
static bool is_turn_over(const struct scheduler *scheduler, uint64_t now_ns)
{
    return now_ns >= scheduler->turn_end_ns - (scheduler->has_news ? TURN_NS - LEAST_TURN_NS : 0);
}

gpuq_status job_pause(struct job *job, gpuq_error *err)
{
    uint64_t now_ns = clock_now_ns();
    if (is_turn_over(job->scheduler, now_ns)) {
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
        scheduler_read_news(scheduler);
    job->wanted_worker = *worker;
    if (now_ns >= scheduler->turn_end_ns || !leases_are_free(&scheduler->leases, *worker) ||
        (!scheduler->running_job_leads && scheduler_choose(scheduler, now_ns) != job)) {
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
        job_set_state(job, JOB_OFFLOADED);
        fiber_yield(job->fiber);
    }
    job->has_report = false;
    leases_return(&scheduler->leases, worker);
    job_bill(job, (clock_now_ns() - start_ns) / scheduler->leases.workers, false);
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
        job_set_state(job, JOB_ASLEEP);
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

uint64_t job_deadline(const struct job *job)
{
    return job->order.deadline_ns;
}

uint64_t job_swap_deadline(struct job *job, uint64_t deadline_ns)
{
    uint64_t before_ns = job->order.deadline_ns;
    job->order.deadline_ns = deadline_ns;
    job->knows_its_end = false;
    return before_ns;
}

void job_begin_slice(struct job *job, uint64_t end_ns)
{
    job->slice_end_ns = end_ns;
    job->was_preempted = false;
}

gpuq_status job_check_slice(struct job *job, gpuq_error *err)
{
    if (!job->slice_end_ns || clock_now_ns() < job->slice_end_ns)
        return GPUQ_OK;
    job->was_preempted = true;
    return error_set(err, GPUQ_ERR_TIMEOUT, "the time slice is over");
}

bool job_was_preempted(const struct job *job)
{
    return job->was_preempted;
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
    job_post_news(job);
    pthread_mutex_unlock(&scheduler->lock);
}

void job_offload(struct job *job, void (*work)(void *argument), void *argument)
{
    struct offload offload = {job, work, argument, false};
    struct blocking_task task = {.work = run_offload, .argument = &offload};
    blocking_pool_add(job->scheduler->disk_threads, &task);
    while (!offload.is_finished) {
        job_set_state(job, JOB_OFFLOADED);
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
