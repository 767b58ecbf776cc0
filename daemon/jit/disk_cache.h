/* Compiled images on disk, which several daemons may share. KEY.bin is an image and its SHA-256;
 * KEY.src is its source, for people. The least recently used go when the cache is too large.
 * A failure here is logged and fails nothing. Any thread may call these. */
#ifndef GPUQ_JIT_DISK_CACHE_H
#define GPUQ_JIT_DISK_CACHE_H

#include "proto/common/text.h"

#include <stdatomic.h>

struct disk_cache {
    const char *directory; /* NULL: there is no cache */
    const char *prefix;    /* of its files' names, by which caches share a directory */
    uint64_t max_bytes;
    _Atomic int64_t room_bytes; /* what may be added before the next trim */
    _Atomic bool is_unusable;   /* as has been logged */
};

struct cache_key {
    char hex[65];
};

/* The directory is made whenever it is missing, and passed over while it cannot be trusted with
 * code. */
struct disk_cache disk_cache_open(const char *directory, const char *prefix, uint64_t max_bytes);

gpuq_status disk_cache_key(const struct text *identity, struct cache_key *key, gpuq_error *err);

/* `image` starts empty, and stays so if there is no sound entry. */
bool disk_cache_find(struct disk_cache *cache, const struct cache_key *key, struct text *image);

/* Waits while another daemon builds this entry, though not for ever. Returns what to unlock. */
int disk_cache_lock(struct disk_cache *cache, const struct cache_key *key,
                    const atomic_bool *abandoned);
void disk_cache_unlock(int lock);

/* With an empty image, as after a failed compile, it keeps the source alone. */
void disk_cache_add(struct disk_cache *cache, const struct cache_key *key,
                    const struct text *source, const struct text *image);

#endif
