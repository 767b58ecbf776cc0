/* The free space of a file system, measured twice a second for any thread to read at once. */
#ifndef GPUQ_STORE_DISK_GAUGE_H
#define GPUQ_STORE_DISK_GAUGE_H

#include "daemon/store/store.h"

struct disk_gauge;

/* Blocks. Zeros where the file system cannot tell. */
struct disk_space disk_space_of(int fd);

/* Keeps a descriptor of its own. */
gpuq_status disk_gauge_start(int directory, struct disk_gauge **out, gpuq_error *err);

/* These take NULL. */
struct disk_space disk_gauge_read(const struct disk_gauge *gauge);
void disk_gauge_stop(struct disk_gauge *gauge);

#endif
