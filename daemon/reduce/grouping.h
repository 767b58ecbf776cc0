/* Which entry of a vector result each element belongs to: by its place along an axis, or by key. */
#ifndef GPUQ_REDUCE_GROUPING_H
#define GPUQ_REDUCE_GROUPING_H

#include "daemon/reduce/tally.h"

struct grouping {
    uint32_t entries;
    uint64_t most_elements; /* of one entry */

    /* Along an axis. */
    unsigned dims;
    uint64_t shape[GPUQ_MAX_ARRAY_DIMS]; /* of the result */
    uint64_t stride;

    /* By key. Close keys get an entry for every integer between them, used or not. */
    expr_id key; /* or EXPR_NONE */
    int64_t least_key;
    int64_t *sparse_keys; /* ascending; NULL if they are close. The owner frees it. */
    struct tally *rows, *fractions, *least, *greatest;
};

gpuq_status grouping_along_axis(struct grouping *grouping, const struct elements *elements,
                                int axis, gpuq_error *err);

/* The first asks for tallies of the key, and the second finds the entries once they have run. */
gpuq_status grouping_plan_keys(struct grouping *grouping, expr_id key, struct tally_list *survey,
                               gpuq_error *err);
gpuq_status grouping_find_keys(struct grouping *grouping, struct elements *elements,
                               gpuq_error *err);

int64_t grouping_key(const struct grouping *grouping, uint32_t entry);

#endif
