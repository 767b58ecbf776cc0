#include "daemon/engine/kernel_forms.h"

#include "daemon/engine/scheduler.h"
#include "proto/common/log.h"

#include <math.h>

/* A compile takes a quarter of a second or more, and half a minute for a megabyte of code. */
static const double COMPILE_NS = 500e6, COMPILE_NS_PER_BYTE = 25e3;

enum {
    PATIENCE_SHARE = 25,
    LONG_TILE_STEPS = 10,
    STALL_MARGIN = 4
};

static double forecast_compile_ns(const struct cached_kernel *entry)
{
    return COMPILE_NS + COMPILE_NS_PER_BYTE * (double)entry->key.size;
}

void forms_do_without_compiler(struct engine *engine, const gpuq_error *cause)
{
    engine->no_compiler = *cause;
    if (engine->options.kernels == KERNELS_AUTO)
        log_warning("every formula will be interpreted, which is slower: %s", cause->message);
}

static void give_up(struct engine *engine, struct cached_kernel *entry, const gpuq_error *failure)
{
    entry->stays_interpreted = true;
    engine->compile_failure = *failure;
    if (engine->is_checking_compiler)
        forms_do_without_compiler(engine, failure);
    else
        log_warning("a formula stays interpreted: %s", failure->message);
}

static bool compiles_in_background(const struct engine *engine)
{
    return engine->options.kernels == KERNELS_AUTO && engine->no_compiler.status == GPUQ_OK;
}

/* Takes note of a compile that has failed, which is not tried again. */
static bool may_compile(struct engine *engine, struct cached_kernel *entry)
{
    if (entry->is_loaded || !entry->program.bytes.size || entry->stays_interpreted ||
        !compiles_in_background(engine))
        return false;
    if (compile_outcome(&entry->compile) == COMPILE_FAILED)
        give_up(engine, entry, &entry->compile.failure);
    return !entry->stays_interpreted;
}

static void compile_in_background(struct job *job, struct cached_kernel *entry)
{
    struct engine *engine = job_engine(job);
    if (may_compile(engine, entry))
        compile_queue_defer(engine->compiles, &entry->compile, job_caller(job));
}

static void claim_compile(struct job *job, struct kernel_hold *hold)
{
    if (hold->claim.job)
        return;
    hold->claim.job = job;
    compile_queue_claim(job_engine(job)->compiles, &hold->entry->compile, &hold->claim);
}

void forms_begin_use(struct job *job, struct kernel_hold *hold)
{
    if (++hold->entry->jobs > 1)
        compile_in_background(job, hold->entry);
}

/* Such a job is likely to go on or to come again, and the wait to find that out has hardly put the
 * compiled form off. The daemon's own jobs run once. */
static bool has_run_long(const struct job *job, const struct kernel_hold *hold)
{
    return (double)hold->interpreted_ns >= forecast_compile_ns(hold->entry) / PATIENCE_SHARE &&
           job_caller(job)->connection;
}

void forms_end_use(struct job *job, struct kernel_hold *hold, bool was_cancelled)
{
    if (hold->claim.job)
        compile_release(&hold->entry->compile, &hold->claim, was_cancelled);
    if (!was_cancelled && has_run_long(job, hold))
        compile_in_background(job, hold->entry);
}

static gpuq_status await_compile(struct job *job, struct kernel_hold *hold, gpuq_error *err)
{
    claim_compile(job, hold);
    while (!hold->entry->is_loaded && compile_outcome(&hold->entry->compile) == COMPILE_PENDING)
        TRY(job_wait(job, err));
    return GPUQ_OK;
}

gpuq_status forms_await_compiled(struct job *job, struct kernel_hold *hold, gpuq_error *err)
{
    struct cached_kernel *entry = hold->entry;
    const gpuq_error *failure = &job_engine(job)->no_compiler;
    if (job_engine(job)->compiles) {
        TRY(await_compile(job, hold, err));
        if (entry->is_loaded || compile_outcome(&entry->compile) == COMPILE_DONE)
            return kernel_cache_load(job, entry, err);
        failure = &entry->compile.failure;
    }
    return error_set(err, failure->status, "%s", failure->message);
}

