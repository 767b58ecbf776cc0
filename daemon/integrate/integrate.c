/* Checks a request, and chooses its method. */
#include "daemon/integrate/integrate.h"

#include "daemon/integrate/batches.h"
#include "daemon/integrate/prepared.h"

#include <inttypes.h>
#include <stdlib.h>

/* Tuned: beyond it, one region of the usual order has over four million nodes. */
#define MOST_RACED_DIMS 10

static const struct named_method {
    const char *name;
    const struct method *method;
    bool takes_points;
} methods[] = {
    [GPUQ_METHOD_AUTO] = {"auto", &race_method, false},
    [GPUQ_METHOD_MIDPOINT] = {"midpoint", &fixed_rule_method, true},
    [GPUQ_METHOD_TRAPEZOID] = {"trapezoid", &fixed_rule_method, true},
    [GPUQ_METHOD_SIMPSON] = {"simpson", &fixed_rule_method, true},
    [GPUQ_METHOD_GAUSS] = {"gauss", &fixed_rule_method, true},
    [GPUQ_METHOD_ADAPTIVE] = {"adaptive", &adaptive_method, false},
    [GPUQ_METHOD_CUBATURE] = {"cubature", &cubature_method, false},
    [GPUQ_METHOD_QMC] = {"qmc", &sampling_method, true},
    [GPUQ_METHOD_VEGAS] = {"vegas", &sampling_method, true},
};

static bool method_is_fixed(gpuq_method method)
{
    return method < COUNT_OF(methods) && methods[method].method == &fixed_rule_method;
}

static gpuq_status choose_method(const struct integral *integral,
                                 const struct integrate_request *request, const struct method **out,
                                 gpuq_error *err)
{
    if (request->method >= COUNT_OF(methods))
        return error_set(err, GPUQ_ERR_UNSUPPORTED, "this daemon has no method number %u",
                         request->method);
    const struct named_method *named = &methods[request->method];
    if (named->method == &adaptive_method && integral->dims > 1)
        return error_set(err, GPUQ_ERR_INVALID,
                         "the method %s is for one variable, and this integral has %u", named->name,
                         integral->dims);
    if (request->points && !named->takes_points)
        return error_set(err, GPUQ_ERR_INVALID,
                         "the method %s chooses its own points: bound them with max-evals, or "
                         "choose a fixed rule such as midpoint",
                         named->name);
    *out = named->method;
    if (request->method == GPUQ_METHOD_AUTO && integral->dims == 1)
        *out = &adaptive_method;
    if (request->method == GPUQ_METHOD_AUTO && integral->dims > MOST_RACED_DIMS)
        *out = &sampling_method;
    return GPUQ_OK;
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

static gpuq_status prepare(struct job *job, const struct integrate_request *request,
                           const struct text *key, struct prepared **out, struct text *remarks,
                           gpuq_error *err)
{
    bool is_kept = (*out = prepared_find(job, request, key)) != NULL;
    if (!is_kept)
        TRY(prepared_read(job, request, method_is_fixed(request->method), out, err));
    struct outputs *outputs = &(*out)->outputs;
    TRY(choose_method(outputs->whole, request, &outputs->method, err));
    names_remark(outputs->whole->names, remarks);
    return is_kept ? GPUQ_OK : prepared_complete(*out, request, remarks, err);
}

static gpuq_status solve(struct outputs *outputs, const struct integrate_request *request,
                         struct integrate_answer *answer, gpuq_error *err)
{
    if (request->per_worker) {
        answer->per_worker = calloc(pool_of(outputs->job)->workers, sizeof *answer->per_worker);
        if (!answer->per_worker)
            return error_no_memory(err, "the workers' shares");
    }
    const struct goal goal = {
        .method = request->method,
        .rtol = outputs->whole->rtol,
        .atol = request->atol,
        .max_evaluations = request->max_evaluations,
        .points = request->points,
        .seed = request->seed,
        .per_worker = answer->per_worker,
    };
    answer->shape = outputs->shape;
    outputs->goal = &goal;
    gpuq_status status = batches_integrate(outputs, request, answer, err);
    outputs->goal = NULL;
    if (status == GPUQ_OK && answer->estimate.outcome == GPUQ_NON_FINITE)
        names_describe_nans(outputs->whole->names, &answer->remarks);
    return status;
}

gpuq_status integrate_run(struct job *job, const struct integrate_request *request,
                          struct integrate_answer *answer, gpuq_error *err)
{
    *answer = (struct integrate_answer){0};
    TRY(check_request(request, err));
    struct text key = {0};
    struct prepared *prepared = NULL;
    prepared_make_key(job, request, &key);
    gpuq_status status = prepare(job, request, &key, &prepared, &answer->remarks, err);
    if (status == GPUQ_OK)
        status = solve(&prepared->outputs, request, answer, err);
    prepared_close(prepared, status == GPUQ_OK ? &key : NULL);
    text_free(&key);
    return status;
}
