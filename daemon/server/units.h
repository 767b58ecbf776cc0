/* Strict readers of numbers with units. A failure's message says what was expected. */
#ifndef GPUQ_SERVER_UNITS_H
#define GPUQ_SERVER_UNITS_H

#include "proto/common/error.h"

enum quantity {
    QUANTITY_COUNT, /* 1000 or 1e3 */
    QUANTITY_BYTES, /* 8GiB or 1.5 GB */
    QUANTITY_NS     /* 20ms or 2m */
};

gpuq_status units_parse(enum quantity quantity, const char *text, uint64_t *value, gpuq_error *err);

struct units_text {
    char text[32];
};

/* In the largest unit that divides the value. */
struct units_text units_format(enum quantity quantity, uint64_t value);

#endif
