/* The values of the swept parameters, a batch of items at a time. */
#ifndef GPUQ_INTEGRATE_SWEEP_VALUES_H
#define GPUQ_INTEGRATE_SWEEP_VALUES_H

#include "daemon/engine/pool.h"
#include "daemon/integrate/problem/request.h"
#include "daemon/integrate/sweep/sweep_args.cuh"

struct sweep_values {
    struct sweep_run *runs;
    size_t count, streamed_count;
    uint64_t items;
    /* Streamed values arrive one parameter after another, so they wait on the first worker. */
    struct buffer *stored;
    double *columns; /* the batch's part of them: `capacity` for each parameter, and one to spare */
    size_t capacity;
    uint64_t first; /* of the batch */
};

/* Refuses an answer that is too large for the limits. */
gpuq_status sweep_check_outputs(const struct integrate_request *request,
                                const struct answer_shape *shape, gpuq_error *err);

/* Takes in the whole upload. `capacity` is the most items in a batch. Call sweep_values_close even
 * if it fails. */
gpuq_status sweep_values_open(struct job *job, const struct integrate_request *request,
                              size_t capacity, struct sweep_values *values, gpuq_error *err);
void sweep_values_close(struct sweep_values *values);

gpuq_status sweep_values_load(struct job *job, struct sweep_values *values, uint64_t first,
                              size_t count, gpuq_error *err);

/* Of an item in the loaded batch: one value for each swept parameter. */
void sweep_values_get(const struct sweep_values *values, uint64_t item, double *out);

#endif
