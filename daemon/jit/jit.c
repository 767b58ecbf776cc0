#include "daemon/jit/jit.h"

#include "daemon/jit/compiler.h"
#include "daemon/jit/disk_cache.h"
#include "daemon/jit/source.h"
#include "proto/common/clock.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    INTERPRETER_CACHE_BYTES = 512 << 20 /* those of several versions and kinds of GPU */
};

struct jit {
    struct compiler *compiler;
    struct disk_cache cache, interpreter_cache;
    uint64_t compile_ns;
    _Atomic uint64_t compiles;
};

gpuq_status target_list_add(struct target_list *list, struct target target, gpuq_error *err)
{
    for (struct target *known = list->items; known < list->items + list->count; known++) {
        if (target.kind == BACKEND_CUDA && target.arch != known->arch)
            continue;
        known->arch = MIN(known->arch, target.arch);
        known->vector_math = MIN(known->vector_math, target.vector_math);
        known->driver_version = MIN(known->driver_version, target.driver_version);
        return GPUQ_OK;
    }
    if (list->count == MAX_TARGETS)
        return error_set(err, GPUQ_ERR_LIMIT, "a pool may mix at most %d kinds of GPU",
                         MAX_TARGETS);
    list->items[list->count++] = target;
    return GPUQ_OK;
}

gpuq_status jit_open(const struct jit_options *options, const struct target_list *targets,
                     struct jit **out, gpuq_error *err)
{
    struct jit *jit = calloc(1, sizeof *jit);
    if (!jit)
        return error_no_memory(err, "the compiler");
    gpuq_status status = compiler_open(options, targets, &jit->compiler, err);
    if (status != GPUQ_OK) {
        free(jit);
        return status;
    }
    jit->cache = disk_cache_open(options->cache_dir, "", options->cache_bytes);
    jit->interpreter_cache = disk_cache_open(options->cache_dir, "interpreter-",
                                             options->cache_bytes ? INTERPRETER_CACHE_BYTES : 0);
    jit->compile_ns = options->compile_ns;
    *out = jit;
    return GPUQ_OK;
}

void jit_close(struct jit *jit)
{
    if (!jit)
        return;
    jit->compiler->close(jit->compiler);
    free(jit);
}

uint64_t jit_compiles(const struct jit *jit)
{
    return jit->compiles;
}

/* The flags name the target, so this covers all that an image depends on. */
static gpuq_status identify(const struct jit *jit, const struct compilation *compilation,
                            struct cache_key *key, gpuq_error *err)
{
    struct text identity = {0};
    text_printf(&identity, "%s\n", jit->compiler->version);
    for (unsigned i = 0; i < compilation->flags->count; i++)
        text_printf(&identity, "%s\n", compilation->flags->list[i]);
    text_append(&identity, compilation->source->data, compilation->source->size);
    gpuq_status status = text_check(&identity, "a kernel's source", err);
    if (status == GPUQ_OK)
        status = disk_cache_key(&identity, key, err);
    text_free(&identity);
    return status;
}

static gpuq_status find_or_compile(struct jit *jit, struct disk_cache *cache,
                                   const struct cache_key *key,
                                   const struct compilation *compilation, struct text *image,
                                   gpuq_error *err)
{
    if (disk_cache_find(cache, key, image))
        return GPUQ_OK;
    jit->compiles++;
    gpuq_status status = jit->compiler->compile(jit->compiler, compilation, image, err);
    if (status != GPUQ_OK)
        text_free(image);
    disk_cache_add(cache, key, compilation->source, image);
    return status;
}

static gpuq_status build_source(struct jit *jit, const struct jit_request *request,
                                const struct text *source, struct text *image, gpuq_error *err)
{
    struct flags flags = {0};
    jit->compiler->choose_flags(jit->compiler, request, &flags);
    struct compilation compilation = {&request->target, source, &flags, UINT64_MAX,
                                      request->abandoned};
    struct cache_key key;
    TRY(identify(jit, &compilation, &key, err));
    if (request->is_interpreter) {
        int lock = disk_cache_lock(&jit->interpreter_cache, &key, request->abandoned);
        gpuq_status status =
            find_or_compile(jit, &jit->interpreter_cache, &key, &compilation, image, err);
        disk_cache_unlock(lock);
        return status;
    }
    compilation.deadline_ns = clock_now_ns() + jit->compile_ns;
    gpuq_status status = find_or_compile(jit, &jit->cache, &key, &compilation, image, err);
    if (status == GPUQ_ERR_LIMIT)
        return error_set(err, GPUQ_ERR_LIMIT,
                         "the formula takes longer to compile than the limit of %g s "
                         "(limits.compile_time)",
                         (double)jit->compile_ns / (double)NS_PER_S);
    return status;
}

gpuq_status jit_build(struct jit *jit, const struct jit_request *request, struct text *image,
                      gpuq_error *err)
{
    struct text source = {0};
    gpuq_status status = source_assemble(request, &source, err);
    if (status == GPUQ_OK)
        status = build_source(jit, request, &source, image, err);
    text_free(&source);
    return status;
}
