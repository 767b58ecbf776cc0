/* The *.cu and *.cuh files, as embed.cmake builds them into the daemon. */
#ifndef GPUQ_JIT_EMBEDDED_H
#define GPUQ_JIT_EMBEDDED_H

#include <stddef.h>

struct embedded_file {
    const char *name;
    const char *text;
};

extern const struct embedded_file embedded_files[];
extern const size_t embedded_file_count;

#endif
