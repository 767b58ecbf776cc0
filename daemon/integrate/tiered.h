/* Takes every real part of a sweep's items through the tiers, and keeps what those find for a
 * *window*: the items whose results the head holds at one time, which is one batch or several. */
#ifndef GPUQ_INTEGRATE_TIERED_H
#define GPUQ_INTEGRATE_TIERED_H

#include "daemon/integrate/outputs/parts.h"
#include "daemon/integrate/sweep/tier.h"

/* Set the first three fields, and leave the rest zero. */
struct tiered {
    const struct outputs *outputs;
    struct sweep_values *swept;
    struct item_results *window;

    struct goal goal;
    struct part_tiers *parts; /* of every bundle in turn; NULL if no tier suits any */
    size_t part_count;
    /* By component, by its real part, and then by item. For one real number they are the window's.
     */
    double *values, *errors;
    uint8_t *outcomes;
    double *scales; /* with --log: by component, and then by item */
    uint64_t evaluations;
    gpuq_method method; /* that the tiers stood for, or GPUQ_METHOD_AUTO */
};

/* Where item_results has an output of an item. */
static inline size_t item_output(const struct answer_shape *shape, size_t index, size_t grad,
                                 size_t component)
{
    return index * answer_outputs(shape) + grad * shape->components + component;
}

/* Close it even on a failure. */
gpuq_status tiered_open(struct tiered *tiered, gpuq_error *err);
void tiered_close(struct tiered *tiered);

/* What it keeps of an item, beside the window. */
size_t tiered_item_bytes(const struct tiered *tiered);

/* After the window has been given room for so many items. */
gpuq_status tiered_make_room(struct tiered *tiered, size_t items, gpuq_error *err);

/* For a new window, with all its items open. */
void tiered_begin(struct tiered *tiered);

/* Whether tier number `level` of tiers.h has anything to do for these items of the window. */
bool tiered_awaits(const struct tiered *tiered, size_t level, size_t first, size_t count);

/* They must be the loaded batch. Those that are then wholly settled are written to the window, also
 * after a failure. */
gpuq_status tiered_advance(struct tiered *tiered, size_t level, size_t first, size_t count,
                           gpuq_error *err);

/* For an item that is still open: gives the parts of a lane what is settled of that component, and
 * the others no estimate. Returns whether the host has nothing to add. */
bool tiered_recall(const struct tiered *tiered, size_t index, size_t component,
                   struct real_part *parts);

#endif
