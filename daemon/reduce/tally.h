/* Tallies: the things that a pass over the elements can gather, and from which reducers are made.
 * tally.cuh is the other half. */
#ifndef GPUQ_REDUCE_TALLY_H
#define GPUQ_REDUCE_TALLY_H

#include "daemon/device/number.h"
#include "daemon/reduce/walk.h"

enum tally_kind {
    TALLY_COUNT,     /* gives `count` */
    TALLY_SUM,       /* `number` */
    TALLY_SQUARES,   /* `number` */
    TALLY_EXTREME,   /* `number`, and if asked `position`; meaningless if nothing was kept */
    TALLY_PRODUCT,   /* `number` */
    TALLY_SPAN,      /* `seen` */
    TALLY_HISTOGRAM, /* `counts` */
    TALLY_WINDOW,    /* `counts` and `seen`, or a list in the work buffer */
    TALLY_KEY_SET,   /* a set in the work buffer */
};

struct tally_request {
    enum tally_kind kind;
    expr_id value;                      /* EXPR_NONE for a count of all that are kept */
    unsigned flags;                     /* TALLY_SKIPS_NAN and its kin */
    const union tally_setting *setting; /* for the last three kinds */
};

struct tally {
    enum tally_kind kind;
    expr_id value;
    unsigned flags;
    unsigned parts;
    bool is_integer;
    bool has_setting;
    union tally_setting setting;

    uint64_t count;
    uint64_t position;
    u64 seen[SEEN_WORDS];
    u64 *counts;
    struct number number;

    struct tally *next;
};

/* Start with `elements` set and the rest zero. */
struct tally_list {
    struct elements *elements;
    struct tally *first;
};

/* Finds an equal tally, or adds one. The list owns it. */
gpuq_status tallies_add(struct tally_list *list, struct tally_request request, struct tally **out,
                        gpuq_error *err);

/* Leaves the list empty. */
void tallies_clear(struct tally_list *list);

/* Adds a tally's entry to the kernel's TALLIES(X), which the caller has begun. */
void tally_emit(const struct tally *tally, unsigned number, unsigned setting,
                struct walk_order *order);

/* Sets an extreme's number from its keys, one for each part. */
void tally_set_extreme(struct tally *tally, const u64 *keys);

#endif
