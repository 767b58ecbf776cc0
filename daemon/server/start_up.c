#include "daemon/server/start_up.h"

#include "daemon/jobs/integrate/integrate.h"
#include "daemon/store/store.h"

#include <math.h>
#include <stdlib.h>

#define TOLERANCE 1e-12 /* the midpoint rule is exact for a straight line, but for rounding */

enum {
    POINTS_PER_WORKER = 1 << 20
};

/* Each worker's share of the integral of a + b x over 0:1. The caller frees them. */
static gpuq_status integrate_line(struct job *job, struct store *store, double a, double b,
                                  double **shares, gpuq_error *err)
{
    /* Its own limits, as the config's may be too strict even for this. */
    static const struct job_limits limits = {
        .formula = {.max_text_bytes = 100, .max_depth = 100, .max_nodes = 1000, .max_cost = 1000},
        .max_dimensions = 1};
    const struct parameter parameters[] = {{"a", a}, {"b", b}};
    const struct integrate_request request = {.setting = {.parameters = parameters,
                                                          .parameter_count = COUNT_OF(parameters),
                                                          .limits = &limits,
                                                          .store = store},
                                              .formula = "a + b*x",
                                              .ranges = &(struct range){"x", "0", "1"},
                                              .range_count = 1,
                                              .method = GPUQ_METHOD_MIDPOINT,
                                              .points = (uint64_t)POINTS_PER_WORKER *
                                                        pool_of(job)->workers,
                                              .per_worker = true};
    struct integrate_answer answer = {0};
    gpuq_status status = integrate_run(job, &request, &answer, err);
    *shares = answer.per_worker;
    if (status == GPUQ_OK && !(fabs(answer.estimate.value - (a + b / 2)) <= TOLERANCE))
        return error_set(err, GPUQ_ERR_DEVICE, "the integral of %g + %g*x over 0:1 came to %.17g",
                         a, b, answer.estimate.value);
    return status;
}

/* The shares of 1 are the widths of the workers' runs, and those of 2x follow from them. */
static gpuq_status check_shares(const struct pool_info *pool, const double *widths,
                                const double *areas, gpuq_error *err)
{
    double left = 0;
    for (unsigned worker = 0; worker < pool->workers; worker++) {
        double right = left + widths[worker];
        double expected = right * right - left * left;
        unsigned rank = pool->first_worker_rank + worker;
        if (!(right > left && fabs(areas[worker] - expected) <= TOLERANCE))
            return error_set(err, GPUQ_ERR_DEVICE,
                             "rank %u on %s gave %.17g for the integral of 2*x over %g:%g", rank,
                             pool->ranks[rank].host, areas[worker], left, right);
        left = right;
    }
    return GPUQ_OK;
}

static gpuq_status check_known_answer(struct job *job, struct store *store, gpuq_error *err)
{
    double *widths = NULL, *areas = NULL;
    gpuq_status status = integrate_line(job, store, 1, 0, &widths, err);
    if (status == GPUQ_OK)
        status = integrate_line(job, store, 0, 2, &areas, err);
    if (status == GPUQ_OK)
        status = check_shares(pool_of(job), widths, areas, err);
    if (status != GPUQ_OK)
        error_prefix(err, "the workers did not compute a known answer: ");
    free(widths);
    free(areas);
    return status;
}

static gpuq_status run(struct job *job, void *context, gpuq_error *err)
{
    const struct start_up *start_up = context;
    TRY(store_restore(start_up->store, job, err));
    return check_known_answer(job, start_up->store, err);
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
    *start_up = (struct start_up){.store = store, .ended = ended};
    const struct job_order order = {
        .caller = {.user = "", .admin = true}, .context = start_up, .run = run, .done = done};
    return engine_submit(engine, &order, &start_up->job, err);
}

gpuq_status start_up_outcome(const struct start_up *start_up, gpuq_error *err)
{
    *err = start_up->outcome;
    return err->status;
}
