#include "daemon/engine/kernel_cache.h"

#include "daemon/backend/host.h"
#include "daemon/engine/chores.h"
#include "daemon/engine/scheduler.h"

#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <uthash.h>
#include <utlist.h>

enum {
    KEPT_KERNELS = 512,
    MAX_TARGETS = 8,
    MAX_USUAL_COMPILES = 8,
    MAX_COMPILES = 24
};

struct entry {
    struct kernel kernel;
    struct kernel_cache *cache;
    struct text key; /* the team and the fusing flag, then the file and the code, each with a NUL */
    UT_hash_handle hh;
    uint64_t last_use;
    bool is_loaded;

    struct kernel_hold *holds; /* changed under the cache's lock */
    bool is_compiled;          /* under the lock; until then the rest is the compiling thread's */
    struct entry *prev, *next; /* under the lock: among those waiting, or those compiling */
    struct {
        char user[64];
        uint64_t connection;
    } sponsor; /* whose turn the compile takes; the job may end before it does */
    bool has_turn;
    atomic_bool is_abandoned;
    struct chore chore;
    struct jit_request request;
    struct text images[MAX_TARGETS];
    gpuq_error failure;
};

struct kernel_hold {
    struct entry *entry;
    struct job *job;
    struct kernel_hold *prev, *next; /* of the entry */
    struct kernel_hold *next_of_job;
};

struct kernel_cache {
    struct engine *engine;
    struct chores *compilers;
    struct target targets[MAX_TARGETS];
    unsigned target_count;
    pthread_mutex_t lock;
    struct entry *waiting, *compiling; /* under the lock */
    unsigned usual_compiles;
    struct entry *by_key;
    struct entry *by_id[MAX_KERNELS];
    uint64_t uses;
    struct text wanted_key;
};

struct key_head {
    uint32_t team, fuse_multiply_add;
};

/* Each kind of GPU gets its own image. CPUs share the one that all can run, and so agree. */
static gpuq_status add_target(struct kernel_cache *cache, struct target target, gpuq_error *err)
{
    for (struct target *known = cache->targets; known < cache->targets + cache->target_count;
         known++) {
        if (target.kind == BACKEND_CUDA && target.arch != known->arch)
            continue;
        if (known->arch > target.arch)
            known->arch = target.arch;
        if (known->vector_math > target.vector_math)
            known->vector_math = target.vector_math;
        return GPUQ_OK;
    }
    if (cache->target_count == MAX_TARGETS)
        return error_set(err, GPUQ_ERR_LIMIT, "a pool may mix at most %d kinds of GPU",
                         MAX_TARGETS);
    cache->targets[cache->target_count++] = target;
    return GPUQ_OK;
}

gpuq_status kernel_cache_create(struct engine *engine, struct kernel_cache **out, gpuq_error *err)
{
    struct kernel_cache *cache = calloc(1, sizeof *cache);
    if (!cache)
        return error_no_memory(err, "the kernel cache");
    cache->engine = engine;
    cache->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    unsigned usual = 2 + host_cores() / 4;
    cache->usual_compiles = usual < MAX_USUAL_COMPILES ? usual : MAX_USUAL_COMPILES;
    gpuq_status status = chores_create(MAX_COMPILES, &cache->compilers, err);
    const struct pool_info *pool = &engine->pool;
    for (unsigned rank = pool->first_worker_rank; rank < pool->rank_count && !status; rank++)
        status = add_target(cache, pool->ranks[rank].device.target, err);
    if (status != GPUQ_OK) {
        kernel_cache_destroy(cache);
        return status;
    }
    engine->pool.lanes = target_lanes(&cache->targets[0]);
    *out = cache;
    return GPUQ_OK;
}

static void free_images(struct entry *entry)
{
    for (unsigned i = 0; i < MAX_TARGETS; i++)
        text_free(&entry->images[i]);
}

