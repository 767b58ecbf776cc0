#include "daemon/integrate/tiered.h"

#include "daemon/integrate/outputs/logarithm.h"
#include "daemon/integrate/outputs/solve.h"
#include "daemon/integrate/problem/item_limits.h"
#include "daemon/integrate/scales.h"
#include "daemon/integrate/tiers.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_TIERS = 16
};

struct part_tiers {
    bool suits[MOST_TIERS];
    struct run *runs[MOST_TIERS]; /* NULL until an item has reached the tier */
    struct batch batch;
    struct scaled_values scaled;
};

/* A component of the request, in the lane of a bundle that takes it. */
struct member {
    struct bundle *bundle;
    struct part_tiers *tiers; /* of the bundle's first part */
    size_t number;            /* in the family */
};

static size_t lane_of(struct member member)
{
    return member.number % member.bundle->family->width;
}

static struct member first_member(const struct tiered *tiered)
{
    return (struct member){tiered->outputs->bundles, tiered->parts, 0};
}

static bool next_member(const struct tiered *tiered, struct member *member)
{
    if (++member->number < member->bundle->family->member_count)
        return true;
    *member = (struct member){member->bundle + 1, member->tiers + member->bundle->part_count, 0};
    return member->bundle < tiered->outputs->bundles + tiered->outputs->families.count;
}

/* Where a real part of a component has its result for the window's first item. */
static size_t place_of(const struct tiered *tiered, size_t component, size_t part)
{
    return (component * parts_of_lane(tiered->outputs) + part) * tiered->window->count;
}

static size_t place_in(const struct tiered *tiered, struct member member, size_t part)
{
    return place_of(tiered, member.bundle->family->members[member.number], part);
}

static bool is_direct(const struct outputs *outputs)
{
    return answer_is_plain(&outputs->shape) && !outputs->is_log &&
           !outputs->bundles->parts->calculus;
}

static bool is_settled(uint8_t outcome)
{
    return outcome == GPUQ_CONVERGED || outcome == GPUQ_FIXED;
}

/* ---- Setting up ---- */

static gpuq_status choose_tiers(struct tiered *tiered, struct bundle *bundle,
                                struct real_part *part, struct part_tiers *tiers, bool *has_any,
                                gpuq_error *err)
{
    if (!part->integral)
        return GPUQ_OK;
    TRY(analysis_find_features(&part->analysis, err));
    const struct run like = part_as_run(tiered->outputs, bundle, part, &tiered->goal);
    for (size_t level = 0; level < sweep_tier_count; level++)
        *has_any |= tiers->suits[level] = sweep_tiers[level]->suits(tiered->outputs->method, &like);
    return GPUQ_OK;
}

/* The host would find a scale of its own for the terms that it adds. */
static bool logarithms_suit(const struct outputs *outputs)
{
    bool suit = true;
    for (size_t i = 0; i < outputs->families.count; i++) {
        const struct bundle *bundle = &outputs->bundles[i];
        suit &= bundle->first_scale + bundle->family->width <= SCALES_MOST_SLOTS;
        for (size_t k = 0; k < bundle->part_count; k++)
            suit &= !bundle->parts[k].calculus;
    }
    return suit;
}

gpuq_status tiered_open(struct tiered *tiered, gpuq_error *err)
{
    const struct outputs *outputs = tiered->outputs;
    if (sweep_tier_count > MOST_TIERS)
        return error_set(err, GPUQ_ERR_INTERNAL, "a sweep has too many tiers");
    if (outputs->is_log && !logarithms_suit(outputs))
        return GPUQ_OK;
    tiered->goal = outputs->is_log
                       ? logarithm_goal(outputs->goal, INFINITY, outputs->shape.grad_count > 0)
                       : outputs_goal_of_part(outputs);
    size_t count = outputs->bundles->part_count;
    for (size_t i = 1; i < outputs->families.count; i++)
        count += outputs->bundles[i].part_count;
    struct part_tiers *tiers = tiered->parts = calloc(count, sizeof *tiers);
    if (!tiers)
        return error_no_memory(err, "a sweep");
    bool has_any = false;
    for (size_t i = 0; i < outputs->families.count; i++) {
        struct bundle *bundle = &outputs->bundles[i];
        for (size_t k = 0; k < bundle->part_count; k++)
            TRY(choose_tiers(tiered, bundle, &bundle->parts[k], tiers++, &has_any, err));
    }
    tiered->part_count = has_any ? count : 0;
    if (!has_any) {
        free(tiered->parts);
        tiered->parts = NULL;
    }
    return GPUQ_OK;
}

