/* While the server sends one batch of a sweep, the next is computed. In one variable a kernel
 * settles what it can of each batch, part by part. All else is integrated item by item. */
#include "daemon/integrate/batches.h"

#include "daemon/engine/head_memory.h"
#include "daemon/integrate/outputs/solve.h"
#include "daemon/integrate/sweep/device_loop.h"
#include "daemon/request/names.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    BATCH_OUTPUTS = 1 << 17,
    BATCH_STREAMED_VALUES = 1 << 20,
    RESULT_BYTES = 2 * sizeof(double) + 1,
    /* Each part's kernel takes a compile, which is worth about so many integrals one by one. */
    LEAST_LOOPED_INTEGRALS = 2048,
    LEAST_LOOPED_ITEMS = 16,
    LEAST_LOOPED_NESTINGS = 256, /* inner integrals make that compile take seconds */
};

/* The kernel that settles a batch for one part. */
struct part_loop {
    struct run *run; /* NULL if the part has none */
    struct batch batch;
};

struct batcher {
    const struct outputs *outputs;
    const struct integrate_request *request;
    struct integrate_answer *answer;
    struct goal loop_goal;
    struct part_loop *loops; /* for every part of every bundle; or NULL */
    size_t loop_count;
    struct sweep_values values;
    struct item_results results;
    uint64_t items, first_missed;
    bool is_late, has_value;
};

/* The members of a family that are in its lanes. */
struct loaded_lanes {
    struct bundle *bundle;
    struct part_loop *loops; /* its parts'; or NULL */
    size_t first_member, count;
};

static bool is_plain(const struct batcher *b)
{
    return answer_is_plain(&b->outputs->shape);
}

/* Whether a kernel for the batch can write the results themselves. */
static bool is_direct(const struct batcher *b)
{
    return is_plain(b) && !b->outputs->bundles->parts->calculus;
}

/* ---- Results ---- */

static void explain_miss(struct batcher *b, uint64_t item, size_t component, size_t grad,
                         const struct estimate *estimate)
{
    struct estimate *whole = &b->answer->estimate;
    struct text note = {0};
    if (b->request->sweep_count)
        text_printf(&note, "item %" PRIu64 ": ", item);
    if (b->outputs->shape.is_vector)
        text_printf(&note, "component %zu: ", component);
    if (grad > 0)
        text_printf(&note, "the derivative in %.40s: ", b->request->grads[grad - 1]);
    text_add(&note, estimate->note);
    (void)snprintf(whole->note, sizeof whole->note, "%s", note.failed ? estimate->note : note.data);
    text_free(&note);
    whole->outcome = estimate->outcome;
    b->first_missed = item;
}

static void record(struct batcher *b, size_t index, size_t component, size_t grad,
                   const struct estimate *estimate, double imag)
{
    struct item_results *results = &b->results;
    size_t at =
        index * answer_outputs(&results->shape) + grad * results->shape.components + component;
    results->values[at] = estimate->value;
    results->errors[at] = estimate->error;
    if (results->imags)
        results->imags[at] = imag;
    b->has_value |= estimate->ending != END_OUT_OF_TIME || !isnan(estimate->value);
    b->answer->estimate.evaluations += estimate->evaluations;
    if (estimate->method != GPUQ_METHOD_AUTO)
        b->answer->estimate.method = estimate->method;

    uint8_t *outcome = &results->outcomes[index];
    if (*outcome != SWEEP_UNSETTLED && *outcome != GPUQ_CONVERGED && *outcome != GPUQ_FIXED)
        return;
    *outcome = (uint8_t)estimate->outcome;
    if (estimate_is_settled(estimate))
        return;
    b->answer->missed_items += b->request->sweep_count > 0;
    if (results->first + index < b->first_missed)
        explain_miss(b, results->first + index, component, grad, estimate);
}

static void record_lane(struct batcher *b, size_t index, const struct loaded_lanes *lanes,
                        size_t lane)
{
    const struct outputs *outputs = b->outputs;
    const struct estimate not_reached = estimate_without_value(END_OUT_OF_TIME);
    const struct real_part *part = lanes->bundle->parts + lane * parts_of_lane(outputs);
    size_t component = lanes->bundle->family->members[lanes->first_member + lane];
    for (size_t k = 0; k <= outputs->shape.grad_count; k++, part += parts_of_output(outputs))
        record(b, index, component, k, b->is_late ? &not_reached : &part->estimate,
               b->is_late || !outputs->shape.is_complex ? NAN : part[1].estimate.value);
}

