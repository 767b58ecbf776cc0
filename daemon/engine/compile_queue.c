/* A few compiles run at once. Beyond those, a user who has none may start one, and so may one more
 * of a user's connections: a small formula does not wait for the end of somebody's large ones. */
#include "daemon/engine/compile_queue.h"

#include "daemon/backend/host.h"
#include "daemon/engine/scheduler.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum {
    MAX_USUAL_COMPILES = 8,
    MAX_COMPILES = 24
};

struct compile_queue {
    struct jit *jit;
    struct blocking_pool *threads;
    unsigned usual_compiles;
    pthread_mutex_t lock;
    struct compile *waiting, *running;
};

gpuq_status compile_queue_create(struct engine *engine, struct compile_queue **out, gpuq_error *err)
{
    struct compile_queue *queue = malloc(sizeof *queue);
    if (!queue)
        return error_no_memory(err, "the queue of compiles");
    unsigned usual = 2 + host_cores() / 4;
    *queue = (struct compile_queue){.jit = engine->jit,
                                    .usual_compiles =
                                        usual < MAX_USUAL_COMPILES ? usual : MAX_USUAL_COMPILES,
                                    .lock = PTHREAD_MUTEX_INITIALIZER};
    gpuq_status status = blocking_pool_create(MAX_COMPILES, &queue->threads, err);
    if (status != GPUQ_OK) {
        compile_queue_destroy(queue);
        return status;
    }
    *out = queue;
    return GPUQ_OK;
}

void compile_queue_destroy(struct compile_queue *queue)
{
    if (!queue)
        return;
    pthread_mutex_lock(&queue->lock);
    struct compile *compile;
    DL_FOREACH (queue->running, compile)
        compile->is_abandoned = true;
    pthread_mutex_unlock(&queue->lock);
    blocking_pool_destroy(queue->threads);
    free(queue);
}

const struct target_list *compile_queue_targets(const struct compile_queue *queue)
{
    return jit_targets(queue->jit);
}

void compile_free_images(struct compile *compile)
{
    for (unsigned i = 0; i < MAX_TARGETS; i++)
        text_free(&compile->images[i]);
}

/* ---- Turns, under the lock ---- */

struct load {
    unsigned all, user, connection;
};

static struct load load_of(const struct compile_queue *queue, const struct caller *caller)
{
    struct load load = {0};
    const struct compile *compile;
    DL_FOREACH (queue->running, compile) {
        load.all++;
        load.user +=
            strncmp(compile->sponsor.user, caller->user, sizeof compile->sponsor.user - 1) == 0;
        load.connection += compile->sponsor.connection == caller->connection;
    }
    return load;
}

/* That of the user, and then of the connection, with the fewest running; or NULL. */
static struct compile *next_compile(const struct compile_queue *queue,
                                    const struct caller **sponsor)
{
    struct compile *best = NULL, *compile;
    struct load least = {0};
    const struct claim *claim;
    DL_FOREACH (queue->waiting, compile)
        DL_FOREACH (compile->claims, claim) {
            struct load load = load_of(queue, job_caller(claim->job));
            bool may_start =
                load.all < queue->usual_compiles ||
                (load.all < MAX_COMPILES && !load.connection && load.user <= queue->usual_compiles);
            if (may_start && (!best || load.user < least.user ||
                              (load.user == least.user && load.connection < least.connection))) {
                best = compile;
                least = load;
                *sponsor = job_caller(claim->job);
            }
        }
    return best;
}

static void run_compile(void *argument);

static void start_compiles(struct compile_queue *queue)
{
    struct compile *compile;
    for (const struct caller *sponsor; (compile = next_compile(queue, &sponsor));) {
        (void)snprintf(compile->sponsor.user, sizeof compile->sponsor.user, "%s", sponsor->user);
        compile->sponsor.connection = sponsor->connection;
        compile->is_abandoned = false;
        compile->state = COMPILE_RUNNING;
        DL_DELETE(queue->waiting, compile);
        DL_APPEND(queue->running, compile);
        compile->task = (struct blocking_task){.work = run_compile, .argument = compile};
        blocking_pool_add(queue->threads, &compile->task);
    }
    /* One outlives a deadline, for the sake of the next try, only while it is in no one's way. */
    DL_FOREACH (queue->running, compile)
        if (queue->waiting && !compile->claims)
            compile->is_abandoned = true;
}

/* ---- On a compiling thread ---- */

static gpuq_status build_images(const struct compile_queue *queue, struct compile *compile,
                                gpuq_error *err)
{
    compile_free_images(compile);
    compile->request.abandoned = &compile->is_abandoned;
    const struct target_list *targets = jit_targets(queue->jit);
    for (unsigned i = 0; i < targets->count; i++) {
        compile->request.target = targets->items[i];
        TRY(jit_build(queue->jit, &compile->request, &compile->images[i], err));
        if (compile->images[i].size > COMMAND_MAX_BYTES - sizeof(struct command))
            return error_set(err, GPUQ_ERR_LIMIT, "the compiled formula is too large");
    }
    return GPUQ_OK;
}

static void run_compile(void *argument)
{
    struct compile *compile = argument;
    struct compile_queue *queue = compile->queue;
    compile->failure.status = build_images(queue, compile, &compile->failure);

    pthread_mutex_lock(&queue->lock);
    DL_DELETE(queue->running, compile);
    if (compile->failure.status != GPUQ_OK && compile->is_abandoned && compile->claims) {
        compile->state = COMPILE_WAITING; /* a job has asked for it since */
        DL_PREPEND(queue->waiting, compile);
    } else {
        compile->state = COMPILE_AT_REST;
        struct claim *claim;
        DL_FOREACH (compile->claims, claim)
            job_wake(claim->job);
    }
    start_compiles(queue);
    pthread_mutex_unlock(&queue->lock);
}

/* ---- Claims ---- */

void compile_queue_claim(struct compile_queue *queue, struct compile *compile, struct claim *claim,
                         bool needs_images)
{
    pthread_mutex_lock(&queue->lock);
    if (needs_images && compile->state == COMPILE_AT_REST && !compile->claims &&
        (compile->failure.status != GPUQ_OK || !compile->images[0].size)) {
        compile->queue = queue;
        compile->state = COMPILE_WAITING;
        DL_APPEND(queue->waiting, compile);
    }
    DL_APPEND(compile->claims, claim);
    if (compile->state == COMPILE_WAITING)
        start_compiles(queue);
    pthread_mutex_unlock(&queue->lock);
}

void compile_release(struct compile *compile, struct claim *claim, bool was_cancelled)
{
    struct compile_queue *queue = compile->queue;
    pthread_mutex_lock(&queue->lock);
    DL_DELETE(compile->claims, claim);
    if (!compile->claims && compile->state == COMPILE_WAITING) {
        DL_DELETE(queue->waiting, compile);
        compile->state = COMPILE_AT_REST;
    } else if (!compile->claims && compile->state == COMPILE_RUNNING &&
               (was_cancelled || queue->waiting)) {
        compile->is_abandoned = true;
    }
    pthread_mutex_unlock(&queue->lock);
}

bool compile_is_at_rest(struct compile *compile)
{
    if (!compile->queue)
        return true;
    pthread_mutex_lock(&compile->queue->lock);
    bool is_at_rest = compile->state == COMPILE_AT_REST;
    pthread_mutex_unlock(&compile->queue->lock);
    return is_at_rest;
}
