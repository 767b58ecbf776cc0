/* Whole reads and writes, through interruptions and short counts. Messages name no file: the
 * caller adds that. */
#ifndef GPUQ_PROTO_COMMON_FILE_IO_H
#define GPUQ_PROTO_COMMON_FILE_IO_H

#include "proto/common/error.h"

/* For `offset`: wherever the descriptor stands, as a pipe needs. */
#define FILE_HERE UINT64_MAX

/* *got is less than `size` only at the end of the file. */
gpuq_status file_read_some(int fd, uint64_t offset, void *data, size_t size, size_t *got,
                           gpuq_error *err);

/* An early end is GPUQ_ERR_INVALID. */
gpuq_status file_read(int fd, uint64_t offset, void *data, size_t size, gpuq_error *err);

gpuq_status file_write(int fd, uint64_t offset, const void *data, size_t size, gpuq_error *err);

static inline uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

#endif
