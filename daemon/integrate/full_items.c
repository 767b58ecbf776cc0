#include "daemon/integrate/full_items.h"

#include "daemon/integrate/inner/appeals.h"
#include "daemon/integrate/outputs/solve.h"
#include "proto/common/file_io.h"

#include <inttypes.h>
#include <stdio.h>

/* What the full method has made of the item in hand. */
struct item_attempt {
    size_t index;
    uint64_t evaluations;
    gpuq_method method;
    gpuq_outcome outcome;
    char note[sizeof((struct estimate){0}).note];
};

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
    attempt->evaluations += estimate->evaluations;
    if (estimate->method != GPUQ_METHOD_AUTO)
        attempt->method = estimate->method;
    if (attempt->outcome && attempt->outcome != GPUQ_CONVERGED && attempt->outcome != GPUQ_FIXED)
        return;
    attempt->outcome = estimate->outcome;
    if (!estimate_is_settled(estimate) && window->first + attempt->index < b->first_missed)
        explain(b, attempt, component, grad, estimate);
}

static void record_lane(struct batcher *b, struct item_attempt *attempt, size_t component,
                        const struct real_part *part, bool is_solved)
{
    const struct outputs *outputs = b->outputs;
    for (size_t k = 0; k <= outputs->shape.grad_count; k++, part += parts_of_output(outputs)) {
        if (!is_solved) {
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
    const uint64_t item = b->window.first + attempt->index;
    b->window.outcomes[attempt->index] = (uint8_t)attempt->outcome;
    if (attempt->method != GPUQ_METHOD_AUTO && item >= b->last_with_method) {
        b->last_with_method = item;
        whole->method = attempt->method;
    }
    if (attempt->outcome == GPUQ_CONVERGED || attempt->outcome == GPUQ_FIXED)
        return;
    b->answer->missed_items += b->request->sweep_count > 0;
    if (item < b->first_missed) {
        b->first_missed = item;
        whole->outcome = attempt->outcome;
        memcpy(whole->note, attempt->note, sizeof whole->note);
    }
}

size_t full_items_begin(struct batcher *b)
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

void full_items_end(struct batcher *b)
{
    size_t end = b->window.count, index = next_open(b, 0, end);
    if (index == end)
        return;
    b->answer->estimate.evaluations += b->preempted_evaluations;
    b->preempted_evaluations = 0;
    const struct estimate late = estimate_without_value(END_OUT_OF_TIME);
    struct item_attempt attempt = {index, .outcome = late.outcome};
    explain(b, &attempt, 0, 0, &late);
    for (; attempt.index < end; attempt.index = next_open(b, attempt.index + 1, end))
        close_item(b, &attempt);
}

/* ---- The full method ---- */

/* Clears *goes_on where the sweep or the item's slice is out of time, and so the step has left no
 * estimate. Nor is there one if a preemption has made inner integrals fail. */
static gpuq_status note_step(struct batcher *b, gpuq_status status, bool *goes_on)
{
    const struct outputs *outputs = b->outputs;
    *goes_on = status == GPUQ_OK && !outputs->whole->evaluator->forgoes_integrals;
    if (status == GPUQ_ERR_TIMEOUT && job_was_preempted(outputs->job))
        return GPUQ_OK;
    return batcher_note_lateness(b, status);
}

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
    bool goes_on = !b->is_late;
    if (goes_on)
        TRY(note_step(b, job_pause(outputs->job, err), &goes_on));
    if (goes_on && !are_settled) {
        family_load(family, first, outputs->whole->parameters);
        sweep_values_get(&b->values, b->window.first + attempt->index, outputs->whole->parameters);
        TRY(note_step(b, bundle_begin_item(outputs, bundle, err), &goes_on));
    }
    for (size_t lane = 0; lane < lanes; lane++) {
        if (goes_on)
            TRY(note_step(b, bundle_solve_lane(outputs, bundle, lane, err), &goes_on));
        record_lane(b, attempt, family->members[first + lane], bundle->parts + lane * each,
                    goes_on);
    }
    b->items_done += (double)lanes / outputs->shape.components;
    return GPUQ_OK;
}

static gpuq_status attempt_item(struct batcher *b, struct item_attempt *attempt, gpuq_error *err)
{
    const struct outputs *outputs = b->outputs;
    if (b->request->sweep_count)
        appeals_begin_item(outputs->whole->evaluator);
    for (size_t i = 0; i < outputs->families.count; i++) {
        const struct family *family = outputs->bundles[i].family;
        for (size_t first = 0; first < family->member_count && !job_was_preempted(outputs->job);
             first += family->width) {
            TRY(solve_members(b, attempt, &outputs->bundles[i], first, err));
            if (!b->deadline_ns)
                batcher_report(b);
        }
    }
    return GPUQ_OK;
}

gpuq_status full_items_solve(struct batcher *b, size_t index, uint64_t slice_end_ns,
                             gpuq_error *err)
{
    struct job *job = b->outputs->job;
    struct item_attempt attempt = {.index = index};
    const double done_before = b->items_done;
    job_begin_slice(job, slice_end_ns);
    const gpuq_status status = attempt_item(b, &attempt, err);
    const bool is_finished = !job_was_preempted(job);
    job_begin_slice(job, 0);
    TRY(status);
    b->items_done = done_before + is_finished;
    *(is_finished ? &b->answer->estimate.evaluations : &b->preempted_evaluations) +=
        attempt.evaluations;
    if (is_finished)
        close_item(b, &attempt);
    batcher_report(b);
    return GPUQ_OK;
}
