/* Copies of arrays, and tables made from arrays, on the head and whole on every worker. The jobs of
 * one user that want the same copy share it. One that no job uses is kept for the next, while there
 * is room and its arrays last. */
#ifndef GPUQ_REQUEST_COPIES_H
#define GPUQ_REQUEST_COPIES_H

#include "daemon/formula/tables/tables.h"
#include "daemon/store/array.h"

enum {
    COPY_KEY_BYTES = 32
};

/* A held array never changes, so its address stands for its contents. */
struct copy_origin {
    unsigned char key[COPY_KEY_BYTES]; /* a digest of all that decides the contents */
    const struct array *arrays[FRAME_MAX_TABLES];
    unsigned array_count; /* 0: it is not to be kept */
};

struct copy_contents {
    struct table_block block;
    size_t first_nan;    /* among the values; SIZE_MAX if there is none */
    bool has_rounded;    /* see expr_array */
    bool has_left_range; /* a step on the way to a value overflowed or underflowed */
};

struct copy_order {
    const struct copy_origin *origin;
    size_t bytes, scratch_bytes; /* `fill` allocates the second, and frees them again */
    gpuq_status (*fill)(void *context, void *memory, struct copy_contents *contents,
                        gpuq_error *err);
    void *context;
};

/* One job's use of a copy. It must not move. */
struct copy_use {
    const struct copy_origin *origin;
    const struct copy_contents *contents;
    struct buffer *const *mirrors; /* of the block's parts */

    struct job *job;
    struct shared_copy *shared;
    struct copy_use *prev, *next;
};

/* `use` starts zeroed, and is closed by the caller also on failure. The caller holds the arrays
 * until then. */
gpuq_status copy_open(struct job *job, const struct copy_order *order, struct copy_use *use,
                      gpuq_error *err);
void copy_close(struct copy_use *use);

#endif
