#include "daemon/store/background.h"

#include "proto/common/log.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

struct background_job {
    struct job *job;
    gpuq_status (*run)(struct job *job, void *argument, gpuq_error *err);
    alignas(max_align_t) char argument[];
};

static gpuq_status run_job(struct job *job, void *context, gpuq_error *err)
{
    struct background_job *background = context;
    return background->run(job, background->argument, err);
}

static void on_done(void *context, gpuq_status status, const gpuq_error *err)
{
    struct background_job *background = context;
    if (status != GPUQ_OK && status != GPUQ_ERR_CANCELLED)
        log_warning("%s", err->message);
    job_destroy(background->job);
    free(background);
}

gpuq_status background_run(struct engine *engine,
                           gpuq_status (*run)(struct job *job, void *argument, gpuq_error *err),
                           const void *argument, size_t argument_size, gpuq_error *err)
{
    struct background_job *background = malloc(sizeof *background + argument_size);
    if (!background)
        return error_no_memory(err, "a job");
    background->run = run;
    memcpy(background->argument, argument, argument_size);
    const struct job_order order = {.caller = {.user = "", .admin = true},
                                    .context = background,
                                    .run = run_job,
                                    .done = on_done};
    gpuq_status status = engine_submit(engine, &order, &background->job, err);
    if (status != GPUQ_OK)
        free(background);
    return status;
}
