/* A reducer in a formula: the tallies that it needs, and its value from them. */
#ifndef GPUQ_REDUCE_REDUCER_H
#define GPUQ_REDUCE_REDUCER_H

#include "daemon/reduce/tally.h"

struct reducer {
    expr_id id;
    struct expr_node node;
    unsigned round;      /* 1, or more if its arguments hold reducers, which must come first */
    double arguments[3]; /* the values of b, c and d, set before it is planned */

    struct tally *count, *tally, *squares;
    struct number value; /* of any but a histogram */
};

/* The most entries of a vector result. */
enum {
    MAX_ENTRIES = 1 << 20
};

static inline bool reducer_selects(const struct reducer *reducer)
{
    return reducer->node.reducer == REDUCER_MEDIAN || reducer->node.reducer == REDUCER_QUANTILE;
}

/* Whether --axis and --by can take it. */
bool reducer_has_groups(const struct reducer *reducer);

gpuq_status reducer_plan(struct reducer *reducer, struct tally_list *list, gpuq_error *err);

/* Sets the value from the tallies. select.h does that for those that select. */
gpuq_status reducer_finish(struct reducer *reducer, const struct elements *elements,
                           gpuq_error *err);

#endif
