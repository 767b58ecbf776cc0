/* Each delimiter is tried on a sample, and the one that makes the most regular table wins. Under
 * it, the rows that hold numbers show which columns are numeric. The header is the row above them
 * that has text in those columns, and what is above that is a title. */
#include "client/lib/files/plan.h"

#include "client/lib/files/number.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    SAMPLE_ROWS = 256,
    SAMPLE_BYTES = 1 << 22,
    FIRST_YEAR = 1800,
    LAST_YEAR = 2200
};

/* A row of the sample. Where it fits the table, numbers and texts count numeric columns alone. */
struct sampled {
    uint64_t line;
    uint64_t comment_line; /* of a comment just above it */
    size_t count, width, filled;
    size_t numbers, texts;
    bool fits, after_blank, starts_with_text, has_space, is_run_of_labels, has_spoilt_number;
};

struct trial {
    struct table_plan plan;
    struct sampled rows[SAMPLE_ROWS];
    size_t row_count;
    size_t digits;         /* in the numbers of the rows that fit */
    bool has_comma_number; /* such as 1,5 in one cell */
    bool has_text_column;
    gpuq_status status; /* of reading the sample, and of finding the header */
    gpuq_error doubt;
};

struct table_planner {
    struct rows *rows;
    const gpuq_file_options *options;
    uint64_t first_line;
    int votes[PLAN_MAX_COLUMNS]; /* for each column, its numbers less its texts */
    struct trial trial, best;
};

/* ---- The sample ---- */

typedef void row_visitor(struct table_planner *p, const struct row *row, struct sampled *sampled);

/* A failure ends the sample early: under another delimiter, the file may read well. */
static void visit_sample(struct table_planner *p, row_visitor *visit)
{
    struct trial *t = &p->trial;
    rows_start(p->rows, t->plan.dialect, p->first_line);
    uint64_t comment_line = 0, max_rows = p->options->max_rows, numeric_rows = 0;
    for (t->row_count = 0; t->row_count < SAMPLE_ROWS && (!max_rows || numeric_rows <= max_rows);) {
        struct row row;
        t->status = rows_next(p->rows, &row, &t->doubt);
        if (t->status != GPUQ_OK || !row.line)
            return;
        if (!row.comment) {
            struct sampled *sampled = &t->rows[t->row_count++];
            sampled->comment_line = comment_line;
            visit(p, &row, sampled);
            numeric_rows += sampled->numbers > 0;
            if (t->row_count > 2 && rows_bytes(p->rows) > SAMPLE_BYTES)
                return;
        }
        comment_line = row.comment ? row.line : 0;
    }
}

static void measure_row(struct table_planner *p, const struct row *row, struct sampled *sampled)
{
    (void)p;
    *sampled = (struct sampled){.line = row->line,
                                .count = row->count,
                                .width = row->width,
                                .after_blank = row->after_blank,
                                .starts_with_text = cell_kind(row->cells[0]) == CELL_TEXT};
    for (size_t i = 0; i < row->width; i++) {
        sampled->filled += row->cells[i][0] != '\0';
        sampled->numbers += cell_is_number(cell_kind(row->cells[i]));
        sampled->has_space |= strchr(row->cells[i], ' ') != NULL;
    }
}

/* The usual number of cells, less those at the end that are empty in every row. */
static size_t count_columns(const struct trial *t)
{
    size_t columns = 0, best_weight = 0, widest = 1;
    for (size_t i = 0; i < t->row_count; i++) {
        size_t weight = 0;
        for (size_t k = 0; k < t->row_count; k++)
            if (t->rows[k].count == t->rows[i].count)
                weight += t->rows[k].numbers > 0 ? SAMPLE_ROWS : 1;
        if (weight >= best_weight) {
            best_weight = weight;
            columns = t->rows[i].count;
        }
    }
    for (size_t i = 0; i < t->row_count; i++)
        if (t->rows[i].width > widest && t->rows[i].width <= columns)
            widest = t->rows[i].width;
    return widest;
}

