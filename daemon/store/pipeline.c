#include "daemon/store/pipeline.h"

#include "daemon/engine/head_memory.h"
#include "proto/common/file_io.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum {
    PIPELINES_PER_GROUP = 8,
    PIPELINES_PER_FILE = 2,
    RING_PIECES = MAX_STAGES + 1,
};

#define LEAST_SLEEP_NS (100 * NS_PER_US)
#define MOST_SLEEP_NS (50 * NS_PER_MS)
#define CREDIT_PER_FILE_NS (200 * NS_PER_US)

struct stage {
    struct pipeline *pipeline;
    uint64_t done;
    uint64_t busy_since_ns; /* 0 between pieces */
};

struct pipeline {
    struct pipeline_order order;
    char *ring;
    struct pipeline *prev, *next;

    pthread_cond_t changed;
    struct stage stages[MAX_STAGES];
    unsigned threads;
    struct job *job; /* woken by news, while it waits for some */
    bool is_ended;
    gpuq_error failure;
    char file[PATH_MAX];
    char user[];
};

/* These outlive the store, as threads may. The lock covers all that changes in any pipeline. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t one_went = PTHREAD_COND_INITIALIZER;
static struct pipeline *pipelines;

/* Returns whether there is time left. */
static bool wait_until(pthread_cond_t *condition, uint64_t until_ns)
{
    struct timespec until = clock_timespec(until_ns);
    return pthread_cond_clockwait(condition, &lock, CLOCK_MONOTONIC, &until) == 0;
}

static bool is_stuck(const struct pipeline *p)
{
    uint64_t now_ns = clock_now_ns();
    for (unsigned s = 0; s < MAX_STAGES; s++)
        if (p->stages[s].busy_since_ns && now_ns - p->stages[s].busy_since_ns >= STUCK_NS)
            return true;
    return false;
}

static bool is_in_group(const struct pipeline *p, const struct pipeline_kind *kind,
                        const char *user)
{
    return strcmp(p->order.kind->name, kind->name) == 0 && strcmp(p->user, user) == 0;
}

enum pipeline_room pipeline_room(const struct pipeline_order *order)
{
    unsigned count = 0, stuck = 0, on_file = 0;
    pthread_mutex_lock(&lock);
    for (const struct pipeline *p = pipelines; p; p = p->next)
        if (is_in_group(p, order->kind, order->user)) {
            count++;
            stuck += p->is_ended && is_stuck(p);
            on_file += order->file && strcmp(p->file, order->file) == 0;
        }
    pthread_mutex_unlock(&lock);
    if (stuck == PIPELINES_PER_GROUP)
        return ROOM_STUCK;
    return count < PIPELINES_PER_GROUP && on_file < PIPELINES_PER_FILE ? ROOM_FREE : ROOM_TAKEN;
}

/* ---- Under the lock ---- */

static uint64_t pieces_done(const struct pipeline *p)
{
    return p->stages[p->order.kind->stage_count - 1].done;
}

static bool has_piece(const struct pipeline *p, unsigned s)
{
    uint64_t index = p->stages[s].done;
    if (index == p->order.pieces || p->failure.status != GPUQ_OK)
        return false;
    return index < (s > 0 ? p->stages[s - 1].done : pieces_done(p) + RING_PIECES);
}

static struct file_piece next_piece(struct pipeline *p, unsigned s)
{
    uint64_t index = p->stages[s].done;
    return (struct file_piece){p, p->order.state, index, index + 1 == p->order.pieces,
                               p->ring ? p->ring + index % RING_PIECES * p->order.piece_bytes
                                       : NULL};
}

/* stage_count if it has none. */
static unsigned owners_stage(const struct pipeline *p)
{
    unsigned s = 0;
    while (s < p->order.kind->stage_count && p->order.kind->stages[s])
        s++;
    return s;
}

static bool owner_has_piece(const struct pipeline *p)
{
    return owners_stage(p) < p->order.kind->stage_count && has_piece(p, owners_stage(p));
}

static bool has_news(const struct pipeline *p)
{
    return p->failure.status != GPUQ_OK || pieces_done(p) == p->order.pieces || owner_has_piece(p);
}

static void run_piece(struct pipeline *p, unsigned s)
{
    struct file_piece piece = next_piece(p, s);
    p->stages[s].busy_since_ns = clock_now_ns();
    pthread_mutex_unlock(&lock);
    gpuq_error err;
    gpuq_status status = p->order.kind->stages[s](&piece, &err);
    pthread_mutex_lock(&lock);
    p->stages[s].busy_since_ns = 0;
    if (status == GPUQ_OK)
        p->stages[s].done++;
    else if (p->failure.status == GPUQ_OK)
        error_describe(&p->failure, status, 0, "%s", err.message);
    pthread_cond_broadcast(&p->changed);
    if (p->job && has_news(p))
        job_wake(p->job);
}

