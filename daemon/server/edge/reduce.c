#include "daemon/reduce/reduce.h"

#include "daemon/server/edge/edge.h"
#include "daemon/server/edge/report.h"
#include "proto/common/file_io.h"

#include <stdlib.h>

enum {
    ENTRIES_PER_REPLY = 1 << 14
};

static void slice(const struct reduce_result *result, size_t first, size_t count, double *edges,
                  Gpuq__Wire__Entries *entries)
{
    if (result->reals) {
        entries->reals = result->reals + first;
        entries->n_reals = count;
    }
    if (result->integers) {
        entries->integers = result->integers + first;
        entries->n_integers = count;
    }
    if (result->entry_digits) {
        entries->digits = result->entry_digits + first;
        entries->n_digits = count;
    }
    if (result->keys) {
        entries->keys = result->keys + first;
        entries->n_keys = count;
    }
    if (result->histogram) {
        entries->edges = edges;
        entries->n_edges = count + (first + count == result->count);
        reduce_result_edges(result, first, entries->n_edges, edges);
    }
}

static gpuq_status send_entries(struct call *call, struct reduce_result *result, size_t index,
                                double *edges, gpuq_error *err)
{
    for (size_t first = 0; first < result->count; first += ENTRIES_PER_REPLY) {
        size_t left = result->count - first;
        Gpuq__Wire__Entries entries = GPUQ__WIRE__ENTRIES__INIT;
        entries.result = (uint32_t)index;
        slice(result, first, left < ENTRIES_PER_REPLY ? left : ENTRIES_PER_REPLY, edges, &entries);
        TRY(call_send_results(call, REPLY(ENTRIES, entries, &entries), err));
        for (size_t i = 0; i < entries.n_digits; i++) { /* millions at the end would take long */
            free(entries.digits[i]);
            entries.digits[i] = NULL;
        }
    }
    return GPUQ_OK;
}

static gpuq_status reply(struct call *call, struct scratch *scratch, struct reduce_result *results,
                         size_t count, const struct reduce_report *report, gpuq_error *err)
{
    Gpuq__Wire__Reduction reduction = GPUQ__WIRE__REDUCTION__INIT;
    reduction.report = report_of(call, scratch, report);
    reduction.results = scratch_messages(scratch, &gpuq__wire__result__descriptor, count);
    reduction.n_results = count;
    size_t most_edges = 0;
    for (size_t i = 0; i < count; i++)
        if (results[i].histogram && results[i].count >= most_edges)
            most_edges = smaller(results[i].count, ENTRIES_PER_REPLY) + 1;
    double *edges = scratch_array(scratch, most_edges, sizeof *edges);
    TRY(scratch_check(scratch, err));
    for (size_t i = 0; i < count; i++) {
        struct reduce_result *result = &results[i];
        if (result->kind != GPUQ_SCALAR)
            TRY(send_entries(call, result, i, edges, err));
        Gpuq__Wire__Result *wire = reduction.results[i];
        wire->kind = (Gpuq__Wire__ResultKind)result->kind;
        wire->is_integer = result->is_integer;
        wire->value = result->value;
        wire->digits = result->digits ? result->digits : "";
        wire->shape = result->shape;
        wire->n_shape = result->dims;
        wire->below = result->below;
        wire->above = result->above;
        wire->nans = result->nans;
    }
    return call_finish(call, REPLY(REDUCTION, reduction, &reduction), err);
}

static gpuq_status run(struct call *call, struct job *job, struct scratch *scratch, gpuq_error *err)
{
    const Gpuq__Wire__Reduce *wire = call->request->reduce;
    struct reduce_report report = {0};
    struct reduce_request request = {
        .setting = scratch_setting(scratch, call, wire->parameters, wire->n_parameters),
        .formulas = (const char *const *)wire->formulas,
        .formula_count = wire->n_formulas,
        .range = scratch_ranges(scratch, &wire->range, wire->range != NULL),
        .where = wire->where,
        .by = wire->by,
        .has_axis = wire->has_axis,
        .axis = wire->axis,
        .inner = {wire->rtol, wire->allow_missed},
        .report = &report};
    request.setting.if_unchanged_since = wire->if_unchanged_since;
    TRY(head_memory_take(
        job, wire->n_formulas * (sizeof(struct reduce_result) + sizeof(Gpuq__Wire__Result)), err));
    struct reduce_result *results = scratch_array(scratch, wire->n_formulas, sizeof *results);
    TRY(scratch_check(scratch, err));

    gpuq_status status = reduce_run(job, &request, results, err);
    if (status == GPUQ_OK)
        status = reply(call, scratch, results, wire->n_formulas, &report, err);
    text_free(&report.remarks);
    for (size_t i = 0; i < wire->n_formulas; i++) {
        if (results[i].count > ENTRIES_PER_REPLY)
            (void)job_pause(job, NULL); /* the outcome is settled */
        reduce_result_free(&results[i]);
    }
    return status;
}

static const char *subject(const Gpuq__Wire__Request *request)
{
    return request->reduce->n_formulas ? request->reduce->formulas[0] : "";
}

const struct job_kind reduce_job = {.name = "reduce", .run = run, .subject = subject};
