#include "daemon/reduce/result.h"

#include "daemon/engine/head_memory.h"

#include <stdlib.h>

enum {
    MALLOC_OVERHEAD_BYTES = 24,
    DIGIT_BYTES_AT_ONCE = 16 << 10
};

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

static gpuq_status set_digits(struct reduce_result *result, size_t i, const struct dyadic *entry,
                              gpuq_error *err)
{
    result->entry_digits[i] = dyadic_to_decimal(entry);
    if (!result->entry_digits[i])
        return error_no_memory(err, "a result's entries");
    result->digit_bytes += strlen(result->entry_digits[i]) + MALLOC_OVERHEAD_BYTES;
    return GPUQ_OK;
}

/* Turns the integers so far into digits. */
static gpuq_status widen(struct job *job, struct reduce_result *result, size_t capacity,
                         gpuq_error *err)
{
    if (!(result->entry_digits = calloc(capacity, sizeof *result->entry_digits)))
        return error_no_memory(err, "a result's entries");
    for (size_t i = 0; i < result->count; i++) {
        struct dyadic entry;
        dyadic_set_signed(&entry, result->integers[i]);
        TRY(set_digits(result, i, &entry, err));
        TRY(job_pause(job, err));
    }
    free(result->integers);
    result->integers = NULL;
    return GPUQ_OK;
}

gpuq_status result_append(struct job *job, struct reduce_result *result, size_t capacity,
                          const struct number *number, gpuq_error *err)
{
    if (!result->count) {
        result->is_integer = number->is_integer;
        if (number->is_integer)
            result->integers = calloc(capacity, sizeof *result->integers);
        else
            result->reals = calloc(capacity, sizeof *result->reals);
        if (!result->integers && !result->reals)
            return error_no_memory(err, "a result's entries");
    }
    if (result->reals)
        result->reals[result->count] = number_to_double(number);
    if (result->integers && !dyadic_to_int64(&number->exact, &result->integers[result->count]))
        TRY(widen(job, result, capacity, err));
    if (result->entry_digits)
        TRY(set_digits(result, result->count, &number->exact, err));
    result->count++;
    /* The length of digits is known only once they are made, so they are counted afterwards. */
    if (result->digit_bytes < DIGIT_BYTES_AT_ONCE)
        return GPUQ_OK;
    size_t bytes = result->digit_bytes;
    result->digit_bytes = 0;
    return head_memory_take(job, bytes, err);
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
    free(result->histogram);
    *result = (struct reduce_result){0};
}
