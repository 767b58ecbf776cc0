#include "daemon/engine/kernel_cache.h"

#include "daemon/engine/compile_queue.h"
#include "daemon/engine/scheduler.h"
#include "daemon/engine/step.h"

#include <assert.h>
#include <stdlib.h>
#include <uthash.h>
#include <utlist.h>

enum {
    KEPT_KERNELS = 512,
    KEPT_SOURCE_BYTES = 32 << 20, /* the source of one may be ten megabytes */
};

struct cached_kernel {
    uint32_t id;
    struct text key; /* the team and the fusing flag, then the file and the code, each with a NUL */
    UT_hash_handle hh;
    uint64_t last_use;
    bool is_loaded;
    struct compile compile;
};

struct kernel_hold {
    struct cached_kernel *entry;
    struct claim claim;
    struct kernel_hold *next; /* of the job */
    struct kernel kernel;
    double literals[];
};

struct kernel_cache {
    struct engine *engine;
    struct compile_queue *compiles;
    struct cached_kernel *by_key;
    struct cached_kernel *by_id[MAX_KERNELS];
    uint64_t uses;
    size_t source_bytes;
    struct text wanted_key;
};

struct key_head {
    uint32_t team, fuse_multiply_add;
};

gpuq_status kernel_cache_create(struct engine *engine, struct kernel_cache **out, gpuq_error *err)
{
    struct kernel_cache *cache = calloc(1, sizeof *cache);
    if (!cache)
        return error_no_memory(err, "the kernel cache");
    cache->engine = engine;
    gpuq_status status = compile_queue_create(engine, &cache->compiles, err);
    if (status != GPUQ_OK) {
        kernel_cache_destroy(cache);
        return status;
    }
    engine->pool.lanes = target_lanes(compile_queue_targets(cache->compiles)->items);
    *out = cache;
    return GPUQ_OK;
}

static void free_entry(struct cached_kernel *entry)
{
    compile_free_images(&entry->compile);
    text_free(&entry->key);
    free(entry);
}

static void remove_entry(struct kernel_cache *cache, struct cached_kernel *entry)
{
    assert(cache->by_key && (entry == cache->by_key) == !entry->hh.prev);
    HASH_DEL(cache->by_key, entry);
    cache->by_id[entry->id] = NULL;
    cache->source_bytes -= entry->key.size;
    free_entry(entry);
}

void kernel_cache_destroy(struct kernel_cache *cache)
{
    if (!cache)
        return;
    compile_queue_destroy(cache->compiles);
    HASH_CLEAR(hh, cache->by_key);
    for (unsigned id = 0; id < MAX_KERNELS; id++)
        if (cache->by_id[id])
            free_entry(cache->by_id[id]);
    text_free(&cache->wanted_key);
    free(cache);
}

static struct cached_kernel *least_recently_used(const struct kernel_cache *cache)
{
    struct cached_kernel *oldest = NULL;
    for (unsigned id = 0; id < MAX_KERNELS; id++) {
        struct cached_kernel *entry = cache->by_id[id];
        if (entry && !entry->compile.claims && (!oldest || entry->last_use < oldest->last_use) &&
            compile_is_at_rest(&entry->compile))
            oldest = entry;
    }
    return oldest;
}

/* Finds the lowest free id, after dropping kernels if the cache is full. The workers drop a module
 * when they load another under its id. */
static gpuq_status make_room(struct kernel_cache *cache, uint32_t *id, gpuq_error *err)
{
    struct cached_kernel *oldest;
    while ((HASH_COUNT(cache->by_key) >= KEPT_KERNELS ||
            cache->source_bytes + cache->wanted_key.size > KEPT_SOURCE_BYTES) &&
           (oldest = least_recently_used(cache)))
        remove_entry(cache, oldest);
    for (*id = 0; *id < MAX_KERNELS; ++*id)
        if (!cache->by_id[*id])
            return GPUQ_OK;
    return error_set(err, GPUQ_ERR_BUSY, "%d kernels are in use already", MAX_KERNELS);
}

