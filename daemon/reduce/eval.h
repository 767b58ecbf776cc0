/* The job of an `eval` request: an array from a formula over other arrays or a range. */
#ifndef GPUQ_REDUCE_EVAL_H
#define GPUQ_REDUCE_EVAL_H

#include "daemon/reduce/report.h"
#include "daemon/store/store.h"

struct eval_request {
    struct formula_setting setting;
    struct destination to;
    const char *formula;
    const struct range *range; /* NULL: over arrays */
    gpuq_dtype dtype;          /* checked here */
    struct inner_goal inner;
    struct reduce_report *report; /* zeroed; or NULL */
};

gpuq_status eval_run(struct job *job, const struct eval_request *request,
                     struct array_listing *listing, gpuq_error *err);

#endif
