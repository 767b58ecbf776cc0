/* The file of one stored array. docs/arrays.md describes the format. It says nothing of shards, so
 * any number of workers can read it back. Reading and writing block.
 *
 * A damaged file is GPUQ_ERR_INVALID, and one of a later format GPUQ_ERR_UNSUPPORTED. */
#ifndef GPUQ_STORE_ARRAY_FILE_H
#define GPUQ_STORE_ARRAY_FILE_H

#include "daemon/store/catalogue.h"

enum {
    DIGEST_BYTES = 32 /* of SHA-256 */
};

gpuq_status digest_failed(gpuq_error *err);

/* The header is written last, when the entry has its version; the elements leave room for it. */
gpuq_status array_file_header_size(const struct entry *entry, uint64_t *size, gpuq_error *err);
gpuq_status array_file_write_header(int fd, const struct entry *entry, gpuq_error *err);

struct array_header {
    char *owner, *name, *source; /* each may be NULL */
    struct array form;
    bool shared;
    uint64_t version;
    struct file_stamp stamp;
    uint64_t size;
};

/* Start from {0}, and free it whatever the outcome. After a failure, the owner and name can be
 * trusted if they are there. */
gpuq_status array_file_read_header(int fd, struct array_header *header, gpuq_error *err);
void array_header_free(struct array_header *header);

#endif
