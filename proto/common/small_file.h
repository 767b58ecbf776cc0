/* Files that are read and replaced whole. */
#ifndef GPUQ_PROTO_COMMON_SMALL_FILE_H
#define GPUQ_PROTO_COMMON_SMALL_FILE_H

#include "proto/common/text.h"

#include <sys/types.h>

/* Appends the file, of 16 MiB at most, to `out`, whose data is then never NULL.
 * GPUQ_ERR_NOT_FOUND if there is none. */
gpuq_status small_file_read(const char *path, struct text *out, gpuq_error *err);

/* Atomic: readers see the old content or the new. A file that root replaces keeps its owner. */
gpuq_status small_file_replace(const char *path, const struct text *content, mode_t mode,
                               gpuq_error *err);

/* Like `mkdir -p`; what it makes is for the user alone. */
gpuq_status small_file_make_directory(const char *path, gpuq_error *err);

#endif
