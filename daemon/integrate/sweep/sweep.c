/* Sweeps, in batches: while the server sends one batch, the next is computed. In one variable a
 * kernel settles what it can of each batch. All other items are integrated one by one. */
#include "daemon/integrate/sweep/device_loop.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    BATCH_ITEMS = 1 << 17,
    BATCH_STREAMED_VALUES = 1 << 20,
};

struct sweeper {
    struct job *job;
    struct integral *integral;
    const struct goal *goal;
    struct integrate_answer *answer;
    struct sweep_values values;
    struct sweep_batch batch;
    bool is_adaptive, has_loop, is_late;
    struct adaptive method;
    struct device_loop loop;
};

static gpuq_status integrate_item(struct sweeper *sweeper, uint64_t item, struct estimate *estimate,
                                  gpuq_error *err)
{
    double swept[FRAME_MAX_PARAMETERS];
    sweep_values_get(&sweeper->values, item, swept);
    gpuq_status status = integral_select_item(sweeper->integral, swept, err);
    if (status == GPUQ_ERR_INVALID) {
        *estimate = (struct estimate){.value = NAN, .error = NAN, .outcome = GPUQ_NON_FINITE};
        (void)snprintf(estimate->note, sizeof estimate->note, "a limit is not a number");
        return GPUQ_OK;
    }
    TRY(status);
    TRY(job_pause(sweeper->job, err));
    return sweeper->is_adaptive
               ? adaptive_run(&sweeper->method, sweeper->goal, estimate, err)
               : method_integrate(sweeper->job, sweeper->integral, sweeper->goal, estimate, err);
}

static void record(struct sweeper *sweeper, size_t index, const struct estimate *estimate)
{
    struct sweep_batch *batch = &sweeper->batch;
    struct estimate *whole = &sweeper->answer->estimate;
    batch->values[index] = estimate->value;
    batch->errors[index] = estimate->error;
    batch->outcomes[index] = (uint8_t)estimate->outcome;
    whole->evaluations += estimate->evaluations;
    if (estimate->method != GPUQ_METHOD_AUTO)
        whole->method = estimate->method;
    if (estimate->outcome == GPUQ_CONVERGED || estimate->outcome == GPUQ_FIXED)
        return;
    if (sweeper->answer->missed_items++ == 0) {
        whole->outcome = estimate->outcome;
        (void)snprintf(whole->note, sizeof whole->note, "item %" PRIu64 ": %.200s",
                       batch->first + index, estimate->note);
    }
}

static void report_progress(const struct sweeper *sweeper, uint64_t done)
{
    job_progress(sweeper->job, &(struct progress){(double)done / (double)sweeper->values.items, NAN,
                                                  NAN, sweeper->answer->estimate.evaluations});
}

/* Running out of time is no failure once there is something to send. */
static gpuq_status note_lateness(struct sweeper *sweeper, gpuq_status status)
{
    sweeper->is_late |= status == GPUQ_ERR_TIMEOUT;
    return status == GPUQ_ERR_TIMEOUT ? GPUQ_OK : status;
}

static gpuq_status settle_the_rest(struct sweeper *sweeper, gpuq_error *err)
{
    static const struct estimate not_reached = {
        .value = NAN, .error = NAN, .outcome = GPUQ_TIMED_OUT, .note = "out of time"};
    struct sweep_batch *batch = &sweeper->batch;
    const uint8_t *next = batch->outcomes, *end = next + batch->count;
    while ((next = memchr(next, SWEEP_UNSETTLED, (size_t)(end - next)))) {
        size_t index = (size_t)(next++ - batch->outcomes);
        struct estimate estimate;
        if (!sweeper->is_late) {
            TRY(note_lateness(sweeper,
                              integrate_item(sweeper, batch->first + index, &estimate, err)));
            report_progress(sweeper, batch->first + index + 1);
        }
        record(sweeper, index, sweeper->is_late ? &not_reached : &estimate);
    }
    return GPUQ_OK;
}

