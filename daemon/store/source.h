/* Arrays that the workers read from a shared file system, as the head sees them. */
#ifndef GPUQ_STORE_SOURCE_H
#define GPUQ_STORE_SOURCE_H

#include "daemon/store/catalogue.h"

/* Fails, saying why, if a loaded array's file is no longer what was loaded. */
gpuq_status source_check(const struct store *store, struct job *job, const struct entry *entry,
                         gpuq_error *err);

/* Fills an array from the file that it was once loaded from, unless that has changed. */
gpuq_status source_reload(const struct store *store, struct job *job, const char *path,
                          struct source_stamp stamp, const struct array *array, gpuq_error *err);

#endif
