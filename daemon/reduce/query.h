/* A `reduce` request once it is parsed, and the two ways to answer it. */
#ifndef GPUQ_REDUCE_QUERY_H
#define GPUQ_REDUCE_QUERY_H

#include "daemon/reduce/arithmetic.h"
#include "daemon/reduce/reduce.h"

struct query {
    const struct reduce_request *request;
    struct elements elements;
    expr_id *roots; /* one for each formula */
    expr_id key;    /* of --by, or EXPR_NONE */
    struct arithmetic arithmetic;
    struct reduce_result *results;
    uint64_t entries; /* reserved so far, in all the results */
};

/* Refuses vector results that together have too many entries for one request. */
gpuq_status query_reserve_entries(struct query *query, uint64_t entries, gpuq_error *err);

/* Over all the elements together; and for each entry along an axis or each key. */
gpuq_status query_answer_whole(struct query *query, gpuq_error *err);
gpuq_status query_answer_in_groups(struct query *query, gpuq_error *err);

#endif
