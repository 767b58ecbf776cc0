#include "client/lib/result.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

struct result_part {
    struct result_part *next;
    void *owned;
    void (*release)(void *owned);
};

/* Lies just before the struct that the caller sees. */
struct result_header {
    alignas(max_align_t) struct result_part *parts;
    bool failed;
};

void *result_create(size_t size)
{
    struct result_header *header = calloc(1, sizeof *header + size);
    return header ? header + 1 : NULL;
}

bool result_adopt(void *result, void *owned, void (*release)(void *owned))
{
    struct result_header *header = result ? (struct result_header *)result - 1 : NULL;
    struct result_part *part = header && owned ? malloc(sizeof *part) : NULL;
    if (part) {
        *part = (struct result_part){.next = header->parts, .owned = owned, .release = release};
        header->parts = part;
        return true;
    }
    if (header)
        header->failed = true;
    if (owned)
        release(owned);
    return false;
}

void *result_allocate(void *result, size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    return result_adopt(result, memory, free) ? memory : NULL;
}

void *result_allocate_list(void *result, size_t count, size_t size)
{
    void **list = result_allocate(result, count, sizeof *list + size);
    for (size_t i = 0; list && i < count; i++)
        list[i] = (char *)(list + count) + i * size;
    return list;
}

char *result_copy_string(void *result, const char *string)
{
    char *copy = strdup(string);
    return result_adopt(result, copy, free) ? copy : NULL;
}

gpuq_status result_check(const void *result, gpuq_error *err)
{
    if (!result || ((const struct result_header *)result - 1)->failed)
        return error_no_memory(err, "a result");
    return GPUQ_OK;
}

void gpuq_free(void *result)
{
    if (!result)
        return;
    struct result_header *header = (struct result_header *)result - 1;
    for (struct result_part *part = header->parts, *next; part; part = next) {
        next = part->next;
        part->release(part->owned);
        free(part);
    }
    free(header);
}
