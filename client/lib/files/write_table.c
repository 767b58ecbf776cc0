#include "client/lib/files/output.h"
#include "client/lib/options.h"
#include "proto/formats/npy.h"

static const double *imags_of(const gpuq_table_options *table, size_t column)
{
    return table->imags ? table->imags[column] : NULL;
}

static gpuq_status write_headings(struct output *out, const gpuq_table_options *table,
                                  gpuq_error *err)
{
    struct text imag = {0};
    for (size_t i = 0; i < table->column_count; i++) {
        const char *name = table->columns[i].name ? table->columns[i].name : "";
        bool is_last = i + 1 == table->column_count;
        output_heading(out, name, is_last && !imags_of(table, i));
        if (!imags_of(table, i))
            continue;
        imag.size = 0;
        text_printf(&imag, "%s_imag", name);
        output_heading(out, imag.failed ? "" : imag.data, is_last);
    }
    gpuq_status status = text_check(&imag, out->label, err);
    text_free(&imag);
    return status;
}

static gpuq_status write_text(struct output *out, const gpuq_table_options *table, uint64_t rows,
                              gpuq_error *err)
{
    TRY(write_headings(out, table, err));
    for (uint64_t row = 0; row < rows; row++) {
        for (size_t i = 0; i < table->column_count; i++) {
            const gpuq_column *column = &table->columns[i];
            const double *imags = imags_of(table, i);
            bool is_last = i + 1 == table->column_count;
            char text[GPUQ_NUMBER_CHARS];
            output_number(out,
                          column->digits ? column->digits[row]
                          : column->integers
                              ? gpuq_format_element(GPUQ_INT64, &column->integers[row], text)
                              : gpuq_format_double(column->reals[row], text),
                          is_last && !imags);
            if (imags)
                output_number(out, gpuq_format_double(imags[row], text), is_last);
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
    bool is_complex = false;
    for (size_t i = 0; i < table->column_count; i++) {
        is_complex |= imags_of(table, i) != NULL;
        if (is_complex || !table->columns[i].integers)
            dtype = GPUQ_FLOAT64;
    }
    uint64_t shape[GPUQ_MAX_ARRAY_DIMS + 1];
    for (size_t i = 0; i < table->dims; i++)
        shape[i] = table->shape[i];
    shape[table->dims] = table->column_count;
    size_t dims = table->dims + (table->column_count > 1);
    if (out->format == GPUQ_FORMAT_NPY && is_complex)
        npy_append_complex_header(&out->pending, dims, shape);
    else if (out->format == GPUQ_FORMAT_NPY)
        npy_append_header(&out->pending, dtype, dims, shape);

    for (uint64_t row = 0; row < rows; row++) {
        for (size_t i = 0; i < table->column_count; i++) {
            TRY(add_element(out, &table->columns[i], row, dtype, err));
            double imag = imags_of(table, i) ? imags_of(table, i)[row] : 0;
            if (is_complex)
                text_append(&out->pending, &imag, sizeof imag);
        }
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