/* ---- A pipeline's life ---- */

static void destroy(struct pipeline *p)
{
    p->order.kind->release(p->order.state);
    pthread_mutex_lock(&lock);
    DL_DELETE(pipelines, p);
    free(p->ring);
    free(p);
    pthread_cond_broadcast(&one_went);
    pthread_mutex_unlock(&lock);
}

/* Threads stay until the end, so that the last of them does the releasing and not the owner. */
static void *run_stage(void *argument)
{
    struct stage *stage = argument;
    struct pipeline *p = stage->pipeline;
    unsigned s = (unsigned)(stage - p->stages);
    (void)pthread_setname_np(pthread_self(), "gpuqd-file");
    pthread_mutex_lock(&lock);
    while (!p->is_ended) {
        if (has_piece(p, s))
            run_piece(p, s);
        else
            pthread_cond_wait(&p->changed, &lock);
    }
    bool is_last = --p->threads == 0;
    if (is_last)
        stage->busy_since_ns = clock_now_ns();
    pthread_mutex_unlock(&lock);
    if (is_last)
        destroy(p);
    return NULL;
}

static int start_threads(struct pipeline *p)
{
    int failure = 0;
    pthread_mutex_lock(&lock);
    DL_APPEND(pipelines, p);
    for (unsigned s = 0; s < p->order.kind->stage_count && !failure; s++) {
        p->stages[s].pipeline = p;
        pthread_t thread;
        if (p->order.kind->stages[s] &&
            !(failure = pthread_create(&thread, NULL, run_stage, &p->stages[s]))) {
            (void)pthread_detach(thread);
            p->threads++;
        }
    }
    pthread_mutex_unlock(&lock);
    return failure;
}

static size_t ring_bytes_of(const struct pipeline_order *order)
{
    return smaller(order->pieces, RING_PIECES) * order->piece_bytes;
}

gpuq_status pipeline_start(const struct pipeline_order *order, struct pipeline **out,
                           gpuq_error *err)
{
    size_t user_size = strlen(order->user) + 1;
    size_t ring_bytes = ring_bytes_of(order);
    struct pipeline *p = calloc(1, sizeof *p + user_size);
    char *ring = ring_bytes ? malloc(ring_bytes) : NULL;
    if (!order->state || !p || (ring_bytes && !ring)) {
        if (order->state)
            order->kind->release(order->state);
        free(ring);
        free(p);
        return error_no_memory(err, "work on a file");
    }
    p->order = *order;
    p->ring = ring;
    p->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    memcpy(p->user, order->user, user_size);
    (void)snprintf(p->file, sizeof p->file, "%s", order->file ? order->file : "");
    int failure = start_threads(p);
    if (failure) {
        pipeline_end(p);
        return error_errno(err, GPUQ_ERR_NOMEM, failure, "cannot start a thread");
    }
    *out = p;
    return GPUQ_OK;
}

void pipeline_end(struct pipeline *p)
{
    if (!p)
        return;
    pthread_mutex_lock(&lock);
    p->is_ended = true;
    bool never_ran = p->threads == 0;
    pthread_cond_broadcast(&p->changed);
    pthread_mutex_unlock(&lock);
    if (never_ran)
        destroy(p);
}

void pipelines_settle(void)
{
    uint64_t until_ns = clock_now_ns() + STUCK_NS;
    pthread_mutex_lock(&lock);
    for (const struct pipeline *p = pipelines; p;) {
        if (!p->is_ended || is_stuck(p))
            p = p->next;
        else
            p = wait_until(&one_went, until_ns) ? pipelines : NULL;
    }
    pthread_mutex_unlock(&lock);
}

/* ---- The owner's side ---- */

gpuq_status pipeline_poll(struct pipeline *p, uint64_t wait_ns, struct pipeline_news *news,
                          gpuq_error *err)
{
    uint64_t until_ns = clock_now_ns() + wait_ns;
    pthread_mutex_lock(&lock);
    while (wait_ns && !has_news(p) && wait_until(&p->changed, until_ns))
        ;
    *news = (struct pipeline_news){.done = pieces_done(p),
                                   .is_finished = pieces_done(p) == p->order.pieces,
                                   .is_stuck = is_stuck(p),
                                   .has_piece = owner_has_piece(p)};
    if (news->has_piece)
        news->piece = next_piece(p, owners_stage(p));
    gpuq_status status = p->failure.status;
    if (status != GPUQ_OK)
        error_describe(err, status, 0, "%s", p->failure.message);
    pthread_mutex_unlock(&lock);
    return status;
}

