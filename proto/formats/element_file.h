/* Reads the elements of a .npy or raw file as gpuq keeps them: little-endian and in C order. The
 * client does this for `put`, and each worker for `load`. */
#ifndef GPUQ_PROTO_FORMATS_ELEMENT_FILE_H
#define GPUQ_PROTO_FORMATS_ELEMENT_FILE_H

#include "proto/formats/npy.h"

/* `dtype` is that of a raw file. A .npy file needs none, and must agree with one that is given. */
gpuq_status element_file_describe(int fd, uint64_t file_size, gpuq_dtype dtype,
                                  struct element_layout *layout, gpuq_error *err);

/* Reads the rest of a .npy header, whose first NPY_PREFIX_BYTES or fewer are in `prefix`, from
 * `offset` on. That may be FILE_HERE. */
gpuq_status element_file_read_header(int fd, uint64_t offset, const void *prefix,
                                     size_t prefix_size, gpuq_dtype dtype,
                                     struct element_layout *layout, gpuq_error *err);

/* Fails, saying what to do instead, if the bytes start an archive, a pickle or the like. */
gpuq_status element_file_refuse_foreign(const void *prefix, size_t size, gpuq_error *err);

/* Elements `first` to `first + count - 1`. Fortran order is faster in long runs of them. */
gpuq_status element_file_read(int fd, const struct element_layout *layout, uint64_t first,
                              size_t count, void *elements, gpuq_error *err);

#endif
