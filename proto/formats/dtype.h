/* The types of array elements, and the sizes of arrays. */
#ifndef GPUQ_PROTO_FORMATS_DTYPE_H
#define GPUQ_PROTO_FORMATS_DTYPE_H

#include "proto/common/error.h"

#include <stdbool.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "elements travel as they lie in memory");

/* NumPy's letters. */
enum dtype_kind {
    DTYPE_BOOL = 'b',
    DTYPE_SIGNED = 'i',
    DTYPE_UNSIGNED = 'u',
    DTYPE_FLOAT = 'f'
};

/* Whether it is one of the twelve; GPUQ_DTYPE_DEFAULT is not. */
bool dtype_is_known(gpuq_dtype dtype);

/* For any other, these give 0, "unknown" and DTYPE_FLOAT. */
size_t dtype_size(gpuq_dtype dtype);
const char *dtype_name(gpuq_dtype dtype); /* as in NumPy: "float64" */
enum dtype_kind dtype_kind(gpuq_dtype dtype);

/* GPUQ_DTYPE_DEFAULT if there is none. */
gpuq_dtype dtype_of_kind(int kind, size_t size);

/* Takes "float64", "double", "f64" or "f8". A failure lists the types. */
gpuq_status dtype_parse(const char *text, gpuq_dtype *dtype, gpuq_error *err);

/* The value of one element, which need not be aligned. Beyond 2^53 an integer is rounded. */
double dtype_to_double(gpuq_dtype dtype, const void *element);

void dtype_swap_bytes(gpuq_dtype dtype, void *elements, size_t count);

/* Refuses an unknown type, too many dimensions, and more than 2^62 bytes. */
gpuq_status dtype_count_elements(gpuq_dtype dtype, size_t dims, const uint64_t *shape,
                                 uint64_t *count, gpuq_error *err);

/* Such as "1.5 GiB", for messages: size_text(bytes).text */
struct size_text {
    char text[24];
};

struct size_text size_text(uint64_t bytes);

#endif
