/* What kernels have found on panels, kept for whoever asks next. It holds a bounded number of
 * bytes, and then takes no more. */
#ifndef GPUQ_INTEGRATE_ADAPTIVE_MEMO_H
#define GPUQ_INTEGRATE_ADAPTIVE_MEMO_H

#include "daemon/engine/job.h"
#include "daemon/formula/graph/pacer.h"

struct memo_key {
    const void *question; /* any address that stands for what was asked */
    double lower, upper;
};

/* Set the first two fields, and leave the rest zero. */
struct memo {
    struct job *job;
    struct pacer *pacer;
    struct memo_entry *entries;
    size_t bytes, charged_bytes;
};

/* NULL if it is not there. It is aligned for doubles, and lasts until memo_clear. */
const void *memo_find(const struct memo *memo, struct memo_key key);

/* Copies the answer, which must not be there yet. */
gpuq_status memo_keep(struct memo *memo, struct memo_key key, const void *answer, size_t size,
                      gpuq_error *err);

void memo_clear(struct memo *memo);

#endif
