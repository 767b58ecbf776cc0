#include "client/lib/files/column.h"

#include "client/lib/files/headings.h"
#include "client/lib/files/number.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    MAX_QUOTED_BYTES = 60
};

/* ---- Looking at cells ---- */

struct sighting {
    struct open_file *file;
    const char *cell;
    uint64_t line;
};

static void witness(const struct sighting *seen, struct example_cell *first)
{
    if (!first->line)
        *first = (struct example_cell){seen->line,
                                       headings_tidy(seen->file, seen->cell, MAX_QUOTED_BYTES)};
}

static bool fits_int64(const struct cell_number *number)
{
    return number->fits && number->magnitude <= (uint64_t)INT64_MAX + number->negative;
}

static void observe_number(const struct sighting *seen, struct mark_reading *reading,
                           enum cell_kind kind, const struct cell_number *number)
{
    if (kind == CELL_TEXT)
        witness(seen, &reading->against);
    reading->has_real |= kind == CELL_REAL;
    if (kind != CELL_INTEGER)
        return;
    uint64_t magnitude = number->magnitude;
    reading->has_negative |= number->negative && magnitude > 0;
    if (!number->fits || (magnitude > 0 && magnitude >> __builtin_ctzll(magnitude) >> 53))
        witness(seen, &reading->beyond_double);
    if (!fits_int64(number))
        witness(seen, &reading->beyond_int64);
    if (!number->fits)
        witness(seen, &reading->beyond_64_bits);
}

void column_observe(struct open_file *file, struct column_summary *column, const char *cell,
                    uint64_t line)
{
    struct sighting seen = {file, cell, line};
    struct cell_number by_point, by_comma;
    enum cell_kind point = number_parse(cell, '.', &by_point);
    /* Once commas are ruled out, a number with a point has no more to tell about them. */
    bool is_settled = column->with_comma.against.line && cell_is_number(point);
    bool has_mark = !is_settled && strpbrk(cell, ".,") != NULL;
    enum cell_kind comma = has_mark ? number_parse(cell, ',', &by_comma) : point;
    if (point == CELL_MISSING) {
        column->missing++;
        witness(&seen, &column->gap);
    } else if (point == CELL_TEXT && comma == CELL_TEXT) {
        column->texts++;
        witness(&seen, &column->text);
    } else {
        column->numbers++;
        column->truths += point == CELL_TRUTH;
        observe_number(&seen, &column->with_point, point, &by_point);
        observe_number(&seen, &column->with_comma, comma, has_mark ? &by_comma : &by_point);
        if (point != comma && point != CELL_TEXT && comma != CELL_TEXT)
            witness(&seen, &column->two_faced);
    }
}

/* ---- Deciding ---- */

struct verdict {
    struct open_file *file;
    size_t index;
    struct column_summary *column;
};

const char *column_describe_cell(struct open_file *file, size_t index, uint64_t line,
                                 const char *cell, const char *what)
{
    return file_text(file, "line %" PRIu64 ", column %zu (%s): '%s' %s", line, index + 1,
                     file->arrays[index].shown.name, headings_tidy(file, cell, MAX_QUOTED_BYTES),
                     what);
}

static const char *about(const struct verdict *v, struct example_cell cell, const char *what)
{
    return column_describe_cell(v->file, v->index, cell.line, cell.text, what);
}

/* The mark that a column's own numbers call for, or '\0'. */
static char own_decimal(const struct column_summary *column)
{
    bool point = !column->with_point.against.line, comma = !column->with_comma.against.line;
    return (char)(point == comma || column->texts > 0 ? '\0' : point ? '.' : ',');
}

/* For a column like 1,234 that reads both ways, what the other columns show; else '\0'. A point is
 * a decimal point, as it is to every program, unless semicolons or other columns raise a doubt. */
static char borrowed_decimal(const struct column_summary *column, bool any_point, bool any_comma,
                             char delimiter)
{
    bool shows_point = strchr(column->two_faced.text, '.') != NULL;
    if (any_point)
        return (char)(any_comma ? '\0' : '.');
    if (any_comma)
        return (char)(shows_point && delimiter != ';' ? '\0' : ',');
    return (char)(shows_point && delimiter != ';' ? '.' : '\0');
}

/* These return a problem, or NULL. */
static const char *check_decimal(const struct verdict *v)
{
    const struct column_summary *column = v->column;
    struct example_cell point = column->with_comma.against, comma = column->with_point.against;
    if (point.line && comma.line) {
        bool comma_is_later = comma.line > point.line;
        struct example_cell earlier = comma_is_later ? point : comma;
        return about(v, comma_is_later ? comma : point,
                     file_text(v->file, "has another decimal mark than '%s' in line %" PRIu64,
                               earlier.text, earlier.line));
    }
    if (!column->decimal)
        return about(v, column->two_faced,
                     "may have a decimal mark or a thousands separator: give the decimal mark, "
                     "with --decimal . or --decimal ,");
    struct example_cell against = column->decimal == '.' ? comma : point;
    return against.line ? about(v, against, "is not a number with that decimal mark") : NULL;
}

