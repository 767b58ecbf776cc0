#include "daemon/integrate/integrate.h"

#include "daemon/server/edge/edge.h"
#include "daemon/server/edge/scratch.h"
#include "proto/common/utf8.h"

#include <assert.h>
#include <stdlib.h>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "values go on the wire as they lie");

enum {
    ITEMS_PER_REPLY = 1 << 15
};

static ProtobufCBinaryData bytes_of(const void *data, size_t size)
{
    return (ProtobufCBinaryData){.len = size, .data = (uint8_t *)data};
}

static gpuq_status send_items(void *context, struct job *job, const struct item_results *items,
                              gpuq_error *err)
{
    (void)job;
    for (size_t done = 0; done < items->count; done += ITEMS_PER_REPLY) {
        size_t count =
            items->count - done < ITEMS_PER_REPLY ? items->count - done : ITEMS_PER_REPLY;
        Gpuq__Wire__SweepItems part = GPUQ__WIRE__SWEEP_ITEMS__INIT;
        part.first = items->first + done;
        part.values = bytes_of(items->values + done, count * sizeof(double));
        part.errors = bytes_of(items->errors + done, count * sizeof(double));
        part.outcomes = bytes_of(items->outcomes + done, count);
        TRY(call_send_results(context, REPLY(SWEEP_ITEMS, sweep_items, &part), err));
    }
    return GPUQ_OK;
}

static struct integrate_request translate(struct call *call, struct scratch *scratch)
{
    const Gpuq__Wire__Integrate *wire = call->request->integrate;
    struct breaks *breaks = scratch_array(scratch, wire->n_breaks, sizeof *breaks);
    for (size_t i = 0; breaks && i < wire->n_breaks; i++)
        breaks[i] =
            (struct breaks){wire->breaks[i]->variable, (const char *const *)wire->breaks[i]->points,
                            wire->breaks[i]->n_points};
    struct sweep *sweeps = scratch_array(scratch, wire->n_sweeps, sizeof *sweeps);
    for (size_t i = 0; sweeps && i < wire->n_sweeps; i++)
        sweeps[i] = (struct sweep){wire->sweeps[i]->name, wire->sweeps[i]->first,
                                   wire->sweeps[i]->last, wire->sweeps[i]->streamed};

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
        .breaks = breaks,
        .breaks_count = wire->n_breaks,
        .sweeps = sweeps,
        .sweep_count = wire->n_sweeps,
        .sweep_items = wire->sweep_items,
        .swept_values = upload_of(call),
        .sink = {call, send_items}};
    request.setting.if_unchanged_since = wire->if_unchanged_since;
    return request;
}

static gpuq_status reply(struct call *call, struct job *job, struct integrate_answer *answer,
                         gpuq_error *err)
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
    return call_finish(call, REPLY(INTEGRAL, integral, &integral), err);
}

static gpuq_status run(struct call *call, struct job *job, struct scratch *scratch, gpuq_error *err)
{
    struct integrate_request request = translate(call, scratch);
    TRY(scratch_check(scratch, err));
    struct integrate_answer answer = {0};
    gpuq_status status = integrate_run(job, &request, &answer, err);
    if (status == GPUQ_OK)
        status = reply(call, job, &answer, err);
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