static void report_progress(const struct batcher *b, double items_done)
{
    if (b->request->sweep_count || b->outputs->shape.is_vector)
        job_progress(b->outputs->job, &(struct progress){items_done / (double)b->items, NAN, NAN,
                                                         b->answer->estimate.evaluations});
}

/* ---- Items ---- */

/* Running out of time is no failure once there is something to send. */
static gpuq_status note_lateness(struct batcher *b, gpuq_status status)
{
    if (status != GPUQ_ERR_TIMEOUT || !(b->request->sweep_count || b->has_value))
        return status;
    b->is_late = true;
    return GPUQ_OK;
}

/* Returns whether the kernels have left nothing to do. */
static bool take_from_loops(const struct batcher *b, const struct loaded_lanes *lanes, size_t index)
{
    bool are_settled = true;
    for (size_t i = 0; i < lanes->bundle->part_count; i++) {
        struct real_part *part = &lanes->bundle->parts[i];
        const struct batch *batch =
            lanes->loops && lanes->loops[i].run ? &lanes->loops[i].batch : NULL;
        if (batch && batch->outcomes[index] == SWEEP_SETTLED) {
            part->estimate = (struct estimate){batch->values[index], batch->errors[index],
                                               .ending = END_CONVERGED, .outcome = GPUQ_CONVERGED};
            are_settled &= !part->calculus;
        } else {
            part->estimate = NO_ESTIMATE;
            are_settled &= !part->integral || i >= lanes->count * parts_of_lane(b->outputs);
        }
    }
    return are_settled;
}

static gpuq_status begin_item(struct batcher *b, const struct loaded_lanes *lanes, size_t index,
                              gpuq_error *err)
{
    TRY(job_pause(b->outputs->job, err));
    if (take_from_loops(b, lanes, index))
        return GPUQ_OK;
    sweep_values_get(&b->values, b->results.first + index, b->outputs->whole->parameters);
    return bundle_begin_item(b->outputs, lanes->bundle, err);
}

static gpuq_status settle_item(struct batcher *b, const struct loaded_lanes *lanes, size_t index,
                               gpuq_error *err)
{
    if (!b->is_late)
        TRY(note_lateness(b, begin_item(b, lanes, index, err)));
    for (size_t lane = 0; lane < lanes->count; lane++) {
        if (!b->is_late)
            TRY(note_lateness(b, bundle_solve_lane(b->outputs, lanes->bundle, lane, err)));
        record_lane(b, index, lanes, lane);
    }
    return GPUQ_OK;
}

static gpuq_status run_loops(struct batcher *b, const struct loaded_lanes *lanes, gpuq_error *err)
{
    for (size_t i = 0; i < lanes->count * parts_of_lane(b->outputs) && !b->is_late; i++) {
        struct part_loop *loop = &lanes->loops[i];
        if (!loop->run)
            continue;
        loop->batch.first = b->results.first;
        loop->batch.count = b->results.count;
        TRY(note_lateness(b, run_advance(loop->run, UINT64_MAX, err)));
        b->answer->estimate.evaluations += loop->run->estimate.evaluations;
    }
    return GPUQ_OK;
}

static size_t next_open_item(const struct batcher *b, size_t index, size_t end)
{
    if (!is_direct(b) || index == end)
        return index;
    const uint8_t *found = memchr(b->results.outcomes + index, SWEEP_UNSETTLED, end - index);
    return found ? (size_t)(found - b->results.outcomes) : end;
}

static gpuq_status settle_lanes(struct batcher *b, const struct loaded_lanes *lanes, size_t first,
                                size_t end, gpuq_error *err)
{
    family_load(lanes->bundle->family, lanes->first_member, b->outputs->whole->parameters);
    if (lanes->loops)
        TRY(run_loops(b, lanes, err));
    for (size_t index = next_open_item(b, first, end); index < end;
         index = next_open_item(b, index + 1, end)) {
        TRY(settle_item(b, lanes, index, err));
        if (is_plain(b) && !b->is_late)
            report_progress(b, (double)(b->results.first + index + 1));
    }
    return GPUQ_OK;
}

