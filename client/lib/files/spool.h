/* Temporary files, for what must be read twice or out of order. They have no name, and go when they
 * are closed. */
#ifndef GPUQ_FILES_SPOOL_H
#define GPUQ_FILES_SPOOL_H

#include "proto/common/error.h"

gpuq_status spool_create(int *spool, gpuq_error *err);
gpuq_status spool_write(int spool, uint64_t offset, const void *data, size_t size, gpuq_error *err);

/* A spool with `prefix` and then the rest of a pipe. */
gpuq_status spool_pipe(int pipe, const void *prefix, size_t prefix_size, int *spool,
                       gpuq_error *err);

/* A spool with a UTF-16 file, which starts with a byte order mark, as UTF-8. */
gpuq_status spool_utf16(int fd, int *spool, gpuq_error *err);

#endif
