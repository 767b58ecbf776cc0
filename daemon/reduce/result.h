/* Filling in what a `reduce` request returns. */
#ifndef GPUQ_REDUCE_RESULT_H
#define GPUQ_REDUCE_RESULT_H

#include "daemon/device/number.h"
#include "daemon/reduce/reduce.h"

gpuq_status result_set_scalar(struct reduce_result *result, const struct number *number,
                              gpuq_error *err);

/* Adds an entry to a vector that will have `capacity` at most. All are integers, or none. */
gpuq_status result_append(struct job *job, struct reduce_result *result, size_t capacity,
                          const struct number *number, gpuq_error *err);

#endif
