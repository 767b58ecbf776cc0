/* An array in the workers' memory. It never changes once it is published, and lives while anyone
 * holds it, so a job sees it whole even if its name is given to another or removed. */
#ifndef GPUQ_STORE_ARRAY_H
#define GPUQ_STORE_ARRAY_H

#include "daemon/engine/pool.h"
#include "proto/formats/dtype.h"

/* Shards are contiguous in C order and made of whole blocks, split evenly, so arrays of one size
 * are split alike. The last block is allocated whole, and its padding holds anything. A bool is a
 * byte, and true unless it is zero. */
enum {
    ARRAY_BLOCK = 1 << 14
};

struct array {
    gpuq_dtype dtype;
    unsigned dims;
    uint64_t shape[GPUQ_MAX_ARRAY_DIMS];
    uint64_t count;
    struct buffer *shards;
    uint64_t serial; /* which no other has had since the start */
};

/* The first block of a worker's shard; with worker == workers, the number of blocks. */
static inline uint64_t array_first_block(uint64_t count, unsigned worker, unsigned workers)
{
    return pool_first_item(count / ARRAY_BLOCK + (count % ARRAY_BLOCK != 0), worker, workers);
}

static inline uint64_t array_bytes(const struct array *array)
{
    return array->count * dtype_size(array->dtype);
}

/* Bytes of the elements in C order, wherever they lie. Write only before publishing. */
gpuq_status array_write(struct job *job, const struct array *array, uint64_t offset,
                        const void *data, uint64_t size, gpuq_error *err);
gpuq_status array_read(struct job *job, const struct array *array, uint64_t offset, void *data,
                       uint64_t size, gpuq_error *err);

/* Has `on_end` called when the last holder releases it. An array has one such callback. */
void array_watch(const struct array *array, void (*on_end)(const struct array *array));

/* Takes NULL. */
void array_release(const struct array *array);

#endif