static void vote_on_columns(struct table_planner *p, const struct row *row, struct sampled *sampled)
{
    struct trial *t = &p->trial;
    sampled->fits = row_fits(row, t->plan.columns);
    for (size_t i = 0; sampled->fits && sampled->numbers > 0 && i < t->plan.columns; i++) {
        const char *cell = row->cells[i];
        enum cell_kind kind = cell_kind(cell);
        p->votes[i] += cell_is_number(kind) ? 2 : kind == CELL_TEXT ? -1 : 0;
        for (; cell_is_number(kind) && *cell; cell++) {
            t->digits += *cell != ',' && *cell != ' ';
            t->has_comma_number |= *cell == ',';
        }
    }
}

/* Headings that are numbers: years after a text cell, or 0, 1, 2 after an empty one. */
static bool is_run_of_labels(const struct row *row, size_t columns)
{
    size_t first = columns;
    uint64_t value = 0;
    for (struct cell_number number; first > 0; first--, value = number.magnitude)
        if (number_parse(row->cells[first - 1], '.', &number) != CELL_INTEGER ||
            (first < columns && number.magnitude + 1 != value))
            break;
    if (first == 0 || columns - first < 2)
        return false;
    return row->cells[first - 1][0] ? value >= FIRST_YEAR && value <= LAST_YEAR : value == 0;
}

/* Such as "about 5", "5kg" or #DIV/0!, but not "x5". */
static bool is_spoilt_number(const char *text)
{
    const char *digit = strpbrk(text, "0123456789");
    return text[0] == '#' || digit == text || (digit && (unsigned char)digit[-1] < 'A');
}

static void match_columns(struct table_planner *p, const struct row *row, struct sampled *sampled)
{
    struct trial *t = &p->trial;
    if (!sampled->fits)
        return;
    sampled->numbers = 0;
    sampled->is_run_of_labels = is_run_of_labels(row, t->plan.columns);
    for (size_t i = 0; i < t->plan.columns; i++) {
        enum cell_kind kind = cell_kind(row->cells[i]);
        t->has_text_column |= p->votes[i] < 0;
        sampled->numbers += p->votes[i] > 0 && cell_is_number(kind);
        sampled->has_spoilt_number |=
            p->votes[i] > 0 && kind == CELL_TEXT && is_spoilt_number(row->cells[i]);
        /* With no numbers anywhere, the first row is the header. */
        sampled->texts += (p->votes[i] > 0 || t->digits == 0) && kind == CELL_TEXT;
    }
}

/* ---- The header ---- */

/* Not "Year,2024,," above the header. */
static bool is_surely_data(const struct sampled *row, size_t columns)
{
    return row->fits && row->texts == 0 && row->numbers > 0 &&
           (!row->starts_with_text || row->width == columns);
}

/* A spreadsheet pads a title to the width of the table. */
static bool is_padded_title(const struct sampled *row, size_t columns)
{
    return row->starts_with_text && row->width == 1 && columns > (row->texts > 0 ? 1 : 2);
}

/* Between equals, the first is the header unless it reads as a title: the second may be a row of
 * units, or of data with a mistake, and then must be reported. */
static bool outdoes(const struct sampled *row, const struct sampled *header, size_t columns)
{
    if ((row->numbers == 0) != (header->numbers == 0))
        return row->numbers == 0;
    if (row->filled != header->filled)
        return row->filled > header->filled;
    if (row->numbers > 0 || row->after_blank)
        return row->numbers == 0;
    return !row->has_spoilt_number && (header->has_space || columns == 1);
}

static const struct sampled *find_header(const struct trial *t)
{
    size_t columns = t->plan.columns;
    const struct sampled *header = NULL;
    for (const struct sampled *row = t->rows; row < t->rows + t->row_count; row++) {
        if (is_surely_data(row, columns) || (header && t->digits == 0))
            break;
        if (row->fits && row->texts > 0 && !is_padded_title(row, columns) &&
            (!header || outdoes(row, header, columns)))
            header = row;
    }
    return header;
}

static const struct sampled *find_first_row(const struct trial *t)
{
    for (const struct sampled *row = t->rows; row < t->rows + t->row_count; row++)
        if (row->fits && !is_padded_title(row, t->plan.columns))
            return row;
    return t->rows;
}

/* A title and a header can look just like a header and its units. Neither row is data, so both
 * give names. With one numeric column, the second might as well be a mistake in the data. */
