#include "daemon/store/shards.h"

#include "proto/common/file_io.h"

#include <stdlib.h>
#include <string.h>

struct held_array {
    struct array array;
    unsigned holds;
    struct account *account;
    void (*on_end)(const struct array *array);
};

gpuq_status array_form(gpuq_dtype dtype, size_t dims, const uint64_t *shape, struct array *form,
                       gpuq_error *err)
{
    uint64_t count;
    TRY(dtype_count_elements(dtype, dims, shape, &count, err));
    *form = (struct array){.dtype = dtype, .dims = (unsigned)dims, .count = count};
    if (dims > 0)
        memcpy(form->shape, shape, dims * sizeof *shape);
    return GPUQ_OK;
}

bool array_forms_match(const struct array *a, const struct array *b)
{
    return a->dtype == b->dtype && a->dims == b->dims &&
           memcmp(a->shape, b->shape, a->dims * sizeof *a->shape) == 0;
}

/* In bytes from the start of the array. */
static uint64_t shard_start(const struct array *array, unsigned worker, unsigned workers)
{
    return array_first_block(array->count, worker, workers) * ARRAY_BLOCK *
           dtype_size(array->dtype);
}

uint64_t array_footprint(const struct array *form)
{
    return shard_start(form, 1, 1);
}

static gpuq_status allocate_shards(struct job *job, struct array *array, gpuq_error *err)
{
    unsigned workers = pool_of(job)->workers;
    uint64_t *sizes = calloc(workers, sizeof *sizes);
    if (!sizes)
        return error_no_memory(err, "an array's shards");
    for (unsigned w = 0; w < workers; w++)
        sizes[w] = shard_start(array, w + 1, workers) - shard_start(array, w, workers);
    gpuq_status status = pool_alloc(job, sizes, &array->shards, err);
    free(sizes);
    if (status == GPUQ_ERR_NOMEM)
        error_prefix(err, "an array of %s does not fit in the workers' memory: ",
                     size_text(array_bytes(array)).text);
    return status;
}

gpuq_status array_create(struct job *job, struct account *account, const struct array *form,
                         const struct array **out, gpuq_error *err)
{
    struct held_array *held = malloc(sizeof *held);
    if (!held)
        return error_no_memory(err, "an array");
    *held = (struct held_array){.array = *form, .holds = 1, .account = account};
    held->array.shards = NULL;
    static uint64_t last_serial; /* the engine thread's */
    held->array.serial = ++last_serial;
    /* Before giving way, so that uploads that race are each checked against the others. */
    account->bytes += array_footprint(form);
    account->arrays++;

    gpuq_status status = allocate_shards(job, &held->array, err);
    if (status != GPUQ_OK) {
        array_release(&held->array);
        return status;
    }
    *out = &held->array;
    return GPUQ_OK;
}

const struct array *array_hold(const struct array *array)
{
    ((struct held_array *)array)->holds++;
    return array;
}

void array_watch(const struct array *array, void (*on_end)(const struct array *array))
{
    ((struct held_array *)array)->on_end = on_end;
}

void array_release(const struct array *array)
{
    struct held_array *held = (struct held_array *)array;
    if (!held || --held->holds > 0)
        return;
    if (held->on_end)
        held->on_end(array);
    held->account->bytes -= array_footprint(array);
    held->account->arrays--;
    pool_free(array->shards);
    free(held);
}

/* Finds a byte of the array, and returns how many of the `size` from it on lie in one shard. */
static uint64_t locate(const struct job *job, const struct array *array, uint64_t offset,
                       uint64_t size, struct place *place)
{
    unsigned workers = pool_of(job)->workers;
    unsigned worker = 0;
    while (worker + 1 < workers && shard_start(array, worker + 1, workers) <= offset)
        worker++;
    *place = (struct place){array->shards, worker, offset - shard_start(array, worker, workers)};
    return smaller(size, shard_start(array, worker + 1, workers) - offset);
}

gpuq_status array_write(struct job *job, const struct array *array, uint64_t offset,
                        const void *data, uint64_t size, gpuq_error *err)
{
    for (uint64_t done = 0, part; done < size; done += part) {
        struct place to;
        part = locate(job, array, offset + done, size - done, &to);
        TRY(pool_write(job, to, (const char *)data + done, part, err));
    }
    return GPUQ_OK;
}

gpuq_status array_read(struct job *job, const struct array *array, uint64_t offset, void *data,
                       uint64_t size, gpuq_error *err)
{
    for (uint64_t done = 0, part; done < size; done += part) {
        struct place from;
        part = locate(job, array, offset + done, size - done, &from);
        TRY(pool_read(job, from, (char *)data + done, part, err));
    }
    return GPUQ_OK;
}
