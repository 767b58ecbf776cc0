/* Under a deadline no item may starve another. So each gets a time slice, and one that outlasts it
 * begins again in the next round, with a longer one. An item's answer comes from a run that was
 * never preempted, so the clock decides only whether there is one. */
#include "daemon/integrate/rounds.h"

#include "daemon/integrate/full_items.h"
#include "proto/common/clock.h"
#include "proto/common/file_io.h"

#include <sys/param.h>

enum {
    SLICE_GROWTH = 8,        /* tuned */
    MISSES_BEFORE_TRIAL = 4, /* then one item tries a longer slice; tuned */
};

#define LEAST_SLICE_NS NS_PER_MS /* a job's turn, and so about what it may wait for others */

struct slice_round {
    uint64_t slice_ns; /* 0: without end */
    uint64_t end_ns;   /* or 0 */
    unsigned misses;   /* in a row */
    uint64_t shortest_miss_ns;
    size_t open; /* of the window's items */
};

/* A step that visits each of so many places once, and soon comes to every part of them. */
static size_t scattering_step(size_t count)
{
    for (size_t step = (size_t)(0.618 * (double)count) + 1;; step++) {
        size_t a = count, b = step;
        while (b > 0) {
            size_t rest = a % b;
            a = b, b = rest;
        }
        if (a == 1)
            return step;
    }
}

static bool round_goes_on(const struct batcher *b, const struct slice_round *round)
{
    return !b->is_late && (!round->end_ns || clock_now_ns() < round->end_ns);
}

/* If the item on trial finishes, then most need about as long as it did. Its slice goes by what the
 * misses have really taken, as some work cannot be preempted. */
static gpuq_status give_slice(struct batcher *b, struct slice_round *round, size_t index,
                              gpuq_error *err)
{
    const bool is_trial = round->misses == MISSES_BEFORE_TRIAL;
    const uint64_t slice_ns = is_trial ? SLICE_GROWTH * round->shortest_miss_ns : round->slice_ns;
    const uint64_t start_ns = clock_now_ns();
    TRY(full_items_solve(b, index, round->slice_ns ? start_ns + slice_ns : 0, err));
    const uint64_t taken_ns = clock_now_ns() - start_ns;
    const bool is_closed = b->window.outcomes[index] != SWEEP_UNSETTLED;
    if (is_trial && is_closed)
        round->slice_ns = MAX(round->slice_ns, 2 * taken_ns);
    if (round->misses == 0 || taken_ns < round->shortest_miss_ns)
        round->shortest_miss_ns = taken_ns;
    round->misses = is_trial || is_closed ? 0 : round->misses + 1;
    round->open -= is_closed;
    return GPUQ_OK;
}

static gpuq_status solve_batch(struct batcher *b, struct slice_round *round, size_t first,
                               size_t end, gpuq_error *err)
{
    size_t count = 0;
    for (size_t index = next_open(b, first, end); index < end; index = next_open(b, index + 1, end))
        b->open[count++] = (uint32_t)index;
    if (count == 0)
        return GPUQ_OK;
    TRY(batcher_note_lateness(b, batcher_load(b, first, end - first, err)));
    size_t step = round->slice_ns ? scattering_step(count) : 1;
    for (size_t i = 0; i < count && round_goes_on(b, round); i++)
        TRY(give_slice(b, round, b->open[i * step % count], err));
    return GPUQ_OK;
}

static uint64_t time_until(uint64_t end_ns)
{
    const uint64_t now_ns = clock_now_ns();
    return end_ns > now_ns ? end_ns - now_ns : 0;
}

/* `even_ns` is an open item's share of the time that is left. A slice that was hardly longer than
 * the last would be in vain. */
static uint64_t next_slice(uint64_t last_ns, uint64_t even_ns)
{
    if (!last_ns)
        return MAX(even_ns / SLICE_GROWTH, LEAST_SLICE_NS);
    const uint64_t grown_ns = even_ns / SLICE_GROWTH < last_ns ? even_ns : SLICE_GROWTH * last_ns;
    return MAX(grown_ns, 2 * last_ns);
}

/* A fixed rule takes as long on one item as on another. */
static bool items_may_starve(const struct batcher *b)
{
    return b->deadline_ns &&
           (b->outputs->method != &fixed_rule_method || b->outputs->whole->graph->has_integrals);
}

/* A window that is not the last has its share of the time, once each item has had a turn. */
gpuq_status rounds_solve(struct batcher *b, gpuq_error *err)
{
    const struct item_results *window = &b->window;
    const uint64_t left = b->items - window->first;
    const bool is_last = window->count == left, has_slices = items_may_starve(b);
    const uint64_t end_ns =
        b->deadline_ns - time_until(b->deadline_ns) / left * (left - window->count);
    struct slice_round round = {.open = full_items_begin(b)};
    b->items_done = (double)(window->first + window->count - round.open);
    batcher_report(b);
    while (round.open > 0 && round_goes_on(b, &round)) {
        round.slice_ns = has_slices && (round.open > 1 || !is_last)
                             ? next_slice(round.slice_ns, time_until(end_ns) / round.open)
                             : 0;
        round.misses = 0;
        for (size_t first = 0; first < window->count && !b->is_late; first += b->values.capacity)
            TRY(solve_batch(b, &round, first, smaller(first + b->values.capacity, window->count),
                            err));
        round.end_ns = is_last ? 0 : end_ns;
    }
    full_items_end(b);
    return GPUQ_OK;
}
