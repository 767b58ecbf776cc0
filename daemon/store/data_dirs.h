/* Finding only what is below a data directory, and telling nothing of what is elsewhere. */
#ifndef GPUQ_STORE_DATA_DIRS_H
#define GPUQ_STORE_DATA_DIRS_H

#include "proto/common/error.h"

/* NUL-terminated paths, end to end. */
struct data_dirs {
    const char *first, *end;
};

enum {
    OUTSIDE_DATA_DIRS = -1
};

/* Blocks. `path` is absolute. Returns 0, with an O_PATH descriptor, so that no device or pipe is
 * opened; or an errno that arose in a data directory; or OUTSIDE_DATA_DIRS. */
int data_dirs_find(struct data_dirs dirs, const char *path, int *handle);

/* Describes such a failure. */
gpuq_status data_dirs_explain(int reason, gpuq_error *err);

#endif