static void free_results(struct tiered *tiered)
{
    if (is_direct(tiered->outputs))
        return;
    free(tiered->values);
    free(tiered->errors);
    free(tiered->outcomes);
    free(tiered->scales);
}

void tiered_close(struct tiered *tiered)
{
    for (size_t i = 0; i < tiered->part_count; i++) {
        for (size_t level = 0; level < sweep_tier_count; level++)
            run_close(tiered->parts[i].runs[level]);
        scaled_values_release(&tiered->parts[i].scaled);
    }
    free(tiered->parts);
    free_results(tiered);
}

static size_t parts_of_item(const struct outputs *outputs)
{
    return outputs->shape.components * parts_of_lane(outputs);
}

size_t tiered_item_bytes(const struct tiered *tiered)
{
    const struct outputs *outputs = tiered->outputs;
    if (!tiered->parts || is_direct(outputs))
        return 0;
    return parts_of_item(outputs) * ITEM_RESULT_BYTES +
           (outputs->is_log ? outputs->shape.components * sizeof(double) : 0);
}

gpuq_status tiered_make_room(struct tiered *tiered, size_t items, gpuq_error *err)
{
    const struct outputs *outputs = tiered->outputs;
    if (!tiered->parts)
        return GPUQ_OK;
    if (is_direct(outputs)) {
        tiered->values = tiered->window->values;
        tiered->errors = tiered->window->errors;
        tiered->outcomes = tiered->window->outcomes;
        return GPUQ_OK;
    }
    free_results(tiered);
    size_t count = items * parts_of_item(outputs);
    tiered->values = malloc(count * sizeof(double));
    tiered->errors = malloc(count * sizeof(double));
    tiered->outcomes = malloc(count);
    if (outputs->is_log)
        tiered->scales = malloc(items * outputs->shape.components * sizeof(double));
    bool has_room = tiered->values && tiered->errors && tiered->outcomes &&
                    (tiered->scales || !outputs->is_log);
    return has_room ? GPUQ_OK : error_no_memory(err, "a sweep");
}

/* An imaginary part that is zero is settled from the start. */
void tiered_begin(struct tiered *tiered)
{
    if (!tiered->parts || is_direct(tiered->outputs))
        return;
    size_t count = tiered->window->count, each = parts_of_lane(tiered->outputs);
    struct member member = first_member(tiered);
    do {
        for (size_t k = 0; k < each; k++) {
            size_t place = place_in(tiered, member, k);
            bool is_zero = !member.bundle->parts[lane_of(member) * each + k].integral;
            memset(tiered->outcomes + place, is_zero ? SWEEP_SETTLED : SWEEP_UNSETTLED, count);
            memset(tiered->values + place, 0, is_zero * count * sizeof(double));
            memset(tiered->errors + place, 0, is_zero * count * sizeof(double));
        }
    } while (next_member(tiered, &member));
    for (size_t i = 0; tiered->scales && i < count * tiered->outputs->shape.components; i++)
        tiered->scales[i] = NAN;
}

/* ---- From parts to outputs ---- */

/* A part of a complex number need only be good beside the modulus. */
static void judge_pair(struct tiered *tiered, size_t real, size_t imag, size_t count)
{
    uint8_t *outcomes = tiered->outcomes;
    for (size_t end = real + count; real < end; real++, imag++) {
        bool has_bound = outcomes[real] == SWEEP_BOUNDED || outcomes[imag] == SWEEP_BOUNDED;
        if (!has_bound || outcomes[real] == SWEEP_UNSETTLED || outcomes[imag] == SWEEP_UNSETTLED)
            continue;
        double error = hypot(tiered->errors[real], tiered->errors[imag]);
        double modulus = hypot(tiered->values[real], tiered->values[imag]);
        if (error <= goal_tolerance(tiered->outputs->goal, modulus - error))
            outcomes[real] = outcomes[imag] = SWEEP_SETTLED;
    }
}

static void reopen(uint8_t *outcomes, size_t count, uint8_t outcome)
{
    const uint8_t *end = outcomes + count;
    while ((outcomes = memchr(outcomes, outcome, (size_t)(end - outcomes))))
        *outcomes = SWEEP_UNSETTLED;
}

static void recall_part(const struct tiered *tiered, size_t at, struct estimate *estimate)
{
    estimate->value = tiered->values[at];
    estimate->error = tiered->errors[at];
    estimate->outcome = (gpuq_outcome)tiered->outcomes[at];
    estimate->ending = estimate->outcome == GPUQ_FIXED ? END_FIXED : END_CONVERGED;
    estimate->method = GPUQ_METHOD_AUTO;
    estimate->evaluations = 0;
    estimate->is_exactly_zero = false;
    estimate->note[0] = '\0';
}

