/* libcsv splits the rows that have quotes. It gets one line at a time, so that lines can be counted
 * and comments kept from it. */
#include "client/lib/files/rows.h"

#include "proto/common/file_io.h"
#include "proto/common/text.h"

#include <csv.h>
#include <inttypes.h>
#include <string.h>

enum {
    BUFFER_BYTES = 1 << 16,
    MAX_ROW_MIB = 8,
    MAX_ROW_BYTES = MAX_ROW_MIB << 20
};

struct rows {
    int fd;
    struct dialect dialect;
    uint64_t first_line;

    uint64_t offset; /* in the file, of the buffer's end */
    size_t at, size;
    char buffer[BUFFER_BYTES + 1];
    bool after_cr;
    struct text line;
    uint64_t line_number;

    struct csv_parser parser;
    struct text cell_text; /* each with its NUL */
    struct text cell_pointers;
    size_t count, width;
    bool has_quoted_cell, row_has_ended, in_comment;
    uint64_t empty_rows;
};

gpuq_status rows_create(int fd, struct rows **out, gpuq_error *err)
{
    struct rows *rows = calloc(1, sizeof *rows);
    if (!rows || csv_init(&rows->parser, CSV_EMPTY_IS_NULL) != 0) {
        free(rows);
        return error_no_memory(err, "reading a table");
    }
    csv_set_blk_size(&rows->parser, BUFFER_BYTES);
    rows->fd = fd;
    *out = rows;
    return GPUQ_OK;
}

void rows_destroy(struct rows *rows)
{
    if (!rows)
        return;
    csv_free(&rows->parser);
    text_free(&rows->line);
    text_free(&rows->cell_text);
    text_free(&rows->cell_pointers);
    free(rows);
}

void rows_start(struct rows *rows, struct dialect dialect, uint64_t first_line)
{
    (void)csv_fini(&rows->parser, NULL, NULL, NULL); /* fails only in strict mode */
    csv_set_delim(&rows->parser, (unsigned char)dialect.delimiter);
    rows->dialect = dialect;
    rows->first_line = first_line;
    rows->offset = rows->line_number = rows->empty_rows = 0;
    rows->at = rows->size = 0;
    rows->after_cr = false;
}

uint64_t rows_bytes(const struct rows *rows)
{
    return rows->offset;
}

uint64_t rows_of_empty_cells(const struct rows *rows)
{
    return rows->empty_rows;
}

/* ---- Lines ---- */

static gpuq_status refill(struct rows *rows, gpuq_error *err)
{
    TRY(file_read_some(rows->fd, rows->offset, rows->buffer, BUFFER_BYTES, &rows->size, err));
    rows->buffer[rows->size] = '\0';
    rows->at = rows->offset == 0 && strncmp(rows->buffer, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    rows->offset += rows->size;
    return GPUQ_OK;
}

/* Leaves it in rows->line, without its end. */
static gpuq_status read_line(struct rows *rows, bool *found, gpuq_error *err)
{
    rows->line.size = 0;
    for (*found = false; !*found;) {
        if (rows->at == rows->size)
            TRY(refill(rows, err));
        if (rows->size == 0) {
            *found = rows->line.size > 0;
            break;
        }
        rows->at += rows->after_cr && rows->buffer[rows->at] == '\n';
        const char *start = rows->buffer + rows->at;
        size_t length = strcspn(start, "\r\n");
        text_append(&rows->line, start, length);
        rows->at += length;
        rows->after_cr = start[length] == '\r';
        *found = rows->at < rows->size;
        rows->at += *found;
        if (*found && start[length] == '\0')
            return error_set(err, GPUQ_ERR_UNSUPPORTED,
                             "it is neither .npy nor text (line %" PRIu64 " has a NUL byte): if it "
                             "is raw binary, give its dtype (--dtype)",
                             rows->line_number + 1);
        if (rows->line.size > MAX_ROW_BYTES)
            return error_set(err, GPUQ_ERR_LIMIT, "line %" PRIu64 " is longer than %d MiB",
                             rows->line_number + 1, MAX_ROW_MIB);
    }
    rows->line_number += *found;
    return text_check(&rows->line, "a line", err);
}

/* A mark does not start a comment where it is a heading of its own, or a spreadsheet's error. */
static const char *comment_of(const char *line, struct dialect dialect)
{
    static const char *const errors[] = {"#N/A",  "#NA",   "#DIV/0!", "#VALUE!",
                                         "#NUM!", "#REF!", "#NAME?",  "#NULL!"};
    line += strspn(line, dialect.delimiter == '\t' ? " " : " \t");
    if (!dialect.comment || *line != dialect.comment)
        return NULL;
    if (line[1] == dialect.delimiter && dialect.delimiter != ' ' && dialect.delimiter != '\t')
        return NULL;
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        size_t length = strlen(errors[i]);
        if (strncmp(line, errors[i], length) == 0 && strchr(" \t,;|", line[length]))
            return NULL;
    }
    return line + 1;
}

