/* A file being written. It takes the place of the old one only when it is whole. */
#ifndef GPUQ_FILES_OUTPUT_H
#define GPUQ_FILES_OUTPUT_H

#include "proto/common/text.h"

struct output {
    const char *label;
    gpuq_format format; /* never GPUQ_FORMAT_BY_NAME */
    int fd;
    char *target, *draft; /* NULL for a pipe or device, which is written as it is */
    struct text pending;
};

/* Call output_close afterwards, also on failure. */
gpuq_status output_open(struct output *out, const char *path, gpuq_format format, gpuq_error *err);

/* Keeps the file if `status` is GPUQ_OK. Returns that, or its own failure. */
gpuq_status output_close(struct output *out, gpuq_status status, gpuq_error *err);

/* Writes what is pending, and then these bytes. */
gpuq_status output_write(struct output *out, const void *data, size_t size, gpuq_error *err);

/* Writes what is pending, if there is much. */
gpuq_status output_drain(struct output *out, gpuq_error *err);

static inline bool output_is_text(const struct output *out)
{
    return out->format == GPUQ_FORMAT_CSV || out->format == GPUQ_FORMAT_TSV;
}

/* These add a cell of text to what is pending, and the delimiter or line end after it. */
void output_heading(struct output *out, const char *name, bool ends_row);
void output_number(struct output *out, const char *number, bool ends_row);

#endif
