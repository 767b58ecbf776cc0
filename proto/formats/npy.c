#include "proto/formats/npy.h"

#include <inttypes.h>
#include <string.h>

static const char magic[] = "\x93NUMPY";

enum {
    MAGIC_BYTES = sizeof magic - 1,
    VERSION_1_PREFIX_BYTES = 10,
    MAX_HEADER_BYTES = 1 << 20,
    ALIGNMENT = 64,
    MAX_WORD = 32
};

bool npy_has_magic(const void *bytes, size_t size)
{
    return size >= MAGIC_BYTES && memcmp(bytes, magic, MAGIC_BYTES) == 0;
}

static gpuq_status malformed(gpuq_error *err, const char *why)
{
    return error_set(err, GPUQ_ERR_INVALID, "the .npy header is damaged: %s", why);
}

static size_t prefix_size(const unsigned char *bytes)
{
    return bytes[MAGIC_BYTES] == 1 ? VERSION_1_PREFIX_BYTES : NPY_PREFIX_BYTES;
}

gpuq_status npy_header_size(const void *bytes, size_t size, size_t *header_size, gpuq_error *err)
{
    if (!npy_has_magic(bytes, size))
        return error_set(err, GPUQ_ERR_INVALID, "it does not start as a .npy file does");
    if (size < NPY_PREFIX_BYTES)
        return malformed(err, "it is cut short");
    const unsigned char *version = (const unsigned char *)bytes + MAGIC_BYTES;
    if (version[0] < 1 || version[0] > 3)
        return error_set(err, GPUQ_ERR_UNSUPPORTED,
                         "it is .npy version %d.%d, and gpuq reads versions 1 to 3", version[0],
                         version[1]);
    uint32_t length = 0;
    memcpy(&length, version + 2, prefix_size(bytes) - MAGIC_BYTES - 2);
    *header_size = prefix_size(bytes) + length;
    if (*header_size < NPY_PREFIX_BYTES || *header_size > MAX_HEADER_BYTES)
        return malformed(err, "its length is impossible");
    return GPUQ_OK;
}

/* ---- The Python literal ---- */

struct header_cursor {
    const char *at, *end;
};

static char peek(struct header_cursor *c)
{
    while (c->at < c->end && (*c->at == ' ' || (*c->at >= '\t' && *c->at <= '\r')))
        c->at++;
    if (c->at == c->end)
        return '\0';
    return *c->at;
}

static bool take(struct header_cursor *c, const char *token)
{
    size_t length = strlen(token);
    if (!peek(c) || (size_t)(c->end - c->at) < length || memcmp(c->at, token, length) != 0)
        return false;
    c->at += length;
    return true;
}

static bool take_string(struct header_cursor *c, char word[MAX_WORD])
{
    char quote = peek(c);
    if (quote != '\'' && quote != '"')
        return false;
    size_t length = 0;
    for (c->at++; c->at < c->end && *c->at != quote; c->at++) {
        if (length + 1 == MAX_WORD || *c->at < ' ' || *c->at > '~')
            return false;
        word[length++] = *c->at;
    }
    word[length] = '\0';
    return take(c, quote == '"' ? "\"" : "'");
}

static bool take_integer(struct header_cursor *c, uint64_t *value)
{
    if (peek(c) < '0' || peek(c) > '9')
        return false;
    for (*value = 0; c->at < c->end && *c->at >= '0' && *c->at <= '9'; c->at++)
        if (__builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, *c->at - '0', value))
            return false;
    take(c, "L"); /* Python 2 */
    return true;
}

static const char *describe_kind(char kind, const char *size)
{
    switch (kind) {
    case 'c':
        return "complex numbers: save the real and imaginary parts apart";
    case 'S':
    case 'U':
        return "text";
    case 'M':
    case 'm':
        return "dates or durations: save them with .view('int64')";
    case 'f':
        if (strcmp(size, "12") == 0 || strcmp(size, "16") == 0)
            return "long doubles: save them with .astype('float64')";
        /* fall through */
    default:
        return "not bool, an integer of 8 to 64 bits, or a float of 16 to 64";
    }
}

static gpuq_status parse_descr(struct header_cursor *c, struct element_layout *layout,
                               gpuq_error *err)
{
    if (peek(c) == '[')
        return error_set(err, GPUQ_ERR_UNSUPPORTED,
                         "it holds a structured array: save each field as an array of its own");
    char descr[MAX_WORD] = "";
    if (!take_string(c, descr) || !descr[0])
        return malformed(err, "descr is not a type");
    const char *type = descr + (strchr("<>|=", descr[0]) != NULL);
    if (type[0] == 'O')
        return error_set(err, GPUQ_ERR_UNSUPPORTED,
                         "it holds pickled Python objects, which gpuq never reads: save the "
                         "array with a numeric dtype");
    layout->big_endian = descr[0] == '>';
    layout->dtype =
        strlen(type) == 2 ? dtype_of_kind(type[0], (size_t)(type[1] - '0')) : GPUQ_DTYPE_DEFAULT;
    if (layout->dtype == GPUQ_DTYPE_DEFAULT)
        return error_set(err, GPUQ_ERR_UNSUPPORTED, "its dtype '%s' is %s", descr,
                         describe_kind(type[0], type + 1));
    return GPUQ_OK;
}

