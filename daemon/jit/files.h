/* Whole files, for the JIT. */
#ifndef GPUQ_JIT_FILES_H
#define GPUQ_JIT_FILES_H

#include "proto/text.h"

/* Appends to `out`. */
gpuq_status file_read_all(const char *path, struct text *out, gpuq_error *err);

/* Others see the old file or the new one. It is not synced: a cache can be made again. */
gpuq_status file_replace(const char *path, const void *data, size_t size, gpuq_error *err);

#endif
