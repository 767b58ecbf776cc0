/* A growing run of bytes, kept NUL-terminated. Start from {0}. A failed allocation sticks, so a
 * series of appends needs one check at its end. */
#ifndef GPUQ_PROTO_COMMON_TEXT_H
#define GPUQ_PROTO_COMMON_TEXT_H

#include "proto/common/error.h"

#include <stdbool.h>

struct text {
    char *data; /* NULL until the first append */
    size_t size;
    size_t capacity;
    bool failed;
};

void text_append(struct text *text, const void *bytes, size_t size);
void text_add(struct text *text, const char *string);
PRINTF_LIKE(2, 3) void text_printf(struct text *text, const char *format, ...);

/* Makes room for `size` more bytes and returns their place, or NULL. The size stays as it is. */
char *text_reserve(struct text *text, size_t size);

gpuq_status text_check(const struct text *text, const char *what, gpuq_error *err);
void text_free(struct text *text);

#endif