static gpuq_status parse_order(struct header_cursor *c, struct element_layout *layout,
                               gpuq_error *err)
{
    layout->fortran_order = take(c, "True");
    if (!layout->fortran_order && !take(c, "False"))
        return malformed(err, "fortran_order is neither True nor False");
    return GPUQ_OK;
}

static gpuq_status parse_shape(struct header_cursor *c, struct element_layout *layout,
                               gpuq_error *err)
{
    if (!take(c, "("))
        return malformed(err, "shape is not a tuple");
    for (layout->dims = 0; !take(c, ")"); layout->dims++) {
        if (layout->dims == GPUQ_MAX_ARRAY_DIMS)
            return error_set(err, GPUQ_ERR_LIMIT, "an array has at most %d dimensions",
                             GPUQ_MAX_ARRAY_DIMS);
        if (!take_integer(c, &layout->shape[layout->dims]) || (!take(c, ",") && peek(c) != ')'))
            return malformed(err, "shape is not a tuple of sizes");
    }
    return GPUQ_OK;
}

static gpuq_status parse_dictionary(struct header_cursor *c, struct element_layout *layout,
                                    gpuq_error *err)
{
    static const struct {
        const char *name;
        gpuq_status (*parse)(struct header_cursor *c, struct element_layout *layout,
                             gpuq_error *err);
    } keys[] = {{"descr", parse_descr}, {"fortran_order", parse_order}, {"shape", parse_shape}};

    if (!take(c, "{"))
        return malformed(err, "it is not a dictionary");
    unsigned seen = 0;
    while (!take(c, "}")) {
        char name[MAX_WORD];
        if (!take_string(c, name) || !take(c, ":"))
            return malformed(err, "a key is missing");
        size_t k = 0;
        while (k < COUNT_OF(keys) && strcmp(name, keys[k].name) != 0)
            k++;
        if (k == COUNT_OF(keys) || seen & 1U << k)
            return malformed(err, "a key is unknown or repeated");
        seen |= 1U << k;
        TRY(keys[k].parse(c, layout, err));
        if (!take(c, ",") && peek(c) != '}')
            return malformed(err, "a comma is missing");
    }
    if (seen + 1 != 1U << COUNT_OF(keys))
        return malformed(err, "it lacks descr, fortran_order or shape");
    return GPUQ_OK;
}

gpuq_status npy_parse(const void *bytes, size_t size, struct element_layout *layout,
                      gpuq_error *err)
{
    size_t header_size;
    TRY(npy_header_size(bytes, size, &header_size, err));
    if (size < header_size)
        return malformed(err, "it is cut short");
    struct header_cursor c = {(const char *)bytes + prefix_size(bytes),
                              (const char *)bytes + header_size};
    *layout = (struct element_layout){.offset = header_size};
    TRY(parse_dictionary(&c, layout, err));
    TRY(dtype_count_elements(layout->dtype, layout->dims, layout->shape, &layout->count, err));

    unsigned long_sides = 0;
    for (unsigned i = 0; i < layout->dims; i++)
        long_sides += layout->shape[i] > 1;
    if (long_sides < 2 || layout->count == 0)
        layout->fortran_order = false;
    return GPUQ_OK;
}

static void append_header(struct text *out, char kind, size_t element_bytes, size_t dims,
                          const uint64_t *shape)
{
    size_t start = out->size;
    text_add(out, magic);
    text_append(out, "\1\0\0\0", VERSION_1_PREFIX_BYTES - MAGIC_BYTES);
    text_printf(out, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (",
                element_bytes == 1 ? '|' : '<', kind, element_bytes);
    for (size_t i = 0; i < dims; i++)
        text_printf(out, "%s%" PRIu64, i ? ", " : "", shape[i]);
    text_add(out, dims == 1 ? ",), }" : "), }");
    text_printf(out, "%*s\n", (int)(ALIGNMENT - 1 - (out->size - start) % ALIGNMENT), "");
    if (out->failed)
        return;
    uint16_t length = (uint16_t)(out->size - start - VERSION_1_PREFIX_BYTES);
    memcpy(out->data + start + MAGIC_BYTES + 2, &length, sizeof length);
}

void npy_append_header(struct text *out, gpuq_dtype dtype, size_t dims, const uint64_t *shape)
{
    append_header(out, (char)dtype_kind(dtype), dtype_size(dtype), dims, shape);
}

void npy_append_complex_header(struct text *out, size_t dims, const uint64_t *shape)
{
    append_header(out, 'c', 2 * sizeof(double), dims, shape);
}