static gpuq_status settle_items(struct batcher *b, size_t first, size_t end, gpuq_error *err)
{
    const struct outputs *outputs = b->outputs;
    struct loaded_lanes lanes = {outputs->bundles, b->loops, 0, 0};
    double done = (double)(b->results.first + first);
    for (; lanes.bundle < outputs->bundles + outputs->families.count; lanes.bundle++) {
        const struct family *family = lanes.bundle->family;
        for (lanes.first_member = 0; lanes.first_member < family->member_count;
             lanes.first_member += lanes.count) {
            size_t left = family->member_count - lanes.first_member;
            lanes.count = left < family->width ? left : family->width;
            TRY(settle_lanes(b, &lanes, first, end, err));
            done += (double)(lanes.count * (end - first)) / outputs->shape.components;
            if (!b->is_late)
                report_progress(b, done);
        }
        lanes.loops = lanes.loops ? lanes.loops + lanes.bundle->part_count : NULL;
    }
    return GPUQ_OK;
}

static gpuq_status load_batch(struct batcher *b, gpuq_error *err)
{
    const struct item_results *results = &b->results;
    const struct integral *whole = b->outputs->whole;
    TRY(sweep_values_load(b->outputs->job, &b->values, results->first, results->count, err));
    for (size_t i = 0; names_has_swept_subscripts(whole->names) && i < results->count; i++) {
        sweep_values_get(&b->values, results->first + i, whole->parameters);
        TRY(names_check_subscripts(whole->names, err));
    }
    return GPUQ_OK;
}

/* Without kernels for the batch each item is finished before the next, for a time-out to leave
 * whole ones. */
static gpuq_status run_batch(struct batcher *b, gpuq_error *err)
{
    const struct item_results *results = &b->results;
    memset(results->outcomes, SWEEP_UNSETTLED, results->count);
    if (!b->is_late)
        TRY(note_lateness(b, load_batch(b, err)));
    size_t stride = b->loops || is_plain(b) ? results->count : 1;
    for (size_t first = 0; first < results->count; first += stride)
        TRY(settle_items(b, first, first + stride, err));
    return GPUQ_OK;
}

/* ---- Setting up ---- */

static size_t count_streamed(const struct integrate_request *request)
{
    size_t streamed = 0;
    for (size_t i = 0; i < request->sweep_count; i++)
        streamed += request->sweeps[i].streamed;
    return streamed;
}

static size_t batch_capacity(uint64_t items, size_t outputs, size_t streamed)
{
    size_t capacity = BATCH_OUTPUTS;
    while (capacity > 1 &&
           (capacity * outputs > BATCH_OUTPUTS || capacity * streamed > BATCH_STREAMED_VALUES))
        capacity /= 2;
    return items < capacity ? (size_t)items : capacity;
}

static gpuq_status allocate_batch(struct batch *batch, size_t values, size_t items, gpuq_error *err)
{
    batch->values = malloc(values * sizeof *batch->values);
    batch->errors = malloc(values * sizeof *batch->errors);
    batch->outcomes = malloc(items);
    return batch->values && batch->errors && batch->outcomes ? GPUQ_OK
                                                             : error_no_memory(err, "a sweep");
}

static gpuq_status open_loop(struct batcher *b, struct bundle *bundle, struct real_part *part,
                             struct part_loop *loop, gpuq_error *err)
{
    if (!part->integral)
        return GPUQ_OK;
    TRY(analysis_find_features(&part->analysis, err));
    if (!device_loop_suits(&part->analysis))
        return GPUQ_OK;
    loop->batch = (struct batch){.values = b->results.values,
                                 .errors = b->results.errors,
                                 .outcomes = b->results.outcomes,
                                 .swept = &b->values};
    if (!is_direct(b))
        TRY(allocate_batch(&loop->batch, b->values.capacity, b->values.capacity, err));
    struct run like = part_as_run(b->outputs, bundle, part, &b->loop_goal);
    like.batch = &loop->batch;
    return run_open(&device_loop_method, &like, &loop->run, err);
}

static bool loops_would_pay(const struct batcher *b, const struct family *family)
{
    uint64_t rounds = (family->member_count + family->width - 1) / family->width;
    const struct integral *whole = b->outputs->whole;
    if (is_plain(b) && !whole->has_poles)
        return !whole->graph->has_integrals || b->items >= LEAST_LOOPED_NESTINGS;
    return b->items >= LEAST_LOOPED_ITEMS && b->items * rounds >= LEAST_LOOPED_INTEGRALS;
}

