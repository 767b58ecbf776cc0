#include "daemon/request/copies.h"

#include "daemon/engine/head_memory.h"

#include <stdlib.h>
#include <uthash.h>
#include <utlist.h>

/* Of the copies that no job answers for. */
enum {
    MOST_IDLE_COPIES = 1024,
    MOST_IDLE_BYTES = 256 << 20,
    IDLE_SHARE = 8, /* and no more than this part of what jobs leave of the head's memory */
};

/* Users share no copy, so that none waits for another's memory or turn. */
struct copy_key {
    const struct memory_account *account;
    unsigned char digest[COPY_KEY_BYTES];
};

struct shared_copy {
    struct copy_key key;
    UT_hash_handle hh;
    struct copy_origin origin;
    struct copy_use *uses;
    /* Whose job builds it, and answers for its memory; NULL until one does. */
    struct copy_use *payer;
    unsigned attempts;               /* to get a payer */
    bool is_ready;                   /* and idle, if it has no payer */
    struct shared_copy *prev, *next; /* among the idle ones */
    size_t bytes;
    void *memory;
    struct copy_contents contents;
    struct buffer *mirrors[MAX_TABLE_AXES];
};

/* The engine thread's. */
static struct {
    struct shared_copy *all;
    struct shared_copy *idle; /* the longest idle first */
    size_t idle_count, idle_bytes;
} copies;

static void discard(struct shared_copy *shared)
{
    free(shared->memory);
    shared->memory = NULL;
    for (int k = 0; k < MAX_TABLE_AXES; k++) {
        pool_free(shared->mirrors[k]);
        shared->mirrors[k] = NULL;
    }
    shared->is_ready = false;
}

static void forget_if_unwanted(struct shared_copy *shared)
{
    if (shared->uses || shared->is_ready)
        return;
    HASH_DELETE(hh, copies.all, shared);
    free(shared);
}

/* ---- Idle copies ---- */

static void end_idling(struct shared_copy *shared)
{
    DL_DELETE(copies.idle, shared);
    copies.idle_count--;
    copies.idle_bytes -= shared->bytes;
}

static void evict(struct shared_copy *shared)
{
    end_idling(shared);
    discard(shared);
    forget_if_unwanted(shared);
}

static void on_array_end(const struct array *array)
{
    struct shared_copy *shared, *next;
    DL_FOREACH_SAFE (copies.idle, shared, next) {
        unsigned i = 0;
        while (i < shared->origin.array_count && shared->origin.arrays[i] != array)
            i++;
        if (i < shared->origin.array_count)
            evict(shared);
    }
}

static void shrink_to(uint64_t bytes)
{
    while (copies.idle_bytes > bytes)
        evict(copies.idle);
}

static void keep_or_discard(struct job *job, struct shared_copy *shared)
{
    uint64_t room = head_memory_spare(job) / IDLE_SHARE;
    room = room < MOST_IDLE_BYTES ? room : MOST_IDLE_BYTES;
    if (shared->origin.array_count == 0 || shared->bytes > room) {
        discard(shared);
        return;
    }
    shrink_to(room - shared->bytes);
    if (copies.idle_count == MOST_IDLE_COPIES)
        evict(copies.idle);
    head_memory_add_cache(shrink_to);
    DL_APPEND(copies.idle, shared);
    copies.idle_count++;
    copies.idle_bytes += shared->bytes;
    for (unsigned i = 0; i < shared->origin.array_count; i++)
        array_watch(shared->origin.arrays[i], on_array_end);
}

/* ---- Sharing ---- */

static gpuq_status join(struct copy_use *use, const struct copy_order *order, gpuq_error *err)
{
    const struct head_memory *memory = job_caller(use->job)->memory;
    struct copy_key key;
    memset(&key, 0, sizeof key); /* it is hashed byte by byte */
    key.account = memory ? memory->account : NULL;
    memcpy(key.digest, order->origin->key, sizeof key.digest);
    struct shared_copy *shared;
    HASH_FIND(hh, copies.all, &key, sizeof key, shared);
    if (!shared) {
        shared = malloc(sizeof *shared);
        if (!shared)
            return error_no_memory(err, "a table");
        *shared = (struct shared_copy){.key = key, .origin = *order->origin, .bytes = order->bytes};
        HASH_ADD(hh, copies.all, key, sizeof key, shared);
        if (!shared->hh.tbl) {
            free(shared);
            return error_no_memory(err, "a table");
        }
    }
    use->shared = shared;
    DL_APPEND(shared->uses, use);
    return GPUQ_OK;
}

static gpuq_status build(struct job *job, struct shared_copy *shared,
                         const struct copy_order *order, gpuq_error *err)
{
    shared->memory = malloc(shared->bytes);
    if (!shared->memory)
        return error_no_memory(err, "a table");
    shared->contents = (struct copy_contents){.first_nan = SIZE_MAX};
    TRY(order->fill(order->context, shared->memory, &shared->contents, err));
    const struct table_block *block = &shared->contents.block;
    for (int k = 0; k < MAX_TABLE_AXES && block->parts[k]; k++)
        TRY(pool_mirror(job, block->parts[k], block->part_bytes[k], &shared->mirrors[k], err));
    return GPUQ_OK;
}

/* Succeeds without paying if another job has begun to while this one waited for memory. */
static gpuq_status try_to_pay(struct copy_use *use, const struct copy_order *order, gpuq_error *err)
{
    struct shared_copy *shared = use->shared;
    unsigned attempts = shared->attempts;
    size_t bytes = order->bytes + order->scratch_bytes;
    gpuq_status status = head_memory_take(use->job, bytes, err);
    if (shared->attempts != attempts) {
        if (status == GPUQ_OK)
            head_memory_give(use->job, bytes);
        return status == GPUQ_ERR_BUSY ? GPUQ_OK : status;
    }
    TRY(status);
    shared->attempts++;
    shared->payer = use;
    const struct copy_use *other;
    DL_FOREACH (shared->uses, other)
        head_memory_refuse(other->job);

    if (shared->is_ready)
        end_idling(shared);
    else
        status = build(use->job, shared, order, err);
    shared->is_ready = status == GPUQ_OK;
    head_memory_give(use->job, shared->is_ready ? order->scratch_bytes : bytes);
    if (!shared->is_ready) {
        discard(shared);
        shared->payer = NULL;
    }
    DL_FOREACH (shared->uses, other)
        if (other->job != use->job)
            job_wake(other->job);
    return status;
}

gpuq_status copy_open(struct job *job, const struct copy_order *order, struct copy_use *use,
                      gpuq_error *err)
{
    use->job = job;
    TRY(join(use, order, err));
    const struct shared_copy *shared = use->shared;
    while (!shared->is_ready || !shared->payer)
        TRY(shared->payer ? job_wait(job, err) : try_to_pay(use, order, err));
    use->origin = &shared->origin;
    use->contents = &shared->contents;
    use->mirrors = shared->mirrors;
    return GPUQ_OK;
}

void copy_close(struct copy_use *use)
{
    struct shared_copy *shared = use->shared;
    if (!shared)
        return;
    DL_DELETE(shared->uses, use);
    if (shared->payer == use) {
        shared->payer = shared->uses;
        if (!shared->payer) {
            head_memory_give(use->job, shared->bytes);
            keep_or_discard(use->job, shared);
        } else if (shared->payer->job != use->job) {
            head_memory_pass(use->job, shared->payer->job, shared->bytes);
        }
    }
    *use = (struct copy_use){0};
    forget_if_unwanted(shared);
}