static void free_entry(struct entry *entry)
{
    free_images(entry);
    text_free(&entry->key);
    free(entry);
}

static void remove_entry(struct kernel_cache *cache, struct entry *entry)
{
    assert((entry == cache->by_key) == !entry->hh.prev);
    HASH_DEL(cache->by_key, entry);
    cache->by_id[entry->kernel.id] = NULL;
    free_entry(entry);
}

void kernel_cache_destroy(struct kernel_cache *cache)
{
    if (!cache)
        return;
    pthread_mutex_lock(&cache->lock);
    struct entry *entry;
    DL_FOREACH (cache->compiling, entry)
        entry->is_abandoned = true;
    pthread_mutex_unlock(&cache->lock);
    chores_destroy(cache->compilers);
    HASH_CLEAR(hh, cache->by_key);
    for (unsigned id = 0; id < MAX_KERNELS; id++)
        if (cache->by_id[id])
            free_entry(cache->by_id[id]);
    text_free(&cache->wanted_key);
    free(cache);
}

/* ---- Turns at the compilers, under the cache's lock ----
 *
 * A few compiles run at once. Beyond those, a user who has none may start one, and so may one more
 * of a user's connections: a small formula does not wait for the end of somebody's large ones. */

struct load {
    unsigned all, user, connection;
};

static struct load load_of(const struct kernel_cache *cache, const struct caller *caller)
{
    struct load load = {0};
    const struct entry *entry;
    DL_FOREACH (cache->compiling, entry) {
        load.all++;
        load.user +=
            strncmp(entry->sponsor.user, caller->user, sizeof entry->sponsor.user - 1) == 0;
        load.connection += entry->sponsor.connection == caller->connection;
    }
    return load;
}

/* The claim of the user, and then of the connection, with the fewest compiles; or NULL. */
static const struct kernel_hold *next_claim(const struct kernel_cache *cache)
{
    const struct kernel_hold *best = NULL, *hold;
    struct load least = {0};
    const struct entry *entry;
    DL_FOREACH (cache->waiting, entry)
        DL_FOREACH (entry->holds, hold) {
            struct load load = load_of(cache, job_caller(hold->job));
            bool may_start =
                load.all < cache->usual_compiles ||
                (load.all < MAX_COMPILES && !load.connection && load.user <= cache->usual_compiles);
            if (may_start && (!best || load.user < least.user ||
                              (load.user == least.user && load.connection < least.connection))) {
                best = hold;
                least = load;
            }
        }
    return best;
}

static void start_compiles(struct kernel_cache *cache)
{
    struct entry *entry;
    for (const struct kernel_hold *claim; (claim = next_claim(cache));) {
        const struct caller *caller = job_caller(claim->job);
        entry = claim->entry;
        (void)snprintf(entry->sponsor.user, sizeof entry->sponsor.user, "%s", caller->user);
        entry->sponsor.connection = caller->connection;
        entry->is_abandoned = false;
        entry->has_turn = true;
        DL_DELETE(cache->waiting, entry);
        DL_APPEND(cache->compiling, entry);
        chores_add(cache->compilers, &entry->chore);
    }
    /* A compile outlives a deadline, for the sake of the next try, only while it is in no one's
     * way. */
    DL_FOREACH (cache->compiling, entry)
        if (cache->waiting && !entry->holds)
            entry->is_abandoned = true;
}

static void lose_last_claim(struct entry *entry, bool was_cancelled)
{
    if (!entry->has_turn) {
        DL_DELETE(entry->cache->waiting, entry);
        entry->is_compiled = true; /* with no images, which sends the next job to start again */
    } else if (was_cancelled || entry->cache->waiting) {
        entry->is_abandoned = true;
    }
}

/* ---- Compiling and loading ---- */

