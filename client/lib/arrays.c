/* Descriptions of arrays, and making those whose elements do not come from the client. */
#include "client/lib/arrays.h"

#include "client/lib/options.h"
#include "client/lib/report.h"
#include "client/lib/request.h"
#include "client/lib/result.h"
#include "proto/formats/dtype.h"

static const struct client_job_kind load_kind = {
    .size = sizeof(gpuq_job), .last_reply = REPLY(ARRAY), .changes = true};
static const struct client_job_kind eval_kind = {
    .size = sizeof(gpuq_job), .last_reply = REPLY(ARRAY), .changes = true};

gpuq_array arrays_describe(const Gpuq__Wire__ArrayInfo *info)
{
    gpuq_array array = {
        .name = info->name,
        .owner = info->owner,
        .dtype = (gpuq_dtype)info->dtype,
        .lifetime = (gpuq_lifetime)info->lifetime,
        .shape = info->shape,
        .dims = info->n_shape,
        .shared = info->shared,
        .source = info->source,
        .problem = info->problem,
        .returning = info->returning,
    };
    /* A damaged array may have no type, and then counts as empty. */
    if (dtype_count_elements(array.dtype, array.dims, array.shape, &array.elements, NULL) !=
        GPUQ_OK)
        array.elements = 0;
    array.bytes = array.elements * dtype_size(array.dtype);
    return array;
}

void arrays_copy_description(void *result, const Gpuq__Wire__ArrayInfo *info, gpuq_array *array)
{
    uint64_t *shape = result_allocate(result, info->n_shape, sizeof *shape);
    for (size_t axis = 0; shape && axis < info->n_shape; axis++)
        shape[axis] = info->shape[axis];
    *array = arrays_describe(info);
    array->shape = shape;
    array->name = result_copy_string(result, info->name);
    array->owner = result_copy_string(result, info->owner);
    array->source = result_copy_string(result, info->source);
    array->problem = result_copy_string(result, info->problem);
}

Gpuq__Wire__Destination arrays_destination(const char *name, gpuq_lifetime lifetime,
                                           uint32_t shared)
{
    Gpuq__Wire__Destination to = GPUQ__WIRE__DESTINATION__INIT;
    to.name = request_string(name);
    to.lifetime = (Gpuq__Wire__Lifetime)lifetime;
    to.shared = shared != 0;
    return to;
}

gpuq_status arrays_wait(gpuq_job *job, const struct client_job_kind *kind, gpuq_array **out,
                        gpuq_error *err)
{
    TRY(job_wait(job, kind, err));
    const wire_reply *reply = job->reply;
    gpuq_array *array = job_result(job, sizeof *array);
    if (array) {
        *array = arrays_describe(reply->array);
        array->seconds = reply->seconds;
        if (kind == &eval_kind)
            array->report = report_read(array, reply->array->report);
    }
    return job_finish(job, GPUQ_OK, array, out, err);
}

gpuq_status gpuq_load(gpuq_client *client, const gpuq_load_options *given, gpuq_array **out,
                      gpuq_error *err)
{
    gpuq_load_options options;
    TRY(options_read(&options, sizeof options, given, err));
    TRY(options_check_reserved(options.reserved, err));
    Gpuq__Wire__Destination to = arrays_destination(options.name, options.lifetime, options.shared);
    Gpuq__Wire__Load body = GPUQ__WIRE__LOAD__INIT;
    body.to = &to;
    body.path = request_string(options.path);
    body.dtype = (Gpuq__Wire__Dtype)options.dtype;
    wire_request request = WIRE_REQUEST(LOAD, .load = &body);
    gpuq_job *job = job_create(client, &load_kind, JOB_SETTING(options));
    TRY(job_submit(job, &request, result_create(0), &job, err));
    return arrays_wait(job, &load_kind, out, err);
}

gpuq_status gpuq_eval_submit(gpuq_client *client, const gpuq_eval_options *given, gpuq_job **out,
                             gpuq_error *err)
{
    gpuq_eval_options options;
    TRY(options_read(&options, sizeof options, given, err));
    TRY(options_check_reserved(options.reserved, err));
    TRY(request_check_parameters(GIVEN_PARAMETERS(options), err));
    void *scratch = result_create(0);
    Gpuq__Wire__Destination to = arrays_destination(options.name, options.lifetime, options.shared);
    Gpuq__Wire__Eval body = GPUQ__WIRE__EVAL__INIT;
    body.to = &to;
    body.formula = request_string(options.formula);
    body.range = request_range(scratch, options.range);
    body.parameters = request_parameters(scratch, GIVEN_PARAMETERS(options), &body.n_parameters);
    body.rtol = options.rtol;
    body.allow_missed = options.allow_missed != 0;
    body.dtype = (Gpuq__Wire__Dtype)options.dtype;
    wire_request request = WIRE_REQUEST(EVAL, .eval = &body);
    return job_submit(job_create(client, &eval_kind, JOB_SETTING(options)), &request, scratch, out,
                      err);
}

gpuq_status gpuq_eval_wait(gpuq_job *job, gpuq_array **out, gpuq_error *err)
{
    return arrays_wait(job, &eval_kind, out, err);
}

gpuq_status gpuq_eval(gpuq_client *client, const gpuq_eval_options *options, gpuq_array **out,
                      gpuq_error *err)
{
    gpuq_job *job;
    TRY(gpuq_eval_submit(client, options, &job, err));
    return gpuq_eval_wait(job, out, err);
}