/* Returns whether they meet the tolerance. */
static bool write_logarithms(const struct tiered *tiered, size_t index, size_t component)
{
    const struct item_results *window = tiered->window;
    struct estimate integral, output;
    recall_part(tiered, place_of(tiered, component, 0) + index, &integral);
    bool are_settled = integral.value > 0;
    for (size_t k = 0; k <= window->shape.grad_count && are_settled; k++) {
        recall_part(tiered, place_of(tiered, component, k) + index, &output);
        if (k == 0)
            logarithm_of_estimate(&output, tiered->outputs->goal,
                                  tiered->scales[component * window->count + index]);
        else
            logarithm_of_derivative(&output, &integral);
        size_t at = item_output(&window->shape, index, k, component);
        window->values[at] = output.value;
        window->errors[at] = output.error;
        are_settled = estimate_is_settled(&output);
    }
    return are_settled;
}

static bool write_component(const struct tiered *tiered, size_t index, size_t component)
{
    const struct item_results *window = tiered->window;
    if (tiered->outputs->is_log)
        return write_logarithms(tiered, index, component);
    for (size_t k = 0; k <= window->shape.grad_count; k++) {
        size_t from = place_of(tiered, component, k * parts_of_output(tiered->outputs)) + index;
        size_t at = item_output(&window->shape, index, k, component);
        window->values[at] = tiered->values[from];
        window->errors[at] = tiered->errors[from];
        if (!window->imags)
            continue;
        window->imags[at] = tiered->values[from + window->count];
        window->errors[at] = hypot(tiered->errors[from], tiered->errors[from + window->count]);
    }
    return true;
}

static bool host_adds_terms(const struct outputs *outputs)
{
    for (size_t i = 0; i < outputs->families.count; i++)
        for (size_t k = 0; k < outputs->bundles[i].part_count; k++)
            if (outputs->bundles[i].parts[k].calculus)
                return true;
    return false;
}

static void write_settled(const struct tiered *tiered, size_t first, size_t count)
{
    const struct item_results *window = tiered->window;
    if (is_direct(tiered->outputs) || host_adds_terms(tiered->outputs))
        return;
    size_t parts = parts_of_item(tiered->outputs);
    for (size_t index = first; index < first + count; index++) {
        bool is_whole = window->outcomes[index] == SWEEP_UNSETTLED;
        for (size_t part = 0; part < parts && is_whole; part++)
            is_whole = is_settled(tiered->outcomes[part * window->count + index]);
        for (size_t component = 0; component < window->shape.components && is_whole; component++)
            is_whole = write_component(tiered, index, component);
        if (is_whole)
            window->outcomes[index] = tiered->outcomes[index];
    }
}

bool tiered_recall(const struct tiered *tiered, size_t index, size_t component,
                   struct real_part *parts)
{
    const struct outputs *outputs = tiered->outputs;
    bool has_kept = tiered->parts && !is_direct(outputs) && !outputs->is_log, are_settled = true;
    for (size_t k = 0; k < parts_of_lane(outputs); k++) {
        size_t at = place_of(tiered, component, k) + index;
        bool is_known = has_kept && parts[k].integral && is_settled(tiered->outcomes[at]);
        if (is_known)
            recall_part(tiered, at, &parts[k].estimate);
        else
            parts[k].estimate = NO_ESTIMATE;
        are_settled &= is_known ? !parts[k].calculus : !parts[k].integral;
    }
    return are_settled;
}

/* ---- Running the tiers ---- */

static bool part_awaits(const struct tiered *tiered, struct member member, size_t part,
                        size_t level, size_t first, size_t count)
{
    return member.tiers[lane_of(member) * parts_of_lane(tiered->outputs) + part].suits[level] &&
           memchr(tiered->outcomes + place_in(tiered, member, part) + first, SWEEP_UNSETTLED,
                  count);
}

bool tiered_awaits(const struct tiered *tiered, size_t level, size_t first, size_t count)
{
    if (!tiered->parts)
        return false;
    struct member member = first_member(tiered);
    do {
        for (size_t k = 0; k < parts_of_lane(tiered->outputs); k++)
            if (part_awaits(tiered, member, k, level, first, count))
                return true;
    } while (next_member(tiered, &member));
    return false;
}

