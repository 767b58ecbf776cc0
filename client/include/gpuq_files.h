/* libgpuq: arrays in .npy, raw and CSV files. Include gpuq.h, whose conventions hold here. */
#ifndef GPUQ_FILES_H
#define GPUQ_FILES_H

#include "gpuq.h"

#ifdef __cplusplus
extern "C" {
#endif

/* NumPy's names, such as "float32"; else "unknown". */
GPUQ_API const char *gpuq_dtype_name(gpuq_dtype dtype);

/* 0 if there is no such type. */
GPUQ_API size_t gpuq_dtype_bytes(gpuq_dtype dtype);

typedef struct gpuq_put_file_options {
    size_t size;
    const char *path; /* "-": standard input */
    const char *name; /* NULL: named after the file, or after each numeric column of a table */
    gpuq_lifetime lifetime;
    uint32_t shared;
    const char *column; /* of a table */
    gpuq_dtype dtype;   /* of a raw file */
    uint32_t reserved;
    uint64_t timeout_ms;
    gpuq_progress_fn *on_progress;
    void *context;
} gpuq_put_file_options;

#define GPUQ_PUT_FILE_OPTIONS(...) GPUQ_SIZED(gpuq_put_file_options, __VA_ARGS__)

/* Lists the arrays that it made. */
GPUQ_API gpuq_status gpuq_put_file(gpuq_client *client, const gpuq_put_file_options *options,
                                   gpuq_array_list **out, gpuq_error *err);

typedef struct gpuq_get_file_options {
    size_t size;
    const char *name;
    const char *path; /* ending in .npy or .csv */
    uint64_t timeout_ms;
    gpuq_progress_fn *on_progress;
    void *context;
} gpuq_get_file_options;

#define GPUQ_GET_FILE_OPTIONS(...) GPUQ_SIZED(gpuq_get_file_options, __VA_ARGS__)

GPUQ_API gpuq_status gpuq_get_file(gpuq_client *client, const gpuq_get_file_options *options,
                                   gpuq_array **out, gpuq_error *err);

#ifdef __cplusplus
}
#endif

#endif
