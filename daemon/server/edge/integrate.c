#include "daemon/integrate/integrate.h"

#include "daemon/server/edge/edge.h"
#include "daemon/server/edge/scratch.h"
#include "proto/common/file_io.h"
#include "proto/common/utf8.h"

#include <assert.h>
#include <stdlib.h>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "values go on the wire as they lie");

enum {
    OUTPUTS_PER_REPLY = 1 << 15
};

static ProtobufCBinaryData bytes_of(const void *data, size_t size)
{
    return (ProtobufCBinaryData){.len = size, .data = (uint8_t *)data};
}

static gpuq_status send_items(void *context, struct job *job, const struct item_results *items,
                              gpuq_error *err)
{
    (void)job;
    size_t outputs = answer_outputs(&items->shape);
    size_t most = (OUTPUTS_PER_REPLY + outputs - 1) / outputs;
    for (size_t done = 0; done < items->count; done += most) {
        size_t count = smaller(items->count - done, most);
        size_t at = done * outputs, bytes = count * outputs * sizeof(double);
        Gpuq__Wire__SweepItems part = GPUQ__WIRE__SWEEP_ITEMS__INIT;
        part.first = items->first + done;
        part.values = bytes_of(items->values + at, bytes);
        part.errors = bytes_of(items->errors + at, bytes);
        part.outcomes = bytes_of(items->outcomes + done, count);
        if (items->shape.is_complex)
            part.imags = bytes_of(items->imags + at, bytes);
        if (items->shape.is_vector)
            part.components = items->shape.components;
        TRY(call_send_results(context, REPLY(SWEEP_ITEMS, sweep_items, &part), err));
    }
    return GPUQ_OK;
}

static struct breaks *translate_points(struct scratch *scratch, Gpuq__Wire__Breaks *const *wire,
                                       size_t count)
{
    struct breaks *breaks = scratch_array(scratch, count, sizeof *breaks);
    for (size_t i = 0; breaks && i < count; i++)
        breaks[i] = (struct breaks){wire[i]->variable, (const char *const *)wire[i]->points,
                                    wire[i]->n_points};
    return breaks;
}

static struct sweep *translate_sweeps(struct scratch *scratch, Gpuq__Wire__Sweep *const *wire,
                                      size_t count)
{
    struct sweep *sweeps = scratch_array(scratch, count, sizeof *sweeps);
    for (size_t i = 0; sweeps && i < count; i++)
        sweeps[i] = (struct sweep){wire[i]->name,     wire[i]->first, wire[i]->last,
                                   wire[i]->streamed, wire[i]->count, wire[i]->stride};
    return sweeps;
}

static struct integrate_request translate(struct call *call, struct scratch *scratch)
{
    const Gpuq__Wire__Integrate *wire = call->request->integrate;
    struct integrate_request request = {
        .setting = scratch_setting(scratch, call, wire->parameters, wire->n_parameters),
        .formula = wire->formula,
        .ranges = scratch_ranges(scratch, wire->ranges, wire->n_ranges),
        .range_count = wire->n_ranges,
        .method = (gpuq_method)wire->method,
        .rtol = wire->rtol,
        .atol = wire->atol,
        .points = wire->points,
        .max_evaluations = wire->max_evaluations,
        .seed = wire->seed,
        .per_worker = wire->per_worker,
        .breaks = translate_points(scratch, wire->breaks, wire->n_breaks),
        .breaks_count = wire->n_breaks,
        .sweeps = translate_sweeps(scratch, wire->sweeps, wire->n_sweeps),
        .sweep_count = wire->n_sweeps,
        .sweep_items = wire->sweep_items,
        .swept_values = upload_of(call),
        .sink = {call, send_items},
        .takes_any_shape = wire->any_shape,
        .is_log = wire->log,
        .poles = translate_points(scratch, wire->poles, wire->n_poles),
        .poles_count = wire->n_poles,
        .grads = (const char *const *)wire->grads,
        .grad_count = wire->n_grads};
    request.setting.if_unchanged_since = wire->if_unchanged_since;
    return request;
}

static gpuq_status reply(struct call *call, struct job *job, struct scratch *scratch,
                         struct integrate_answer *answer, gpuq_error *err)
{
    struct estimate *estimate = &answer->estimate;
    call->missed_tolerance = estimate->outcome != GPUQ_CONVERGED && estimate->outcome != GPUQ_FIXED;
    Gpuq__Wire__Integral integral = GPUQ__WIRE__INTEGRAL__INIT;
    integral.value = estimate->value;
    integral.error = estimate->error;
    integral.outcome = (Gpuq__Wire__Outcome)estimate->outcome;
    integral.method = (Gpuq__Wire__Method)estimate->method;
    integral.evaluations = estimate->evaluations;
    integral.note = utf8_mend(estimate->note);
    integral.per_worker = answer->per_worker;
    integral.n_per_worker = answer->per_worker ? pool_of(job)->workers : 0;
    integral.missed_items = answer->missed_items;
    integral.remarks = scratch_lines(scratch, &answer->remarks, &integral.n_remarks);
    TRY(scratch_check(scratch, err));
    return call_finish(call, REPLY(INTEGRAL, integral, &integral), err);
}

static gpuq_status run(struct call *call, struct job *job, struct scratch *scratch, gpuq_error *err)
{
    struct integrate_request request = translate(call, scratch);
    TRY(scratch_check(scratch, err));
    struct integrate_answer answer = {0};
    gpuq_status status = integrate_run(job, &request, &answer, err);
    if (status == GPUQ_OK)
        status = reply(call, job, scratch, &answer, err);
    free(answer.per_worker);
    text_free(&answer.remarks);
    return status;
}

static const char *subject(const Gpuq__Wire__Request *request)
{
    return request->integrate->formula;
}

static bool takes_upload(const Gpuq__Wire__Request *request)
{
    for (size_t i = 0; i < request->integrate->n_sweeps; i++)
        if (request->integrate->sweeps[i]->streamed)
            return true;
    return false;
}

const struct job_kind integrate_job = {
    .name = "integrate", .run = run, .subject = subject, .takes_upload = takes_upload};
