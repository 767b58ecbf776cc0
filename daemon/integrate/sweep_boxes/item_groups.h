/* For a tier that may fail at a cost: it takes the open items in growing groups, each from all over
 * the batch, and gives up once it settles few of one. */
#ifndef GPUQ_INTEGRATE_SWEEP_BOXES_ITEM_GROUPS_H
#define GPUQ_INTEGRATE_SWEEP_BOXES_ITEM_GROUPS_H

#include "daemon/integrate/sweep/tier.h"

enum {
    MOST_SWEPT_VALUES = 64 /* of an item that such a tier takes */
};

/* For `auto`, cubature is the better method in so few variables, and below this tolerance. Tuned.
 */
#define MOST_DIMS_OF_RULES 4
#define LEAST_RACED_RTOL 1e-5

struct group_sizes {
    size_t first, most;
    double least_share; /* of a group, that it must settle to go on */
};

/* Tries the items at these places in run->batch. */
typedef gpuq_status group_settler(struct run *run, const uint32_t *places, size_t count,
                                  gpuq_error *err);

/* Sets the estimate's method if it settles any item. */
gpuq_status settle_in_groups(struct run *run, const struct group_sizes *sizes, gpuq_method method,
                             group_settler *settle, gpuq_error *err);

/* The most items in a group. */
size_t group_room(const struct group_sizes *sizes, const struct batch *batch);

/* Whether it has enough items to repay the making of a kernel's code, and neither too many swept
 * values nor so many breaks that it is a case for the full method. */
bool sweep_suits_groups(const struct run *run);

/* What one tier may spend on an item; maybe infinite. */
double tier_evaluations(const struct goal *goal);

#endif
