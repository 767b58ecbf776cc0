/* The rows of a text file, one at a time. Lines end in LF, CRLF or CR; a quoted cell may span them.
 */
#ifndef GPUQ_FILES_ROWS_H
#define GPUQ_FILES_ROWS_H

#include "proto/common/error.h"

struct dialect {
    char delimiter; /* ' ': any run of spaces and tabs */
    char comment;   /* '\0': there are none */
};

/* Valid until the next row is read. */
struct row {
    uint64_t line;       /* from 1; 0 at the end of the file */
    const char *comment; /* the text after the mark, if the line is a comment; it has no cells */
    const char *const *cells;
    size_t count;
    size_t width;     /* without the empty cells at its end */
    bool after_blank; /* blank rows are skipped, as are those of delimiters alone */
};

struct rows;

gpuq_status rows_create(int fd, struct rows **out, gpuq_error *err);
void rows_destroy(struct rows *rows);

/* Goes back, to read from that line on. Call it before the first row too. */
void rows_start(struct rows *rows, struct dialect dialect, uint64_t first_line);
gpuq_status rows_next(struct rows *rows, struct row *row, gpuq_error *err);

/* Since rows_start: the bytes read, and the skipped rows that had delimiters. */
uint64_t rows_bytes(const struct rows *rows);
uint64_t rows_of_empty_cells(const struct rows *rows);

static inline bool row_fits(const struct row *row, size_t columns)
{
    return row->width <= columns && columns <= row->count;
}

#endif
