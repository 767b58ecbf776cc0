/* What the head and the workers say to each other about a file to load. */
#ifndef GPUQ_STORE_SOURCE_TASKS_H
#define GPUQ_STORE_SOURCE_TASKS_H

#include "daemon/store/catalogue.h"
#include "proto/formats/npy.h"

/* The reply of store_inspect_task. */
struct source_view {
    struct element_layout layout;
    struct source_stamp stamp;
};

/* The request of both tasks. After it come, for each worker, a uint64_t count of the elements that
 * it has read; then the path and each data directory, all NUL-terminated. store_read_task reads
 * some more, and replies with its new count. */
struct source_order {
    struct source_view view; /* to inspect, only the dtype of a raw file */
    uint32_t buffer;
    uint32_t workers;
};

static inline bool source_stamps_match(struct source_stamp a, struct source_stamp b)
{
    return a.size == b.size && a.modified_ns == b.modified_ns;
}

#endif
