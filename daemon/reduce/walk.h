/* Running a kernel that is built on elements.cuh over all the elements. */
#ifndef GPUQ_REDUCE_WALK_H
#define GPUQ_REDUCE_WALK_H

#include "daemon/formula/emit/code.h"
#include "daemon/formula/graph/build.h"
#include "daemon/reduce/elements.h"

enum {
    WALK_OWN_MAXIMA = 2 /* the first of the layout's */
};

/* The kernel's side of a walk. Start from {0}. */
struct walk_order {
    const char *file;
    expr_id values[WALK_MAX_VALUES];
    unsigned value_count;
    double cost; /* of what the kernel does with an element, as for expr_cost */

    struct walk *args; /* the start of the kernel's arguments, which is filled in here */
    size_t args_size;
    struct buffer *work; /* or NULL */
    bool follows_shards; /* a range is split as an array of its size would be */
    size_t scratch_bytes;
    struct word_layout layout;
    u64 *words;        /* zeroed by the caller */
    bool lists_misses; /* it is that of misses.c, and has a set of words for each worker */

    /* These may be NULL. Outputs come in the order of their tiles, a run at a time. */
    void *context;
    void (*describe)(void *context, struct kernel_code *code); /* adds the kernel's own part */
    void (*on_step)(void *context);
    gpuq_status (*on_outputs)(void *context, const double *outputs, uint64_t tiles,
                              gpuq_error *err);
    size_t output_words; /* of each tile */
};

/* The number by which the kernel knows a formula's value. */
unsigned walk_value(struct walk_order *order, expr_id value);

/* A value or the filter as a walk computes it: its inner integrals count their bodies' rounding. */
expr_id walk_bounded(const struct elements *elements, expr_id root, struct builder *builder);

/* The most scratch that a kernel should take. */
size_t walk_scratch_limit(const struct elements *elements);

/* Fails if an integer overflows at an element that is kept; and see misses.h. */
gpuq_status walk_run(struct elements *elements, const struct walk_order *order, gpuq_error *err);

#endif
