/* The file of one stored array. docs/arrays.md describes the format. It says nothing of shards, so
 * any number of workers can read it back. Functions that take no job block.
 *
 * A damaged file is GPUQ_ERR_INVALID, and one of a later format GPUQ_ERR_UNSUPPORTED. */
#ifndef GPUQ_STORE_ARRAY_FILE_H
#define GPUQ_STORE_ARRAY_FILE_H

#include "daemon/store/catalogue.h"

/* The header is written last, when the entry has its version; the elements leave room for it. */
gpuq_status array_file_write_elements(struct job *job, int fd, const struct entry *entry,
                                      gpuq_error *err);
gpuq_status array_file_write_header(int fd, const struct entry *entry, gpuq_error *err);

struct array_header {
    char *owner, *name, *source; /* each may be NULL */
    struct array form;
    bool shared;
    uint64_t version;
    struct source_stamp stamp;
    uint64_t size;
};

/* Start from {0}, and free it whatever the outcome. After a failure, the owner and name can be
 * trusted if they are there. */
gpuq_status array_file_read_header(int fd, struct array_header *header, gpuq_error *err);
void array_header_free(struct array_header *header);

gpuq_status array_file_read_elements(struct job *job, int fd, const struct array_header *header,
                                     const struct array *array, gpuq_error *err);

#endif
