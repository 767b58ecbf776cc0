/* Arrays kept in memory alone use up versions and leave no trace. So each run counts from a new
 * epoch, the high part of a version: the time in seconds, but beyond any earlier run's. */
#ifndef GPUQ_STORE_EPOCH_H
#define GPUQ_STORE_EPOCH_H

#include "daemon/store/catalogue.h"

/* Sets the store's version. A disk that is full, read-only or stuck does not fail it, since `rm` is
 * how a full one gets room. */
gpuq_status epoch_begin(struct store *store, struct job *job, gpuq_error *err);

#endif
