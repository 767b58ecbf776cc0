/* Reductions, whose vector results arrive in parts. */
#include "client/lib/client.h"
#include "client/lib/options.h"
#include "client/lib/report.h"
#include "client/lib/request.h"
#include "client/lib/result.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

struct lists {
    struct text reals, integers, keys, edges;
    struct text digits; /* strings, one after another */
    size_t digit_count;
};

struct reduce_job {
    gpuq_job job;
    struct lists *lists; /* one for each formula */
    size_t count;
};

static void clear_lists(gpuq_job *job)
{
    struct reduce_job *state = (struct reduce_job *)job;
    for (size_t i = 0; i < state->count; i++) {
        struct lists *lists = &state->lists[i];
        text_free(&lists->reals);
        text_free(&lists->integers);
        text_free(&lists->keys);
        text_free(&lists->edges);
        text_free(&lists->digits);
        lists->digit_count = 0;
    }
}

static void release(gpuq_job *job)
{
    clear_lists(job);
    free(((struct reduce_job *)job)->lists);
}

static gpuq_status append(struct text *list, const void *bytes, size_t size, gpuq_error *err)
{
    if (size)
        text_append(list, bytes, size);
    return text_check(list, "a result", err);
}

static gpuq_status take_part(gpuq_job *job, const wire_reply *reply, gpuq_error *err)
{
    struct reduce_job *state = (struct reduce_job *)job;
    if (reply->body_case != REPLY(ENTRIES))
        return GPUQ_OK;
    const Gpuq__Wire__Entries *part = reply->entries;
    if (part->result >= state->count)
        return error_set(err, GPUQ_ERR_PROTOCOL, "the daemon sent entries of no formula");
    struct lists *lists = &state->lists[part->result];
    TRY(append(&lists->reals, part->reals, part->n_reals * sizeof(double), err));
    TRY(append(&lists->integers, part->integers, part->n_integers * sizeof(int64_t), err));
    TRY(append(&lists->keys, part->keys, part->n_keys * sizeof(int64_t), err));
    TRY(append(&lists->edges, part->edges, part->n_edges * sizeof(double), err));
    for (size_t i = 0; i < part->n_digits; i++)
        TRY(append(&lists->digits, part->digits[i], strlen(part->digits[i]) + 1, err));
    lists->digit_count += part->n_digits;
    return GPUQ_OK;
}

static const struct client_job_kind reduce_kind = {
    .size = sizeof(struct reduce_job),
    .last_reply = REPLY(REDUCTION),
    .take_part = take_part,
    .begin = clear_lists,
    .release = release,
};

static gpuq_job *create(gpuq_client *client, const gpuq_reduce_options *options)
{
    struct reduce_job *state = job_create(client, &reduce_kind, JOB_SETTING(*options));
    if (!state)
        return NULL;
    state->lists = calloc(options->formula_count, sizeof *state->lists);
    if (!state->lists) {
        gpuq_job_release(&state->job);
        return NULL;
    }
    state->count = options->formula_count;
    return &state->job;
}

gpuq_status gpuq_reduce_submit(gpuq_client *client, const gpuq_reduce_options *given,
                               gpuq_job **out, gpuq_error *err)
{
    gpuq_reduce_options options;
    TRY(options_read(&options, sizeof options, given, err));
    TRY(request_check_parameters(GIVEN_PARAMETERS(options), err));
    if (!options.formulas || !options.formula_count)
        return error_set(err, GPUQ_ERR_INVALID, "a reduction needs at least one formula");

    void *scratch = result_create(0);
    Gpuq__Wire__Reduce body = GPUQ__WIRE__REDUCE__INIT;
    body.n_formulas = options.formula_count;
    body.formulas = (char **)options.formulas;
    body.range = request_range(scratch, options.range);
    body.parameters = request_parameters(scratch, GIVEN_PARAMETERS(options), &body.n_parameters);
    body.rtol = options.rtol;
    body.allow_missed = options.allow_missed != 0;
    body.where = request_string(options.where);
    body.by = request_string(options.by);
    body.has_axis = options.has_axis != 0;
    body.axis = options.axis;
    wire_request request = WIRE_REQUEST(REDUCE, .reduce = &body);
    return job_submit(create(client, &options), &request, scratch, out, err);
}

/* Hands the list's memory to `owner`. An empty list is not NULL either. */
static void *adopt_list(void *owner, struct text *list)
{
    void *data = text_reserve(list, 0) ? list->data : NULL;
    *list = (struct text){0};
    return result_adopt(owner, data, free) ? data : NULL;
}

