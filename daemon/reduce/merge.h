/* Joining what each worker has gathered in its part of a buffer: a table of groups, or a set of
 * keys. Workers merge in pairs, so it takes log2(workers) rounds. */
#ifndef GPUQ_REDUCE_MERGE_H
#define GPUQ_REDUCE_MERGE_H

#include "daemon/reduce/elements.h"

/* `args` gives the table's shape or the set's setting. `holder` is that of the buffer. Says in
 * *merged where the result lies. */
gpuq_status merge_workers(struct job *job, struct buffer *buffer, unsigned holder, uint64_t words,
                          struct merge_args args, struct place *merged, gpuq_error *err);

#endif
