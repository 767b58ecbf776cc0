#include "daemon/integrate/integrate.h"

#include "daemon/integrate/methods.h"

#include <inttypes.h>
#include <stdlib.h>

static double default_rtol(unsigned dims)
{
    return dims == 1 ? 1e-10 : dims <= 4 ? 1e-6 : 1e-3;
}

static gpuq_status check_request(const struct integrate_request *request, gpuq_error *err)
{
    if (!isfinite(request->rtol) || !isfinite(request->atol) || request->atol < 0)
        return error_set(err, GPUQ_ERR_INVALID, "a tolerance must be finite, and not negative");
    if (request->rtol < 0 && request->atol == 0)
        return error_set(err, GPUQ_ERR_INVALID, "rtol and atol cannot both be zero");
    if (request->per_worker && (!method_is_fixed(request->method) || request->sweep_count))
        return error_set(err, GPUQ_ERR_INVALID,
                         "only one integral by a fixed rule has a share for each worker: choose "
                         "midpoint, trapezoid, simpson or gauss");
    if (!request->sweep_count != !request->sweep_items)
        return error_set(err, GPUQ_ERR_INVALID, "a sweep needs a parameter and at least one item");
    if (request->sweep_items > request->setting.limits->max_sweep_items)
        return error_set(err, GPUQ_ERR_LIMIT,
                         "the sweep has %" PRIu64 " items; the limit is %" PRIu64,
                         request->sweep_items, request->setting.limits->max_sweep_items);
    return GPUQ_OK;
}

static gpuq_status solve(struct job *job, struct integral *integral,
                         const struct integrate_request *request, struct integrate_answer *answer,
                         gpuq_error *err)
{
    if (request->per_worker) {
        answer->per_worker = calloc(pool_of(job)->workers, sizeof *answer->per_worker);
        if (!answer->per_worker)
            return error_no_memory(err, "the workers' shares");
    }
    struct goal goal = {
        .method = request->method,
        .rtol = request->rtol == 0 ? default_rtol(integral->dims) : fmax(request->rtol, 0),
        .atol = request->atol,
        .max_evaluations = request->max_evaluations,
        .points = request->points,
        .seed = request->seed,
        .per_worker = answer->per_worker,
    };
    TRY(method_check(integral, &goal, err));
    if (request->sweep_count)
        return sweep_integrate(job, integral, &goal, request, answer, err);
    return method_integrate(job, integral, &goal, &answer->estimate, err);
}

gpuq_status integrate_run(struct job *job, const struct integrate_request *request,
                          struct integrate_answer *answer, gpuq_error *err)
{
    *answer = (struct integrate_answer){0};
    struct integral *integral;
    TRY(check_request(request, err));
    TRY(integral_create(job, request, &integral, err));
    gpuq_status status = solve(job, integral, request, answer, err);
    integral_destroy(integral);
    return status;
}
