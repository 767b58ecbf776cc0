#include "daemon/integrate/adaptive/memo.h"

#include "daemon/engine/head_memory.h"

#include <stdlib.h>
#include <uthash.h>

enum {
    MOST_BYTES = 64 << 20,
    CHARGED_BYTES = 1 << 20, /* at a time; the first so many are free, and never wait */
    ENTRY_WORK = 64,         /* in additions */
};

struct memo_entry {
    struct memo_key key;
    UT_hash_handle hh;
    double answer[];
};

const void *memo_find(const struct memo *memo, struct memo_key key)
{
    struct memo_entry *entry;
    HASH_FIND(hh, memo->entries, &key, sizeof key, entry);
    return entry ? entry->answer : NULL;
}

gpuq_status memo_keep(struct memo *memo, struct memo_key key, const void *answer, size_t size,
                      gpuq_error *err)
{
    size_t bytes = memo->bytes + sizeof(struct memo_entry) + size;
    if (bytes > MOST_BYTES)
        return GPUQ_OK;
    for (; bytes > memo->charged_bytes + CHARGED_BYTES; memo->charged_bytes += CHARGED_BYTES)
        TRY(head_memory_take(memo->job, CHARGED_BYTES, err));
    pacer_count(memo->pacer, ENTRY_WORK + size / sizeof(double));
    struct memo_entry *entry = malloc(sizeof *entry + size);
    if (!entry)
        return error_no_memory(err, "samples");
    entry->key = key;
    memcpy(entry->answer, answer, size);
    HASH_ADD(hh, memo->entries, key, sizeof key, entry);
    if (!entry->hh.tbl) {
        free(entry);
        return error_no_memory(err, "samples");
    }
    memo->bytes = bytes;
    return GPUQ_OK;
}

void memo_clear(struct memo *memo)
{
    struct memo_entry *entry = memo->entries;
    HASH_CLEAR(hh, memo->entries);
    while (entry) {
        struct memo_entry *next = entry->hh.next;
        pacer_count(memo->pacer, ENTRY_WORK);
        free(entry);
        entry = next;
    }
    if (memo->charged_bytes > 0)
        head_memory_give(memo->job, memo->charged_bytes);
    memo->bytes = memo->charged_bytes = 0;
}
