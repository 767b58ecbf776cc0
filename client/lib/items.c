#include "client/lib/items.h"

#include "client/lib/request.h"
#include "client/lib/result.h"
#include "client/lib/sweeps.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

bool items_expect(struct received_items *items, const gpuq_integrate_options *options)
{
    *items = (struct received_items){.swept = options->items,
                                     .any_shape = options->any_shape != 0,
                                     .grad_count = options->grad_count};
    if (options->items && !options->any_shape) {
        items->values = options->item_values;
        items->errors = options->item_errors;
        items->outcomes = options->item_outcomes;
    }
    for (size_t i = 0; i < options->grad_count; i++) {
        const char *name = request_string(options->grads[i]);
        text_append(&items->grad_names, name, strlen(name) + 1);
    }
    if (options->items && options->any_shape) {
        items->dims = options->grid ? options->sweep_count : 1;
        items->shape = calloc(items->dims + 1, sizeof *items->shape);
        if (!items->shape)
            return false;
        for (size_t axis = 0; axis < items->dims; axis++)
            items->shape[axis] = sweeps_length(options, axis);
    }
    return !items->grad_names.failed;
}

void items_restart(struct received_items *items)
{
    items->received = 0;
    if (!items->any_shape)
        return;
    free(items->values);
    items->values = items->errors = NULL;
    items->outcomes = NULL;
}

void items_release(struct received_items *items)
{
    items_restart(items);
    text_free(&items->grad_names);
    free(items->shape);
}

static size_t item_count(const struct received_items *items)
{
    return items->swept ? items->swept : items->any_shape;
}

static size_t component_count(const struct received_items *items)
{
    return items->vector_components ? items->vector_components : 1;
}

static size_t output_count(const struct received_items *items)
{
    return component_count(items) * (1 + items->grad_count);
}

static bool fits(const struct received_items *items, const Gpuq__Wire__SweepItems *part)
{
    size_t count = part->outcomes.len, bytes;
    return part->first == items->received && count <= item_count(items) - items->received &&
           part->components == items->vector_components &&
           !__builtin_mul_overflow(count * sizeof(double), output_count(items), &bytes) &&
           part->values.len == bytes && part->errors.len == bytes &&
           part->imags.len == (items->is_complex ? bytes : 0);
}

/* One block holds the values, the errors and the outcomes. */
static gpuq_status allocate(struct received_items *items, gpuq_error *err)
{
    size_t count = item_count(items), outputs = output_count(items);
    size_t value_doubles = outputs * (1 + items->is_complex);
    items->values = reallocarray(NULL, count, (value_doubles + outputs) * sizeof(double) + 1);
    if (!items->values)
        return error_set(err, GPUQ_ERR_NOMEM, "out of memory for the results of %zu items", count);
    items->errors = items->values + count * value_doubles;
    items->outcomes = (uint8_t *)(items->errors + count * outputs);
    return GPUQ_OK;
}

/* Sorts one list of a part by derivative, to every `spacing`th double from `to` on. */
static void store(const struct received_items *items, ProtobufCBinaryData list, double *to,
                  size_t spacing)
{
    size_t components = component_count(items);
    if (items->grad_count == 0 && spacing == 1) {
        memcpy(to + items->received * components, list.data, list.len);
        return;
    }
    const uint8_t *from = list.data;
    for (size_t item = items->received; from < list.data + list.len; item++) {
        for (size_t grad = 0; grad <= items->grad_count; grad++) {
            size_t first = (grad * item_count(items) + item) * components;
            for (size_t i = first; i < first + components; i++, from += sizeof *to)
                memcpy(&to[i * spacing], from, sizeof *to);
        }
    }
}

