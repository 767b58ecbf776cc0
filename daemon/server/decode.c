#include "daemon/server/decode.h"

#include "proto/common/utf8.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

enum {
    BLOCK_BYTES = 960, /* holds a usual request, and stays in malloc's cache for each thread */
    /* Two bytes on the wire can unpack to a hundred, so what a frame may take is bounded. */
    BASE_BUDGET_BYTES = 1 << 20,
    BUDGET_PER_BYTE = 8
};

struct decoded_block {
    struct decoded_block *next;
    size_t used, capacity;
    alignas(max_align_t) char bytes[];
};

/* Before each allocation. It gives a string's true length, which protobuf-c does not keep. */
struct header {
    alignas(max_align_t) size_t size;
};

struct arena {
    struct decoded *decoded;
    size_t budget;
    gpuq_status failure;
};

static void *arena_allocate(void *context, size_t size)
{
    struct arena *arena = context;
    struct decoded *decoded = arena->decoded;
    size_t needed = (size / sizeof(struct header) + 2) * sizeof(struct header);
    if (size > arena->budget || decoded->bytes > arena->budget - size) {
        arena->failure = GPUQ_ERR_LIMIT;
        return NULL;
    }
    struct decoded_block *block = decoded->blocks;
    if (!block || block->capacity - block->used < needed) {
        size_t capacity = needed > BLOCK_BYTES ? needed : BLOCK_BYTES;
        block = malloc(sizeof *block + capacity);
        if (!block) {
            arena->failure = GPUQ_ERR_NOMEM;
            return NULL;
        }
        *block = (struct decoded_block){.next = decoded->blocks, .capacity = capacity};
        decoded->blocks = block;
        decoded->bytes += sizeof *block + capacity;
    }
    struct header *header = (struct header *)(block->bytes + block->used);
    block->used += needed;
    header->size = size;
    return header + 1;
}

static void arena_keep(void *context, void *memory)
{
    (void)context;
    (void)memory;
}

static bool is_text(const char *string)
{
    if (string == protobuf_c_empty_string)
        return true;
    const struct header *header = (const struct header *)string - 1;
    return strlen(string) + 1 == header->size && utf8_is_valid(string);
}

static gpuq_status check_message(const ProtobufCMessage *message, gpuq_error *err);

static gpuq_status check_value(const ProtobufCMessageDescriptor *type,
                               const ProtobufCFieldDescriptor *field, const void *values,
                               size_t index, gpuq_error *err)
{
    if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        const ProtobufCMessage *inner = ((const ProtobufCMessage *const *)values)[index];
        return inner ? check_message(inner, err) : GPUQ_OK;
    }
    if (field->type == PROTOBUF_C_TYPE_STRING && !is_text(((const char *const *)values)[index]))
        return error_set(err, GPUQ_ERR_INVALID, "%s.%s is not valid UTF-8, or holds a NUL",
                         type->short_name, field->name);
    if (field->type == PROTOBUF_C_TYPE_ENUM) {
        int value = ((const int *)values)[index];
        if (!protobuf_c_enum_descriptor_get_value(field->descriptor, value))
            return error_set(err, GPUQ_ERR_UNSUPPORTED,
                             "this daemon (version %s) does not know value %d of %s.%s",
                             GPUQ_VERSION_STRING, value, type->short_name, field->name);
    }
    return GPUQ_OK;
}

static gpuq_status check_message(const ProtobufCMessage *message, gpuq_error *err)
{
    const ProtobufCMessageDescriptor *type = message->descriptor;
    if (message->n_unknown_fields)
        return error_set(err, GPUQ_ERR_UNSUPPORTED,
                         "this daemon (version %s) does not know field %u of %s",
                         GPUQ_VERSION_STRING, message->unknown_fields[0].tag, type->short_name);
    for (unsigned i = 0; i < type->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &type->fields[i];
        const void *values = (const char *)message + field->offset;
        const void *quantifier = (const char *)message + field->quantifier_offset;
        size_t count = 1;
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            count = *(const size_t *)quantifier;
            values = *(const void *const *)values;
        } else if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) {
            count = *(const uint32_t *)quantifier == field->id;
        }
        for (size_t index = 0; index < count; index++)
            TRY(check_value(type, field, values, index, err));
    }
    return GPUQ_OK;
}

gpuq_status decode_request(const void *message, size_t size, struct decoded *out, gpuq_error *err)
{
    *out = (struct decoded){0};
    struct arena arena = {.decoded = out, .budget = BASE_BUDGET_BYTES + BUDGET_PER_BYTE * size};
    ProtobufCAllocator allocator = {arena_allocate, arena_keep, &arena};
    const Gpuq__Wire__Request *request = out->request =
        gpuq__wire__request__unpack(&allocator, size, message);
    if (arena.failure == GPUQ_ERR_NOMEM)
        return error_no_memory(err, "a request");
    if (arena.failure == GPUQ_ERR_LIMIT)
        return error_set(err, GPUQ_ERR_LIMIT, "a request of %zu bytes has too many parts", size);
    if (!request)
        return error_set(err, GPUQ_ERR_PROTOCOL, "a frame of %zu bytes is not a Request", size);
    if (request->id == 0)
        return error_set(err, GPUQ_ERR_PROTOCOL, "a request's id may not be 0");
    TRY(check_message(&request->base, err));
    if (request->body_case == REQUEST_BODY(_NOT_SET))
        return error_set(err, GPUQ_ERR_INVALID, "the request has no body");
    if (!(request->timeout_seconds >= 0))
        return error_set(err, GPUQ_ERR_INVALID, "the timeout is %g, not a number of seconds",
                         request->timeout_seconds);
    return GPUQ_OK;
}

void decoded_free(struct decoded *decoded)
{
    for (struct decoded_block *block = decoded->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    *decoded = (struct decoded){0};
}
