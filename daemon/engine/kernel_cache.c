#include "daemon/engine/kernel_cache.h"

#include "daemon/backend/interpreters.h"
#include "daemon/engine/interpreters.h"
#include "daemon/engine/kernel_forms.h"
#include "daemon/engine/scheduler.h"
#include "daemon/engine/step.h"

#include <assert.h>
#include <stdlib.h>
#include <utlist.h>

/* On each shelf. */
enum {
    KEPT_KERNELS = 512,
    KEPT_BYTES = 32 << 20, /* the source of one may be ten megabytes */
};

/* Loaded kernels have their own, so that no flood of formulas that come once pushes them out. */
struct kernel_shelf {
    struct cached_kernel *oldest;
    unsigned count;
    size_t bytes;
};

struct kernel_cache {
    struct engine *engine;
    struct cached_kernel *by_key;
    struct kernel_shelf shelves[2]; /* by is_loaded */
    bool is_module_taken[MAX_KERNELS];
    uint64_t serials;
    struct text wanted_key;
};

gpuq_status kernel_cache_create(struct engine *engine, struct kernel_cache **out, gpuq_error *err)
{
    struct kernel_cache *cache = calloc(1, sizeof *cache);
    if (!cache)
        return error_no_memory(err, "the kernel cache");
    cache->engine = engine;
    *out = cache;
    return GPUQ_OK;
}

/* ---- Entries ---- */

static size_t bytes_of(const struct cached_kernel *entry)
{
    return entry->key.size + entry->program.bytes.size;
}

static void shelve(struct kernel_cache *cache, struct cached_kernel *entry)
{
    struct kernel_shelf *shelf = &cache->shelves[entry->is_loaded];
    DL_APPEND(shelf->oldest, entry);
    shelf->count++;
    shelf->bytes += bytes_of(entry);
}

static void unshelve(struct kernel_cache *cache, struct cached_kernel *entry)
{
    struct kernel_shelf *shelf = &cache->shelves[entry->is_loaded];
    DL_DELETE(shelf->oldest, entry);
    shelf->count--;
    shelf->bytes -= bytes_of(entry);
}

static void free_entry(struct cached_kernel *entry)
{
    compile_free_images(&entry->compile);
    text_free(&entry->program.bytes);
    text_free(&entry->key);
    free(entry);
}

void kernel_cache_destroy(struct kernel_cache *cache)
{
    if (!cache)
        return;
    HASH_CLEAR(hh, cache->by_key);
    struct cached_kernel *entry, *next;
    for (size_t i = 0; i < COUNT_OF(cache->shelves); i++)
        DL_FOREACH_SAFE (cache->shelves[i].oldest, entry, next)
            free_entry(entry);
    text_free(&cache->wanted_key);
    free(cache);
}

/* The workers drop a module when they load another under its id. */
static void make_room(struct kernel_cache *cache, struct kernel_shelf *shelf, size_t bytes)
{
    struct cached_kernel *entry, *next;
    DL_FOREACH_SAFE (shelf->oldest, entry, next) {
        if (shelf->count < KEPT_KERNELS && shelf->bytes + bytes <= KEPT_BYTES)
            return;
        if (entry->holders || compile_outcome(&entry->compile) == COMPILE_PENDING)
            continue;
        assert(cache->by_key && (entry == cache->by_key) == !entry->hh.prev);
        HASH_DEL(cache->by_key, entry);
        unshelve(cache, entry);
        if (entry->module != NO_MODULE)
            cache->is_module_taken[entry->module] = false;
        free_entry(entry);
    }
}

static gpuq_status add_entry(struct kernel_cache *cache, const struct kernel_recipe *recipe,
                             struct cached_kernel **out, gpuq_error *err)
{
    make_room(cache, &cache->shelves[false], cache->wanted_key.size);
    struct cached_kernel *entry = malloc(sizeof *entry);
    if (!entry)
        return error_no_memory(err, "a kernel");
    const uint32_t *team = (const uint32_t *)cache->wanted_key.data;
    const char *file = (const char *)(team + 1);
    *entry = (struct cached_kernel){
        .key = cache->wanted_key,
        .serial = ++cache->serials,
        .interpreter = interpreters_find(cache->engine, file, *team),
        .has_formula = recipe->generated != NULL,
        .module = NO_MODULE,
        .compile.request = {.file = file, .generated = file + strlen(file) + 1, .team = *team}};
    cache->wanted_key = (struct text){0};
    HASH_ADD_KEYPTR(hh, cache->by_key, entry->key.data, (unsigned)entry->key.size, entry);
    if (!entry->hh.tbl) {
        free_entry(entry);
        return error_no_memory(err, "a kernel");
    }
    shelve(cache, entry);
    *out = entry;
    return GPUQ_OK;
}

static gpuq_status find_entry(struct kernel_cache *cache, const struct kernel_recipe *recipe,
                              struct cached_kernel **entry, gpuq_error *err)
{
    uint32_t team = recipe->team ? recipe->team : USUAL_CUDA_TEAM;
    struct text *key = &cache->wanted_key;
    key->size = 0;
    key->failed = false;
    text_append(key, &team, sizeof team);
    text_append(key, recipe->file, strlen(recipe->file) + 1);
    text_add(key, recipe->generated ? recipe->generated : "");
    TRY(text_check(key, "a kernel's source", err));
    HASH_FIND(hh, cache->by_key, key->data, (unsigned)key->size, *entry);
    return *entry ? GPUQ_OK : add_entry(cache, recipe, entry, err);
}

static bool lacks_program(const struct cached_kernel *entry)
{
    return entry->has_formula && !entry->is_loaded && entry->interpreter != NO_MODULE &&
           !entry->program.bytes.size;
}

