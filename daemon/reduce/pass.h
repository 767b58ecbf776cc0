/* Gathering tallies over all the elements, with tallies.cu. */
#ifndef GPUQ_REDUCE_PASS_H
#define GPUQ_REDUCE_PASS_H

#include "daemon/reduce/tally.h"

/* One pass, or more if the tallies do not fit one kernel. `work` may be NULL. */
gpuq_status pass_run(struct tally_list *list, struct buffer *work, gpuq_error *err);

#endif