/* ---- Cells ---- */

static void on_cell(void *cell, size_t size, void *context)
{
    struct rows *rows = context;
    if (rows->dialect.delimiter == ' ') {
        rows->in_comment |=
            rows->count > 0 && cell && size == 1 && *(char *)cell == rows->dialect.comment;
        if (!cell || rows->in_comment)
            return;
    }
    text_append(&rows->cell_text, cell ? cell : "", size);
    text_append(&rows->cell_text, "", 1);
    rows->count++;
    rows->width = size > 0 ? rows->count : rows->width;
    rows->has_quoted_cell |= cell && size == 0;
}

static void on_row_end(int terminator, void *context)
{
    (void)terminator;
    ((struct rows *)context)->row_has_ended = true;
}

/* As libcsv would, which takes several times as long. */
static void split_unquoted(struct rows *rows)
{
    for (char *start = rows->line.data; !rows->row_has_ended;) {
        char *end = strchrnul(start, rows->dialect.delimiter), *next = end + 1;
        rows->row_has_ended = *end == '\0';
        while (start < end && (*start == ' ' || *start == '\t'))
            start++;
        while (start < end && (end[-1] == ' ' || end[-1] == '\t'))
            end--;
        on_cell(start < end ? start : NULL, (size_t)(end - start), rows);
        start = next;
    }
}

static gpuq_status split_line(struct rows *rows, bool starts_row, gpuq_error *err)
{
    struct text *line = &rows->line;
    if (rows->dialect.delimiter == ' ')
        for (char *tab = line->data; (tab = strchr(tab, '\t'));)
            *tab = ' ';
    if (starts_row && !strchr(line->data, '"')) {
        split_unquoted(rows);
        return GPUQ_OK;
    }
    text_append(line, "\n", 1);
    if (line->failed ||
        csv_parse(&rows->parser, line->data, line->size, on_cell, on_row_end, rows) != line->size)
        return error_no_memory(err, "a row");
    return GPUQ_OK;
}

/* From the line just read on. */
static gpuq_status split_row(struct rows *rows, gpuq_error *err)
{
    uint64_t line = rows->line_number;
    rows->cell_text.size = rows->count = rows->width = 0;
    rows->has_quoted_cell = rows->row_has_ended = rows->in_comment = false;
    for (size_t size = 0;;) {
        TRY(split_line(rows, size == 0, err));
        if (rows->row_has_ended)
            return text_check(&rows->cell_text, "a row", err);
        size += rows->line.size;
        bool found;
        TRY(read_line(rows, &found, err));
        if (!found || size > MAX_ROW_BYTES)
            return error_set(err, GPUQ_ERR_INVALID,
                             "line %" PRIu64 ", column %zu: the quote is never closed", line,
                             rows->count + 1);
    }
}

static gpuq_status point_to_cells(struct rows *rows, struct row *row, gpuq_error *err)
{
    const char **cells = (void *)text_reserve(&rows->cell_pointers, rows->count * sizeof *cells);
    if (!cells)
        return error_no_memory(err, "a row");
    const char *cell = rows->cell_text.data;
    for (size_t i = 0; i < rows->count; i++, cell += strlen(cell) + 1)
        cells[i] = cell;
    row->cells = cells;
    row->count = rows->count;
    row->width = rows->width;
    return GPUQ_OK;
}

gpuq_status rows_next(struct rows *rows, struct row *row, gpuq_error *err)
{
    *row = (struct row){0};
    for (;; row->after_blank = true) {
        bool found;
        TRY(read_line(rows, &found, err));
        row->line = found ? rows->line_number : 0;
        if (!found)
            return GPUQ_OK;
        const char *line = rows->line.data;
        if (row->line < rows->first_line || !line[strspn(line, " \t\x1a")])
            continue;
        if ((row->comment = comment_of(line, rows->dialect)))
            return GPUQ_OK;
        TRY(split_row(rows, err));
        /* A lone "" is how a table of one column says that a value is missing. */
        if (rows->width > 0 || (rows->count == 1 && rows->has_quoted_cell))
            return point_to_cells(rows, row, err);
        rows->empty_rows++;
    }
}
