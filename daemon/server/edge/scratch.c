#include "daemon/server/edge/scratch.h"

#include "proto/common/utf8.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

struct scratch_block {
    struct scratch_block *next;
    alignas(max_align_t) char bytes[];
};

void *scratch_array(struct scratch *scratch, size_t count, size_t size)
{
    if (count == 0)
        return NULL;
    struct scratch_block *block =
        count < SIZE_MAX / 2 / size ? calloc(1, sizeof *block + count * size) : NULL;
    if (!block) {
        scratch->failed = true;
        return NULL;
    }
    block->next = scratch->blocks;
    scratch->blocks = block;
    return block->bytes;
}

char *scratch_text(struct scratch *scratch, const char *text, size_t max_size)
{
    size_t size = text ? strnlen(text, max_size) : 0;
    char *copy = size ? scratch_array(scratch, size + 1, 1) : NULL;
    return copy ? utf8_mend(memcpy(copy, text, size)) : "";
}

void *scratch_messages(struct scratch *scratch, const ProtobufCMessageDescriptor *type,
                       size_t count)
{
    void **pointers = scratch_array(scratch, count, sizeof *pointers);
    char *messages = scratch_array(scratch, count, type->sizeof_message);
    if (!pointers || !messages)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        pointers[i] = messages + i * type->sizeof_message;
        protobuf_c_message_init(type, pointers[i]);
    }
    return pointers;
}

void scratch_list_add(struct scratch_list *list, void *item)
{
    if (list->count == list->capacity) {
        size_t capacity = 2 * list->capacity + 16;
        void **items = scratch_array(list->scratch, capacity, sizeof *items);
        if (!items)
            return;
        if (list->count)
            memcpy(items, list->items, list->count * sizeof *items);
        list->items = items;
        list->capacity = capacity;
    }
    list->items[list->count++] = item;
}

char **scratch_lines(struct scratch *scratch, const struct text *text, size_t *count)
{
    struct scratch_list lines = {.scratch = scratch};
    scratch->failed |= text->failed;
    for (size_t at = 0, length; at < text->size; at += length + 1) {
        length = strcspn(text->data + at, "\n");
        scratch_list_add(&lines, scratch_text(scratch, text->data + at, length));
    }
    *count = lines.count;
    return (char **)lines.items;
}

struct formula_setting scratch_setting(struct scratch *scratch, const struct call *call,
                                       Gpuq__Wire__Parameter *const *parameters, size_t count)
{
    struct parameter *plain = scratch_array(scratch, count, sizeof *plain);
    for (size_t i = 0; plain && i < count; i++)
        plain[i] = (struct parameter){.name = parameters[i]->name,
                                      .value = parameters[i]->value,
                                      .imag = parameters[i]->imag,
                                      .is_complex = parameters[i]->imaginary_part_case != 0};
    return (struct formula_setting){.parameters = plain,
                                    .parameter_count = count,
                                    .limits = &call->limits,
                                    .store = call->store};
}

struct range *scratch_ranges(struct scratch *scratch, Gpuq__Wire__Range *const *ranges,
                             size_t count)
{
    struct range *plain = scratch_array(scratch, count, sizeof *plain);
    for (size_t i = 0; plain && i < count; i++)
        plain[i] = (struct range){ranges[i]->variable, ranges[i]->lower, ranges[i]->upper};
    return plain;
}

gpuq_status scratch_check(const struct scratch *scratch, gpuq_error *err)
{
    return scratch->failed ? error_no_memory(err, "a message") : GPUQ_OK;
}

gpuq_status scratch_end(struct scratch *scratch, gpuq_status status)
{
    for (struct scratch_block *block = scratch->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    *scratch = (struct scratch){0};
    return status;
}
