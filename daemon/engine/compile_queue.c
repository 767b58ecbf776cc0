/* A few compiles run at once. Beyond those, a user who has none may start one, and so may one more
 * of a user's connections: a small formula does not wait for the end of somebody's large ones.
 * Compiles that no job has a claim on take the room that is left. */
#include "daemon/engine/compile_queue.h"

#include "daemon/backend/host.h"
#include "daemon/engine/scheduler.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>
#include <utlist.h>

enum {
    MAX_USUAL_COMPILES = 8,
    MAX_COMPILES = 24,
    MAX_DEFERRED = 128,
    MAX_DEFERRED_OF_USER = 32,
    LOW_PRIORITY = 5, /* nice: beside a busy worker, a quarter of a core */
};

struct compile_queue {
    struct jit *jit;
    const struct target_list *targets;
    struct blocking_pool *threads, *low_threads; /* no thread can raise its priority again */
    int low_priority;
    unsigned usual_compiles;
    pthread_mutex_t lock;
    struct compile *deferred, *waiting, *running;
};

gpuq_status compile_queue_create(struct engine *engine, struct compile_queue **out, gpuq_error *err)
{
    struct compile_queue *queue = malloc(sizeof *queue);
    if (!queue)
        return error_no_memory(err, "the queue of compiles");
    unsigned usual = 2 + host_cores() / 4;
    *queue = (struct compile_queue){.jit = engine->jit,
                                    .targets = &engine->targets,
                                    .low_priority = getpriority(PRIO_PROCESS, 0) + LOW_PRIORITY,
                                    .usual_compiles =
                                        usual < MAX_USUAL_COMPILES ? usual : MAX_USUAL_COMPILES,
                                    .lock = PTHREAD_MUTEX_INITIALIZER};
    gpuq_status status = blocking_pool_create(MAX_COMPILES, &queue->threads, err);
    if (status == GPUQ_OK)
        status = blocking_pool_create(queue->usual_compiles, &queue->low_threads, err);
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
    queue->deferred = NULL;
    struct compile *compile;
    DL_FOREACH (queue->running, compile)
        compile->is_abandoned = true;
    pthread_mutex_unlock(&queue->lock);
    blocking_pool_destroy(queue->threads);
    blocking_pool_destroy(queue->low_threads);
    free(queue);
}