/* On a compiling thread. */
static void compile(void *argument)
{
    struct entry *entry = argument;
    struct kernel_cache *cache = entry->cache;
    free_images(entry);
    gpuq_status status = GPUQ_OK;
    for (unsigned i = 0; i < cache->target_count && status == GPUQ_OK; i++) {
        entry->request.target = cache->targets[i];
        status = jit_build(cache->engine->jit, &entry->request, &entry->images[i], &entry->failure);
        if (status == GPUQ_OK && entry->images[i].size > COMMAND_MAX_BYTES - sizeof(struct command))
            status =
                error_set(&entry->failure, GPUQ_ERR_LIMIT, "the compiled formula is too large");
    }
    entry->failure.status = status;

    pthread_mutex_lock(&cache->lock);
    DL_DELETE(cache->compiling, entry);
    entry->has_turn = false;
    if (status != GPUQ_OK && entry->is_abandoned && entry->holds) {
        DL_PREPEND(cache->waiting, entry); /* a job has asked for it since */
    } else {
        entry->is_compiled = true;
        struct kernel_hold *hold;
        DL_FOREACH (entry->holds, hold)
            job_wake(hold->job);
    }
    start_compiles(cache);
    pthread_mutex_unlock(&cache->lock);
}

static bool is_compiled(struct entry *entry)
{
    pthread_mutex_lock(&entry->cache->lock);
    bool compiled = entry->is_compiled;
    pthread_mutex_unlock(&entry->cache->lock);
    return compiled;
}

/* Finds a free id, dropping the least recently used kernel if the cache is full. */
static gpuq_status make_room(struct kernel_cache *cache, uint32_t *id, gpuq_error *err)
{
    struct entry *oldest = NULL, *entry, *next;
    if (HASH_COUNT(cache->by_key) >= KEPT_KERNELS) {
        HASH_ITER (hh, cache->by_key, entry, next)
            if (!entry->holds && (!oldest || entry->last_use < oldest->last_use) &&
                is_compiled(entry))
                oldest = entry;
    }
    if (oldest) {
        step_begin(cache->engine, OP_UNLOAD)->id = oldest->kernel.id;
        remove_entry(cache, oldest);
        TRY(step_run(cache->engine, NULL, 0, err));
    }
    for (*id = 0; *id < MAX_KERNELS; ++*id)
        if (!cache->by_id[*id])
            return GPUQ_OK;
    return error_set(err, GPUQ_ERR_BUSY, "%d kernels are in use already", MAX_KERNELS);
}

static gpuq_status add_entry(struct kernel_cache *cache, struct entry **out, gpuq_error *err)
{
    uint32_t id;
    TRY(make_room(cache, &id, err));
    struct entry *entry = malloc(sizeof *entry);
    if (!entry)
        return error_no_memory(err, "a kernel");
    /* Compiled, with no images: hold_entry takes that as the sign to start. */
    *entry = (struct entry){
        .kernel.id = id, .cache = cache, .key = cache->wanted_key, .is_compiled = true};
    cache->wanted_key = (struct text){0};
    HASH_ADD_KEYPTR(hh, cache->by_key, entry->key.data, (unsigned)entry->key.size, entry);
    if (!entry->hh.tbl) {
        free_entry(entry);
        return error_no_memory(err, "a kernel");
    }
    const struct key_head *head = (const struct key_head *)entry->key.data;
    const char *file = (const char *)(head + 1);
    entry->request = (struct jit_request){.file = file,
                                          .generated = file + strlen(file) + 1,
                                          .fuse_multiply_add = head->fuse_multiply_add,
                                          .team = head->team,
                                          .abandoned = &entry->is_abandoned};
    entry->chore = (struct chore){.work = compile, .argument = entry};
    *out = cache->by_id[id] = entry;
    return GPUQ_OK;
}

