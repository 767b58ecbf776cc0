/* Doubles as decimals. */
#ifndef GPUQ_LIB_FORMAT_DOUBLE_H
#define GPUQ_LIB_FORMAT_DOUBLE_H

#include <stdint.h>

struct decimal {
    uint64_t digits;
    int exponent; /* of the last digit */
};

/* The fewest digits that read back as `magnitude`, which is finite and not negative. */
struct decimal decimal_of(double magnitude);

#endif
