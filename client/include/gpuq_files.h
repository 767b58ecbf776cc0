/* libgpuq: arrays in .npy, raw and CSV files. Include gpuq.h, whose conventions hold here. */
#ifndef GPUQ_FILES_H
#define GPUQ_FILES_H

#include "gpuq.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Elements ---- */

/* NumPy's names, such as "float32"; else "unknown". */
GPUQ_API const char *gpuq_dtype_name(gpuq_dtype dtype);

/* Takes "float64", "double", "f64" or "f8", and the like for the other types. */
GPUQ_API gpuq_status gpuq_dtype_parse(const char *name, gpuq_dtype *out, gpuq_error *err);

/* 0 if there is no such type. */
GPUQ_API size_t gpuq_dtype_bytes(gpuq_dtype dtype);

/* An integer beyond 2^53 is rounded. */
GPUQ_API double gpuq_element_value(gpuq_dtype dtype, const void *element);

/* An integer exactly, a bool as 0 or 1, a float as gpuq_format_double() does. Returns `text`. */
GPUQ_API char *gpuq_format_element(gpuq_dtype dtype, const void *element,
                                   char text[GPUQ_NUMBER_CHARS]);

/* ---- Reading ---- */

typedef enum gpuq_header {
    GPUQ_HEADER_AUTO = 0,
    GPUQ_HEADER_YES = 1,
    GPUQ_HEADER_NO = 2
} gpuq_header;

#define GPUQ_NO_COMMENTS UINT32_MAX

/* A file that starts as .npy does is one. Any other is raw binary if it has a dtype, unless its
 * name ends in .csv, .tsv or .txt or a table's option is set. The rest are tables of text. */
typedef struct gpuq_file_options {
    size_t size;
    const char *path; /* "-": standard input */
    gpuq_dtype dtype; /* of a raw file, or for every numeric column of a table */

    /* For tables. Those left zero are found from the file, which is refused if it leaves doubt. */
    gpuq_header header;
    uint32_t delimiter; /* an ASCII character; ' ' means any run of spaces and tabs */
    uint32_t decimal;   /* '.' or ',' */
    uint32_t comment;   /* what starts a comment line; 0: '#' */
    uint32_t reserved;
    uint64_t skip_lines; /* at the top */
    uint64_t max_rows;   /* of data; 0: all */
} gpuq_file_options;

#define GPUQ_FILE_OPTIONS(...) GPUQ_SIZED(gpuq_file_options, __VA_ARGS__)

/* An open file. A table has an array for each column, named by its header, or c1, c2... Any other
 * file has one, named after the file. An array with a `problem` cannot be read: if it is a column
 * of text, its dtype is 0. */
typedef struct gpuq_file {
    const gpuq_array *const *arrays;
    size_t count;
    const char *const *notes; /* what a user should hear, such as that empty cells became NaN */
    size_t note_count;
    bool is_table;
} gpuq_file;

/* Reads a whole table, and only the header of other files. Memory stays bounded: a table's numbers,
 * and what cannot be read from a pipe as it comes, go to a temporary file in $TMPDIR. Release *out
 * with gpuq_free(), and use it from one thread at a time. */
GPUQ_API gpuq_status gpuq_file_open(const gpuq_file_options *options, gpuq_file **out,
                                    gpuq_error *err);

/* Finds an array by its name, or by its cell in a row or comment that might be the header too.
 * GPUQ_ERR_NOT_FOUND lists the names. */
GPUQ_API gpuq_status gpuq_file_find(const gpuq_file *file, const char *name, size_t *index,
                                    gpuq_error *err);

/* Stores `count` elements from `first` on, in C order and the array's dtype. A .npy file from a
 * pipe can be read only once, from start to end. */
GPUQ_API gpuq_status gpuq_file_read(gpuq_file *file, size_t index, uint64_t first, size_t count,
                                    void *elements, gpuq_error *err);

/* gpuq_put(), with the dtype, shape and elements of one of the file's arrays, and with its name if
 * `options` have none. */
GPUQ_API gpuq_status gpuq_put_file(gpuq_client *client, const gpuq_put_options *options,
                                   gpuq_file *file, size_t index, gpuq_array **out,
                                   gpuq_error *err);

/* ---- Writing ----
 * A file is replaced at once and only on success. The path "-" is standard output. */

typedef enum gpuq_format {
    GPUQ_FORMAT_BY_NAME = 0, /* .npy; .csv; .tsv; .raw or .bin */
    GPUQ_FORMAT_NPY = 1,
    GPUQ_FORMAT_CSV = 2,
    GPUQ_FORMAT_TSV = 3,
    GPUQ_FORMAT_RAW = 4
} gpuq_format;

/* Fails now if writing would, for its name or its directory. Changes nothing. */
GPUQ_API gpuq_status gpuq_check_output(const char *path, gpuq_format format, gpuq_error *err);

/* gpuq_get(), into a file. As text, an array of several dimensions has a column for each index of
 * its last. */
GPUQ_API gpuq_status gpuq_get_file(gpuq_client *client, const gpuq_get_options *options,
                                   const char *path, gpuq_format format, gpuq_array **out,
                                   gpuq_error *err);

/* Frozen. It has a value for each row in one of its three lists; the others are NULL. */
typedef struct gpuq_column {
    const char *name;
    const double *reals;
    const int64_t *integers;
    const char *const *digits; /* integers of any size, which only text can hold */
} gpuq_column;

typedef struct gpuq_table_options {
    size_t size;
    const char *path;
    gpuq_format format;
    uint32_t dims; /* of `shape`, whose product is the number of rows */
    const uint64_t *shape;
    const gpuq_column *columns;
    size_t column_count;
    const double *const *imags; /* for each column, its imaginary parts or NULL; may be NULL */
} gpuq_table_options;

#define GPUQ_TABLE_OPTIONS(...) GPUQ_SIZED(gpuq_table_options, __VA_ARGS__)

/* Text has a header row; a name that a spreadsheet would run gets an apostrophe before it. A .npy
 * file has the shape, and one more axis if there are several columns. It is int64 if they all are
 * integers; else it is float64, and an integer that this would round is refused. With any
 * imaginary parts it is complex128, and text has them in a further column, NAME_imag. */
GPUQ_API gpuq_status gpuq_write_table(const gpuq_table_options *options, gpuq_error *err);

#ifdef __cplusplus
}
#endif

#endif