void pipeline_pass(struct pipeline *p)
{
    pthread_mutex_lock(&lock);
    p->stages[owners_stage(p)].done++;
    pthread_cond_broadcast(&p->changed);
    pthread_mutex_unlock(&lock);
}

/* ---- For stages ---- */

bool piece_claim_file(const struct file_piece *piece, const char *file)
{
    struct pipeline *own = piece->pipeline;
    bool is_free = true;
    pthread_mutex_lock(&lock);
    for (const struct pipeline *p = pipelines; p && is_free; p = p->next)
        is_free = !is_in_group(p, own->order.kind, own->user) || strcmp(p->file, file) != 0 ||
                  !is_stuck(p);
    (void)snprintf(own->file, sizeof own->file, "%s", file);
    pthread_mutex_unlock(&lock);
    return is_free;
}

bool piece_sleep(const struct file_piece *piece, uint64_t ns)
{
    struct pipeline *p = piece->pipeline;
    uint64_t until_ns = clock_now_ns() + ns;
    pthread_mutex_lock(&lock);
    while (!p->is_ended && wait_until(&p->changed, until_ns))
        ;
    bool is_wanted = !p->is_ended;
    pthread_mutex_unlock(&lock);
    return is_wanted;
}

gpuq_status piece_open_file(const struct file_piece *piece, int directory, const char *file,
                            int *fd, gpuq_error *err)
{
    while ((*fd = openat(directory, file, O_RDONLY | O_NONBLOCK | O_CLOEXEC)) < 0) {
        int reason = errno;
        if (reason != EWOULDBLOCK || !piece_sleep(piece, MOST_SLEEP_NS))
            return error_errno(err, GPUQ_ERR_IO, reason, "cannot open");
    }
    return GPUQ_OK;
}

/* ---- For jobs ---- */

gpuq_status polling_sleep(struct job *job, struct polling *polling, gpuq_error *err)
{
    uint64_t ns = smaller(LEAST_SLEEP_NS + polling->idle_ns / 4, MOST_SLEEP_NS);
    polling->idle_ns += ns;
    polling->budget_ns -= (int64_t)ns;
    return job_sleep(job, ns, err);
}

void polling_credit(struct polling *polling, uint64_t files)
{
    polling->idle_ns = 0;
    polling->budget_ns += (int64_t)(files * CREDIT_PER_FILE_NS);
}

static gpuq_status await_room(struct job *job, const struct pipeline_order *order, gpuq_error *err)
{
    TRY(head_memory_take(job, ring_bytes_of(order), err));
    for (struct polling polling = {0};;) {
        enum pipeline_room room = pipeline_room(order);
        if (room == ROOM_FREE)
            return GPUQ_OK;
        if (room == ROOM_STUCK)
            return error_set(err, GPUQ_ERR_BUSY, "the daemon's disk does not answer");
        TRY(polling_sleep(job, &polling, err));
    }
}

gpuq_status pipeline_open(struct job *job, const struct pipeline_order *order,
                          struct pipeline **out, gpuq_error *err)
{
    gpuq_status status = await_room(job, order, err);
    if (status == GPUQ_OK)
        return pipeline_start(order, out, err);
    if (order->state)
        order->kind->release(order->state);
    return status;
}

static void set_job(struct pipeline *p, struct job *job)
{
    pthread_mutex_lock(&lock);
    p->job = job;
    pthread_mutex_unlock(&lock);
}

gpuq_status pipeline_await(struct job *job, struct pipeline *p, struct pipeline_news *news,
                           gpuq_error *err)
{
    set_job(p, job);
    gpuq_status status;
    while ((status = pipeline_poll(p, 0, news, err)) == GPUQ_OK && !news->has_piece &&
           !news->is_finished && (status = job_wait(job, err)) == GPUQ_OK)
        ;
    set_job(p, NULL);
    return status;
}

gpuq_status pipeline_follow(struct job *job, struct pipeline *pipeline, struct polling *polling,
                            struct pipeline_news *news, gpuq_error *err)
{
    polling->idle_ns = 0;
    for (uint64_t done = 0;; done = news->done) {
        TRY(pipeline_poll(pipeline, 0, news, err));
        if (news->done > done)
            polling_credit(polling, news->done - done);
        if (news->is_finished || news->is_stuck || polling->budget_ns <= 0)
            return GPUQ_OK;
        TRY(polling_sleep(job, polling, err));
    }
}
