#include "daemon/request/table.h"

#include "daemon/engine/head_memory.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <uthash.h>
#include <utlist.h>

enum {
    MAX_ROWS = 1 << 22,
    ROWS_BETWEEN_PAUSES = 1 << 16
};

/* A held array never changes, so its address stands for its contents. Users share no table, so that
 * none waits for another's memory or turn. */
struct table_key {
    const struct memory_account *account;
    const struct array *xs, *ys;
};

struct shared_table {
    struct table_key key;
    UT_hash_handle hh;
    struct table *uses;
    struct table *payer; /* whose job builds it, and answers for its memory; NULL until one does */
    unsigned attempts;   /* to build it */
    bool is_ready;
    size_t size;
    double *packed; /* as on a device: the count, xs, then ys */
    struct buffer *buffer;
};

static struct shared_table *shared_tables; /* the engine thread's */

/* ---- Building ---- */

static gpuq_status pause_at(struct job *job, size_t row, gpuq_error *err)
{
    return (row + 1) % ROWS_BETWEEN_PAUSES ? GPUQ_OK : job_pause(job, err);
}

static gpuq_status read_column(struct job *job, const struct array *array, double *values,
                               gpuq_error *err)
{
    TRY(array_read(job, array, 0, values, array_bytes(array), err));
    /* Widened in place, so from the end. */
    size_t width = dtype_size(array->dtype);
    for (size_t row = array->count; array->dtype != GPUQ_FLOAT64 && row-- > 0;) {
        values[row] = dtype_to_double(array->dtype, (const char *)values + row * width);
        TRY(pause_at(job, row, err));
    }
    return GPUQ_OK;
}

static gpuq_status reverse(struct job *job, double *values, size_t count, gpuq_error *err)
{
    for (size_t low = 0, high = count - 1; low < high; low++, high--) {
        double value = values[low];
        values[low] = values[high];
        values[high] = value;
        TRY(pause_at(job, low, err));
    }
    return GPUQ_OK;
}

static gpuq_status make_ascending(struct job *job, const char *name, double *xs, double *ys,
                                  size_t count, gpuq_error *err)
{
    bool descends = xs[0] > xs[count - 1];
    for (size_t row = 0; row < count; row++) {
        if (!isfinite(xs[row]))
            return error_set(err, GPUQ_ERR_INVALID, "interp needs finite points, but %s[%zu] is %g",
                             name, row, xs[row]);
        if (row > 0 && (descends ? xs[row] > xs[row - 1] : xs[row] < xs[row - 1]))
            return error_set(err, GPUQ_ERR_INVALID,
                             "interp needs sorted points, but %s[%zu] is %.17g, after %.17g", name,
                             row, xs[row], xs[row - 1]);
        TRY(pause_at(job, row, err));
    }
    if (!descends)
        return GPUQ_OK;
    TRY(reverse(job, xs, count, err));
    return reverse(job, ys, count, err);
}

static gpuq_status build(struct job *job, struct shared_table *shared, const char *xs_name,
                         gpuq_error *err)
{
    size_t count = shared->key.xs->count;
    shared->packed = malloc(shared->size);
    if (!shared->packed)
        return error_no_memory(err, "a table");
    double *x = shared->packed + 1, *y = x + count;
    shared->packed[0] = (double)count;
    TRY(read_column(job, shared->key.xs, x, err));
    TRY(read_column(job, shared->key.ys, y, err));
    TRY(make_ascending(job, xs_name, x, y, count, err));
    return pool_mirror(job, shared->packed, shared->size, &shared->buffer, err);
}

static void demolish(struct shared_table *shared)
{
    free(shared->packed);
    pool_free(shared->buffer);
    head_memory_give(shared->payer->job, shared->size);
    shared->packed = NULL;
    shared->buffer = NULL;
    shared->payer = NULL;
}

/* ---- Sharing ---- */

static gpuq_status join(struct table *table, struct table_key key, gpuq_error *err)
{
    struct shared_table *shared;
    HASH_FIND(hh, shared_tables, &key, sizeof key, shared);
    if (!shared) {
        shared = malloc(sizeof *shared);
        if (!shared)
            return error_no_memory(err, "a table");
        *shared =
            (struct shared_table){.key = key, .size = (1 + 2 * key.xs->count) * sizeof(double)};
        HASH_ADD(hh, shared_tables, key, sizeof key, shared);
        if (!shared->hh.tbl) {
            free(shared);
            return error_no_memory(err, "a table");
        }
    }
    table->shared = shared;
    DL_APPEND(shared->uses, table);
    return GPUQ_OK;
}

/* Succeeds without building if another job has begun while this one waited for memory. */
static gpuq_status try_to_build(struct table *table, const char *xs_name, gpuq_error *err)
{
    struct shared_table *shared = table->shared;
    unsigned attempts = shared->attempts;
    gpuq_status status = head_memory_take(table->job, shared->size, err);
    if (shared->attempts != attempts) {
        if (status == GPUQ_OK)
            head_memory_give(table->job, shared->size);
        return status == GPUQ_ERR_BUSY ? GPUQ_OK : status;
    }
    TRY(status);
    shared->attempts++;
    shared->payer = table;
    const struct table *use;
    DL_FOREACH (shared->uses, use)
        head_memory_refuse(use->job);

    status = build(table->job, shared, xs_name, err);
    shared->is_ready = status == GPUQ_OK;
    if (!shared->is_ready)
        demolish(shared);
    DL_FOREACH (shared->uses, use)
        if (use != table)
            job_wake(use->job);
    return status;
}

gpuq_status table_fill(struct job *job, struct table_column xs, struct table_column ys,
                       struct table *table, struct expr_table *on_host, gpuq_error *err)
{
    uint64_t count = xs.array->count;
    if (xs.array->dims != 1 || ys.array->dims != 1 || ys.array->count != count || !count)
        return error_set(err, GPUQ_ERR_INVALID,
                         "interp needs two one-dimensional arrays of one length, and not empty: "
                         "%s has %" PRIu64 " elements in %u dimensions, %s %" PRIu64 " in %u",
                         xs.name, count, xs.array->dims, ys.name, ys.array->count, ys.array->dims);
    if (count > MAX_ROWS)
        return error_set(err, GPUQ_ERR_LIMIT, "interp takes at most %d points, and %s has %" PRIu64,
                         MAX_ROWS, xs.name, count);
    const struct head_memory *memory = job_caller(job)->memory;
    table->job = job;
    TRY(join(table, (struct table_key){memory ? memory->account : NULL, xs.array, ys.array}, err));
    const struct shared_table *shared = table->shared;
    while (!shared->is_ready)
        TRY(shared->payer ? job_wait(job, err) : try_to_build(table, xs.name, err));
    table->buffer = shared->buffer;
    *on_host = (struct expr_table){count, shared->packed + 1, shared->packed + 1 + count};
    return GPUQ_OK;
}

void table_free(struct table *table)
{
    struct shared_table *shared = table->shared;
    if (!shared)
        return;
    DL_DELETE(shared->uses, table);
    if (shared->payer == table && shared->uses) {
        shared->payer = shared->uses;
        head_memory_pass(table->job, shared->payer->job, shared->size);
    } else if (shared->payer == table) {
        demolish(shared);
    }
    if (!shared->uses) {
        HASH_DELETE(hh, shared_tables, shared);
        free(shared);
    }
}
