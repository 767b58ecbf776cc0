/* The items of a window that no tier has settled, by the full method. */
#ifndef GPUQ_INTEGRATE_FULL_ITEMS_H
#define GPUQ_INTEGRATE_FULL_ITEMS_H

#include "daemon/integrate/batcher.h"

/* What the tiers have left in the open items is no estimate. Returns their number. */
size_t full_items_begin(struct batcher *b);

/* For an item of the loaded batch. It stays open if it is preempted, at slice_end_ns (0: never). */
gpuq_status full_items_solve(struct batcher *b, size_t index, uint64_t slice_end_ns,
                             gpuq_error *err);

/* Those that are still open time out, with the best estimate that they have had. */
void full_items_end(struct batcher *b);

#endif
