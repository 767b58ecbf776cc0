#include "daemon/doctor/known_answer.h"

#include "daemon/engine/pool.h"
#include "daemon/integrate/integrate.h"

#include <math.h>
#include <stdlib.h>

#define TOLERANCE 1e-12 /* the midpoint rule is exact for a straight line, but for rounding */

enum {
    POINTS_PER_WORKER = 1 << 20
};

/* Each worker's share of the integral of a + b x over 0:1. The caller frees them. */
static gpuq_status integrate_line(struct job *job, double a, double b, double **shares,
                                  gpuq_error *err)
{
    /* Its own limits, as the config's may be too strict even for this. */
    static const struct job_limits limits = {
        .formula = {.max_text_bytes = 100, .max_depth = 100, .max_nodes = 1000, .max_cost = 1000},
        .max_dimensions = 1};
    const struct parameter parameters[] = {{.name = "a", .value = a}, {.name = "b", .value = b}};
    const struct integrate_request request = {.setting = {.parameters = parameters,
                                                          .parameter_count = COUNT_OF(parameters),
                                                          .limits = &limits},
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

gpuq_status known_answer_check(struct job *job, gpuq_error *err)
{
    double *widths = NULL, *areas = NULL;
    gpuq_status status = integrate_line(job, 1, 0, &widths, err);
    if (status == GPUQ_OK)
        status = integrate_line(job, 0, 2, &areas, err);
    if (status == GPUQ_OK)
        status = check_shares(pool_of(job), widths, areas, err);
    if (status != GPUQ_OK)
        error_prefix(err, "the workers did not compute a known answer: ");
    free(widths);
    free(areas);
    return status;
}