/* A tile cannot be cut short, so all other jobs would wait for it. */
static bool is_too_slow(const struct engine *engine, const struct cached_kernel *entry,
                        double tile_ns)
{
    double compile_ns = forecast_compile_ns(entry);
    return tile_ns > fmax(compile_ns, LONG_TILE_STEPS * (double)engine->options.step_ns) ||
           tile_ns > (double)engine->options.stall_ns / STALL_MARGIN;
}

static gpuq_status take_over(struct job *job, struct cached_kernel *entry, gpuq_error *err)
{
    struct engine *engine = job_engine(job);
    gpuq_error failure;
    entry->is_loading = true;
    gpuq_status status = kernel_cache_load(job, entry, &failure);
    entry->is_loading = false;
    if (status == GPUQ_ERR_CANCELLED || status == GPUQ_ERR_TIMEOUT || engine_has_failed(engine))
        return status == GPUQ_OK ? status : error_set(err, status, "%s", failure.message);
    if (status == GPUQ_OK)
        engine->compile_failure.status = GPUQ_OK;
    else
        give_up(engine, entry, &failure);
    return GPUQ_OK;
}

static bool alternates(const struct engine *engine, const struct kernel_hold *hold)
{
    return engine->options.kernels == KERNELS_ALTERNATING && hold->entry->program.bytes.size;
}

gpuq_status forms_prepare_step(struct job *job, struct kernel_hold *hold, double tile_ns,
                               gpuq_error *err)
{
    struct engine *engine = job_engine(job);
    struct cached_kernel *entry = hold->entry;
    if (alternates(engine, hold) && hold->steps % 2 && !entry->is_loaded)
        return forms_await_compiled(job, hold, err);
    if (!may_compile(engine, entry))
        return GPUQ_OK;
    bool must_wait =
        engine->is_checking_compiler || is_too_slow(engine, entry, INTERPRETED_SLOWDOWN * tile_ns);
    if (must_wait)
        TRY(await_compile(job, hold, err));
    else if (has_run_long(job, hold))
        claim_compile(job, hold);
    if (!may_compile(engine, entry) || compile_outcome(&entry->compile) != COMPILE_DONE ||
        (entry->is_loading && !must_wait))
        return GPUQ_OK;
    return take_over(job, entry, err);
}

bool forms_is_compiled(const struct engine *engine, const struct kernel_hold *hold)
{
    return alternates(engine, hold) ? hold->steps % 2 : hold->entry->is_loaded;
}

void forms_note_step(struct engine *engine, struct kernel_hold *hold, bool was_compiled,
                     uint64_t busy_ns)
{
    if (!hold->entry->has_formula)
        return;
    hold->steps++;
    hold->interpreted_ns += was_compiled ? 0 : busy_ns;
    ++*(was_compiled ? &engine->compiled_launches : &engine->interpreted_launches);
}

bool pool_interprets(const struct job *job)
{
    return choice_interprets(job_engine(job)->options.kernels);
}

gpuq_status pool_check_compiler(struct job *job, gpuq_status (*check)(struct job *, gpuq_error *),
                                gpuq_error *err)
{
    struct engine *engine = job_engine(job);
    if (!compiles_in_background(engine))
        return GPUQ_OK;
    engine->is_checking_compiler = true;
    gpuq_status status = check(job, err);
    engine->is_checking_compiler = false;
    if (status != GPUQ_OK)
        error_prefix(err, "with compiled kernels, ");
    return status;
}

const char *pool_compiler_trouble(const struct job *job)
{
    const struct engine *engine = job_engine(job);
    const gpuq_error *trouble =
        engine->no_compiler.status != GPUQ_OK ? &engine->no_compiler : &engine->compile_failure;
    return trouble->status != GPUQ_OK ? trouble->message : NULL;
}