static gpuq_status open_loops(struct batcher *b, gpuq_error *err)
{
    const struct outputs *outputs = b->outputs;
    const struct bundle *end = outputs->bundles + outputs->families.count;
    size_t count = 0;
    bool would_pay = false;
    for (const struct bundle *bundle = outputs->bundles; bundle < end; bundle++) {
        count += bundle->part_count;
        would_pay |= loops_would_pay(b, bundle->family);
    }
    if (!would_pay)
        return GPUQ_OK;
    if (!(b->loops = calloc(count, sizeof *b->loops)))
        return error_no_memory(err, "a sweep");
    b->loop_goal = outputs_goal_of_part(outputs);
    for (struct bundle *bundle = outputs->bundles; bundle < end; bundle++) {
        for (size_t i = 0; i < bundle->part_count; i++) {
            struct part_loop *loop = &b->loops[b->loop_count++];
            if (loops_would_pay(b, bundle->family))
                TRY(open_loop(b, bundle, &bundle->parts[i], loop, err));
        }
    }
    return GPUQ_OK;
}

static gpuq_status prepare(struct batcher *b, gpuq_error *err)
{
    const struct outputs *outputs = b->outputs;
    size_t streamed = count_streamed(b->request), each = answer_outputs(&outputs->shape);
    size_t capacity = batch_capacity(b->items, each, streamed);
    /* An item's values and results: here, and again on their way through a kernel. */
    size_t item_bytes =
        2 * (streamed * sizeof(double) + each * RESULT_BYTES) * parts_of_output(outputs);
    TRY(head_memory_take(outputs->job, capacity * item_bytes * (is_direct(b) ? 1 : 2), err));
    struct batch arrays = {0};
    gpuq_status status = allocate_batch(&arrays, capacity * each, capacity, err);
    b->results = (struct item_results){outputs->shape, .values = arrays.values,
                                       .errors = arrays.errors, .outcomes = arrays.outcomes};
    TRY(status);
    if (outputs->shape.is_complex && !(b->results.imags = malloc(capacity * each * sizeof(double))))
        return error_no_memory(err, "a sweep");
    b->values.capacity = capacity;
    if (!b->request->sweep_count)
        return GPUQ_OK;
    TRY(sweep_values_open(outputs->job, b->request, capacity, &b->values, err));
    if (outputs->method != &adaptive_method)
        return GPUQ_OK;
    b->answer->estimate.method = GPUQ_METHOD_ADAPTIVE;
    return outputs->is_log ? GPUQ_OK : open_loops(b, err);
}

static gpuq_status run_batches(struct batcher *b, gpuq_error *err)
{
    const struct result_sink *sink = &b->request->sink;
    struct item_results *results = &b->results;
    b->answer->estimate = estimate_without_value(
        b->outputs->method == &fixed_rule_method ? END_FIXED : END_CONVERGED);
    b->answer->estimate.method = b->request->method;
    TRY(prepare(b, err));
    for (; results->first < b->items; results->first += results->count) {
        uint64_t left = b->items - results->first;
        results->count = left < b->values.capacity ? (size_t)left : b->values.capacity;
        TRY(run_batch(b, err));
        TRY(sink->send(sink->context, b->outputs->job, results, err));
    }
    return GPUQ_OK;
}

static void release(struct batcher *b)
{
    for (struct part_loop *loop = b->loops; loop && loop < b->loops + b->loop_count; loop++) {
        run_close(loop->run);
        if (loop->batch.values == b->results.values)
            continue;
        free(loop->batch.values);
        free(loop->batch.errors);
        free(loop->batch.outcomes);
    }
    free(b->loops);
    sweep_values_close(&b->values);
    free(b->results.values);
    free(b->results.imags);
    free(b->results.errors);
    free(b->results.outcomes);
}

static gpuq_status integrate_alone(const struct outputs *outputs, struct estimate *estimate,
                                   gpuq_error *err)
{
    if (outputs->is_log || outputs->whole->has_poles || outputs->whole->graph->has_integrals)
        TRY(bundle_begin_item(outputs, outputs->bundles, err));
    TRY(bundle_solve_lane(outputs, outputs->bundles, 0, err));
    *estimate = outputs->bundles->parts->estimate;
    return GPUQ_OK;
}

gpuq_status batches_integrate(const struct outputs *outputs,
                              const struct integrate_request *request,
                              struct integrate_answer *answer, gpuq_error *err)
{
    if (!request->sweep_count && answer_is_plain(&outputs->shape))
        return integrate_alone(outputs, &answer->estimate, err);
    TRY(sweep_check_outputs(request, &outputs->shape, err));
    struct batcher b = {outputs, request, answer,
                        .items = request->sweep_count ? request->sweep_items : 1,
                        .first_missed = UINT64_MAX};
    gpuq_status status = run_batches(&b, err);
    release(&b);
    return status;
}
