#include "daemon/request/table.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum {
    MAX_ROWS = 1 << 22
};

static gpuq_status read_column(struct job *job, const struct array *array, double *values,
                               gpuq_error *err)
{
    TRY(array_read(job, array, 0, values, array_bytes(array), err));
    /* Widened in place, so from the end. */
    size_t width = dtype_size(array->dtype);
    for (size_t row = array->count; row-- > 0;)
        values[row] = dtype_to_double(array->dtype, (const char *)values + row * width);
    return GPUQ_OK;
}

static void reverse(double *values, size_t count)
{
    for (size_t low = 0, high = count - 1; low < high; low++, high--) {
        double value = values[low];
        values[low] = values[high];
        values[high] = value;
    }
}

static gpuq_status make_ascending(const char *name, double *xs, double *ys, size_t count,
                                  gpuq_error *err)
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
    }
    if (descends) {
        reverse(xs, count);
        reverse(ys, count);
    }
    return GPUQ_OK;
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
    size_t size = (1 + 2 * count) * sizeof(double);
    table->packed = malloc(size);
    if (!table->packed)
        return error_no_memory(err, "a table");
    double *x = table->packed + 1, *y = x + count;
    table->packed[0] = (double)count;
    TRY(read_column(job, xs.array, x, err));
    TRY(read_column(job, ys.array, y, err));
    TRY(make_ascending(xs.name, x, y, count, err));
    *on_host = (struct expr_table){count, x, y};
    TRY(pool_alloc_each(job, size, &table->buffer, err));
    return pool_write(job, (struct place){table->buffer, POOL_ALL_WORKERS, 0}, table->packed, size,
                      err);
}

void table_free(struct table *table)
{
    free(table->packed);
    pool_free(table->buffer);
}
