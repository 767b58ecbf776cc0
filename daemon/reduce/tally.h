/* Tallies: the things that a pass over the elements can gather, and from which reducers are made.
 * tally.cuh is the other half. */
#ifndef GPUQ_REDUCE_TALLY_H
#define GPUQ_REDUCE_TALLY_H

#include "daemon/device/number.h"
#include "daemon/reduce/walk.h"

struct tally_request {
    enum tally_kind kind;
    expr_id value;                      /* EXPR_NONE for a count of all that are kept */
    unsigned flags;                     /* TALLY_SKIPS_NAN and its kin */
    const union tally_setting *setting; /* of a histogram, a window or a key set */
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

static inline bool tally_is_listing(const struct tally *tally)
{
    return tally->kind == TALLY_WINDOW && tally->setting.window.list_size;
}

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

/* The tallies of one kernel, as tally_list.cuh takes them. Start from {0}. */
struct kernel_tallies {
    unsigned count;
    int kinds[MAX_TALLIES], values[MAX_TALLIES], parts[MAX_TALLIES], flags[MAX_TALLIES],
        settings[MAX_TALLIES];
};

/* Also adds the tally's value to the walk's. */
void kernel_tallies_add(struct kernel_tallies *tallies, const struct tally *tally, unsigned setting,
                        struct walk_order *order);
void kernel_tallies_describe(const struct kernel_tallies *tallies, struct kernel_code *code);

/* Sets an extreme's number from its keys, one for each part. */
void tally_set_extreme(struct tally *tally, const u64 *keys);

#endif
