#include "daemon/store/array_file.h"

#include "daemon/store/shards.h"
#include "proto/common/file_io.h"
#include "proto/common/text.h"

#include <errno.h>
#include <inttypes.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    FORMAT = 1,
    MAX_FIELDS_BYTES = 1 << 20
};

/* Never renumbered. A reader skips those that it does not know. */
enum tag {
    TAG_OWNER = 1,
    TAG_NAME = 2,
    TAG_DTYPE = 3,
    TAG_SHAPE = 4,
    TAG_SHARED = 5,
    TAG_VERSION = 6,
    TAG_SOURCE = 7,
    TAG_SOURCE_SIZE = 8,
    TAG_SOURCE_MODIFIED = 9,
};

struct preamble {
    char magic[8];
    uint32_t format;
    uint32_t fields_size;
};

struct field {
    uint32_t tag;
    uint32_t size;
};

static const struct preamble current = {"gpuqarr", FORMAT, 0};

gpuq_status digest_failed(gpuq_error *err)
{
    return error_set(err, GPUQ_ERR_INTERNAL, "OpenSSL cannot compute SHA-256");
}

static void add_field(struct text *header, enum tag tag, const void *value, size_t size)
{
    text_append(header, &(struct field){tag, (uint32_t)size}, sizeof(struct field));
    text_append(header, value, size);
}

static void add_number(struct text *header, enum tag tag, uint64_t value)
{
    add_field(header, tag, &value, sizeof value);
}

static gpuq_status make_header(const struct entry *entry, struct text *header, gpuq_error *err)
{
    text_append(header, &current, sizeof current);
    add_field(header, TAG_OWNER, entry->owner->user, strlen(entry->owner->user));
    add_field(header, TAG_NAME, entry->name, strlen(entry->name));
    add_number(header, TAG_DTYPE, entry->form.dtype);
    add_field(header, TAG_SHAPE, entry->form.shape, entry->form.dims * sizeof(uint64_t));
    add_number(header, TAG_SHARED, entry->shared);
    add_number(header, TAG_VERSION, entry->version);
    if (entry->source) {
        add_field(header, TAG_SOURCE, entry->source, strlen(entry->source));
        add_number(header, TAG_SOURCE_SIZE, entry->stamp.size);
        add_number(header, TAG_SOURCE_MODIFIED, entry->stamp.modified_ns);
    }
    TRY(text_check(header, "an array's header", err));
    ((struct preamble *)header->data)->fields_size = (uint32_t)(header->size - sizeof current);

    unsigned char digest[DIGEST_BYTES];
    if (!SHA256((const unsigned char *)header->data, header->size, digest))
        return digest_failed(err);
    text_append(header, digest, sizeof digest);
    return text_check(header, "an array's header", err);
}

gpuq_status array_file_header_size(const struct entry *entry, uint64_t *size, gpuq_error *err)
{
    struct text header = {0};
    gpuq_status status = make_header(entry, &header, err);
    *size = header.size;
    text_free(&header);
    return status;
}

gpuq_status array_file_write_header(int fd, const struct entry *entry, gpuq_error *err)
{
    struct text header = {0};
    gpuq_status status = make_header(entry, &header, err);
    if (status == GPUQ_OK)
        status = file_write(fd, 0, header.data, header.size, err);
    text_free(&header);
    return status;
}

static gpuq_status take_string(const char *value, size_t size, char **string, gpuq_error *err)
{
    free(*string);
    *string = strndup(value, size);
    return *string ? GPUQ_OK : error_no_memory(err, "an array's header");
}

