#include "daemon/server/start_up.h"

#include "daemon/doctor/known_answer.h"
#include "daemon/integrate/rehearsal.h"
#include "daemon/store/store.h"

static gpuq_status run(struct job *job, void *context, gpuq_error *err)
{
    const struct start_up *start_up = context;
    TRY(pool_load_interpreters(job, err));
    /* Before the arrays, which may fill a pool that has lost workers. */
    TRY(known_answer_check(job, err));
    TRY(pool_check_compiler(job, known_answer_check, err));
    if (pool_interprets(job))
        integrate_rehearse(job);
    return store_open(start_up->store, start_up->engine, job, err);
}

static void done(void *context, gpuq_status status, const gpuq_error *err)
{
    struct start_up *start_up = context;
    if (status != GPUQ_OK)
        start_up->outcome = *err;
    job_destroy(start_up->job);
    uv_async_send(start_up->ended);
}

gpuq_status start_up_submit(struct start_up *start_up, struct engine *engine, struct store *store,
                            uv_async_t *ended, gpuq_error *err)
{
    *start_up = (struct start_up){.engine = engine, .store = store, .ended = ended};
    const struct job_order order = {
        .caller = {.user = "", .admin = true}, .context = start_up, .run = run, .done = done};
    return engine_submit(engine, &order, &start_up->job, err);
}

gpuq_status start_up_outcome(const struct start_up *start_up, gpuq_error *err)
{
    *err = start_up->outcome;
    return err->status;
}
