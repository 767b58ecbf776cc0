/* The elements that a request's formulas run over: those of the arrays that they name, of a range,
 * or of both side by side. elements.cuh is the other half. */
#ifndef GPUQ_REDUCE_ELEMENTS_H
#define GPUQ_REDUCE_ELEMENTS_H

#include "daemon/reduce/misses.h"
#include "daemon/reduce/reduce_args.cuh"
#include "daemon/request/names.h"

struct elements {
    struct job *job;
    const struct formula_setting *setting;
    struct formula_names *names;
    struct expr_graph *graph;
    expr_id filter; /* or EXPR_NONE */
    struct misses *misses;

    bool has_range;
    unsigned range_slot;
    int64_t range_first;

    /* Set by elements_settle. */
    bool has_arrays;
    uint64_t count;
    unsigned dims;
    uint64_t shape[GPUQ_MAX_ARRAY_DIMS];

    /* For progress. */
    unsigned walks_expected, walks_done;
};

/* `range` may be NULL. Close the elements also after a failure. */
gpuq_status elements_open(struct elements *elements, struct job *job,
                          const struct formula_setting *setting, const struct range *range,
                          struct misses *misses, gpuq_error *err);
void elements_close(struct elements *elements);

/* After the last formula: finds the shape, and checks that everything has it. */
gpuq_status elements_settle(struct elements *elements, gpuq_error *err);

/* Where a walk that evaluates these values, of which any may be EXPR_NONE, should keep its work: on
 * one worker, which then does all of it, or on POOL_ALL_WORKERS. */
unsigned elements_holder(const struct elements *elements, const expr_id *values, size_t count);

/* What users call the element at a position: the range's variable, if there are no arrays. */
int64_t elements_index(const struct elements *elements, uint64_t position);

/* The doubles that a kernel takes for a formula's value; 0 for EXPR_NONE. */
unsigned elements_parts(const struct elements *elements, expr_id value);

#endif
