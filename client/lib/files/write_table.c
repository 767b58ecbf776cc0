#include "client/lib/files/output.h"
#include "client/lib/options.h"
#include "proto/formats/npy.h"

static gpuq_status write_text(struct output *out, const gpuq_table_options *table, uint64_t rows,
                              gpuq_error *err)
{
    const gpuq_column *first = table->columns, *last = first + table->column_count - 1;
    for (const gpuq_column *column = first; column <= last; column++)
        output_heading(out, column->name ? column->name : "", column == last);
    for (uint64_t row = 0; row < rows; row++) {
        for (const gpuq_column *column = first; column <= last; column++) {
            char text[GPUQ_NUMBER_CHARS];
            output_number(out,
                          column->digits ? column->digits[row]
                          : column->integers
                              ? gpuq_format_element(GPUQ_INT64, &column->integers[row], text)
                              : gpuq_format_double(column->reals[row], text),
                          column == last);
        }
        TRY(output_drain(out, err));
    }
    return GPUQ_OK;
}

static gpuq_status add_element(struct output *out, const gpuq_column *column, uint64_t row,
                               gpuq_dtype dtype, gpuq_error *err)
{
    const int64_t *integer = column->integers ? &column->integers[row] : NULL;
    double real = integer ? (double)*integer : column->digits ? 0 : column->reals[row];
    if (column->digits ||
        (integer && dtype == GPUQ_FLOAT64 && (real >= 0x1p63 || (int64_t)real != *integer)))
        return error_set(err, GPUQ_ERR_LIMIT,
                         "%s cannot hold the integers of '%s' exactly: write a .csv file",
                         out->label, column->name ? column->name : "");
    text_append(&out->pending, dtype == GPUQ_INT64 ? (const void *)integer : &real, sizeof real);
    return GPUQ_OK;
}

static gpuq_status write_binary(struct output *out, const gpuq_table_options *table, uint64_t rows,
                                gpuq_error *err)
{
    gpuq_dtype dtype = GPUQ_INT64;
    for (size_t i = 0; i < table->column_count; i++)
        if (!table->columns[i].integers)
            dtype = GPUQ_FLOAT64;
    uint64_t shape[GPUQ_MAX_ARRAY_DIMS + 1];
    for (size_t i = 0; i < table->dims; i++)
        shape[i] = table->shape[i];
    shape[table->dims] = table->column_count;
    if (out->format == GPUQ_FORMAT_NPY)
        npy_append_header(&out->pending, dtype, table->dims + (table->column_count > 1), shape);

    for (uint64_t row = 0; row < rows; row++) {
        for (size_t i = 0; i < table->column_count; i++)
            TRY(add_element(out, &table->columns[i], row, dtype, err));
        TRY(output_drain(out, err));
    }
    return GPUQ_OK;
}

gpuq_status gpuq_write_table(const gpuq_table_options *options, gpuq_error *err)
{
    gpuq_table_options table;
    TRY(options_read(&table, sizeof table, options, err));
    if (!table.columns || table.column_count == 0 || (table.dims > 0 && !table.shape))
        return error_set(err, GPUQ_ERR_INVALID, "a table needs a shape and at least one column");
    uint64_t rows;
    TRY(dtype_count_elements(GPUQ_FLOAT64, table.dims, table.shape, &rows, err));
    for (size_t i = 0; rows > 0 && i < table.column_count; i++) {
        const gpuq_column *column = &table.columns[i];
        if (!column->reals && !column->integers && !column->digits)
            return error_set(err, GPUQ_ERR_INVALID, "column %zu of the table has no values", i + 1);
    }

    struct output out;
    gpuq_status status = output_open(&out, table.path, table.format, err);
    if (status == GPUQ_OK)
        status = (output_is_text(&out) ? write_text : write_binary)(&out, &table, rows, err);
    return output_close(&out, status, err);
}
