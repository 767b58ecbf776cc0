/* While the server sends one batch of a sweep, the next is computed. Tiers of kernels settle what
 * they can of it, and the full method takes the rest, item by item.
 *
 * Under a deadline no item may starve another. So once one is left open, the window takes in all
 * that remain, each tier goes over them all before the next begins, and the full method goes over
 * the rest in rounds, with a larger share of its budget each time. */
#include "daemon/integrate/batches.h"

#include "daemon/engine/head_memory.h"
#include "daemon/integrate/outputs/solve.h"
#include "daemon/integrate/tiered.h"
#include "daemon/integrate/tiers.h"
#include "daemon/request/names.h"
#include "proto/common/clock.h"
#include "proto/common/file_io.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    BATCH_OUTPUTS = 1 << 17,
    BATCH_STREAMED_VALUES = 1 << 20,
    WINDOW_OUTPUTS = 1 << 24,
    /* A round allows 8 times the last. The first has a 4,096th of a few seconds' work, or of the
     * user's own budget, so many evaluations. */
    ROUND_GROWTH_BITS = 3,
    ROUNDS_BEFORE_USUAL_BUDGET = 4,
    FIRST_ROUND_EVALUATIONS = 1 << 13,
    LAST_ROUND = 16,
    MISSES_BEFORE_TRIAL = 16, /* in a row; then one item tries the next round's budget */
};

struct batcher {
    struct outputs *outputs; /* a copy of the request's, with `goal` for its goal */
    const struct integrate_request *request;
    struct integrate_answer *answer;
    const struct goal *asked;
    struct goal goal;
    struct sweep_values values;
    struct tiered tiered;
    struct item_results window;
    size_t window_room;
    uint32_t *open;                       /* room for the places of a batch's open items */
    uint64_t items, first_missed, loaded; /* the last is the first item of the batch in `values` */
    uint64_t deadline_ns;                 /* of a sweep; or 0 */
    double items_done;
    bool is_late, has_value;
};

/* What the full method has made of the item in hand. */
struct item_attempt {
    size_t index;
    bool is_rationed; /* it has less than the whole budget */
    bool wants_more;
    gpuq_outcome outcome;
    char note[sizeof((struct estimate){0}).note];
};

/* Running out of time is no failure once there is something to send. */
static gpuq_status note_lateness(struct batcher *b, gpuq_status status)
{
    if (status != GPUQ_ERR_TIMEOUT || !(b->request->sweep_count || b->has_value))
        return status;
    b->is_late = true;
    return GPUQ_OK;
}

static void report_progress(const struct batcher *b)
{
    if (!b->is_late && (b->request->sweep_count || b->outputs->shape.is_vector))
        job_progress(b->outputs->job,
                     &(struct progress){b->items_done / (double)b->items, NAN, NAN,
                                        b->answer->estimate.evaluations + b->tiered.evaluations});
}

/* ---- Results ---- */

static void explain(const struct batcher *b, struct item_attempt *attempt, size_t component,
                    size_t grad, const struct estimate *estimate)
{
    struct text note = {0};
    if (b->request->sweep_count)
        text_printf(&note, "item %" PRIu64 ": ", b->window.first + attempt->index);
    if (b->outputs->shape.is_vector)
        text_printf(&note, "component %zu: ", component);
    if (grad > 0)
        text_printf(&note, "the derivative in %.40s: ", b->request->grads[grad - 1]);
    text_add(&note, estimate->note);
    (void)snprintf(attempt->note, sizeof attempt->note, "%s",
                   note.failed ? estimate->note : note.data);
    text_free(&note);
}