static gpuq_status take(struct received_items *items, const Gpuq__Wire__SweepItems *part,
                        gpuq_error *err)
{
    bool is_first = items->any_shape && items->received == 0;
    if (is_first) {
        items->vector_components = part->components;
        items->is_complex = part->imags.len > 0;
    }
    if (!fits(items, part))
        return error_set(err, GPUQ_ERR_PROTOCOL, "the daemon's sweep items do not fit the request");
    if (part->outcomes.len == 0)
        return GPUQ_OK;
    if (is_first)
        TRY(allocate(items, err));
    if (items->values)
        store(items, part->values, items->values, 1 + items->is_complex);
    if (items->values && items->is_complex)
        store(items, part->imags, items->values + 1, 2);
    if (items->errors)
        store(items, part->errors, items->errors, 1);
    if (items->outcomes)
        memcpy(items->outcomes + items->received, part->outcomes.data, part->outcomes.len);
    items->received += part->outcomes.len;
    return GPUQ_OK;
}

gpuq_status items_take(struct received_items *items, const Gpuq__Wire__SweepItems *part,
                       gpuq_error *err)
{
    if (!items->swept && !items->grad_count && !part->components && !part->imags.len)
        return error_set(err, GPUQ_ERR_PROTOCOL, "the daemon sent items, but there is no sweep");
    return take(items, part, err);
}

/* A single real number comes in the last reply alone. */
static gpuq_status take_scalar(struct received_items *items, const gpuq_integral *integral,
                               gpuq_error *err)
{
    uint8_t outcome = (uint8_t)integral->outcome;
    Gpuq__Wire__SweepItems part = GPUQ__WIRE__SWEEP_ITEMS__INIT;
    part.values = (ProtobufCBinaryData){sizeof(double), (uint8_t *)&integral->value};
    part.errors = (ProtobufCBinaryData){sizeof(double), (uint8_t *)&integral->error};
    part.outcomes = (ProtobufCBinaryData){1, &outcome};
    return take(items, &part, err);
}

static void hand_over_shape(struct received_items *items, gpuq_integral *integral)
{
    integral->items = item_count(items);
    integral->components = component_count(items);
    integral->is_vector = items->vector_components > 0;
    integral->is_complex = items->is_complex;
    integral->dims = items->dims + integral->is_vector;
    if (integral->dims == 0)
        return;
    uint64_t *shape = items->shape ? items->shape : malloc(sizeof *shape);
    items->shape = NULL;
    if (!result_adopt(integral, shape, free))
        return;
    shape[items->dims] = integral->components;
    integral->shape = shape;
}

static void hand_over_estimates(struct received_items *items, gpuq_integral *integral)
{
    gpuq_estimates **list = result_allocate_list(integral, 1 + items->grad_count, sizeof **list);
    const char *name = items->grad_names.data;
    size_t entries = integral->items * integral->components;
    for (size_t i = 0; list && i <= items->grad_count; i++) {
        *list[i] = (gpuq_estimates){i ? result_copy_string(integral, name) : "",
                                    items->values + i * entries * (1 + items->is_complex),
                                    items->errors + i * entries};
        if (i)
            name += strlen(name) + 1;
    }
    integral->estimates = list ? list[0] : NULL;
    integral->grads = list ? (const gpuq_estimates *const *)list + 1 : NULL;
    integral->grad_count = items->grad_count;
    integral->outcomes = items->outcomes;
    integral->value = integral->dims ? NAN : items->values[0];
    integral->error = integral->dims ? NAN : items->errors[0];
    result_adopt(integral, items->values, free);
    items->values = NULL;
}

gpuq_status items_finish(struct received_items *items, gpuq_integral *integral, gpuq_error *err)
{
    if (items->any_shape && !items->swept && !items->received)
        TRY(take_scalar(items, integral, err));
    if (items->received != item_count(items))
        return error_set(err, GPUQ_ERR_PROTOCOL, "the daemon sent %zu of the sweep's %zu items",
                         items->received, item_count(items));
    if (items->any_shape) {
        hand_over_shape(items, integral);
        hand_over_estimates(items, integral);
    }
    return GPUQ_OK;
}
