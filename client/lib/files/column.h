/* Deciding what a column holds from all its cells, and converting them. */
#ifndef GPUQ_FILES_COLUMN_H
#define GPUQ_FILES_COLUMN_H

#include "client/lib/files/file.h"

/* The first cell of some kind, for a message. Line 0: there is none. */
struct example_cell {
    uint64_t line;
    const char *text;
};

/* The column's numbers if one decimal mark is meant. */
struct mark_reading {
    struct example_cell against; /* a number only with the other mark */
    bool has_real, has_negative;
    struct example_cell beyond_double, beyond_int64, beyond_64_bits; /* among the integers */
};

/* Start from {0}. */
struct column_summary {
    uint64_t numbers, truths, missing, texts;
    struct example_cell text, gap;
    struct example_cell
        two_faced; /* such as 1,234: a number with either mark, but not the same one */
    struct mark_reading with_point, with_comma;
    char decimal; /* once it is settled */
};

void column_observe(struct open_file *file, struct column_summary *column, const char *cell,
                    uint64_t line);

/* Gives each of the file's arrays its dtype, or its problem. */
void columns_settle(struct open_file *file, struct column_summary *columns,
                    const gpuq_file_options *options, char delimiter);

/* False if the cell is no value of that dtype. */
bool column_convert(const struct column_summary *column, const char *cell, gpuq_dtype dtype,
                    void *element);

/* "line 7, column 2 (price): 'cell' " and then `what`. It lasts as long as the file. */
const char *column_describe_cell(struct open_file *file, size_t index, uint64_t line,
                                 const char *cell, const char *what);

#endif