static void record(struct batcher *b, struct item_attempt *attempt, size_t component, size_t grad,
                   const struct estimate *estimate, double imag)
{
    struct item_results *window = &b->window;
    size_t at = item_output(&window->shape, attempt->index, grad, component);
    bool is_cut_short = estimate->outcome == GPUQ_TIMED_OUT;
    if (!is_cut_short || isnan(window->values[at]) || estimate->error < window->errors[at]) {
        window->values[at] = estimate->value;
        window->errors[at] = estimate->error;
        if (window->imags)
            window->imags[at] = imag;
    }
    b->has_value |= !is_cut_short || !isnan(estimate->value);
    b->answer->estimate.evaluations += estimate->evaluations;
    if (estimate->method != GPUQ_METHOD_AUTO)
        b->answer->estimate.method = estimate->method;
    attempt->wants_more |= attempt->is_rationed && estimate->outcome == GPUQ_MAX_EVALS;
    if (attempt->outcome && attempt->outcome != GPUQ_CONVERGED && attempt->outcome != GPUQ_FIXED)
        return;
    attempt->outcome = estimate->outcome;
    if (!estimate_is_settled(estimate) && window->first + attempt->index < b->first_missed)
        explain(b, attempt, component, grad, estimate);
}

static void record_lane(struct batcher *b, struct item_attempt *attempt, size_t component,
                        const struct real_part *part)
{
    const struct outputs *outputs = b->outputs;
    for (size_t k = 0; k <= outputs->shape.grad_count; k++, part += parts_of_output(outputs)) {
        if (b->is_late) {
            const struct estimate not_reached = estimate_without_value(END_OUT_OF_TIME);
            record(b, attempt, component, k, &not_reached, NAN);
        } else {
            record(b, attempt, component, k, &part->estimate,
                   outputs->shape.is_complex ? part[1].estimate.value : NAN);
        }
    }
}

static void close_item(struct batcher *b, const struct item_attempt *attempt)
{
    struct estimate *whole = &b->answer->estimate;
    b->window.outcomes[attempt->index] = (uint8_t)attempt->outcome;
    if (attempt->outcome == GPUQ_CONVERGED || attempt->outcome == GPUQ_FIXED)
        return;
    b->answer->missed_items += b->request->sweep_count > 0;
    if (b->window.first + attempt->index < b->first_missed) {
        b->first_missed = b->window.first + attempt->index;
        whole->outcome = attempt->outcome;
        memcpy(whole->note, attempt->note, sizeof whole->note);
    }
}

/* The first open item of the window from `index` on, or `end`. */
static size_t next_open(const struct batcher *b, size_t index, size_t end)
{
    const uint8_t *found = memchr(b->window.outcomes + index, SWEEP_UNSETTLED, end - index);
    return found ? (size_t)(found - b->window.outcomes) : end;
}

/* What the tiers have left in them is no estimate. Returns their number. */
static size_t blank_open_items(struct batcher *b)
{
    const struct item_results *window = &b->window;
    size_t each = answer_outputs(&window->shape), end = window->count, count = 0;
    for (size_t index = next_open(b, 0, end); index < end; index = next_open(b, index + 1, end)) {
        for (size_t at = index * each; at < (index + 1) * each; at++) {
            window->values[at] = window->errors[at] = NAN;
            if (window->imags)
                window->imags[at] = NAN;
        }
        count++;
    }
    return count;
}

/* They keep the best estimate that a round gave them. */
static void time_out_open_items(struct batcher *b)
{
    size_t end = b->window.count, index = next_open(b, 0, end);
    if (index == end)
        return;
    const struct estimate late = estimate_without_value(END_OUT_OF_TIME);
    struct item_attempt attempt = {index, .outcome = late.outcome};
    explain(b, &attempt, 0, 0, &late);
    for (; attempt.index < end; attempt.index = next_open(b, attempt.index + 1, end))
        close_item(b, &attempt);
}

/* ---- The full method ---- */

