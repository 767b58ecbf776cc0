#include "daemon/jobs/reduce/result.h"

#include <stdlib.h>

gpuq_status result_set_scalar(struct reduce_result *result, const struct number *number,
                              gpuq_error *err)
{
    result->kind = GPUQ_SCALAR;
    result->is_integer = number->is_integer;
    result->value = number_to_double(number);
    if (number->is_integer && !(result->digits = dyadic_to_decimal(&number->exact)))
        return error_no_memory(err, "a result");
    return GPUQ_OK;
}

/* Turns the integers so far into digits. */
static bool widen(struct reduce_result *result, size_t capacity)
{
    if (!(result->entry_digits = calloc(capacity, sizeof *result->entry_digits)))
        return false;
    for (size_t i = 0; i < result->count; i++) {
        struct dyadic entry;
        dyadic_set_signed(&entry, result->integers[i]);
        if (!(result->entry_digits[i] = dyadic_to_decimal(&entry)))
            return false;
    }
    free(result->integers);
    result->integers = NULL;
    return true;
}

static bool append_integer(struct reduce_result *result, size_t capacity,
                           const struct dyadic *entry)
{
    if (!result->count && !(result->integers = calloc(capacity, sizeof *result->integers)))
        return false;
    if (result->integers && dyadic_to_int64(entry, &result->integers[result->count]))
        return true;
    if (result->integers && !widen(result, capacity))
        return false;
    return (result->entry_digits[result->count] = dyadic_to_decimal(entry)) != NULL;
}

static bool append_real(struct reduce_result *result, size_t capacity, double entry)
{
    if (!result->count && !(result->reals = calloc(capacity, sizeof *result->reals)))
        return false;
    result->reals[result->count] = entry;
    return true;
}

gpuq_status result_append(struct reduce_result *result, size_t capacity,
                          const struct number *number, gpuq_error *err)
{
    if (!result->count)
        result->is_integer = number->is_integer;
    if (!(result->is_integer ? append_integer(result, capacity, &number->exact)
                             : append_real(result, capacity, number_to_double(number))))
        return error_no_memory(err, "a result's entries");
    result->count++;
    return GPUQ_OK;
}

void reduce_result_free(struct reduce_result *result)
{
    for (size_t i = 0; result->entry_digits && i < result->count; i++)
        free(result->entry_digits[i]);
    free(result->entry_digits);
    free(result->digits);
    free(result->reals);
    free(result->integers);
    free(result->keys);
    free(result->edges);
    *result = (struct reduce_result){0};
}
