/* Bringing stored arrays back while the daemon serves.
 *
 * Each array returns in a job of its own, so it goes on if the job that wanted it gives up. One
 * that a job waits for starts at once, and holds the others back. The rest go one at a time, and
 * one that gets stuck goes to the end of the queue. */
#ifndef GPUQ_STORE_RESTORE_H
#define GPUQ_STORE_RESTORE_H

#include "daemon/store/catalogue.h"

/* Sets memory aside for the entries that the start found, smallest first, and starts on them. */
gpuq_status restore_begin(struct store *store, struct job *job, gpuq_error *err);

/* An entry that the caller may read, once its array is in memory. Not held. An array whose problem
 * may have passed is tried again. */
gpuq_status restore_find(struct store *store, struct job *job, const char *name, struct entry **out,
                         gpuq_error *err);

/* Waits for those first arrays that take only a moment, unless something holds them up. */
gpuq_status restore_await_prompt(const struct store *store, struct job *job, gpuq_error *err);

/* For an entry that is leaving the catalogue, whether or not it is returning. */
void restore_abandon(struct store *store, struct entry *entry);

/* Once no job is left. */
void restore_close(struct store *store);

#endif