/* The members of a family from `first` on, as many as it has lanes. */
static gpuq_status solve_members(struct batcher *b, struct item_attempt *attempt,
                                 struct bundle *bundle, size_t first, gpuq_error *err)
{
    const struct outputs *outputs = b->outputs;
    const struct family *family = bundle->family;
    size_t lanes = smaller(family->member_count - first, family->width);
    size_t each = parts_of_lane(outputs);
    bool are_settled = true;
    for (size_t lane = 0; lane < lanes; lane++)
        are_settled &= tiered_recall(&b->tiered, attempt->index, family->members[first + lane],
                                     bundle->parts + lane * each);
    for (size_t i = lanes * each; i < bundle->part_count; i++)
        bundle->parts[i].estimate = NO_ESTIMATE;
    if (!b->is_late)
        TRY(note_lateness(b, job_pause(outputs->job, err)));
    if (!b->is_late && !are_settled) {
        family_load(family, first, outputs->whole->parameters);
        sweep_values_get(&b->values, b->window.first + attempt->index, outputs->whole->parameters);
        TRY(note_lateness(b, bundle_begin_item(outputs, bundle, err)));
    }
    for (size_t lane = 0; lane < lanes; lane++) {
        if (!b->is_late)
            TRY(note_lateness(b, bundle_solve_lane(outputs, bundle, lane, err)));
        record_lane(b, attempt, family->members[first + lane], bundle->parts + lane * each);
    }
    b->items_done += (double)lanes / outputs->shape.components;
    return GPUQ_OK;
}

/* Sets the goal, and returns whether that has less than the whole budget. */
static bool ration(struct batcher *b, unsigned round)
{
    b->goal = *b->asked;
    if (round >= LAST_ROUND)
        return false;
    if (b->asked->max_evaluations) {
        uint64_t share = (uint64_t)FIRST_ROUND_EVALUATIONS << round * ROUND_GROWTH_BITS;
        b->goal.max_evaluations = smaller(share, b->asked->max_evaluations);
        return share < b->asked->max_evaluations;
    }
    if (round < ROUNDS_BEFORE_USUAL_BUDGET)
        b->goal.budget_divisor = 1U << (ROUNDS_BEFORE_USUAL_BUDGET - round) * ROUND_GROWTH_BITS;
    return round < ROUNDS_BEFORE_USUAL_BUDGET;
}

static gpuq_status attempt_item(struct batcher *b, size_t index, unsigned round,
                                struct item_attempt *attempt, gpuq_error *err)
{
    const struct outputs *outputs = b->outputs;
    *attempt = (struct item_attempt){index, .is_rationed = ration(b, round)};
    for (size_t i = 0; i < outputs->families.count; i++) {
        const struct family *family = outputs->bundles[i].family;
        for (size_t first = 0; first < family->member_count; first += family->width) {
            TRY(solve_members(b, attempt, &outputs->bundles[i], first, err));
            if (!attempt->is_rationed)
                report_progress(b);
        }
    }
    return GPUQ_OK;
}

/* Cubature and sampling thin out their checks to fit a budget. So with them a ration only shows
 * that an item is easy, and its answer comes from the whole budget. */
static gpuq_status solve_item(struct batcher *b, size_t index, unsigned round, bool *is_closed,
                              gpuq_error *err)
{
    struct item_attempt attempt;
    double done_before = b->items_done;
    TRY(attempt_item(b, index, round, &attempt, err));
    if (attempt.is_rationed && attempt.outcome == GPUQ_CONVERGED &&
        b->outputs->method != &adaptive_method) {
        b->items_done = done_before;
        TRY(attempt_item(b, index, LAST_ROUND, &attempt, err));
    }
    *is_closed = !attempt.wants_more;
    b->items_done = done_before + *is_closed;
    if (*is_closed)
        close_item(b, &attempt);
    report_progress(b);
    return GPUQ_OK;
}

/* `first` and `count` are of the window. */
static gpuq_status load_batch(struct batcher *b, size_t first, size_t count, gpuq_error *err)
{
    const struct integral *whole = b->outputs->whole;
    uint64_t item = b->window.first + first;
    if (b->loaded == item)
        return GPUQ_OK;
    TRY(sweep_values_load(b->outputs->job, &b->values, item, count, err));
    for (size_t i = 0; names_has_swept_subscripts(whole->names) && i < count; i++) {
        sweep_values_get(&b->values, item + i, whole->parameters);
        TRY(names_check_subscripts(whole->names, err));
    }
    b->loaded = item;
    return GPUQ_OK;
}