static gpuq_status add_entry(struct kernel_cache *cache, struct cached_kernel **out,
                             gpuq_error *err)
{
    uint32_t id;
    TRY(make_room(cache, &id, err));
    struct cached_kernel *entry = malloc(sizeof *entry);
    if (!entry)
        return error_no_memory(err, "a kernel");
    *entry = (struct cached_kernel){.id = id, .key = cache->wanted_key};
    cache->wanted_key = (struct text){0};
    HASH_ADD_KEYPTR(hh, cache->by_key, entry->key.data, (unsigned)entry->key.size, entry);
    if (!entry->hh.tbl) {
        free_entry(entry);
        return error_no_memory(err, "a kernel");
    }
    const struct key_head *head = (const struct key_head *)entry->key.data;
    const char *file = (const char *)(head + 1);
    entry->compile.request = (struct jit_request){.file = file,
                                                  .generated = file + strlen(file) + 1,
                                                  .fuse_multiply_add = head->fuse_multiply_add,
                                                  .team = head->team};
    cache->source_bytes += entry->key.size;
    *out = cache->by_id[id] = entry;
    return GPUQ_OK;
}

static gpuq_status find_entry(struct kernel_cache *cache, const struct kernel_recipe *recipe,
                              struct cached_kernel **entry, gpuq_error *err)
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

static gpuq_status hold_entry(struct kernel_cache *cache, struct job *job,
                              struct cached_kernel *entry, const struct kernel_recipe *recipe,
                              struct kernel **out, gpuq_error *err)
{
    struct kernel_hold **holds = job_kernel_holds(job), *hold;
    size_t size = recipe->literal_count * sizeof(double);
    entry->last_use = ++cache->uses;
    LL_FOREACH (*holds, hold)
        if (hold->entry == entry && hold->kernel.parameter_count == recipe->parameter_count &&
            hold->kernel.literal_count == recipe->literal_count &&
            (!size || memcmp(hold->literals, recipe->literals, size) == 0)) {
            *out = &hold->kernel;
            return GPUQ_OK;
        }
    hold = malloc(sizeof *hold + size);
    if (!hold)
        return error_no_memory(err, "a kernel");
    *hold = (struct kernel_hold){
        .entry = entry,
        .claim.job = job,
        .next = *holds,
        .kernel = {entry->id, recipe->parameter_count, recipe->literal_count, hold->literals}};
    if (size)
        memcpy(hold->literals, recipe->literals, size);
    *out = &hold->kernel;
    *holds = hold;
    compile_queue_claim(cache->compiles, &entry->compile, &hold->claim, !entry->is_loaded);
    return GPUQ_OK;
}

void kernel_holds_release(struct kernel_hold *holds, bool was_cancelled)
{
    struct kernel_hold *hold, *next;
    LL_FOREACH_SAFE (holds, hold, next) {
        compile_release(&hold->entry->compile, &hold->claim, was_cancelled);
        free(hold);
    }
}

static gpuq_status load_entry(struct kernel_cache *cache, struct job *job,
                              struct cached_kernel *entry, gpuq_error *err)
{
    const struct target_list *targets = compile_queue_targets(cache->compiles);
    for (unsigned i = 0; i < targets->count; i++) {
        struct step step;
        TRY(step_begin(job, POOL_ALL_WORKERS, OP_LOAD, &step, err));
        if (entry->is_loaded) /* by another job, while this one waited */
            return GPUQ_OK;
        step.command->load.kernel = entry->id;
        step.command->load.arch = targets->items[i].arch;
        step_append(&step, entry->compile.images[i].data, entry->compile.images[i].size);
        TRY(step_run(&step, err));
    }
    entry->is_loaded = true;
    compile_free_images(&entry->compile);
    return GPUQ_OK;
}

gpuq_status pool_kernel(struct job *job, const struct kernel_recipe *recipe, struct kernel **out,
                        gpuq_error *err)
{
    struct kernel_cache *cache = job_engine(job)->kernels;
    struct cached_kernel *entry;
    TRY(job_pause(job, err));
    TRY(find_entry(cache, recipe, &entry, err));
    TRY(hold_entry(cache, job, entry, recipe, out, err));
    while (!entry->is_loaded && !compile_is_at_rest(&entry->compile))
        TRY(job_wait(job, err));
    if (entry->compile.failure.status != GPUQ_OK)
        return error_set(err, entry->compile.failure.status, "%s", entry->compile.failure.message);
    if (!entry->is_loaded)
        TRY(load_entry(cache, job, entry, err));
    return GPUQ_OK;
}
