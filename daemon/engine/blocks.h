/* A worker's part of each buffer. Freed blocks are kept for a while, as allocating on a GPU takes
 * far longer than a small job. */
#ifndef GPUQ_ENGINE_BLOCKS_H
#define GPUQ_ENGINE_BLOCKS_H

#include "daemon/backend/backend.h"

enum {
    MAX_SPARE_BLOCKS = 96
};

struct block {
    char *memory;
    size_t size; /* as asked for */
    size_t capacity;
};

/* Start from the first two fields and zeros. */
struct blocks {
    struct backend *backend;
    uint64_t limit_bytes; /* 0: none */

    struct block *by_id;
    size_t id_count;
    uint64_t used_bytes;
    struct block spare[MAX_SPARE_BLOCKS]; /* the oldest first */
    unsigned spare_count;
    uint64_t spare_bytes;
};

gpuq_status blocks_allocate(struct blocks *blocks, uint32_t id, uint64_t size, gpuq_error *err);

/* Takes an id that was never allocated. */
void blocks_release(struct blocks *blocks, uint32_t id);

/* Empty for id 0 and for a block of no size. */
struct block blocks_find(const struct blocks *blocks, uint32_t id);

/* The device, with the memory that buffers could take. */
gpuq_status blocks_describe(const struct blocks *blocks, struct device_info *info, gpuq_error *err);

/* Gives the spare blocks back, but for a stock of small ones on a GPU, which it fills up. */
void blocks_restock(struct blocks *blocks);
void blocks_close(struct blocks *blocks);

#endif
