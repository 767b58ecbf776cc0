/* Two passes keep memory bounded: the first counts the rows and finds each column's type, and the
 * second converts the cells into a spool, column after column. */
#include "client/lib/files/table.h"

#include "client/lib/files/column.h"
#include "client/lib/files/headings.h"
#include "client/lib/files/number.h"
#include "client/lib/files/spool.h"
#include "proto/common/file_io.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    BATCH_BYTES = 1 << 24
};

struct table_reader {
    struct open_file *file;
    const gpuq_file_options *options;
    struct rows *rows;
    struct table_plan plan;
    struct column_summary *columns;
    uint64_t row_count;

    /* What can be judged only at the end. */
    uint64_t marked_row_line; /* a comment that has the cells of a row */
    uint64_t total_line;      /* the last row, if it is labelled as a total */
    uint64_t footer_line;     /* the first of the lone texts after the last row */

    int spool;
    char *batch; /* batch_rows elements of each column, 8 bytes to an element */
    size_t batch_rows;
};

static gpuq_status start_data(struct table_reader *t, gpuq_error *err)
{
    rows_start(t->rows, t->plan.dialect, t->plan.first_line);
    for (unsigned passed = 0; passed < t->plan.heading_rows;) {
        struct row row;
        TRY(rows_next(t->rows, &row, err));
        passed += !row.comment;
    }
    return GPUQ_OK;
}

/* ---- The first pass ---- */

static gpuq_status misfit(const struct table_reader *t, uint64_t line, size_t cells,
                          gpuq_error *err)
{
    size_t columns = t->plan.columns;
    const char *hint = t->plan.dialect.delimiter == ',' && cells > columns
                           ? " If commas are decimal marks, give --decimal ,"
                           : "";
    if (!hint[0] && t->row_count > 0)
        hint = file_text(t->file, " To stop above it, give --rows %" PRIu64, t->row_count);
    return error_set(err, GPUQ_ERR_INVALID,
                     "line %" PRIu64 ", column %zu: the row has %zu cell%s, and the table has %zu "
                     "column%s.%s",
                     line, smaller(cells, columns) + 1, cells, cells == 1 ? "" : "s", columns,
                     columns == 1 ? "" : "s", hint);
}

/* As in "#1042,3.5", where the first column may hold labels. */
static bool could_be_row(const char *comment, const struct table_plan *plan)
{
    size_t cells = 1;
    for (const char *at = comment; (at = strchr(at, plan->dialect.delimiter)); at++)
        cells++;
    return cells == plan->columns && cells > 1 && comment[0] != ' ' &&
           strpbrk(comment, "0123456789");
}

static bool is_total(const struct row *row)
{
    static const char *const labels[] = {"total", "totals", "grand total", "sum",
                                         "summe", "gesamt", "average",     "mean"};
    size_t first = 0;
    while (first + 1 < row->count && !row->cells[first][0])
        first++;
    const char *cell = row->cells[first];
    size_t length = (unsigned char)cell[0] >= 'A' ? strcspn(cell, ":") : 0;
    for (size_t i = 0; length > 0 && i < COUNT_OF(labels); i++)
        if (length == strlen(labels[i]) && strncasecmp(cell, labels[i], length) == 0)
            return true;
    return false;
}

/* Such as "Source: ...", set off by a blank row. */
static bool is_footer(const struct table_reader *t, const struct row *row)
{
    return (row->after_blank || t->footer_line) && t->row_count > 0 && t->plan.columns > 1 &&
           row->count == 1 && cell_kind(row->cells[0]) == CELL_TEXT;
}

static gpuq_status survey_row(struct table_reader *t, const struct row *row, gpuq_error *err)
{
    if (row->comment) {
        if (!t->marked_row_line && could_be_row(row->comment, &t->plan))
            t->marked_row_line = row->line;
        return GPUQ_OK;
    }
    if (is_footer(t, row)) {
        t->footer_line = t->footer_line ? t->footer_line : row->line;
        return GPUQ_OK;
    }
    if (t->footer_line)
        return misfit(t, t->footer_line, 1, err);
    if (!row_fits(row, t->plan.columns))
        return misfit(t, row->line, row->count < t->plan.columns ? row->count : row->width, err);
    for (size_t i = 0; i < t->plan.columns; i++)
        column_observe(t->file, &t->columns[i], row->cells[i], row->line);
    t->total_line = t->row_count > 0 && is_total(row) ? row->line : 0;
    t->row_count++;
    return GPUQ_OK;
}

static gpuq_status survey(struct table_reader *t, gpuq_error *err)
{
    const gpuq_file_options *options = t->options;
    TRY(start_data(t, err));
    while (!options->max_rows || t->row_count < options->max_rows) {
        struct row row;
        TRY(rows_next(t->rows, &row, err));
        if (!row.line)
            break;
        TRY(survey_row(t, &row, err));
    }
    if (t->marked_row_line && t->columns[0].texts >= t->columns[0].numbers && !options->comment)
        return error_set(err, GPUQ_ERR_INVALID,
                         "line %" PRIu64 ", column 1: the # may start a comment (--comment '#') or "
                         "a row of data (--comment none)",
                         t->marked_row_line);
    if (t->total_line && !options->max_rows)
        return error_set(err, GPUQ_ERR_INVALID,
                         "line %" PRIu64 ", column 1: the last row looks like a total or mean "
                         "of the others: leave it out with --rows %" PRIu64
                         ", or keep it with --rows "
                         "%" PRIu64,
                         t->total_line, t->row_count - 1, t->row_count);
    return GPUQ_OK;
}