/* Makes the lane's scale one more swept value of the part. */
static gpuq_status add_scales(struct tiered *tiered, struct member member, size_t first,
                              struct part_tiers *tiers, gpuq_error *err)
{
    size_t lane = lane_of(member), component = member.bundle->family->members[member.number];
    struct analysis *analysis =
        &member.bundle->parts[lane * parts_of_lane(tiered->outputs)].analysis;
    uint32_t slot = member.bundle->first_scale + (uint32_t)lane;
    double *scales = tiered->scales + component * tiered->window->count + first;
    if (isnan(*scales))
        TRY(scales_find(member.bundle->parts[lane * parts_of_lane(tiered->outputs)].integral,
                        analysis, slot, tiered->swept, tiers->batch.count, scales, err));
    tiers->batch.swept = &tiers->scaled.values;
    return scaled_values_set(&tiers->scaled, tiered->swept, tiered->outputs->whole->parameters,
                             slot, scales, tiers->batch.count, err);
}

/* The full method counts what such an item's limits lose. Returns whether there are any. */
static bool withhold_rounded_limits(const struct tiered *tiered, const struct integral *integral,
                                    const struct batch *batch)
{
    if (!item_limits_are_rounded(integral))
        return false;
    bool has_any = false;
    for (size_t i = 0; i < batch->count; i++) {
        if (batch->outcomes[i] != SWEEP_UNSETTLED)
            continue;
        sweep_values_get(tiered->swept, batch->first + i, integral->parameters);
        if (!item_limits_suit_tiers(integral))
            batch->outcomes[i] = SWEEP_WITHHELD, has_any = true;
    }
    return has_any;
}

static gpuq_status advance_part(struct tiered *tiered, struct member member, size_t part,
                                size_t level, size_t first, size_t count, gpuq_error *err)
{
    size_t number = lane_of(member) * parts_of_lane(tiered->outputs) + part;
    size_t at = place_in(tiered, member, part) + first;
    struct part_tiers *tiers = &member.tiers[number];
    tiers->batch = (struct batch){.first = tiered->window->first + first,
                                  .count = count,
                                  .values = tiered->values + at,
                                  .errors = tiered->errors + at,
                                  .outcomes = tiered->outcomes + at,
                                  .swept = tiered->swept};
    if (tiered->outputs->is_log)
        TRY(add_scales(tiered, member, first, tiers, err));
    struct run **run = &tiers->runs[level];
    if (!*run) {
        struct run like = part_as_run(tiered->outputs, member.bundle, &member.bundle->parts[number],
                                      &tiered->goal);
        like.batch = &tiers->batch;
        TRY(run_open(&sweep_tiers[level]->method, &like, run, err));
    }
    (*run)->estimate.evaluations = 0;
    const bool has_withheld = withhold_rounded_limits(tiered, (*run)->integral, &tiers->batch);
    gpuq_status status = run_advance(*run, UINT64_MAX, err);
    if (has_withheld)
        reopen(tiers->batch.outcomes, count, SWEEP_WITHHELD);
    tiered->evaluations += (*run)->estimate.evaluations;
    if ((*run)->estimate.method != GPUQ_METHOD_AUTO)
        tiered->method = (*run)->estimate.method;
    return status;
}

static gpuq_status advance_member(struct tiered *tiered, struct member member, size_t level,
                                  size_t first, size_t count, gpuq_error *err)
{
    const struct outputs *outputs = tiered->outputs;
    if (lane_of(member) == 0)
        family_load(member.bundle->family, member.number, outputs->whole->parameters);
    gpuq_status status = GPUQ_OK;
    for (size_t k = 0; k < parts_of_lane(outputs) && status == GPUQ_OK; k++)
        if (part_awaits(tiered, member, k, level, first, count))
            status = advance_part(tiered, member, k, level, first, count, err);
    const struct real_part *parts = member.bundle->parts + lane_of(member) * parts_of_lane(outputs);
    for (size_t k = 0; k < parts_of_lane(outputs); k++) {
        size_t at = place_in(tiered, member, k) + first;
        if (outputs->shape.is_complex && k % 2 == 0 && !parts[k].calculus && !parts[k + 1].calculus)
            judge_pair(tiered, at, at + tiered->window->count, count);
        reopen(tiered->outcomes + at, count, SWEEP_BOUNDED);
    }
    return status;
}

gpuq_status tiered_advance(struct tiered *tiered, size_t level, size_t first, size_t count,
                           gpuq_error *err)
{
    gpuq_status status;
    struct member member = first_member(tiered);
    do
        status = advance_member(tiered, member, level, first, count, err);
    while (status == GPUQ_OK && next_member(tiered, &member));
    write_settled(tiered, first, count);
    return status;
}
