/* What tells that a file has changed. */
#ifndef GPUQ_STORE_FILE_STAMP_H
#define GPUQ_STORE_FILE_STAMP_H

#include "proto/common/clock.h"

#include <stdbool.h>
#include <sys/stat.h>

struct file_stamp {
    uint64_t size;
    uint64_t modified_ns;
};

static inline struct file_stamp file_stamp_of(const struct stat *file)
{
    return (struct file_stamp){(uint64_t)file->st_size, (uint64_t)file->st_mtim.tv_sec * NS_PER_S +
                                                            (uint64_t)file->st_mtim.tv_nsec};
}

static inline bool file_stamps_match(struct file_stamp a, struct file_stamp b)
{
    return a.size == b.size && a.modified_ns == b.modified_ns;
}

#endif