static gpuq_status add_program(struct kernel_cache *cache, struct cached_kernel *entry,
                               const struct kernel_recipe *recipe, gpuq_error *err)
{
    struct kernel_program program = {0};
    gpuq_status status = recipe->write_program(recipe->context, &program, err);
    if (status == GPUQ_OK)
        status = text_check(&program.bytes, "a formula's program", err);
    if (status == GPUQ_OK && program.bytes.size > MAX_PROGRAM_BYTES)
        entry->interpreter = NO_MODULE;
    /* Another job may have come first. */
    if (status != GPUQ_OK || !lacks_program(entry)) {
        text_free(&program.bytes);
        return status;
    }
    unshelve(cache, entry);
    entry->program = program;
    shelve(cache, entry);
    return GPUQ_OK;
}

static gpuq_status take_module(struct kernel_cache *cache, struct cached_kernel *entry,
                               gpuq_error *err)
{
    make_room(cache, &cache->shelves[true], entry->key.size);
    for (uint32_t id = interpreted_form_count; id < MAX_KERNELS; id++)
        if (!cache->is_module_taken[id]) {
            cache->is_module_taken[id] = true;
            entry->module = id;
            return GPUQ_OK;
        }
    return error_set(err, GPUQ_ERR_BUSY, "%d kernels are in use already", MAX_KERNELS);
}

gpuq_status kernel_cache_load(struct job *job, struct cached_kernel *entry, gpuq_error *err)
{
    struct engine *engine = job_engine(job);
    if (entry->module == NO_MODULE)
        TRY(take_module(engine->kernels, entry, err));
    for (unsigned i = 0; i < engine->targets.count && !entry->is_loaded; i++) {
        struct step step;
        TRY(step_begin(job, POOL_ALL_WORKERS, OP_LOAD, &step, err));
        if (entry->is_loaded) /* by another job, while this one waited */
            break;
        step.command->load =
            (struct wire_load){.kernel = entry->module, .target = engine->targets.items[i]};
        step_append(&step, entry->compile.images[i].data, entry->compile.images[i].size);
        TRY(step_run(&step, err));
    }
    unshelve(engine->kernels, entry);
    entry->is_loaded = true;
    compile_free_images(&entry->compile);
    if (engine->options.kernels != KERNELS_ALTERNATING)
        text_free(&entry->program.bytes);
    shelve(engine->kernels, entry);
    return GPUQ_OK;
}

/* ---- A job's kernels ---- */

static gpuq_status hold_entry(struct job *job, struct cached_kernel *entry,
                              struct kernel_hold **out, gpuq_error *err)
{
    struct kernel_hold **holds = job_kernel_holds(job), *hold;
    LL_SEARCH_SCALAR(*holds, hold, entry, entry);
    if (!hold) {
        hold = malloc(sizeof *hold);
        if (!hold)
            return error_no_memory(err, "a kernel");
        *hold = (struct kernel_hold){.entry = entry, .next = *holds};
        *holds = hold;
        entry->holders++;
        unshelve(job_engine(job)->kernels, entry);
        shelve(job_engine(job)->kernels, entry);
        forms_begin_use(job, hold);
    }
    *out = hold;
    return GPUQ_OK;
}

void kernel_holds_release(struct job *job, bool was_cancelled)
{
    struct kernel_hold *hold, *next;
    LL_FOREACH_SAFE (*job_kernel_holds(job), hold, next) {
        forms_end_use(job, hold, was_cancelled);
        hold->entry->holders--;
        struct kernel *kernel = hold->kernels, *later;
        HASH_CLEAR(hh, hold->kernels);
        for (; kernel; kernel = later) {
            later = kernel->hh.next;
            free(kernel);
        }
        free(hold);
    }
}

/* A job may ask for the same one for every item of a sweep. */
static gpuq_status bind_literals(struct kernel_hold *hold, const struct kernel_recipe *recipe,
                                 struct kernel **out, gpuq_error *err)
{
    size_t size = recipe->literal_count * sizeof(double);
    struct kernel *kernel = malloc(sizeof *kernel + size);
    if (!kernel)
        return error_no_memory(err, "a kernel");
    *kernel = (struct kernel){.hold = hold,
                              .parameter_count = recipe->parameter_count,
                              .literal_count = recipe->literal_count};
    if (size)
        memcpy(kernel->literals, recipe->literals, size);
    const size_t key_offset = offsetof(struct kernel, parameter_count);
    const char *key = (const char *)kernel + key_offset;
    unsigned key_size = (unsigned)(sizeof *kernel + size - key_offset);
    HASH_FIND(hh, hold->kernels, key, key_size, *out);
    if (!*out) {
        HASH_ADD_KEYPTR(hh, hold->kernels, key, key_size, kernel);
        if (kernel->hh.tbl) {
            *out = kernel;
            return GPUQ_OK;
        }
    }
    free(kernel);
    return *out ? GPUQ_OK : error_no_memory(err, "a kernel");
}

gpuq_status pool_kernel(struct job *job, const struct kernel_recipe *recipe, struct kernel **out,
                        gpuq_error *err)
{
    struct kernel_cache *cache = job_engine(job)->kernels;
    struct cached_kernel *entry;
    struct kernel_hold *hold;
    TRY(job_pause(job, err));
    TRY(find_entry(cache, recipe, &entry, err));
    TRY(hold_entry(job, entry, &hold, err));
    if (lacks_program(entry))
        TRY(add_program(cache, entry, recipe, err));
    if (!entry->is_loaded && entry->interpreter == NO_MODULE)
        TRY(forms_await_compiled(job, hold, err));
    return bind_literals(hold, recipe, out, err);
}