static bool is_second_heading(const struct trial *t, const struct sampled *row,
                              const struct sampled *header)
{
    return row && row->fits && t->digits > 0 && row->numbers == 0 && row->texts >= 2 &&
           !(row > header && row->has_spoilt_number) && row->texts == header->texts;
}

/* Without a header, a row above the data is skipped only if it is plainly a title. */
static gpuq_status check_titles(const struct table_planner *p, const struct sampled *first,
                                gpuq_error *err)
{
    const struct trial *t = &p->trial;
    char delimiter = t->plan.dialect.delimiter;
    for (const struct sampled *row = t->rows; row < first; row++) {
        bool is_just_above = row + 1 == first && !first->after_blank && !row->fits &&
                             p->options->header != GPUQ_HEADER_NO;
        if (is_just_above && row->count == 1 && delimiter == ',' && t->plan.columns == 2 &&
            !t->has_text_column && !p->options->decimal && !p->options->delimiter)
            return error_set(err, GPUQ_ERR_INVALID,
                             "line %" PRIu64 ", column 1: the comma may divide two columns "
                             "(--delimiter ,) or be a decimal mark (--decimal ,)",
                             first->line);
        if (row->numbers == row->filled || (is_just_above && row->width > 1 && delimiter != ' '))
            return error_set(err, GPUQ_ERR_INVALID,
                             "line %" PRIu64 " has %zu columns, and line %" PRIu64 " has %zu: mend "
                             "it, or start below it (--skip-lines %" PRIu64 ")",
                             row->line, row->width, first->line, t->plan.columns, row->line);
    }
    return GPUQ_OK;
}

static gpuq_status place_header(struct table_planner *p, gpuq_error *err)
{
    struct trial *t = &p->trial;
    gpuq_header wanted = p->options->header;
    const struct sampled *first = find_first_row(t);
    const struct sampled *header = wanted == GPUQ_HEADER_NO ? NULL : find_header(t);
    if (!header && wanted != GPUQ_HEADER_NO && (wanted || first->is_run_of_labels))
        header = first;

    const struct sampled *top = header ? header : first;
    t->plan.title_line = top == t->rows ? 0 : t->rows->line;
    t->plan.header_line = header ? header->line : 0;
    t->plan.first_line = top->line;
    if (!header) {
        t->plan.alias_line = first->comment_line;
        return check_titles(p, first, err);
    }
    const struct sampled *above = header > t->rows ? header - 1 : NULL;
    const struct sampled *below = header + 1 < t->rows + t->row_count ? header + 1 : NULL;
    t->plan.heading_rows = is_second_heading(t, below, header) ? 2 : 1;
    if (t->plan.heading_rows == 2)
        t->plan.alias_line = below->line;
    else if (is_second_heading(t, above, header))
        t->plan.alias_line = above->line;
    if (header->numbers > 0 && wanted == GPUQ_HEADER_AUTO)
        return error_set(err, GPUQ_ERR_INVALID,
                         "line %" PRIu64 ", column 1 to %zu: this may be a header with numbers in "
                         "it (--header yes) or a row of data (--header no)",
                         header->line, t->plan.columns);
    return GPUQ_OK;
}

/* ---- The delimiter ---- */

static void try_delimiter(struct table_planner *p, char delimiter)
{
    uint32_t comment = p->options->comment;
    struct trial *t = &p->trial;
    memset(t, 0, sizeof *t);
    t->plan.dialect.delimiter = delimiter;
    if (comment != GPUQ_NO_COMMENTS)
        t->plan.dialect.comment = (char)(comment ? comment : '#');
    visit_sample(p, measure_row);
    t->plan.columns = count_columns(t);
    if (t->plan.columns > PLAN_MAX_COLUMNS) {
        t->status = error_set(&t->doubt, GPUQ_ERR_LIMIT, "it has %zu columns, and the most is %d",
                              t->plan.columns, PLAN_MAX_COLUMNS);
        t->digits = 1;
        return;
    }
    memset(p->votes, 0, t->plan.columns * sizeof *p->votes);
    visit_sample(p, vote_on_columns);
    visit_sample(p, match_columns);
    if (t->status == GPUQ_OK && t->row_count == 0)
        t->status = error_set(&t->doubt, GPUQ_ERR_INVALID, "it has no rows");
    gpuq_error doubt;
    if (t->row_count > 0 && place_header(p, &doubt) != GPUQ_OK && t->status == GPUQ_OK) {
        t->doubt = doubt;
        t->status = doubt.status;
    }
}