static gpuq_status take_field(struct field field, const char *value, struct array_header *header,
                              gpuq_error *err)
{
    uint64_t number = 0;
    memcpy(&number, value, smaller(field.size, sizeof number));
    switch (field.tag) {
    case TAG_OWNER:
        return take_string(value, field.size, &header->owner, err);
    case TAG_NAME:
        return take_string(value, field.size, &header->name, err);
    case TAG_SOURCE:
        return take_string(value, field.size, &header->source, err);
    case TAG_DTYPE:
        header->form.dtype = (gpuq_dtype)number;
        break;
    case TAG_SHAPE:
        header->form.dims = field.size / sizeof(uint64_t);
        memcpy(header->form.shape, value, smaller(field.size, sizeof header->form.shape));
        break;
    case TAG_SHARED:
        header->shared = number != 0;
        break;
    case TAG_VERSION:
        header->version = number;
        break;
    case TAG_SOURCE_SIZE:
        header->stamp.size = number;
        break;
    case TAG_SOURCE_MODIFIED:
        header->stamp.modified_ns = number;
        break;
    default:
        break;
    }
    return GPUQ_OK;
}

static gpuq_status parse_header(const char *bytes, struct array_header *header, gpuq_error *err)
{
    size_t end = header->size - DIGEST_BYTES;
    unsigned char digest[DIGEST_BYTES];
    if (!SHA256((const unsigned char *)bytes, end, digest))
        return digest_failed(err);
    if (memcmp(digest, bytes + end, sizeof digest) != 0)
        return error_set(err, GPUQ_ERR_INVALID, "its header does not match its checksum");

    struct field field;
    for (size_t at = sizeof current; at + sizeof field <= end; at += field.size) {
        memcpy(&field, bytes + at, sizeof field);
        at += sizeof field;
        if (field.size > end - at)
            return error_set(err, GPUQ_ERR_INVALID, "a field runs past the end of its header");
        TRY(take_field(field, bytes + at, header, err));
    }
    if (!header->owner || !header->name)
        return error_set(err, GPUQ_ERR_INVALID, "its header names no array");
    return GPUQ_OK;
}

static gpuq_status read_fields(int fd, struct preamble preamble, struct array_header *header,
                               gpuq_error *err)
{
    if (preamble.fields_size > MAX_FIELDS_BYTES)
        return error_set(err, GPUQ_ERR_INVALID, "its header's length is impossible");
    header->size = sizeof preamble + preamble.fields_size + DIGEST_BYTES;
    char *bytes = malloc(header->size);
    if (!bytes)
        return error_no_memory(err, "an array's header");
    gpuq_status status = file_read(fd, 0, bytes, header->size, err);
    if (status == GPUQ_OK)
        status = parse_header(bytes, header, err);
    free(bytes);
    return status;
}

static gpuq_status check_size(int fd, const struct array_header *header, gpuq_error *err)
{
    struct stat file;
    if (fstat(fd, &file) != 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot read");
    uint64_t size = header->size + (header->source ? 0 : array_bytes(&header->form) + DIGEST_BYTES);
    if ((uint64_t)file.st_size != size)
        return error_set(err, GPUQ_ERR_INVALID, "it has %jd bytes, and should have %" PRIu64,
                         (intmax_t)file.st_size, size);
    return GPUQ_OK;
}

gpuq_status array_file_read_header(int fd, struct array_header *header, gpuq_error *err)
{
    struct preamble preamble;
    TRY(file_read(fd, 0, &preamble, sizeof preamble, err));
    if (memcmp(preamble.magic, current.magic, sizeof current.magic) != 0)
        return error_set(err, GPUQ_ERR_INVALID, "it does not start as an array's file does");

    gpuq_status status = read_fields(fd, preamble, header, err);
    struct array told = header->form;
    header->form = (struct array){0};
    if (preamble.format > FORMAT)
        return error_set(err, GPUQ_ERR_UNSUPPORTED,
                         "a later gpuq stored it in format %" PRIu32 ", and this one reads %d",
                         preamble.format, FORMAT);
    TRY(status);
    /* The checksum is right, so what cannot be understood is new rather than damaged. */
    if (array_form(told.dtype, told.dims, told.shape, &header->form, NULL) != GPUQ_OK)
        return error_set(err, GPUQ_ERR_UNSUPPORTED,
                         "a later gpuq stored it, with a dtype or shape that this one lacks");
    return check_size(fd, header, err);
}

void array_header_free(struct array_header *header)
{
    free(header->owner);
    free(header->name);
    free(header->source);
    *header = (struct array_header){0};
}
