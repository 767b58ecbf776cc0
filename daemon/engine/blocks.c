#include "daemon/engine/blocks.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* On a GPU, small blocks come in powers of two, so that a job seldom needs a new one. */
enum {
    LEAST_CLASS_BYTES = 4 << 10,
    LARGEST_CLASS_BYTES = 4 << 20,
    STOCK_OF_EACH_CLASS = 5 /* a small cubature takes four of one */
};

static bool has_classes(const struct blocks *blocks)
{
    return !blocks->backend->ops->memory_is_host && !blocks->limit_bytes;
}

static size_t capacity_for(const struct blocks *blocks, size_t size)
{
    if (!has_classes(blocks) || size > LARGEST_CLASS_BYTES)
        return size;
    size_t capacity = LEAST_CLASS_BYTES;
    while (capacity < size)
        capacity *= 2;
    return capacity;
}

static void add_spare(struct blocks *blocks, struct block block)
{
    blocks->spare[blocks->spare_count++] = block;
    blocks->spare_bytes += block.capacity;
}

static struct block take_spare(struct blocks *blocks, unsigned index)
{
    struct block block = blocks->spare[index];
    blocks->spare_count--;
    memmove(blocks->spare + index, blocks->spare + index + 1,
            (blocks->spare_count - index) * sizeof block);
    blocks->spare_bytes -= block.capacity;
    return block;
}

static void drop_spare_at(struct blocks *blocks, unsigned index)
{
    struct block block = take_spare(blocks, index);
    blocks->backend->ops->release(blocks->backend, block.memory, block.capacity);
}

static void drop_spare(struct blocks *blocks)
{
    while (blocks->spare_count)
        drop_spare_at(blocks, 0);
}

static unsigned count_spare(const struct blocks *blocks, size_t capacity)
{
    unsigned count = 0;
    for (unsigned i = 0; i < blocks->spare_count; i++)
        count += blocks->spare[i].capacity == capacity;
    return count;
}

void blocks_restock(struct blocks *blocks)
{
    struct backend *backend = blocks->backend;
    size_t largest = has_classes(blocks) ? LARGEST_CLASS_BYTES : 0;
    for (unsigned i = blocks->spare_count; i-- > 0;)
        if (blocks->spare[i].capacity > largest ||
            count_spare(blocks, blocks->spare[i].capacity) > STOCK_OF_EACH_CLASS)
            drop_spare_at(blocks, i);
    for (size_t size = largest; size >= LEAST_CLASS_BYTES; size /= 2)
        while (count_spare(blocks, size) < STOCK_OF_EACH_CLASS) {
            void *memory;
            gpuq_error err;
            if (backend->ops->allocate(backend, size, &memory, &err) != GPUQ_OK)
                return; /* the job that needs the memory will say so */
            add_spare(blocks, (struct block){.memory = memory, .capacity = size});
        }
}

static bool reuse_spare(struct blocks *blocks, size_t size, struct block *block)
{
    for (unsigned i = blocks->spare_count; i-- > 0;)
        if (blocks->spare[i].capacity >= size && blocks->spare[i].capacity - size <= size / 8) {
            *block = take_spare(blocks, i);
            return true;
        }
    return false;
}

gpuq_status blocks_describe(const struct blocks *blocks, struct device_info *info, gpuq_error *err)
{
    TRY(blocks->backend->ops->describe(blocks->backend, info, err));
    info->free_memory_bytes += blocks->spare_bytes;
    if (blocks->limit_bytes && info->free_memory_bytes > blocks->limit_bytes - blocks->used_bytes)
        info->free_memory_bytes = blocks->limit_bytes - blocks->used_bytes;
    return GPUQ_OK;
}

static gpuq_status refuse(const struct blocks *blocks, uint64_t size, gpuq_error *err)
{
    const double mebibyte = 1 << 20;
    struct device_info info;
    TRY(blocks_describe(blocks, &info, err));
    return error_set(err, GPUQ_ERR_NOMEM,
                     "not enough memory: %" PRIu64 " bytes (%.1f MiB) are needed, and %" PRIu64
                     " (%.1f MiB) are free",
                     size, (double)size / mebibyte, info.free_memory_bytes,
                     (double)info.free_memory_bytes / mebibyte);
}

static gpuq_status allocate_new(struct blocks *blocks, size_t size, struct block *block,
                                gpuq_error *err)
{
    struct backend *backend = blocks->backend;
    if (blocks->limit_bytes &&
        blocks->used_bytes + blocks->spare_bytes + size > blocks->limit_bytes)
        drop_spare(blocks);
    void *memory;
    gpuq_status status = backend->ops->allocate(backend, size, &memory, err);
    if (status == GPUQ_ERR_NOMEM && blocks->spare_count) {
        drop_spare(blocks);
        status = backend->ops->allocate(backend, size, &memory, err);
    }
    if (status == GPUQ_OK)
        *block = (struct block){.memory = memory, .capacity = size};
    return status == GPUQ_ERR_NOMEM ? refuse(blocks, size, err) : status;
}

static gpuq_status reach_id(struct blocks *blocks, uint32_t id, gpuq_error *err)
{
    if (id < blocks->id_count)
        return GPUQ_OK;
    size_t count = 2 * (size_t)id;
    struct block *by_id = realloc(blocks->by_id, count * sizeof *by_id);
    if (!by_id)
        return error_no_memory(err, "the list of buffers");
    memset(by_id + blocks->id_count, 0, (count - blocks->id_count) * sizeof *by_id);
    blocks->by_id = by_id;
    blocks->id_count = count;
    return GPUQ_OK;
}

gpuq_status blocks_allocate(struct blocks *blocks, uint32_t id, uint64_t size, gpuq_error *err)
{
    if (!size)
        return GPUQ_OK;
    if (size > SIZE_MAX / 4 ||
        (blocks->limit_bytes && size > blocks->limit_bytes - blocks->used_bytes))
        return refuse(blocks, size, err);
    TRY(reach_id(blocks, id, err));
    struct block *block = &blocks->by_id[id];
    size_t capacity = capacity_for(blocks, size);
    if (!reuse_spare(blocks, capacity, block))
        TRY(allocate_new(blocks, capacity, block, err));
    block->size = size;
    blocks->used_bytes += size;
    return GPUQ_OK;
}

struct block blocks_find(const struct blocks *blocks, uint32_t id)
{
    return id < blocks->id_count ? blocks->by_id[id] : (struct block){0};
}

void blocks_release(struct blocks *blocks, uint32_t id)
{
    struct block block = blocks_find(blocks, id);
    if (!block.memory)
        return;
    blocks->by_id[id] = (struct block){0};
    blocks->used_bytes -= block.size;
    size_t max_spare_bytes = blocks->backend->ops->spare_bytes;
    if (block.capacity > max_spare_bytes) {
        blocks->backend->ops->release(blocks->backend, block.memory, block.capacity);
        return;
    }
    while (blocks->spare_count == MAX_SPARE_BLOCKS ||
           blocks->spare_bytes + block.capacity > max_spare_bytes)
        drop_spare_at(blocks, 0);
    add_spare(blocks, block);
}

void blocks_close(struct blocks *blocks)
{
    for (uint32_t id = 0; id < blocks->id_count; id++)
        blocks_release(blocks, id);
    drop_spare(blocks);
    free(blocks->by_id);
}
