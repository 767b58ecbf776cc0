/* While the server sends one batch of a sweep, the next is computed. Tiers of kernels settle what
 * they can of it, and the full method takes the rest, item by item.
 *
 * Under a deadline no item may starve another. So once one is left open, the window takes in all
 * that remain, each tier goes over them all before the next begins, and the full method goes over
 * the rest in rounds. */
#include "daemon/integrate/batches.h"

#include "daemon/engine/head_memory.h"
#include "daemon/integrate/outputs/solve.h"
#include "daemon/integrate/rounds.h"
#include "daemon/integrate/tiers.h"
#include "proto/common/file_io.h"

#include <stdlib.h>

enum {
    BATCH_OUTPUTS = 1 << 17,
    BATCH_STREAMED_VALUES = 1 << 20,
    WINDOW_OUTPUTS = 1 << 24,
};

/* ---- Windows ---- */

static void free_window(struct item_results *window)
{
    free(window->values);
    free(window->imags);
    free(window->errors);
    free(window->outcomes);
}

static size_t window_item_bytes(const struct batcher *b)
{
    size_t each = answer_outputs(&b->outputs->shape) * (1 + parts_of_output(b->outputs));
    return each * sizeof(double) + 1 + tiered_item_bytes(&b->tiered);
}

/* It loses what it holds. */
static gpuq_status make_room(struct batcher *b, size_t items, gpuq_error *err)
{
    struct item_results *window = &b->window;
    size_t bytes = items * answer_outputs(&window->shape) * sizeof(double);
    free_window(window);
    window->values = malloc(bytes);
    window->imags = window->shape.is_complex ? malloc(bytes) : NULL;
    window->errors = malloc(bytes);
    window->outcomes = malloc(items);
    b->window_room = items;
    if (!window->values || !window->errors || !window->outcomes ||
        (window->shape.is_complex && !window->imags))
        return error_no_memory(err, "a sweep");
    return tiered_make_room(&b->tiered, items, err);
}

static void begin_window(struct batcher *b)
{
    b->window.count = smaller(b->items - b->window.first, b->window_room);
    memset(b->window.outcomes, SWEEP_UNSETTLED, b->window.count);
    tiered_begin(&b->tiered);
}

/* Sets *was_run if the tier had anything to do. */
static gpuq_status run_tier(struct batcher *b, size_t level, bool *was_run, gpuq_error *err)
{
    for (size_t first = 0; first < b->window.count && !b->is_late; first += b->values.capacity) {
        size_t count = smaller(b->window.count - first, b->values.capacity);
        if (!tiered_awaits(&b->tiered, level, first, count))
            continue;
        *was_run = true;
        TRY(batcher_note_lateness(b, batcher_load(b, first, count, err)));
        if (!b->is_late)
            TRY(batcher_note_lateness(b, tiered_advance(&b->tiered, level, first, count, err)));
    }
    return GPUQ_OK;
}

/* If an open item could starve later ones. Where the head cannot spare the memory, the narrow
 * windows share the time instead. */
static gpuq_status widen_window(struct batcher *b, bool *is_wider, gpuq_error *err)
{
    const struct item_results *window = &b->window;
    size_t batches = WINDOW_OUTPUTS / (b->values.capacity * answer_outputs(&window->shape));
    size_t items = smaller(b->items - window->first, batches * b->values.capacity);
    if (!b->deadline_ns || b->is_late || items <= b->window_room ||
        next_open(b, 0, window->count) == window->count)
        return GPUQ_OK;
    uint64_t bytes = (items - b->window_room) * window_item_bytes(b);
    if (bytes > head_memory_spare(b->outputs->job))
        return GPUQ_OK;
    TRY(batcher_note_lateness(b, head_memory_take(b->outputs->job, bytes, err)));
    *is_wider = !b->is_late;
    return *is_wider ? make_room(b, items, err) : GPUQ_OK;
}

static gpuq_status run_window(struct batcher *b, gpuq_error *err)
{
    uint64_t evaluations = b->tiered.evaluations;
    size_t level = 0;
    bool was_run = false, is_wider = false;
    begin_window(b);
    while (level < sweep_tier_count && !was_run)
        TRY(run_tier(b, level++, &was_run, err));
    TRY(widen_window(b, &is_wider, err));
    if (is_wider) {
        begin_window(b);
        b->tiered.evaluations = evaluations;
        level = 0;
    }
    while (level < sweep_tier_count)
        TRY(run_tier(b, level++, &was_run, err));
    return rounds_solve(b, err);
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

static gpuq_status prepare(struct batcher *b, gpuq_error *err)
{
    struct job *job = b->outputs->job;
    size_t streamed = count_streamed(b->request);
    size_t capacity = batch_capacity(b->items, answer_outputs(&b->outputs->shape), streamed);
    b->values.capacity = capacity;
    if (b->request->sweep_count)
        TRY(tiered_open(&b->tiered, err));
    /* An item's values and results: here, and again on their way through a kernel. */
    size_t item_bytes = 2 * ((streamed + 1) * sizeof(double) + window_item_bytes(b));
    TRY(head_memory_take(job, capacity * item_bytes, err));
    TRY(make_room(b, capacity, err));
    if (!(b->open = malloc(capacity * sizeof *b->open)))
        return error_no_memory(err, "a sweep");
    if (!b->request->sweep_count)
        return GPUQ_OK;
    b->deadline_ns = job_deadline(job);
    if (b->outputs->method == &adaptive_method)
        b->answer->estimate.method = GPUQ_METHOD_ADAPTIVE;
    return sweep_values_open(job, b->request, capacity, &b->values, err);
}

static gpuq_status run_windows(struct batcher *b, gpuq_error *err)
{
    const struct result_sink *sink = &b->request->sink;
    struct estimate *whole = &b->answer->estimate;
    *whole = estimate_without_value(b->outputs->method == &fixed_rule_method ? END_FIXED
                                                                             : END_CONVERGED);
    whole->method = b->request->method;
    TRY(prepare(b, err));
    for (; b->window.first < b->items; b->window.first += b->window.count) {
        TRY(run_window(b, err));
        TRY(sink->send(sink->context, b->outputs->job, &b->window, err));
    }
    whole->evaluations += b->tiered.evaluations;
    if (b->tiered.method != GPUQ_METHOD_AUTO)
        whole->method = b->tiered.method;
    return GPUQ_OK;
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
    struct batcher b = {outputs,
                        request,
                        answer,
                        .window.shape = outputs->shape,
                        .items = request->sweep_count ? request->sweep_items : 1,
                        .first_missed = UINT64_MAX,
                        .loaded = UINT64_MAX};
    b.tiered = (struct tiered){outputs, &b.values, .window = &b.window};
    gpuq_status status = run_windows(&b, err);
    tiered_close(&b.tiered);
    sweep_values_close(&b.values);
    free_window(&b.window);
    free(b.open);
    return status;
}
