/* Arrays that the workers read from a shared file system, as the head sees them. */
#ifndef GPUQ_STORE_SOURCE_H
#define GPUQ_STORE_SOURCE_H

#include "daemon/store/pipeline.h"
#include "daemon/store/shards.h"

struct source_finding {
    bool has_answered;
    int reason; /* as from data_dirs_find */
    struct file_stamp stamp;
};

/* Has the workers look at up to PAGE_ENTRIES files of one owner. `findings` start as zeros, and
 * stay so for a file that is stuck, and for all that remain once the budget is spent. */
gpuq_status source_check(struct store *store, struct job *job, const char *owner,
                         const char *const *paths, size_t count, struct source_finding *findings,
                         struct polling *polling, gpuq_error *err);

/* Fails, saying why, unless a loaded array's file was found as it was loaded. */
gpuq_status source_judge(const struct entry *entry, const struct source_finding *finding,
                         gpuq_error *err);

/* Fills an array from the file that the entry was loaded from, unless that has changed. */
gpuq_status source_reload(struct store *store, struct job *job, const struct entry *entry,
                          const struct array *array, const struct fill_pace *pace, gpuq_error *err);

#endif
