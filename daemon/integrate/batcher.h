/* The state of a sweep or a vector under way, which batches.c, rounds.c and full_items.c share. */
#ifndef GPUQ_INTEGRATE_BATCHER_H
#define GPUQ_INTEGRATE_BATCHER_H

#include "daemon/integrate/tiered.h"

#include <string.h>

struct batcher {
    const struct outputs *outputs;
    const struct integrate_request *request;
    struct integrate_answer *answer;
    struct sweep_values values;
    struct tiered tiered;
    struct item_results window;
    size_t window_room;
    uint32_t *open;                       /* room for the places of a batch's open items */
    uint64_t items, first_missed, loaded; /* the last is the first item of the batch in `values` */
    uint64_t last_with_method;            /* the item whose method the answer names */
    uint64_t deadline_ns;                 /* of a sweep; or 0 */
    uint64_t preempted_evaluations;       /* which count only if an item is left unfinished */
    double items_done;
    bool is_late, has_value;
};

/* Running out of time is no failure once there is something to send. */
gpuq_status batcher_note_lateness(struct batcher *b, gpuq_status status);

void batcher_report(const struct batcher *b);

/* Loads the swept values of a batch. `first` and `count` are of the window. */
gpuq_status batcher_load(struct batcher *b, size_t first, size_t count, gpuq_error *err);

/* The first open item of the window from `index` on, or `end`. */
static inline size_t next_open(const struct batcher *b, size_t index, size_t end)
{
    const uint8_t *found = memchr(b->window.outcomes + index, SWEEP_UNSETTLED, end - index);
    return found ? (size_t)(found - b->window.outcomes) : end;
}

#endif
