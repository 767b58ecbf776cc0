#include "daemon/integrate/sweep/values.h"

#include "proto/common/file_io.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum {
    /* Times limits.sweep_items. By default the client then holds at most 2.4 GB of results. */
    OUTPUTS_PER_ALLOWED_ITEM = 10
};

gpuq_status sweep_check_outputs(const struct integrate_request *request,
                                const struct answer_shape *shape, gpuq_error *err)
{
    uint64_t most = OUTPUTS_PER_ALLOWED_ITEM * request->setting.limits->max_sweep_items;
    size_t outputs = answer_outputs(shape);
    if (request->sweep_items <= most / outputs)
        return GPUQ_OK;
    return error_set(err, GPUQ_ERR_LIMIT,
                     "the sweep has %" PRIu64 " items of %zu outputs each; the limit is %" PRIu64
                     " outputs in all (%d times limits.sweep_items)",
                     request->sweep_items, outputs, most, OUTPUTS_PER_ALLOWED_ITEM);
}

static gpuq_status receive(struct job *job, const struct upload *upload,
                           struct sweep_values *values, gpuq_error *err)
{
    uint64_t wanted = 0, received = 0;
    for (size_t i = 0; i < values->count; i++)
        wanted += values->runs[i].column < 0 ? 0 : values->runs[i].count * sizeof(double);
    TRY(pool_alloc_on(job, 0, wanted, &values->stored, err));
    for (;;) {
        const void *data;
        size_t size;
        TRY(upload->next(upload->context, job, &data, &size, err));
        if (size == 0 && received == wanted)
            return GPUQ_OK;
        if (size == 0 || size > wanted - received)
            return error_set(err, GPUQ_ERR_INVALID,
                             "the sweep's values should be %" PRIu64 " bytes, but are %s", wanted,
                             size == 0 ? "fewer" : "more");
        TRY(pool_write(job, (struct place){values->stored, 0, received}, data, size, err));
        received += size;
    }
}

static gpuq_status plan_run(const struct sweep *sweep, struct sweep_values *values,
                            struct sweep_run *run, gpuq_error *err)
{
    run->stride = sweep->stride ? sweep->stride : 1;
    run->count = sweep->count ? sweep->count : values->items;
    if (values->items % run->stride || values->items / run->stride % run->count)
        return error_set(err, GPUQ_ERR_INVALID,
                         "the sweep of %.80s has %llu values with a stride of %llu, which do not "
                         "fill %" PRIu64 " items evenly",
                         sweep->name, run->count, run->stride, values->items);
    if (run->count == values->items)
        run->stride = 0;
    run->column = sweep->streamed ? (i64)values->streamed_count++ : -1;
    if (sweep->streamed)
        return GPUQ_OK;
    if (!isfinite(sweep->last - sweep->first))
        return error_set(err, GPUQ_ERR_INVALID,
                         "the sweep of %.80s needs finite ends, less than 1.8e308 apart",
                         sweep->name);
    run->first = sweep->first;
    run->last = sweep->last;
    run->step = (sweep->last - sweep->first) / fmax((double)run->count - 1, 1);
    return GPUQ_OK;
}

gpuq_status sweep_values_open(struct job *job, const struct integrate_request *request,
                              size_t capacity, struct sweep_values *values, gpuq_error *err)
{
    *values = (struct sweep_values){
        .count = request->sweep_count, .items = request->sweep_items, .capacity = capacity};
    values->runs = calloc(values->count, sizeof *values->runs);
    if (!values->runs)
        return error_no_memory(err, "a sweep");
    for (size_t i = 0; i < values->count; i++)
        TRY(plan_run(&request->sweeps[i], values, &values->runs[i], err));
    values->columns = malloc((values->streamed_count + 1) * capacity * sizeof *values->columns);
    if (!values->columns)
        return error_no_memory(err, "a sweep's values");
    return values->streamed_count ? receive(job, &request->swept_values, values, err) : GPUQ_OK;
}

void sweep_values_close(struct sweep_values *values)
{
    pool_free(values->stored);
    free(values->columns);
    free(values->runs);
}

/* Reads `count` of a run's values from `index` on, going round after its last. */
static gpuq_status read_round(struct job *job, struct place stored, const struct sweep_run *run,
                              uint64_t index, size_t count, double *out, gpuq_error *err)
{
    size_t before_end = smaller(count, run->count - index);
    struct place from = stored;
    from.offset += index * sizeof *out;
    TRY(pool_read(job, from, out, before_end * sizeof *out, err));
    if (before_end == count)
        return GPUQ_OK;
    return pool_read(job, stored, out + before_end, (count - before_end) * sizeof *out, err);
}

/* Gives each item of the batch its value of a streamed parameter. */
static gpuq_status load_column(struct job *job, struct sweep_values *values, struct place stored,
                               const struct sweep_run *run, size_t count, gpuq_error *err)
{
    double *column = values->columns + (size_t)run->column * values->capacity;
    uint64_t index = sweep_run_index(run, values->first);
    if (!run->stride)
        return read_round(job, stored, run, index, count, column, err);

    double *distinct = values->columns + values->streamed_count * values->capacity;
    uint64_t held = values->first % run->stride; /* items so far with the present value */
    size_t distinct_count = smaller((held + count - 1) / run->stride + 1, run->count);
    TRY(read_round(job, stored, run, index, distinct_count, distinct, err));
    for (size_t i = 0, next = 0; i < count; i++) {
        column[i] = distinct[next];
        if (++held == run->stride) {
            held = 0;
            next = next + 1 < distinct_count ? next + 1 : 0;
        }
    }
    return GPUQ_OK;
}

gpuq_status sweep_values_load(struct job *job, struct sweep_values *values, uint64_t first,
                              size_t count, gpuq_error *err)
{
    values->first = first;
    struct place stored = {values->stored, 0, 0};
    for (size_t i = 0; i < values->count; i++) {
        const struct sweep_run *run = &values->runs[i];
        if (run->column < 0)
            continue;
        TRY(load_column(job, values, stored, run, count, err));
        stored.offset += run->count * sizeof(double);
    }
    return GPUQ_OK;
}

void sweep_values_get(const struct sweep_values *values, uint64_t item, double *out)
{
    for (size_t i = 0; i < values->count; i++) {
        const struct sweep_run *run = &values->runs[i];
        uint64_t index = sweep_run_index(run, item);
        out[i] =
            run->column < 0
                ? sweep_run_value(run, index, (double)index * run->step)
                : values->columns[(size_t)run->column * values->capacity + (item - values->first)];
    }
}
