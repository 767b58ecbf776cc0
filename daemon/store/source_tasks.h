/* What the head and the workers say to each other about files to load.
 *
 * An errand is one piece of such work, which each worker does in a pipeline. The head repeats its
 * request until every worker has finished; if it gives up first, it has store_drop_task sent the
 * errand's id. */
#ifndef GPUQ_STORE_SOURCE_TASKS_H
#define GPUQ_STORE_SOURCE_TASKS_H

#include "daemon/store/source.h"
#include "proto/formats/npy.h"

struct source_view {
    struct element_layout layout;
    struct file_stamp stamp;
};

/* After it come a byte for each worker, which is 1 once that has finished; then the pipeline's
 * user, the paths and each data directory, all NUL-terminated. */
struct errand_order {
    uint64_t id;
    uint32_t workers, path_count;
    uint32_t buffer;         /* to read into */
    struct source_view view; /* to read; to inspect, only the dtype of a raw file */
};

/* The reply of store_read_task, and the start of the others. */
struct errand_progress {
    uint64_t done; /* elements read, or paths checked */
    bool is_finished;
};

struct inspect_reply {
    struct errand_progress progress;
    struct source_view view;
};

/* A worker finishes early at a path that is stuck, which it counts as done. */
struct check_reply {
    struct errand_progress progress;
    struct source_finding findings[PAGE_ENTRIES];
};

#endif
