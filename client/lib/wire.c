#include "client/lib/wire.h"

#include <endian.h>

/* A key is a field's number and its wire type. */
#define VARINT_KEY(field) ((field) << 3)
#define BYTES_KEY(field) ((field) << 3 | 2)

enum {
    KEY_ID = VARINT_KEY(1),
    KEY_MORE = VARINT_KEY(2),
    KEY_CHUNK_DATA = BYTES_KEY(1),
    KEY_CHUNK_LAST = VARINT_KEY(2),
    KEY_ITEMS_FIRST = VARINT_KEY(1),
    KEY_ITEMS_VALUES = BYTES_KEY(2),
    KEY_ITEMS_ERRORS = BYTES_KEY(3),
    KEY_ITEMS_OUTCOMES = BYTES_KEY(4),
    KEY_ITEMS_IMAGS = BYTES_KEY(5),
    KEY_ITEMS_COMPONENTS = VARINT_KEY(6),
};

wire_request wire_empty_request(Gpuq__Wire__Request__BodyCase body)
{
    static const Gpuq__Wire__Empty empty = GPUQ__WIRE__EMPTY__INIT;
    wire_request request = WIRE_REQUEST(STATUS, .status = (Gpuq__Wire__Empty *)&empty);
    request.body_case = body; /* the bodies share a union */
    return request;
}

static size_t put_field(uint8_t *at, uint8_t key, uint64_t number)
{
    size_t size = 0;
    at[size++] = key;
    for (; number >= 0x80; number >>= 7)
        at[size++] = (uint8_t)(number | 0x80);
    at[size++] = (uint8_t)number;
    return size;
}

void wire_append_chunk_start(struct text *out, uint64_t id, size_t size)
{
    uint8_t inner[WIRE_CHUNK_OVERHEAD], outer[WIRE_CHUNK_OVERHEAD];
    size_t inner_size = put_field(inner, KEY_CHUNK_DATA, size);
    size_t outer_size = put_field(outer, KEY_ID, id);
    outer_size += put_field(outer + outer_size, BYTES_KEY(REQUEST(CHUNK)), inner_size + size);
    uint32_t header = htobe32((uint32_t)(outer_size + inner_size + size));
    text_append(out, &header, sizeof header);
    text_append(out, outer, outer_size);
    text_append(out, inner, inner_size);
}

static bool take_varint(ProtobufCBinaryData *from, uint64_t *out)
{
    *out = 0;
    for (unsigned shift = 0; shift < 64 && from->len; shift += 7) {
        uint8_t byte = *from->data++;
        from->len--;
        *out |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

struct wire_field {
    uint64_t key, number;
    ProtobufCBinaryData bytes;
};

/* Knows only the two wire types that bulk replies use. */
static bool take_field(ProtobufCBinaryData *from, struct wire_field *out)
{
    *out = (struct wire_field){0};
    if (!take_varint(from, &out->key) || !take_varint(from, &out->number))
        return false;
    if (out->key == VARINT_KEY(out->key >> 3))
        return true;
    if (out->key != BYTES_KEY(out->key >> 3) || out->number > from->len)
        return false;
    out->bytes = (ProtobufCBinaryData){.len = out->number, .data = from->data};
    from->data += out->number;
    from->len -= out->number;
    return true;
}

static bool view_chunk(ProtobufCBinaryData from, struct bulk_reply *out)
{
    out->reply.body_case = REPLY(CHUNK);
    out->reply.chunk = &out->chunk;
    for (struct wire_field field; from.len;) {
        if (!take_field(&from, &field))
            return false;
        if (field.key == KEY_CHUNK_DATA)
            out->chunk.data = field.bytes;
        else if (field.key == KEY_CHUNK_LAST)
            out->chunk.last = field.number != 0;
    }
    return true;
}

static bool view_items(ProtobufCBinaryData from, struct bulk_reply *out)
{
    out->reply.body_case = REPLY(SWEEP_ITEMS);
    out->reply.sweep_items = &out->items;
    for (struct wire_field field; from.len;) {
        if (!take_field(&from, &field))
            return false;
        if (field.key == KEY_ITEMS_FIRST)
            out->items.first = field.number;
        else if (field.key == KEY_ITEMS_VALUES)
            out->items.values = field.bytes;
        else if (field.key == KEY_ITEMS_ERRORS)
            out->items.errors = field.bytes;
        else if (field.key == KEY_ITEMS_OUTCOMES)
            out->items.outcomes = field.bytes;
        else if (field.key == KEY_ITEMS_IMAGS)
            out->items.imags = field.bytes;
        else if (field.key == KEY_ITEMS_COMPONENTS)
            out->items.components = (uint32_t)field.number;
    }
    return true;
}

bool wire_view_bulk_reply(const uint8_t *message, size_t size, struct bulk_reply *out)
{
    *out = (struct bulk_reply){GPUQ__WIRE__REPLY__INIT, GPUQ__WIRE__CHUNK__INIT,
                               GPUQ__WIRE__SWEEP_ITEMS__INIT};
    ProtobufCBinaryData from = {.len = size, .data = (uint8_t *)message};
    bool viewed = false;
    for (struct wire_field field; from.len;) {
        if (!take_field(&from, &field))
            return false;
        if (field.key == KEY_ID)
            out->reply.id = field.number;
        else if (field.key == KEY_MORE)
            out->reply.more = field.number != 0;
        else if (field.key == BYTES_KEY(REPLY(CHUNK)))
            viewed = view_chunk(field.bytes, out);
        else if (field.key == BYTES_KEY(REPLY(SWEEP_ITEMS)))
            viewed = view_items(field.bytes, out);
        else
            return false;
    }
    return viewed && out->reply.more;
}

void wire_free_reply(void *reply)
{
    if (reply)
        gpuq__wire__reply__free_unpacked(reply, NULL);
}

gpuq_status wire_failure(const Gpuq__Wire__Failure *failure, gpuq_error *err)
{
    bool known =
        failure->code > GPUQ__WIRE__CODE__OK &&
        protobuf_c_enum_descriptor_get_value(&gpuq__wire__code__descriptor, (int)failure->code);
    gpuq_status status = known ? (gpuq_status)failure->code : GPUQ_ERR_INTERNAL;
    return error_set(err, status, "%s", failure->message);
}
