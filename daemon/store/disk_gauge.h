/* The free space of a file system, measured twice a second for any thread to read at once. */
#ifndef GPUQ_STORE_DISK_GAUGE_H
#define GPUQ_STORE_DISK_GAUGE_H

#include "daemon/store/store.h"

struct disk_gauge;

/* Blocks. Zeros where the file system cannot tell. */
struct disk_space disk_space_of(const char *path);

/* Measures the parent while the path leads nowhere. It takes that descriptor over. */
gpuq_status disk_gauge_start(const char *path, int parent, struct disk_gauge **out,
                             gpuq_error *err);

/* These take NULL. */
struct disk_space disk_gauge_read(const struct disk_gauge *gauge);
void disk_gauge_stop(struct disk_gauge *gauge);

#endif
