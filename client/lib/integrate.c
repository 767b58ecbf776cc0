/* Integrals and sweeps. */
#include "client/lib/client.h"
#include "client/lib/options.h"
#include "client/lib/request.h"
#include "client/lib/result.h"

#include <stdlib.h>
#include <string.h>

struct integrate_job {
    gpuq_job job;
    size_t items, received;
    double *values, *errors;
    uint8_t *outcomes;
    const double **streamed; /* the caller's values of the sweeps that have them */
    size_t streamed_count;
    size_t sent_bytes; /* of all those together */
};

static void begin(gpuq_job *job)
{
    struct integrate_job *state = (struct integrate_job *)job;
    state->received = state->sent_bytes = 0;
    job_set_uploading(job, state->streamed_count > 0);
}

static gpuq_status next_piece(gpuq_job *job, size_t most, const void **data, size_t *size,
                              gpuq_error *err)
{
    (void)err;
    struct integrate_job *state = (struct integrate_job *)job;
    size_t each = state->items * sizeof(double);
    size_t sweep = state->sent_bytes / each, offset = state->sent_bytes % each;
    if (sweep < state->streamed_count) {
        *data = (const char *)state->streamed[sweep] + offset;
        *size = each - offset < most ? each - offset : most;
        state->sent_bytes += *size;
    }
    return GPUQ_OK;
}

static gpuq_status take_part(gpuq_job *job, const wire_reply *reply, gpuq_error *err)
{
    struct integrate_job *state = (struct integrate_job *)job;
    if (reply->body_case != REPLY(SWEEP_ITEMS))
        return GPUQ_OK;
    const Gpuq__Wire__SweepItems *part = reply->sweep_items;
    size_t count = part->outcomes.len, bytes = count * sizeof(double);
    if (part->first != state->received || count > state->items - state->received ||
        part->values.len != bytes || part->errors.len != bytes)
        return error_set(err, GPUQ_ERR_PROTOCOL, "the daemon's sweep items do not fit the request");
    if (count && state->values)
        memcpy(state->values + state->received, part->values.data, bytes);
    if (count && state->errors)
        memcpy(state->errors + state->received, part->errors.data, bytes);
    if (count && state->outcomes)
        memcpy(state->outcomes + state->received, part->outcomes.data, count);
    state->received += count;
    return GPUQ_OK;
}

static void release(gpuq_job *job)
{
    free(((struct integrate_job *)job)->streamed);
}

static const struct client_job_kind integrate_kind = {
    .size = sizeof(struct integrate_job),
    .last_reply = REPLY(INTEGRAL),
    .take_part = take_part,
    .next_piece = next_piece,
    .begin = begin,
    .release = release,
};

static gpuq_status check_options(const gpuq_integrate_options *options, gpuq_error *err)
{
    TRY(request_check_list(options->ranges, options->range_count, "ranges", err));
    TRY(request_check_list(options->parameters, options->parameter_count, "parameters", err));
    TRY(request_check_list(options->breaks, options->breaks_count, "breaks", err));
    TRY(request_check_list(options->sweeps, options->sweep_count, "sweeps", err));
    for (size_t i = 0; i < options->breaks_count; i++) {
        if (!options->breaks[i].formulas)
            TRY(request_check_list(options->breaks[i].points, options->breaks[i].count, "points",
                                   err));
    }
    if (!options->sweep_count != !options->items)
        return error_set(err, GPUQ_ERR_INVALID, "a sweep needs a parameter and at least one item");
    if (options->items > SIZE_MAX / sizeof(double))
        return error_set(err, GPUQ_ERR_LIMIT, "a sweep of %zu items is too long", options->items);
    return GPUQ_OK;
}

static Gpuq__Wire__Breaks **build_breaks(void *scratch, const gpuq_breaks *breaks, size_t count)
{
    Gpuq__Wire__Breaks **list = request_list(scratch, &gpuq__wire__breaks__descriptor, count);
    for (size_t i = 0; list && i < count; i++) {
        const gpuq_breaks *given = &breaks[i];
        char **points = result_allocate(scratch, given->count, sizeof *points);
        for (size_t k = 0; points && k < given->count; k++)
            points[k] = given->formulas ? request_string(given->formulas[k])
                                        : request_number(scratch, NULL, given->points[k]);
        list[i]->variable = request_string(given->variable);
        list[i]->points = points;
        list[i]->n_points = given->count;
    }
    return list;
}