static void note_what_was_skipped(struct table_reader *t)
{
    struct open_file *file = t->file;
    uint64_t title = t->plan.title_line, last = t->plan.first_line - 1;
    if (title == last && title)
        file_note(file, file_text(file, "skipped line %" PRIu64 " as a title", title));
    else if (title)
        file_note(file, file_text(file, "skipped lines %" PRIu64 " to %" PRIu64 " as a title",
                                  title, last));
    if (t->plan.heading_rows > 1)
        file_note(file, file_text(file, "skipped line %" PRIu64 " as units or a second header",
                                  t->plan.alias_line));
    if (t->footer_line)
        file_note(file, file_text(file, "skipped the text from line %" PRIu64 " on as a footer",
                                  t->footer_line));
    uint64_t empty = rows_of_empty_cells(t->rows);
    if (empty)
        file_note(file, file_text(file, "skipped %" PRIu64 " row%s with every cell empty", empty,
                                  empty > 1 ? "s" : ""));
}

/* ---- The second pass ---- */

static bool is_readable(const struct file_array *array)
{
    return !array->shown.problem[0];
}

static char *batch_of(const struct table_reader *t, size_t column)
{
    return t->batch + column * t->batch_rows * sizeof(uint64_t);
}

static gpuq_status convert_row(struct table_reader *t, size_t place, gpuq_error *err)
{
    struct row row;
    do
        TRY(rows_next(t->rows, &row, err));
    while (row.comment);
    if (!row_fits(&row, t->plan.columns))
        return error_set(err, GPUQ_ERR_IO, "it changed while it was being read");
    for (size_t i = 0; i < t->plan.columns; i++) {
        struct file_array *array = &t->file->arrays[i];
        gpuq_dtype dtype = array->layout.dtype;
        if (is_readable(array) && !column_convert(&t->columns[i], row.cells[i], dtype,
                                                  batch_of(t, i) + place * dtype_size(dtype)))
            array->shown.problem =
                column_describe_cell(t->file, i, row.line, row.cells[i],
                                     file_text(t->file, "is not a value of %s", dtype_name(dtype)));
    }
    return GPUQ_OK;
}

static gpuq_status convert_batch(struct table_reader *t, uint64_t first, size_t count,
                                 gpuq_error *err)
{
    for (size_t place = 0; place < count; place++)
        TRY(convert_row(t, place, err));
    for (size_t i = 0; i < t->plan.columns; i++) {
        const struct file_array *array = &t->file->arrays[i];
        size_t size = dtype_size(array->layout.dtype);
        if (is_readable(array))
            TRY(spool_write(t->spool, array->layout.offset + first * size, batch_of(t, i),
                            count * size, err));
    }
    return GPUQ_OK;
}

static gpuq_status convert(struct table_reader *t, gpuq_error *err)
{
    uint64_t offset = 0;
    for (size_t i = 0; i < t->plan.columns; i++) {
        struct element_layout *layout = &t->file->arrays[i].layout;
        layout->dims = 1;
        layout->count = layout->shape[0] = t->row_count;
        layout->offset = offset;
        offset += t->row_count * dtype_size(layout->dtype);
    }
    size_t row_bytes = t->plan.columns * sizeof(uint64_t);
    t->batch_rows = smaller(BATCH_BYTES / row_bytes, t->row_count + 1);
    t->batch = malloc(t->batch_rows * row_bytes);
    if (!t->batch)
        return error_no_memory(err, "reading a table");
    TRY(spool_create(&t->spool, err));
    TRY(start_data(t, err));
    for (uint64_t first = 0; first < t->row_count; first += t->batch_rows)
        TRY(convert_batch(t, first, smaller(t->row_count - first, t->batch_rows), err));
    return GPUQ_OK;
}

static gpuq_status check_for_numbers(const struct open_file *file, gpuq_error *err)
{
    for (size_t i = 0; i < file->shown.count; i++)
        if (file->arrays[i].layout.dtype)
            return GPUQ_OK;
    return error_set(err, GPUQ_ERR_INVALID, "it has no numeric column; in %s",
                     file->arrays[file->shown.count - 1].shown.problem);
}

static gpuq_status read_all(struct table_reader *t, gpuq_error *err)
{
    TRY(rows_create(t->file->fd, &t->rows, err));
    TRY(plan_table(t->rows, t->options, &t->plan, err));
    TRY(headings_read(t->file, t->rows, &t->plan, err));
    t->columns = calloc(t->plan.columns, sizeof *t->columns);
    if (!t->columns)
        return error_no_memory(err, "reading a table");
    TRY(survey(t, err));
    note_what_was_skipped(t);
    columns_settle(t->file, t->columns, t->options, t->plan.dialect.delimiter);
    TRY(check_for_numbers(t->file, err));
    return convert(t, err);
}

gpuq_status table_read(struct open_file *file, const gpuq_file_options *options, gpuq_error *err)
{
    if (options->dtype == GPUQ_FLOAT16)
        return error_set(err, GPUQ_ERR_UNSUPPORTED,
                         "text is not read as float16: read it as it is, and convert it with eval");
    struct table_reader t = {.file = file, .options = options, .spool = -1};
    gpuq_status status = read_all(&t, err);
    rows_destroy(t.rows);
    free(t.columns);
    free(t.batch);
    file_take_descriptor(file, t.spool);
    return status;
}
