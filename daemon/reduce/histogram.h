/* hist(x, lo, hi, bins). */
#ifndef GPUQ_REDUCE_HISTOGRAM_H
#define GPUQ_REDUCE_HISTOGRAM_H

#include "daemon/reduce/reduce.h"
#include "daemon/reduce/reducer.h"

gpuq_status histogram_plan(struct reducer *reducer, struct tally_list *list, gpuq_error *err);
gpuq_status histogram_result(const struct tally *tally, struct reduce_result *result,
                             gpuq_error *err);

#endif
