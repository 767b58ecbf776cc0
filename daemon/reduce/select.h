/* Exact medians and quantiles, by radix selection. */
#ifndef GPUQ_REDUCE_SELECT_H
#define GPUQ_REDUCE_SELECT_H

#include "daemon/reduce/reducer.h"

/* Asks for the first digit, which shares a pass with other reducers. */
gpuq_status select_plan(struct reducer *reducer, struct tally_list *list, gpuq_error *err);

/* After that pass, sets the values of those among the reducers that select, in passes that they
 * share. */
gpuq_status select_finish(struct elements *elements, struct reducer *reducers, size_t count,
                          gpuq_error *err);

#endif