/* A step that visits each of so many places once, and soon comes to every part of them. */
static size_t scattering_step(size_t count)
{
    for (size_t step = (size_t)(0.618 * (double)count) + 1;; step++) {
        size_t a = count, b = step;
        while (b > 0) {
            size_t rest = a % b;
            a = b, b = rest;
        }
        if (a == 1)
            return step;
    }
}

/* The state of a round. If an item that tries the next round's budget after many misses gets by
 * with it, then most need it, and the round goes on with that. */
struct budget_round {
    unsigned number, misses;
    uint64_t end_ns; /* or 0 */
    size_t open;     /* of the window's items */
};

static bool round_goes_on(const struct batcher *b, const struct budget_round *round)
{
    return !b->is_late && (!round->end_ns || clock_now_ns() < round->end_ns);
}

static gpuq_status solve_batch(struct batcher *b, struct budget_round *round, size_t first,
                               size_t end, gpuq_error *err)
{
    size_t count = 0;
    for (size_t index = next_open(b, first, end); index < end; index = next_open(b, index + 1, end))
        b->open[count++] = (uint32_t)index;
    if (count == 0)
        return GPUQ_OK;
    TRY(note_lateness(b, load_batch(b, first, end - first, err)));
    size_t step = b->deadline_ns ? scattering_step(count) : 1;
    for (size_t i = 0; i < count && round_goes_on(b, round); i++) {
        bool is_trial = round->misses == MISSES_BEFORE_TRIAL, is_closed = false;
        TRY(solve_item(b, b->open[i * step % count], round->number + is_trial, &is_closed, err));
        round->number += is_trial && is_closed;
        round->misses = is_trial || is_closed ? 0 : round->misses + 1;
        round->open -= is_closed;
    }
    return GPUQ_OK;
}

/* A window that is not the last has its share of the time, once each item has had a turn. */
static gpuq_status solve_open_items(struct batcher *b, gpuq_error *err)
{
    const struct item_results *window = &b->window;
    struct budget_round round = {b->deadline_ns ? 0 : LAST_ROUND, .open = blank_open_items(b)};
    uint64_t left = b->items - window->first, now_ns = b->deadline_ns ? clock_now_ns() : 0;
    uint64_t share_ns = b->deadline_ns > now_ns && window->count < left
                            ? now_ns + (b->deadline_ns - now_ns) / left * window->count
                            : 0;
    b->items_done = (double)(window->first + window->count - round.open);
    report_progress(b);
    for (; round.open > 0 && round_goes_on(b, &round); round.number++, round.end_ns = share_ns) {
        round.number = round.open == 1 && !share_ns ? LAST_ROUND : round.number;
        for (size_t first = 0; first < window->count && !b->is_late; first += b->values.capacity)
            TRY(solve_batch(b, &round, first, smaller(first + b->values.capacity, window->count),
                            err));
    }
    time_out_open_items(b);
    return GPUQ_OK;
}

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
        TRY(note_lateness(b, load_batch(b, first, count, err)));
        if (!b->is_late)
            TRY(note_lateness(b, tiered_advance(&b->tiered, level, first, count, err)));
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
    TRY(note_lateness(b, head_memory_take(b->outputs->job, bytes, err)));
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
    return solve_open_items(b, err);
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
    b->deadline_ns = job_swap_deadline(job, 0);
    job_swap_deadline(job, b->deadline_ns);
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
    struct outputs rationed = *outputs;
    struct batcher b = {&rationed,
                        request,
                        answer,
                        outputs->goal,
                        *outputs->goal,
                        .window.shape = outputs->shape,
                        .items = request->sweep_count ? request->sweep_items : 1,
                        .first_missed = UINT64_MAX,
                        .loaded = UINT64_MAX};
    rationed.goal = &b.goal;
    b.tiered = (struct tiered){outputs, &b.values, .window = &b.window};
    gpuq_status status = run_windows(&b, err);
    tiered_close(&b.tiered);
    sweep_values_close(&b.values);
    free_window(&b.window);
    free(b.open);
    return status;
}
