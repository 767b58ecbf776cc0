/* Writing whole files for the JIT, which cannot wait for the disk as small_file_replace does. */
#ifndef GPUQ_JIT_FILES_H
#define GPUQ_JIT_FILES_H

#include "proto/common/small_file.h"

/* Others see the old file or the new one. It is not synced: a cache can be made again. */
gpuq_status file_replace(const char *path, const void *data, size_t size, gpuq_error *err);

#endif