static gpuq_status run_batch(struct sweeper *sweeper, gpuq_error *err)
{
    struct sweep_batch *batch = &sweeper->batch;
    memset(batch->outcomes, SWEEP_UNSETTLED, batch->count);
    if (!sweeper->is_late)
        TRY(note_lateness(sweeper, sweep_values_load(sweeper->job, &sweeper->values, batch->first,
                                                     batch->count, err)));
    if (!sweeper->is_late && sweeper->has_loop)
        TRY(note_lateness(sweeper, device_loop_run(&sweeper->loop, batch,
                                                   &sweeper->answer->estimate.evaluations, err)));
    TRY(settle_the_rest(sweeper, err));
    report_progress(sweeper, batch->first + batch->count);
    return GPUQ_OK;
}

static size_t batch_capacity(const struct integrate_request *request)
{
    size_t streamed = 0;
    for (size_t i = 0; i < request->sweep_count; i++)
        streamed += request->sweeps[i].streamed;
    size_t capacity = BATCH_ITEMS;
    while (capacity * streamed > BATCH_STREAMED_VALUES)
        capacity /= 2;
    return request->sweep_items < capacity ? (size_t)request->sweep_items : capacity;
}

static gpuq_status prepare(struct sweeper *sweeper, const struct integrate_request *request,
                           gpuq_error *err)
{
    size_t capacity = batch_capacity(request);
    struct sweep_batch *batch = &sweeper->batch;
    batch->values = malloc(capacity * sizeof *batch->values);
    batch->errors = malloc(capacity * sizeof *batch->errors);
    batch->outcomes = malloc(capacity);
    if (!batch->values || !batch->errors || !batch->outcomes)
        return error_no_memory(err, "a sweep");
    TRY(sweep_values_open(sweeper->job, request, capacity, &sweeper->values, err));
    if (!sweeper->is_adaptive)
        return GPUQ_OK;
    TRY(adaptive_open(sweeper->job, sweeper->integral, &sweeper->method, err));
    sweeper->has_loop = device_loop_suits(&sweeper->method);
    if (!sweeper->has_loop)
        return GPUQ_OK;
    return device_loop_open(&sweeper->method, sweeper->goal, &sweeper->values, &sweeper->loop, err);
}

static gpuq_status run_batches(struct sweeper *sweeper, const struct sweep_sink *sink,
                               gpuq_error *err)
{
    struct sweep_batch *batch = &sweeper->batch;
    for (; batch->first < sweeper->values.items; batch->first += batch->count) {
        uint64_t left = sweeper->values.items - batch->first;
        batch->count = left < sweeper->values.capacity ? (size_t)left : sweeper->values.capacity;
        TRY(run_batch(sweeper, err));
        const struct sweep_items items = {batch->first, batch->count, batch->values, batch->errors,
                                          batch->outcomes};
        TRY(sink->send(sink->context, sweeper->job, &items, err));
    }
    return GPUQ_OK;
}

gpuq_status sweep_integrate(struct job *job, struct integral *integral, const struct goal *goal,
                            const struct integrate_request *request,
                            struct integrate_answer *answer, gpuq_error *err)
{
    struct sweeper sweeper = {.job = job, .integral = integral, .goal = goal, .answer = answer};
    sweeper.is_adaptive = integral->dims == 1 && (goal->method == GPUQ_METHOD_AUTO ||
                                                  goal->method == GPUQ_METHOD_ADAPTIVE);
    answer->estimate = (struct estimate){
        .value = NAN,
        .error = NAN,
        .outcome = method_is_fixed(goal->method) ? GPUQ_FIXED : GPUQ_CONVERGED,
        .method = sweeper.is_adaptive ? GPUQ_METHOD_ADAPTIVE : goal->method,
    };
    gpuq_status status = prepare(&sweeper, request, err);
    if (status == GPUQ_OK)
        status = run_batches(&sweeper, &request->sweep_sink, err);
    device_loop_close(&sweeper.loop);
    sweep_values_close(&sweeper.values);
    free(sweeper.batch.values);
    free(sweeper.batch.errors);
    free(sweeper.batch.outcomes);
    return status;
}
