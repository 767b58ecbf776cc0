#include "daemon/engine/interpreters.h"

#include "daemon/backend/host.h"
#include "daemon/backend/interpreters.h"
#include "daemon/engine/blocking_pool.h"
#include "daemon/engine/scheduler.h"
#include "daemon/engine/step.h"
#include "proto/common/clock.h"
#include "proto/common/log.h"

#include <stdlib.h>
#include <sys/param.h>

#define COMPILE_BYTES (UINT64_C(1) << 30) /* ample for NVRTC on one of them */
#define QUIET_NS (500 * NS_PER_MS)        /* reading them from the disk takes less */

struct interpreter_build {
    struct job *job;
    struct jit_request request;
    struct text image;
    gpuq_error failure;
    atomic_bool is_done;
    struct blocking_task task;
};

uint32_t interpreters_find(const struct engine *engine, const char *file, unsigned team)
{
    for (uint32_t id = 0; engine->has_interpreters && id < interpreted_form_count; id++)
        if ((engine->pool.backend == BACKEND_CPU || interpreted_forms[id].cuda_team == team) &&
            strcmp(interpreted_forms[id].file, file) == 0)
            return id;
    return NO_MODULE;
}

static gpuq_status load(struct job *job, uint32_t id, struct target target, const void *image,
                        size_t size, gpuq_error *err)
{
    struct step step;
    TRY(step_begin(job, POOL_ALL_WORKERS, OP_LOAD, &step, err));
    step.command->load = (struct wire_load){id, target, .is_interpreter = true};
    step_append(&step, image, size);
    return step_run(&step, err);
}

static gpuq_status load_built_in(struct job *job, gpuq_error *err)
{
    for (uint32_t id = 0; id < interpreted_form_count; id++) {
        const char *file = interpreted_forms[id].file;
        TRY(load(job, id, job_engine(job)->targets.items[0], file, strlen(file) + 1, err));
    }
    return GPUQ_OK;
}

static void run_build(void *argument)
{
    struct interpreter_build *build = argument;
    build->failure.status =
        jit_build(job_engine(build->job)->jit, &build->request, &build->image, &build->failure);
    build->is_done = true;
    job_wake(build->job);
}

/* Says what goes on, if it is still waiting at *news_ns. */
static gpuq_status await_build(struct job *job, const struct interpreter_build *build,
                               uint64_t *news_ns, gpuq_error *err)
{
    while (!build->is_done && clock_now_ns() < *news_ns)
        TRY(job_sleep(job, NS_PER_MS, err));
    if (!build->is_done && *news_ns) {
        *news_ns = 0;
        job_engine(job)->has_building_news = true;
        log_info("%s", ENGINE_BUILDING_NEWS);
    }
    while (!build->is_done)
        TRY(job_wait(job, err));
    if (build->failure.status == GPUQ_OK)
        return GPUQ_OK;
    return error_set(err, build->failure.status, "cannot build the interpreter of %s: %s",
                     build->request.file, build->failure.message);
}

static unsigned count_build_threads(unsigned builds)
{
    uint64_t total_bytes, available_bytes;
    host_memory(&total_bytes, &available_bytes);
    unsigned most = MIN(builds, host_cores());
    return (unsigned)MIN(most, 1 + available_bytes / COMPILE_BYTES);
}

static gpuq_status build_and_load(struct job *job, gpuq_error *err)
{
    const struct target_list *targets = &job_engine(job)->targets;
    unsigned count = interpreted_form_count * targets->count;
    struct interpreter_build *builds = calloc(count, sizeof *builds);
    if (!builds)
        return error_no_memory(err, "the interpreters");
    atomic_bool is_abandoned = false;
    struct blocking_pool *threads = NULL;
    uint64_t news_ns = clock_now_ns() + QUIET_NS;
    gpuq_status status = blocking_pool_create(count_build_threads(count), &threads, err);
    for (unsigned i = 0; i < count && status == GPUQ_OK; i++) {
        const struct interpreted_form *form = &interpreted_forms[i / targets->count];
        builds[i].job = job;
        builds[i].request = (struct jit_request){.file = form->file,
                                                 .generated = interpreted_code,
                                                 .is_interpreter = true,
                                                 .team = form->cuda_team,
                                                 .target = targets->items[i % targets->count],
                                                 .abandoned = &is_abandoned};
        builds[i].task = (struct blocking_task){.work = run_build, .argument = &builds[i]};
        blocking_pool_add(threads, &builds[i].task);
    }
    for (unsigned i = 0; i < count && status == GPUQ_OK; i++) {
        status = await_build(job, &builds[i], &news_ns, err);
        if (status == GPUQ_OK)
            status = load(job, i / targets->count, builds[i].request.target, builds[i].image.data,
                          builds[i].image.size, err);
    }
    is_abandoned = true;
    blocking_pool_destroy(threads);
    for (unsigned i = 0; i < count; i++)
        text_free(&builds[i].image);
    free(builds);
    job_engine(job)->has_building_news = false;
    return status;
}

gpuq_status pool_load_interpreters(struct job *job, gpuq_error *err)
{
    struct engine *engine = job_engine(job);
    if (engine->options.kernels == KERNELS_COMPILED)
        return GPUQ_OK;
    gpuq_status status =
        engine->pool.backend == BACKEND_CPU ? load_built_in(job, err) : build_and_load(job, err);
    if (status != GPUQ_OK)
        return error_set(err, status, "%s (`kernels: compiled` needs no interpreters)",
                         err->message);
    engine->has_interpreters = true;
    return GPUQ_OK;
}