unsigned compile_queue_length(struct compile_queue *queue)
{
    unsigned length = 0;
    pthread_mutex_lock(&queue->lock);
    const struct compile *lists[] = {queue->deferred, queue->waiting, queue->running}, *compile;
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        DL_FOREACH (lists[i], compile)
            length++;
    pthread_mutex_unlock(&queue->lock);
    return length;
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

static struct load load_of(const struct compile *list, const char *user, uint64_t connection)
{
    struct load load = {0};
    const struct compile *compile;
    DL_FOREACH (list, compile) {
        load.all++;
        load.user += strncmp(compile->sponsor.user, user, sizeof compile->sponsor.user - 1) == 0;
        load.connection += compile->sponsor.connection == connection;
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
            const struct caller *caller = job_caller(claim->job);
            struct load load = load_of(queue->running, caller->user, caller->connection);
            bool may_start =
                load.all < queue->usual_compiles ||
                (load.all < MAX_COMPILES && !load.connection && load.user <= queue->usual_compiles);
            if (may_start && (!best || load.user < least.user ||
                              (load.user == least.user && load.connection < least.connection))) {
                best = compile;
                least = load;
                *sponsor = caller;
            }
        }
    return best;
}

/* The oldest of a user who has none running; or else, while half the room is free, the oldest. */
static struct compile *next_deferred(const struct compile_queue *queue)
{
    unsigned running = load_of(queue->running, "", 0).all;
    if (queue->waiting || running >= queue->usual_compiles)
        return NULL;
    struct compile *compile;
    DL_FOREACH (queue->deferred, compile)
        if (!load_of(queue->running, compile->sponsor.user, 0).user)
            return compile;
    return running < queue->usual_compiles / 2 ? queue->deferred : NULL;
}

static void set_sponsor(struct compile *compile, const struct caller *sponsor)
{
    (void)snprintf(compile->sponsor.user, sizeof compile->sponsor.user, "%s", sponsor->user);
    compile->sponsor.connection = sponsor->connection;
}

static void run_compile(void *argument);

static void start(struct compile_queue *queue, struct compile *compile)
{
    compile->is_deferred = compile->state == COMPILE_DEFERRED;
    compile->is_abandoned = false;
    compile->state = COMPILE_RUNNING;
    DL_APPEND(queue->running, compile);
    compile->task = (struct blocking_task){.work = run_compile, .argument = compile};
    blocking_pool_add(compile->is_deferred ? queue->low_threads : queue->threads, &compile->task);
}

static void start_compiles(struct compile_queue *queue)
{
    struct compile *compile;
    for (const struct caller *sponsor; (compile = next_compile(queue, &sponsor));) {
        set_sponsor(compile, sponsor);
        DL_DELETE(queue->waiting, compile);
        start(queue, compile);
    }
    while ((compile = next_deferred(queue))) {
        DL_DELETE(queue->deferred, compile);
        start(queue, compile);
    }
    /* One outlives its jobs, for the sake of the next, only while it is in no one's way. */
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
    const struct target_list *targets = queue->targets;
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
    if (compile->is_deferred) /* failing that, it is only in the way */
        (void)setpriority(PRIO_PROCESS, (id_t)gettid(), queue->low_priority);
    compile->failure.status = build_images(queue, compile, &compile->failure);

    pthread_mutex_lock(&queue->lock);
    DL_DELETE(queue->running, compile);
    bool was_cut_short = compile->failure.status != GPUQ_OK && compile->is_abandoned;
    if (was_cut_short) {
        compile->failure.status = GPUQ_OK;
        compile_free_images(compile);
    }
    struct claim *claims = compile->claims, *claim;
    if (was_cut_short && claims) {
        compile->state = COMPILE_WAITING; /* a job has asked for it since */
        DL_PREPEND(queue->waiting, compile);
    } else {
        compile->state = COMPILE_AT_REST; /* from here on it may be freed, unless it has claims */
        DL_FOREACH (claims, claim)
            job_wake(claim->job);
    }
    start_compiles(queue);
    pthread_mutex_unlock(&queue->lock);
}

/* ---- Claims ---- */

void compile_queue_claim(struct compile_queue *queue, struct compile *compile, struct claim *claim)
{
    pthread_mutex_lock(&queue->lock);
    enum compile_progress progress = compile_outcome(compile);
    bool was_deferred = compile->state == COMPILE_DEFERRED;
    if (was_deferred)
        DL_DELETE(queue->deferred, compile);
    if (was_deferred || progress == COMPILE_NOT_BEGUN ||
        (progress == COMPILE_FAILED && !compile->claims)) {
        compile->queue = queue;
        compile->state = COMPILE_WAITING;
        DL_APPEND(queue->waiting, compile);
    }
    DL_APPEND(compile->claims, claim);
    if (compile->state == COMPILE_WAITING)
        start_compiles(queue);
    pthread_mutex_unlock(&queue->lock);
}

void compile_queue_defer(struct compile_queue *queue, struct compile *compile,
                         const struct caller *sponsor)
{
    if (compile_outcome(compile) != COMPILE_NOT_BEGUN)
        return;
    pthread_mutex_lock(&queue->lock);
    struct load load = load_of(queue->deferred, sponsor->user, 0);
    if (load.all < MAX_DEFERRED && load.user < MAX_DEFERRED_OF_USER) {
        set_sponsor(compile, sponsor);
        compile->queue = queue;
        compile->state = COMPILE_DEFERRED;
        DL_APPEND(queue->deferred, compile);
        start_compiles(queue);
    }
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
        start_compiles(queue);
    } else if (!compile->claims && compile->state == COMPILE_RUNNING &&
               (was_cancelled || queue->waiting)) {
        compile->is_abandoned = true;
    }
    pthread_mutex_unlock(&queue->lock);
}

enum compile_progress compile_outcome(const struct compile *compile)
{
    if (compile->state != COMPILE_AT_REST)
        return COMPILE_PENDING;
    if (compile->failure.status != GPUQ_OK)
        return COMPILE_FAILED;
    return compile->images[0].size ? COMPILE_DONE : COMPILE_NOT_BEGUN;
}