static gpuq_status find_entry(struct kernel_cache *cache, const struct kernel_recipe *recipe,
                              struct entry **entry, gpuq_error *err)
{
    struct key_head head = {recipe->team ? recipe->team : USUAL_CUDA_TEAM,
                            recipe->fuse_multiply_add};
    struct text *key = &cache->wanted_key;
    key->size = 0;
    key->failed = false;
    text_append(key, &head, sizeof head);
    text_append(key, recipe->file, strlen(recipe->file) + 1);
    text_add(key, recipe->generated ? recipe->generated : "");
    TRY(text_check(key, "a kernel's source", err));
    HASH_FIND(hh, cache->by_key, key->data, (unsigned)key->size, *entry);
    return *entry ? GPUQ_OK : add_entry(cache, entry, err);
}

/* A failure is shared by the jobs that waited for it, and the next job tries afresh. */
static gpuq_status hold_entry(struct job *job, struct entry *entry, gpuq_error *err)
{
    struct kernel_hold **holds = job_kernel_holds(job), *hold;
    entry->last_use = ++entry->cache->uses;
    LL_SEARCH_SCALAR2(*holds, hold, entry, entry, next_of_job);
    if (hold)
        return GPUQ_OK;
    hold = malloc(sizeof *hold);
    if (!hold)
        return error_no_memory(err, "a kernel");
    *hold = (struct kernel_hold){.entry = entry, .job = job, .next_of_job = *holds};
    *holds = hold;

    pthread_mutex_lock(&entry->cache->lock);
    bool starts = !entry->is_loaded && entry->is_compiled && !entry->holds &&
                  (entry->failure.status != GPUQ_OK || !entry->images[0].size);
    if (starts) {
        entry->is_compiled = false;
        DL_APPEND(entry->cache->waiting, entry);
    }
    DL_APPEND(entry->holds, hold);
    if (!entry->is_compiled && !entry->has_turn)
        start_compiles(entry->cache);
    pthread_mutex_unlock(&entry->cache->lock);
    return GPUQ_OK;
}

void kernel_holds_release(struct kernel_hold *holds, bool was_cancelled)
{
    struct kernel_hold *hold, *next;
    LL_FOREACH_SAFE2 (holds, hold, next, next_of_job) {
        pthread_mutex_lock(&hold->entry->cache->lock);
        DL_DELETE(hold->entry->holds, hold);
        if (!hold->entry->is_compiled && !hold->entry->holds)
            lose_last_claim(hold->entry, was_cancelled);
        pthread_mutex_unlock(&hold->entry->cache->lock);
        free(hold);
    }
}

static gpuq_status load_entry(struct entry *entry, gpuq_error *err)
{
    struct kernel_cache *cache = entry->cache;
    struct engine *engine = cache->engine;
    uint64_t total_width = 0;
    for (unsigned i = 0; i < cache->target_count; i++) {
        struct command *command = step_begin(engine, OP_LOAD);
        command->load.kernel = entry->kernel.id;
        command->load.arch = cache->targets[i].arch;
        step_append(engine, entry->images[i].data, entry->images[i].size);
        TRY(step_run(engine, NULL, 0, err));
        total_width += engine->words[WORD_WIDTH];
    }
    entry->kernel.width = (total_width + engine->pool.workers - 1) / engine->pool.workers;
    entry->is_loaded = true;
    free_images(entry);
    return GPUQ_OK;
}

gpuq_status pool_kernel(struct job *job, const struct kernel_recipe *recipe, struct kernel **out,
                        gpuq_error *err)
{
    struct entry *entry;
    TRY(job_pause(job, err));
    TRY(find_entry(job_engine(job)->kernels, recipe, &entry, err));
    TRY(hold_entry(job, entry, err));
    while (!entry->is_loaded && !is_compiled(entry))
        TRY(job_wait(job, err));
    if (entry->failure.status != GPUQ_OK)
        return error_set(err, entry->failure.status, "%s", entry->failure.message);
    if (!entry->is_loaded)
        TRY(load_entry(entry, err));
    *out = &entry->kernel;
    return GPUQ_OK;
}
