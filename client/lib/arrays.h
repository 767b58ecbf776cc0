/* What the requests about arrays share. */
#ifndef GPUQ_LIB_ARRAYS_H
#define GPUQ_LIB_ARRAYS_H

#include "client/lib/job.h"

/* The description points into `info`. */
gpuq_array arrays_describe(const Gpuq__Wire__ArrayInfo *info);

/* The same, in memory of `result`, which is to be checked afterwards. */
void arrays_copy_description(void *result, const Gpuq__Wire__ArrayInfo *info, gpuq_array *array);

Gpuq__Wire__Destination arrays_destination(const char *name, gpuq_lifetime lifetime,
                                           uint32_t shared);

/* Waits for a job whose last reply describes an array, and releases it. */
gpuq_status arrays_wait(gpuq_job *job, const struct client_job_kind *kind, gpuq_array **out,
                        gpuq_error *err);

#endif
