/* While the server sends one batch of a sweep, the next is computed. In one variable a kernel
 * settles what it can of each batch. All other items are integrated one by one. */
#include "daemon/integrate/batches.h"

#include "daemon/engine/head_memory.h"
#include "daemon/integrate/sweep/device_loop.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    BATCH_ITEMS = 1 << 17,
    BATCH_STREAMED_VALUES = 1 << 20,
};

struct batcher {
    struct run asked;
    const struct method *method; /* for one item at a time */
    struct run *loop;            /* for a whole batch at a time; or NULL */
    struct integral *integral;
    struct integrate_answer *answer;
    struct sweep_values values;
    struct batch batch;
    bool is_late;
};

static struct estimate without_value(enum ending ending)
{
    struct estimate estimate = {.value = NAN, .error = NAN};
    estimate_overrule(&estimate, ending);
    return estimate;
}

static gpuq_status integrate_item(struct batcher *b, uint64_t item, struct estimate *estimate,
                                  gpuq_error *err)
{
    sweep_values_get(&b->values, item, b->integral->parameters);
    analysis_forget_item(b->asked.analysis);
    bool has_limits = integral_update_limits(b->integral);
    TRY(job_pause(b->asked.job, err));
    TRY(evaluator_check(b->integral->evaluator, err));
    if (has_limits)
        return run_to_end(b->method, &b->asked, estimate, err);
    *estimate = without_value(END_UNDEFINED_LIMIT);
    return GPUQ_OK;
}

static void record(struct batcher *b, size_t index, const struct estimate *estimate)
{
    struct estimate *whole = &b->answer->estimate;
    b->batch.values[index] = estimate->value;
    b->batch.errors[index] = estimate->error;
    b->batch.outcomes[index] = (uint8_t)estimate->outcome;
    whole->evaluations += estimate->evaluations;
    if (estimate->method != GPUQ_METHOD_AUTO)
        whole->method = estimate->method;
    if (estimate->outcome == GPUQ_CONVERGED || estimate->outcome == GPUQ_FIXED)
        return;
    if (b->answer->missed_items++ == 0) {
        whole->outcome = estimate->outcome;
        (void)snprintf(whole->note, sizeof whole->note, "item %" PRIu64 ": %.200s",
                       b->batch.first + index, estimate->note);
    }
}

static void report_progress(const struct batcher *b, uint64_t done)
{
    job_progress(b->asked.job, &(struct progress){(double)done / (double)b->values.items, NAN, NAN,
                                                  b->answer->estimate.evaluations});
}

/* Running out of time is no failure once there is something to send. */
static gpuq_status note_lateness(struct batcher *b, gpuq_status status)
{
    b->is_late |= status == GPUQ_ERR_TIMEOUT;
    return status == GPUQ_ERR_TIMEOUT ? GPUQ_OK : status;
}

static gpuq_status settle_the_rest(struct batcher *b, gpuq_error *err)
{
    const struct estimate not_reached = without_value(END_OUT_OF_TIME);
    struct batch *batch = &b->batch;
    const uint8_t *next = batch->outcomes, *end = next + batch->count;
    while ((next = memchr(next, SWEEP_UNSETTLED, (size_t)(end - next)))) {
        size_t index = (size_t)(next++ - batch->outcomes);
        struct estimate estimate;
        if (!b->is_late) {
            TRY(note_lateness(b, integrate_item(b, batch->first + index, &estimate, err)));
            report_progress(b, batch->first + index + 1);
        }
        record(b, index, b->is_late ? &not_reached : &estimate);
    }
    return GPUQ_OK;
}

