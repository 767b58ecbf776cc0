/* The header of NumPy's .npy format, versions 1 to 3: a magic string, a version, a length, and a
 * Python dictionary with the keys descr, fortran_order and shape. */
#ifndef GPUQ_PROTO_FORMATS_NPY_H
#define GPUQ_PROTO_FORMATS_NPY_H

#include "proto/common/text.h"
#include "proto/formats/dtype.h"

/* How an array lies in a file. Plain data, so that it can travel between ranks. */
struct element_layout {
    gpuq_dtype dtype;
    unsigned dims;
    uint64_t shape[GPUQ_MAX_ARRAY_DIMS];
    uint64_t count;
    uint64_t offset; /* of the first element */
    bool big_endian;
    bool fortran_order; /* set only where that differs from C order */
};

enum {
    NPY_PREFIX_BYTES = 12 /* enough for npy_has_magic and npy_header_size */
};

bool npy_has_magic(const void *bytes, size_t size);

/* From the start of the file to the first element: at least NPY_PREFIX_BYTES, at most 1 MiB. */
gpuq_status npy_header_size(const void *bytes, size_t size, size_t *header_size, gpuq_error *err);

/* `bytes` start the file, and hold at least the whole header. */
gpuq_status npy_parse(const void *bytes, size_t size, struct element_layout *layout,
                      gpuq_error *err);

/* For little-endian elements in C order. */
void npy_append_header(struct text *out, gpuq_dtype dtype, size_t dims, const uint64_t *shape);

/* The same for complex128, which is written but is no type of an array. */
void npy_append_complex_header(struct text *out, size_t dims, const uint64_t *shape);

#endif
