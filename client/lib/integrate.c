/* Integrals and sweeps. */
#include "client/lib/client.h"
#include "client/lib/items.h"
#include "client/lib/options.h"
#include "client/lib/request.h"
#include "client/lib/result.h"
#include "client/lib/sweeps.h"

#include <stdlib.h>

struct streamed_list {
    const double *values;
    size_t bytes;
};

struct integrate_job {
    gpuq_job job;
    struct received_items items;
    struct streamed_list *streamed; /* the caller's values of the sweeps that have them */
    size_t streamed_count;
    size_t sent_lists, sent_bytes; /* the latter of the next list */
};

static void begin(gpuq_job *job)
{
    struct integrate_job *state = (struct integrate_job *)job;
    items_restart(&state->items);
    state->sent_lists = state->sent_bytes = 0;
    job_set_uploading(job, state->streamed_count > 0);
}

static gpuq_status next_piece(gpuq_job *job, size_t most, const void **data, size_t *size,
                              gpuq_error *err)
{
    (void)err;
    struct integrate_job *state = (struct integrate_job *)job;
    if (state->sent_lists == state->streamed_count)
        return GPUQ_OK;
    const struct streamed_list *list = &state->streamed[state->sent_lists];
    size_t left = list->bytes - state->sent_bytes;
    *data = (const char *)list->values + state->sent_bytes;
    *size = left < most ? left : most;
    state->sent_bytes = *size < left ? state->sent_bytes + *size : 0;
    state->sent_lists += *size == left;
    return GPUQ_OK;
}

static gpuq_status take_part(gpuq_job *job, const wire_reply *reply, gpuq_error *err)
{
    if (reply->body_case != REPLY(SWEEP_ITEMS))
        return GPUQ_OK;
    return items_take(&((struct integrate_job *)job)->items, reply->sweep_items, err);
}

static void release(gpuq_job *job)
{
    struct integrate_job *state = (struct integrate_job *)job;
    items_release(&state->items);
    free(state->streamed);
}

static const struct client_job_kind integrate_kind = {
    .size = sizeof(struct integrate_job),
    .last_reply = REPLY(INTEGRAL),
    .take_part = take_part,
    .next_piece = next_piece,
    .begin = begin,
    .release = release,
};

static gpuq_status check_points(const gpuq_breaks *breaks, size_t count, const char *name,
                                gpuq_error *err)
{
    TRY(request_check_list(breaks, count, name, err));
    for (size_t i = 0; i < count; i++) {
        if (!breaks[i].formulas)
            TRY(request_check_list(breaks[i].points, breaks[i].count, "points", err));
    }
    return GPUQ_OK;
}

static gpuq_status check_options(const gpuq_integrate_options *options, gpuq_error *err)
{
    TRY(request_check_list(options->ranges, options->range_count, "ranges", err));
    TRY(request_check_parameters(GIVEN_PARAMETERS(*options), err));
    TRY(check_points(options->breaks, options->breaks_count, "breaks", err));
    TRY(check_points(options->poles, options->poles_count, "poles", err));
    TRY(request_check_list(options->grads, options->grad_count, "grads", err));
    if (options->grad_count && !options->any_shape)
        return error_set(err, GPUQ_ERR_UNSUPPORTED, "`grads` needs `any_shape` to be set");
    if (options->any_shape &&
        (options->item_values || options->item_errors || options->item_outcomes))
        return error_set(err, GPUQ_ERR_INVALID,
                         "with `any_shape` the items are in the result: leave item_values, "
                         "item_errors and item_outcomes NULL");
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

static char **build_grads(void *scratch, const char *const *names, size_t count)
{
    char **list = count ? result_allocate(scratch, count, sizeof *list) : NULL;
    for (size_t i = 0; list && i < count; i++)
        list[i] = request_string(names[i]);
    return list;
}

static Gpuq__Wire__Integrate build(void *scratch, const gpuq_integrate_options *options)
{
    Gpuq__Wire__Integrate body = GPUQ__WIRE__INTEGRATE__INIT;
    body.formula = request_string(options->formula);
    body.n_ranges = options->range_count;
    body.ranges = request_ranges(scratch, options->ranges, options->range_count);
    body.parameters = request_parameters(scratch, GIVEN_PARAMETERS(*options), &body.n_parameters);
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
    body.sweeps = sweeps_build(scratch, options);
    body.sweep_items = options->items;
    body.any_shape = options->any_shape != 0;
    body.log = options->log != 0;
    body.n_poles = options->poles_count;
    body.poles = build_breaks(scratch, options->poles, options->poles_count);
    body.n_grads = options->grad_count;
    body.grads = build_grads(scratch, options->grads, options->grad_count);
    return body;
}

static gpuq_job *create(gpuq_client *client, const gpuq_integrate_options *options)
{
    struct integrate_job *state = job_create(client, &integrate_kind, JOB_SETTING(*options));
    if (!state)
        return NULL;
    if (options->sweep_count)
        state->streamed = calloc(options->sweep_count, sizeof *state->streamed);
    if (!items_expect(&state->items, options) || (options->sweep_count && !state->streamed)) {
        gpuq_job_release(&state->job);
        return NULL;
    }
    for (size_t i = 0; i < options->sweep_count; i++) {
        if (options->sweeps[i].values)
            state->streamed[state->streamed_count++] = (struct streamed_list){
                options->sweeps[i].values, sweeps_length(options, i) * sizeof(double)};
    }
    return &state->job;
}

gpuq_status gpuq_integrate_submit(gpuq_client *client, const gpuq_integrate_options *given,
                                  gpuq_job **out, gpuq_error *err)
{
    gpuq_integrate_options options;
    TRY(options_read(&options, sizeof options, given, err));
    TRY(check_options(&options, err));
    TRY(sweeps_count_items(&options, err));
    void *scratch = result_create(0);
    Gpuq__Wire__Integrate body = build(scratch, &options);
    wire_request request = WIRE_REQUEST(INTEGRATE, .integrate = &body);
    return job_submit(create(client, &options), &request, scratch, out, err);
}

gpuq_status gpuq_integrate_wait(gpuq_job *job, gpuq_integral **out, gpuq_error *err)
{
    TRY(job_wait(job, &integrate_kind, err));
    struct integrate_job *state = (struct integrate_job *)job;
    const Gpuq__Wire__Welcome *pool = job->client->greeting->welcome;
    const wire_reply *reply = job->reply;
    gpuq_integral *integral = job_result(job, sizeof *integral);
    gpuq_status status = GPUQ_OK;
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
            .remarks = (const char *const *)reply->integral->remarks,
            .remark_count = reply->integral->n_remarks,
        };
        status = items_finish(&state->items, integral, err);
    }
    return job_finish(job, status, integral, out, err);
}

gpuq_status gpuq_integrate(gpuq_client *client, const gpuq_integrate_options *options,
                           gpuq_integral **out, gpuq_error *err)
{
    gpuq_job *job;
    TRY(gpuq_integrate_submit(client, options, &job, err));
    return gpuq_integrate_wait(job, out, err);
}
