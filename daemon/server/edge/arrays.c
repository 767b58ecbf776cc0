/* Requests about resident arrays: put, load, eval, get and remove. */
#include "daemon/reduce/eval.h"
#include "daemon/server/edge/array_info.h"
#include "daemon/server/edge/edge.h"
#include "daemon/server/edge/report.h"

#include <string.h>

Gpuq__Wire__ArrayInfo *array_info_of(struct scratch *scratch, const struct array_listing *listing)
{
    Gpuq__Wire__ArrayInfo *info = scratch_array(scratch, 1, sizeof *info);
    if (!info)
        return NULL;
    gpuq__wire__array_info__init(info);
    info->name = scratch_text(scratch, listing->name, SIZE_MAX);
    info->owner = scratch_text(scratch, listing->owner, SIZE_MAX);
    info->dtype = (Gpuq__Wire__Dtype)listing->dtype;
    info->shape = scratch_array(scratch, listing->dims, sizeof *info->shape);
    info->n_shape = listing->dims;
    if (info->shape)
        memcpy(info->shape, listing->shape, listing->dims * sizeof *info->shape);
    info->lifetime = (Gpuq__Wire__Lifetime)listing->lifetime;
    info->shared = listing->shared;
    info->source = scratch_text(scratch, listing->source, SIZE_MAX);
    info->problem = scratch_text(scratch, listing->problem, SIZE_MAX);
    info->catalogue_version = listing->version;
    info->returning = listing->is_returning;
    return scratch->failed ? NULL : info;
}

static void post_listing(void *call, const struct array_listing *listing)
{
    struct scratch scratch = {0};
    Gpuq__Wire__ArrayInfo *info = array_info_of(&scratch, listing);
    call_post(call, info ? REPLY(ARRAY, array, info) : NULL);
    scratch_end(&scratch, GPUQ_OK);
}

static gpuq_status finish_with(struct call *call, struct scratch *scratch,
                               const struct array_listing *listing, Gpuq__Wire__Report *report,
                               gpuq_error *err)
{
    Gpuq__Wire__ArrayInfo *info = array_info_of(scratch, listing);
    TRY(scratch_check(scratch, err));
    info->report = report;
    return call_finish(call, REPLY(ARRAY, array, info), err);
}

/* ---- Making an array ---- */

static const Gpuq__Wire__Destination *wire_destination(const Gpuq__Wire__Request *request)
{
    static const Gpuq__Wire__Destination nameless = GPUQ__WIRE__DESTINATION__INIT;
    const Gpuq__Wire__Destination *to = request->body_case == REQUEST_BODY(PUT) ? request->put->to
                                        : request->body_case == REQUEST_BODY(LOAD)
                                            ? request->load->to
                                            : request->eval->to;
    return to ? to : &nameless;
}

static struct destination destination_of(const struct call *call)
{
    const Gpuq__Wire__Destination *to = wire_destination(call->request);
    return (struct destination){to->name, (gpuq_lifetime)to->lifetime, to->shared};
}

static const char *destination_name(const Gpuq__Wire__Request *request)
{
    return wire_destination(request)->name;
}

static gpuq_status run_put(struct call *call, struct job *job, struct scratch *scratch,
                           gpuq_error *err)
{
    const Gpuq__Wire__Put *wire = call->request->put;
    const struct put_request request = {.to = destination_of(call),
                                        .dtype = (gpuq_dtype)wire->dtype,
                                        .dims = wire->n_shape,
                                        .shape = wire->shape,
                                        .allowance_bytes = call->limits.user_memory_bytes,
                                        .upload = upload_of(call),
                                        .on_room = post_listing};
    struct array_listing listing;
    TRY(store_put(call->store, job, &request, &listing, err));
    return finish_with(call, scratch, &listing, NULL, err);
}

static bool always(const Gpuq__Wire__Request *request)
{
    (void)request;
    return true;
}

static gpuq_status run_load(struct call *call, struct job *job, struct scratch *scratch,
                            gpuq_error *err)
{
    const Gpuq__Wire__Load *wire = call->request->load;
    const struct load_request request = {.to = destination_of(call),
                                         .path = wire->path,
                                         .dtype = (gpuq_dtype)wire->dtype,
                                         .allowance_bytes = call->limits.user_memory_bytes};
    struct array_listing listing;
    TRY(store_load(call->store, job, &request, &listing, err));
    return finish_with(call, scratch, &listing, NULL, err);
}

static gpuq_status run_eval(struct call *call, struct job *job, struct scratch *scratch,
                            gpuq_error *err)
{
    const Gpuq__Wire__Eval *wire = call->request->eval;
    struct reduce_report report = {0};
    const struct eval_request request = {
        .setting = scratch_setting(scratch, call, wire->parameters, wire->n_parameters),
        .to = destination_of(call),
        .formula = wire->formula,
        .range = scratch_ranges(scratch, &wire->range, wire->range != NULL),
        .dtype = (gpuq_dtype)wire->dtype,
        .inner = {wire->rtol, wire->allow_missed},
        .report = &report};
    TRY(scratch_check(scratch, err));
    struct array_listing listing;
    gpuq_status status = eval_run(job, &request, &listing, err);
    if (status == GPUQ_OK)
        status = finish_with(call, scratch, &listing, report_of(call, scratch, &report), err);
    text_free(&report.remarks);
    return status;
}

const struct job_kind put_job = {"put", run_put, destination_name, always, wire_destination};
const struct job_kind load_job = {"load", run_load, destination_name, NULL, wire_destination};
const struct job_kind eval_job = {"eval", run_eval, destination_name, NULL, wire_destination};

/* ---- Reading and removing ---- */

static const char *array_name(const Gpuq__Wire__Request *request)
{
    return (request->body_case == REQUEST_BODY(GET) ? request->get : request->remove)->name;
}

static gpuq_status send_chunk(void *call, struct job *job, const void *data, size_t size, bool last,
                              gpuq_error *err)
{
    (void)job;
    Gpuq__Wire__Chunk chunk = GPUQ__WIRE__CHUNK__INIT;
    chunk.data = (ProtobufCBinaryData){.len = size, .data = (uint8_t *)data};
    chunk.last = last;
    return call_send(call, REPLY(CHUNK, chunk, &chunk), err);
}

static gpuq_status run_get(struct call *call, struct job *job, struct scratch *scratch,
                           gpuq_error *err)
{
    (void)scratch;
    const struct download download = {call, post_listing, send_chunk};
    TRY(store_get(call->store, job, array_name(call->request), &download, err));
    return call_finish(call, REPLY_DONE, err);
}

static gpuq_status run_remove(struct call *call, struct job *job, struct scratch *scratch,
                              gpuq_error *err)
{
    (void)scratch;
    TRY(store_remove(call->store, job, NULL, array_name(call->request), err));
    return call_finish(call, REPLY_DONE, err);
}

const struct job_kind get_job = {.name = "get", .run = run_get, .subject = array_name};
const struct job_kind remove_job = {.name = "remove", .run = run_remove, .subject = array_name};