static void fill_scalar(void *owner, const Gpuq__Wire__Result *from, gpuq_result *to)
{
    to->value = from->value;
    to->count = 1;
    to->values = &to->value;
    int64_t *integer = from->is_integer ? result_allocate(owner, 1, sizeof *integer) : NULL;
    if (!integer)
        return;
    errno = 0;
    *integer = strtoll(from->digits, NULL, 10);
    if (errno)
        to->digits = (const char *const *)&from->digits;
    else
        to->integers = integer;
}

static void fill_from_digits(void *owner, struct lists *lists, gpuq_result *to)
{
    to->count = lists->digit_count;
    const char *next = adopt_list(owner, &lists->digits);
    const char **digits = result_allocate(owner, to->count, sizeof *digits);
    double *values = result_allocate(owner, to->count, sizeof *values);
    for (size_t i = 0; next && digits && values && i < to->count; i++) {
        digits[i] = next;
        values[i] = strtod(next, NULL);
        next += strlen(next) + 1;
    }
    to->digits = digits;
    to->values = values;
}

static void fill_from_integers(void *owner, struct lists *lists, gpuq_result *to)
{
    to->count = lists->integers.size / sizeof(int64_t);
    to->integers = adopt_list(owner, &lists->integers);
    double *values = result_allocate(owner, to->count, sizeof *values);
    for (size_t i = 0; to->integers && values && i < to->count; i++)
        values[i] = (double)to->integers[i];
    to->values = values;
}

/* Returns false if the lists do not agree in length. */
static bool fill_vector(void *owner, const Gpuq__Wire__Result *from, struct lists *lists,
                        gpuq_result *to)
{
    to->value = NAN;
    if (!from->is_integer) {
        to->count = lists->reals.size / sizeof(double);
        to->values = adopt_list(owner, &lists->reals);
    } else if (lists->digit_count) {
        fill_from_digits(owner, lists, to);
    } else {
        fill_from_integers(owner, lists, to);
    }

    size_t expected = 1;
    if (to->kind == GPUQ_KEYED) {
        expected = lists->keys.size / sizeof(int64_t);
        to->keys = adopt_list(owner, &lists->keys);
    } else if (to->kind == GPUQ_HISTOGRAM) {
        expected = lists->edges.size / sizeof(double) - 1;
        to->edges = adopt_list(owner, &lists->edges);
        to->below = from->below;
        to->above = from->above;
        to->nans = from->nans;
    } else {
        to->shape = from->shape;
        to->dims = from->n_shape;
        for (size_t axis = 0; axis < to->dims; axis++)
            expected *= to->shape[axis];
    }
    return to->count == expected;
}

static bool fill_results(gpuq_reduction *reduction, const Gpuq__Wire__Reduction *from,
                         struct reduce_job *state)
{
    if (from->n_results != state->count)
        return false;
    gpuq_result **results = result_allocate_list(reduction, state->count, sizeof **results);
    reduction->results = (const gpuq_result *const *)results;
    reduction->count = state->count;
    for (size_t i = 0; results && i < state->count; i++) {
        results[i]->kind = (gpuq_result_kind)from->results[i]->kind;
        results[i]->is_integer = from->results[i]->is_integer;
        if (results[i]->kind == GPUQ_SCALAR)
            fill_scalar(reduction, from->results[i], results[i]);
        else if (!fill_vector(reduction, from->results[i], &state->lists[i], results[i]))
            return false;
    }
    return true;
}

gpuq_status gpuq_reduce_wait(gpuq_job *job, gpuq_reduction **out, gpuq_error *err)
{
    TRY(job_wait(job, &reduce_kind, err));
    const Gpuq__Wire__Welcome *pool = job->client->greeting->welcome;
    const wire_reply *reply = job->reply;
    gpuq_reduction *reduction = job_result(job, sizeof *reduction);
    gpuq_status status = GPUQ_OK;
    if (reduction) {
        reduction->backend = result_copy_string(reduction, pool->backend);
        reduction->workers = pool->workers;
        reduction->seconds = reply->seconds;
        reduction->report = report_read(reduction, reply->reduction->report);
        if (!fill_results(reduction, reply->reduction, (struct reduce_job *)job))
            status = error_set(err, GPUQ_ERR_PROTOCOL, "the daemon's results are incomplete");
    }
    return job_finish(job, status, reduction, out, err);
}

gpuq_status gpuq_reduce(gpuq_client *client, const gpuq_reduce_options *options,
                        gpuq_reduction **out, gpuq_error *err)
{
    gpuq_job *job;
    TRY(gpuq_reduce_submit(client, options, &job, err));
    return gpuq_reduce_wait(job, out, err);
}
