#include "daemon/integrate/sweep/values.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static gpuq_status allocate_store(struct job *job, struct sweep_values *values, uint64_t bytes,
                                  gpuq_error *err)
{
    values->columns = malloc(values->streamed_count * values->capacity * sizeof *values->columns);
    if (!values->columns)
        return error_no_memory(err, "a sweep's values");
    return pool_alloc_on(job, 0, bytes, &values->stored, err);
}

static gpuq_status receive(struct job *job, const struct upload *upload,
                           struct sweep_values *values, gpuq_error *err)
{
    uint64_t wanted = values->streamed_count * values->items * sizeof(double), received = 0;
    TRY(allocate_store(job, values, wanted, err));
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

gpuq_status sweep_values_open(struct job *job, const struct integrate_request *request,
                              size_t capacity, struct sweep_values *values, gpuq_error *err)
{
    *values = (struct sweep_values){
        .count = request->sweep_count, .items = request->sweep_items, .capacity = capacity};
    values->runs = calloc(values->count, sizeof *values->runs);
    if (!values->runs)
        return error_no_memory(err, "a sweep");
    for (size_t i = 0; i < values->count; i++) {
        const struct sweep *sweep = &request->sweeps[i];
        if (sweep->streamed) {
            values->runs[i].column = (i64)values->streamed_count++;
            continue;
        }
        if (!isfinite(sweep->last - sweep->first))
            return error_set(err, GPUQ_ERR_INVALID,
                             "the sweep of %.80s needs finite ends, less than 1.8e308 apart",
                             sweep->name);
        double step = (sweep->last - sweep->first) / fmax((double)values->items - 1, 1);
        values->runs[i] = (struct sweep_run){sweep->first, step, sweep->last, -1};
    }
    return values->streamed_count ? receive(job, &request->swept_values, values, err) : GPUQ_OK;
}

void sweep_values_close(struct sweep_values *values)
{
    pool_free(values->stored);
    free(values->columns);
    free(values->runs);
}

gpuq_status sweep_values_load(struct job *job, struct sweep_values *values, uint64_t first,
                              size_t count, gpuq_error *err)
{
    values->first = first;
    for (size_t column = 0; column < values->streamed_count; column++) {
        const struct place from = {values->stored, 0,
                                   (column * values->items + first) * sizeof(double)};
        TRY(pool_read(job, from, values->columns + column * values->capacity,
                      count * sizeof(double), err));
    }
    return GPUQ_OK;
}

void sweep_values_get(const struct sweep_values *values, uint64_t item, double *out)
{
    for (size_t i = 0; i < values->count; i++) {
        const struct sweep_run *run = &values->runs[i];
        out[i] =
            run->column < 0
                ? sweep_run_value(run, item, values->items, (double)item * run->step)
                : values->columns[(size_t)run->column * values->capacity + (item - values->first)];
    }
}