static const char *choose_dtype(const struct verdict *v, gpuq_dtype *dtype)
{
    const struct column_summary *column = v->column;
    const struct mark_reading *r =
        column->decimal == '.' ? &column->with_point : &column->with_comma;
    *dtype = GPUQ_FLOAT64;
    if (r->has_real || column->numbers == 0)
        return NULL;
    bool has_integer_type = !r->beyond_64_bits.line && !(r->beyond_int64.line && r->has_negative);
    if (has_integer_type && column->missing == 0)
        *dtype = column->truths == column->numbers ? GPUQ_BOOL
                 : r->beyond_int64.line            ? GPUQ_UINT64
                                                   : GPUQ_INT64;
    else if (r->beyond_double.line && has_integer_type)
        return about(v, r->beyond_double,
                     file_text(v->file,
                               "would be rounded, because the missing value in line %" PRIu64
                               " makes the column float64: fill that in, or give --dtype float64",
                               column->gap.line));
    else if (r->beyond_double.line)
        file_note(v->file, about(v, r->beyond_double,
                                 "is rounded to float64: no integer type holds the whole column"));
    return NULL;
}

static void settle(const struct verdict *v, gpuq_dtype wanted)
{
    const struct column_summary *column = v->column;
    struct file_array *array = &v->file->arrays[v->index];
    array->layout.dtype = wanted ? wanted : GPUQ_FLOAT64;
    const char *problem =
        column->texts ? about(v, column->text, "is not a number") : check_decimal(v);
    if (!problem && !wanted)
        problem = choose_dtype(v, &array->layout.dtype);
    if (column->texts > column->numbers)
        array->layout.dtype = GPUQ_DTYPE_DEFAULT;
    if (problem)
        array->shown.problem = problem;
    else if (column->missing > 0)
        file_note(v->file,
                  file_text(v->file,
                            "column '%s' has %" PRIu64 " empty or NA cell%s, read as NaN "
                            "(%sin line %" PRIu64 ")",
                            array->shown.name, column->missing, column->missing > 1 ? "s" : "",
                            column->missing > 1 ? "the first " : "", column->gap.line));
}

void columns_settle(struct open_file *file, struct column_summary *columns,
                    const gpuq_file_options *options, char delimiter)
{
    bool any_point = false, any_comma = false;
    for (size_t i = 0; i < file->shown.count; i++) {
        any_point |= own_decimal(&columns[i]) == '.';
        any_comma |= own_decimal(&columns[i]) == ',';
    }
    for (size_t i = 0; i < file->shown.count; i++) {
        struct column_summary *column = &columns[i];
        column->decimal = (char)(options->decimal ? (char)options->decimal : own_decimal(column));
        if (!column->decimal && column->two_faced.line)
            column->decimal = borrowed_decimal(column, any_point, any_comma, delimiter);
        else if (!column->decimal)
            column->decimal = '.';
        settle(&(struct verdict){file, i, column}, options->dtype);
    }
}

/* ---- Converting ---- */

static bool convert_integer(enum cell_kind kind, struct cell_number *number, gpuq_dtype dtype,
                            void *element)
{
    uint64_t magnitude = number->magnitude;
    if (kind == CELL_REAL || kind == CELL_MISSING) {
        double size = fabs(number_to_double(number));
        if (!(size < 0x1p53) || size != floor(size))
            return false;
        magnitude = (uint64_t)size;
    } else if (!number->fits) {
        return false;
    }
    uint64_t most = dtype == GPUQ_BOOL ? 1 : UINT64_MAX >> (64 - 8 * dtype_size(dtype));
    if (dtype_kind(dtype) == DTYPE_SIGNED)
        most = most / 2 + number->negative;
    else if (number->negative)
        most = 0;
    uint64_t bits = number->negative ? -magnitude : magnitude;
    memcpy(element, &bits, dtype_size(dtype));
    return magnitude <= most;
}

bool column_convert(const struct column_summary *column, const char *cell, gpuq_dtype dtype,
                    void *element)
{
    struct cell_number number;
    enum cell_kind kind = number_parse(cell, column->decimal, &number);
    if (kind == CELL_TEXT)
        return false;
    if (dtype_kind(dtype) != DTYPE_FLOAT)
        return convert_integer(kind, &number, dtype, element);
    double value = number_to_double(&number);
    if (dtype == GPUQ_FLOAT64) {
        memcpy(element, &value, sizeof value);
        return true;
    }
    float narrow = (float)value;
    memcpy(element, &narrow, sizeof narrow);
    return isfinite(narrow) || !isfinite(value);
}
