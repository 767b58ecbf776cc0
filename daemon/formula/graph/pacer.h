/* Keeps long host work from holding up other jobs. The primitives that such work goes through
 * count it here: reading or making a node, a token, a step of the walker. After every so much, the
 * pacer calls `pause`, which looks at the clock and gives way if the job's turn is over.
 *
 * The count decides nothing else, so it may be rough, and no result depends on it. */
#ifndef GPUQ_FORMULA_GRAPH_PACER_H
#define GPUQ_FORMULA_GRAPH_PACER_H

#include "proto/common/error.h"

#include <stdbool.h>

enum {
    /* In additions. It takes some tens of microseconds: a hundred times as long as a look at the
     * clock, and short enough for a count that is a hundred times too low. */
    WORK_BETWEEN_PAUSES = 1 << 15
};

/* Set the first two fields, and leave the rest zero. */
struct pacer {
    gpuq_status (*pause)(void *context, gpuq_error *err); /* or NULL */
    void *context;
    size_t work; /* since the last pause */
    /* The first failure of `pause`, or of the host work itself. From then on no node is made and
     * every value is NaN at once, so that passes and searches run out. */
    gpuq_error failure;
};

__attribute__((cold)) void pacer_pause(struct pacer *pacer);

/* Other jobs may run during this call. Floating-point flags last through it. */
static inline void pacer_count(struct pacer *pacer, size_t work)
{
    pacer->work += work;
    if (pacer->work >= WORK_BETWEEN_PAUSES)
        pacer_pause(pacer);
}

/* realloc, memset and free, for blocks so large that those take milliseconds. */
void *pacer_grow(struct pacer *pacer, void *block, size_t bytes, size_t new_bytes);
void pacer_fill(struct pacer *pacer, void *block, int byte, size_t bytes);
void pacer_free(struct pacer *pacer, void *block, size_t bytes);

static inline bool pacer_has_failed(const struct pacer *pacer)
{
    return pacer->failure.status != GPUQ_OK;
}

static inline gpuq_status pacer_check(const struct pacer *pacer, gpuq_error *err)
{
    const gpuq_error *failure = &pacer->failure;
    return pacer_has_failed(pacer) ? error_set(err, failure->status, "%s", failure->message)
                                   : GPUQ_OK;
}

#endif