static gpuq_status run_batch(struct batcher *b, gpuq_error *err)
{
    struct batch *batch = &b->batch;
    memset(batch->outcomes, SWEEP_UNSETTLED, batch->count);
    if (!b->is_late)
        TRY(note_lateness(
            b, sweep_values_load(b->asked.job, &b->values, batch->first, batch->count, err)));
    if (!b->is_late && b->loop) {
        TRY(note_lateness(b, run_advance(b->loop, UINT64_MAX, err)));
        b->answer->estimate.evaluations += b->loop->estimate.evaluations;
    }
    TRY(settle_the_rest(b, err));
    report_progress(b, batch->first + batch->count);
    return GPUQ_OK;
}

static size_t count_streamed(const struct integrate_request *request)
{
    size_t streamed = 0;
    for (size_t i = 0; i < request->sweep_count; i++)
        streamed += request->sweeps[i].streamed;
    return streamed;
}

static size_t batch_capacity(uint64_t items, size_t streamed)
{
    size_t capacity = BATCH_ITEMS;
    while (capacity * streamed > BATCH_STREAMED_VALUES)
        capacity /= 2;
    return items < capacity ? (size_t)items : capacity;
}

static gpuq_status prepare(struct batcher *b, const struct integrate_request *request,
                           gpuq_error *err)
{
    size_t streamed = count_streamed(request);
    size_t capacity = batch_capacity(request->sweep_items, streamed);
    /* An item's values, result, error and outcome: here, and again on their way to a kernel. */
    size_t item_bytes = 2 * ((streamed + 2) * sizeof(double) + 1);
    TRY(head_memory_take(b->asked.job, capacity * item_bytes, err));
    struct batch *batch = b->asked.batch = &b->batch;
    batch->swept = &b->values;
    batch->values = malloc(capacity * sizeof *batch->values);
    batch->errors = malloc(capacity * sizeof *batch->errors);
    batch->outcomes = malloc(capacity);
    if (!batch->values || !batch->errors || !batch->outcomes)
        return error_no_memory(err, "a sweep");
    TRY(sweep_values_open(b->asked.job, request, capacity, &b->values, err));
    if (b->method != &adaptive_method)
        return GPUQ_OK;
    b->answer->estimate.method = GPUQ_METHOD_ADAPTIVE;
    TRY(analysis_find_features(b->asked.analysis, err));
    if (!device_loop_suits(b->asked.analysis))
        return GPUQ_OK;
    return run_open(&device_loop_method, &b->asked, &b->loop, err);
}

static gpuq_status run_sweep(struct batcher *b, const struct integrate_request *request,
                             gpuq_error *err)
{
    struct batch *batch = &b->batch;
    b->answer->estimate =
        without_value(b->method == &fixed_rule_method ? END_FIXED : END_CONVERGED);
    b->answer->estimate.method = request->method;
    TRY(prepare(b, request, err));
    for (; batch->first < b->values.items; batch->first += batch->count) {
        uint64_t left = b->values.items - batch->first;
        batch->count = left < b->values.capacity ? (size_t)left : b->values.capacity;
        TRY(run_batch(b, err));
        const struct item_results results = {{.components = 1}, batch->first, batch->count,
                                             batch->values,     NULL,         batch->errors,
                                             batch->outcomes};
        TRY(request->sink.send(request->sink.context, b->asked.job, &results, err));
    }
    return GPUQ_OK;
}

gpuq_status batches_integrate(struct job *job, struct integral *integral, const struct goal *goal,
                              const struct method *method, const struct integrate_request *request,
                              struct integrate_answer *answer, gpuq_error *err)
{
    struct analysis analysis = {.integral = integral};
    struct batcher b = {.asked = {job, integral, &analysis, .goal = goal},
                        .method = method,
                        .integral = integral,
                        .answer = answer};
    gpuq_status status = request->sweep_count
                             ? run_sweep(&b, request, err)
                             : run_to_end(b.method, &b.asked, &answer->estimate, err);
    run_close(b.loop);
    analysis_release(&analysis);
    sweep_values_close(&b.values);
    free(b.batch.values);
    free(b.batch.errors);
    free(b.batch.outcomes);
    return status;
}