/* 0 if this delimiter makes no table. Spaces come last, as they stand inside cells too. */
static unsigned rank(const struct table_planner *p, const struct trial *t)
{
    char delimiter = t->plan.dialect.delimiter;
    if (t->plan.columns < 2 ||
        (delimiter == ',' && p->options->decimal == ',' && !t->has_comma_number))
        return 0;
    if (t->digits == 0)
        return delimiter != ' ' && t->row_count == 1;
    bool is_regular = true;
    for (size_t i = 0; i < t->row_count; i++)
        is_regular &= t->rows[i].fits || t->rows[i].line < t->plan.first_line;
    bool has_header = t->plan.header_line && t->status == GPUQ_OK;
    return 2 + 8U * is_regular + 4U * has_header + 2U * !t->has_text_column + (delimiter != ' ');
}

static void try_all_delimiters(struct table_planner *p)
{
    unsigned best_rank = 0;
    for (const char *delimiter = "\t;,| "; *delimiter; delimiter++) {
        try_delimiter(p, *delimiter);
        unsigned this_rank = rank(p, &p->trial);
        if (this_rank > best_rank || (this_rank == best_rank && p->trial.digits > p->best.digits)) {
            best_rank = this_rank;
            p->best = p->trial;
        }
    }
    if (best_rank == 0) { /* one column */
        try_delimiter(p, p->options->decimal == ',' ? ';' : ',');
        p->best = p->trial;
    }
}

/* Excel takes a first line such as "sep=;" for the delimiter. */
static char take_stated_delimiter(struct table_planner *p)
{
    struct row row;
    rows_start(p->rows, (struct dialect){'\x1f', '\0'}, p->first_line);
    if (rows_next(p->rows, &row, NULL) != GPUQ_OK || row.count != 1 ||
        strncmp(row.cells[0], "sep=", 4) != 0 || strlen(row.cells[0]) > 5)
        return '\0';
    p->first_line = row.line + 1;
    return row.cells[0][4];
}

static gpuq_status check_options(const gpuq_file_options *options, gpuq_error *err)
{
    uint32_t delimiter = options->delimiter, comment = options->comment;
    if (delimiter > '~' || (delimiter && strchr("\"\r\n0123456789", (int)delimiter)))
        return error_set(err, GPUQ_ERR_INVALID,
                         "a delimiter is an ASCII character, and not a digit, quote or line end");
    if (options->decimal && options->decimal != '.' && options->decimal != ',')
        return error_set(err, GPUQ_ERR_INVALID, "the decimal mark is a point or a comma");
    if (comment > '~' && comment != GPUQ_NO_COMMENTS)
        return error_set(err, GPUQ_ERR_INVALID, "a comment starts with an ASCII character");
    if ((unsigned)options->header > GPUQ_HEADER_NO)
        return error_set(err, GPUQ_ERR_INVALID, "%d is not a gpuq_header", (int)options->header);
    return GPUQ_OK;
}

gpuq_status plan_table(struct rows *rows, const gpuq_file_options *options, struct table_plan *plan,
                       gpuq_error *err)
{
    TRY(check_options(options, err));
    struct table_planner *p = calloc(1, sizeof *p);
    if (!p)
        return error_no_memory(err, "reading a table");
    p->rows = rows;
    p->options = options;
    p->first_line = options->skip_lines + (options->skip_lines < UINT64_MAX);

    char delimiter = take_stated_delimiter(p);
    if (options->delimiter)
        delimiter = (char)options->delimiter;
    if (delimiter) {
        try_delimiter(p, delimiter);
        p->best = p->trial;
    } else {
        try_all_delimiters(p);
    }
    *plan = p->best.plan;
    gpuq_status status = p->best.status;
    if (status != GPUQ_OK && err)
        *err = p->best.doubt;
    free(p);
    return status;
}