static Gpuq__Wire__Sweep **build_sweeps(void *scratch, const gpuq_sweep *sweeps, size_t count)
{
    Gpuq__Wire__Sweep **list = request_list(scratch, &gpuq__wire__sweep__descriptor, count);
    for (size_t i = 0; list && i < count; i++) {
        list[i]->name = request_string(sweeps[i].name);
        list[i]->streamed = sweeps[i].values != NULL;
        list[i]->first = sweeps[i].values ? 0 : sweeps[i].first;
        list[i]->last = sweeps[i].values ? 0 : sweeps[i].last;
    }
    return list;
}

static Gpuq__Wire__Integrate build(void *scratch, const gpuq_integrate_options *options)
{
    Gpuq__Wire__Integrate body = GPUQ__WIRE__INTEGRATE__INIT;
    body.formula = request_string(options->formula);
    body.n_ranges = options->range_count;
    body.ranges = request_ranges(scratch, options->ranges, options->range_count);
    body.n_parameters = options->parameter_count;
    body.parameters = request_parameters(scratch, options->parameters, options->parameter_count);
    body.method = (Gpuq__Wire__Method)options->method;
    body.rtol = options->rtol;
    body.atol = options->atol;
    body.points = options->points;
    body.max_evaluations = options->max_evaluations;
    body.seed = options->seed;
    body.per_worker = options->per_worker != 0;
    body.n_breaks = options->breaks_count;
    body.breaks = build_breaks(scratch, options->breaks, options->breaks_count);
    body.n_sweeps = options->sweep_count;
    body.sweeps = build_sweeps(scratch, options->sweeps, options->sweep_count);
    body.sweep_items = options->items;
    return body;
}

static gpuq_job *create(gpuq_client *client, const gpuq_integrate_options *options)
{
    struct integrate_job *state = job_create(client, &integrate_kind, JOB_SETTING(*options));
    if (!state || !options->sweep_count)
        return (gpuq_job *)state;
    state->items = options->items;
    state->values = options->item_values;
    state->errors = options->item_errors;
    state->outcomes = options->item_outcomes;
    state->streamed = calloc(options->sweep_count, sizeof *state->streamed);
    if (!state->streamed) {
        gpuq_job_release(&state->job);
        return NULL;
    }
    for (size_t i = 0; i < options->sweep_count; i++) {
        if (options->sweeps[i].values)
            state->streamed[state->streamed_count++] = options->sweeps[i].values;
    }
    return &state->job;
}

gpuq_status gpuq_integrate_submit(gpuq_client *client, const gpuq_integrate_options *given,
                                  gpuq_job **out, gpuq_error *err)
{
    gpuq_integrate_options options;
    TRY(options_read(&options, sizeof options, given, err));
    TRY(check_options(&options, err));
    void *scratch = result_create(0);
    Gpuq__Wire__Integrate body = build(scratch, &options);
    wire_request request = WIRE_REQUEST(INTEGRATE, .integrate = &body);
    return job_submit(create(client, &options), &request, scratch, out, err);
}

gpuq_status gpuq_integrate_wait(gpuq_job *job, gpuq_integral **out, gpuq_error *err)
{
    TRY(job_wait(job, &integrate_kind, err));
    const struct integrate_job *state = (struct integrate_job *)job;
    const Gpuq__Wire__Welcome *pool = job->client->greeting->welcome;
    const wire_reply *reply = job->reply;
    gpuq_integral *integral = job_result(job, sizeof *integral);
    if (integral) {
        *integral = (gpuq_integral){
            .value = reply->integral->value,
            .error = reply->integral->error,
            .outcome = (gpuq_outcome)reply->integral->outcome,
            .method = (gpuq_method)reply->integral->method,
            .evaluations = reply->integral->evaluations,
            .note = reply->integral->note,
            .per_worker = reply->integral->per_worker,
            .per_worker_count = reply->integral->n_per_worker,
            .missed_items = reply->integral->missed_items,
            .backend = result_copy_string(integral, pool->backend),
            .workers = pool->workers,
            .seconds = reply->seconds,
        };
    }
    gpuq_status status = GPUQ_OK;
    if (state->received != state->items)
        status = error_set(err, GPUQ_ERR_PROTOCOL, "the daemon sent %zu of the sweep's %zu items",
                           state->received, state->items);
    return job_finish(job, status, integral, out, err);
}

gpuq_status gpuq_integrate(gpuq_client *client, const gpuq_integrate_options *options,
                           gpuq_integral **out, gpuq_error *err)
{
    gpuq_job *job;
    TRY(gpuq_integrate_submit(client, options, &job, err));
    return gpuq_integrate_wait(job, out, err);
}

double gpuq_sweep_value(const gpuq_sweep *sweep, size_t item, size_t items)
{
    if (sweep->values)
        return sweep->values[item];
    if (item == 0)
        return sweep->first;
    if (item + 1 == items)
        return sweep->last;
    return sweep->first + (double)item * ((sweep->last - sweep->first) / (double)(items - 1));
}
