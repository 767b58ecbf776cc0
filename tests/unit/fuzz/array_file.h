/* Reads an input as the library reads a user's file. */
#ifndef GPUQ_TESTS_FUZZ_ARRAY_FILE_H
#define GPUQ_TESTS_FUZZ_ARRAY_FILE_H

#include "tests/unit/fuzz/fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

/* An array that opened without a problem is all there. */
static inline void read_array(gpuq_file *file, size_t index)
{
    const gpuq_array *array = file->arrays[index];
    if (*array->problem)
        return;
    uint64_t product = 1;
    for (size_t axis = 0; axis < array->dims; axis++)
        product *= array->shape[axis];
    REQUIRE(product == array->elements && gpuq_dtype_bytes(array->dtype));
    if (array->elements == 0)
        return;
    void *elements = calloc(array->elements, gpuq_dtype_bytes(array->dtype));
    REQUIRE(elements);
    for (size_t first = 0; first < 2; first++)
        REQUIRE(gpuq_file_read(file, index, first, array->elements - first, elements, NULL) ==
                GPUQ_OK);
    free(elements);
}

static inline void read_as_file(const uint8_t *data, size_t size, gpuq_file_options options)
{
    int fd = memfd_create("input", 0);
    REQUIRE(fd >= 0 && write(fd, data, size) == (ssize_t)size);
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    options.path = path;
    gpuq_file *file;
    gpuq_error err;
    if (accepted(gpuq_file_open(&options, &file, &err), &err)) {
        for (size_t i = 0; i < file->count; i++)
            read_array(file, i);
        gpuq_free(file);
    }
    close(fd);
}

#endif
