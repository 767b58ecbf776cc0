/* -o for sweeps and reductions. */
#include "client/cli/files.h"

#include <stdlib.h>
#include <string.h>

/* Standard output has no name to go by. */
static gpuq_format format_of(const char *path)
{
    return strcmp(path, "-") == 0 ? GPUQ_FORMAT_CSV : GPUQ_FORMAT_BY_NAME;
}

gpuq_status files_check_output(const struct cli *cli, gpuq_error *err)
{
    const char *path = option_value(cli, OPTION_OUTPUT);
    if (path && cli->json && strcmp(path, "-") == 0)
        return error_set(err, GPUQ_ERR_INVALID, "--json and -o - both need standard output");
    return path ? gpuq_check_output(path, format_of(path), err) : GPUQ_OK;
}

static gpuq_status save(const struct cli *cli, const gpuq_column *columns, size_t column_count,
                        const uint64_t *shape, size_t dims, gpuq_error *err)
{
    const char *path = option_value(cli, OPTION_OUTPUT);
    gpuq_table_options table =
        GPUQ_TABLE_OPTIONS(.path = path, .format = format_of(path), .dims = (uint32_t)dims,
                           .shape = shape, .columns = columns, .column_count = column_count);
    return gpuq_write_table(&table, err);
}

static bool copy_flags(const double *values, size_t count, int64_t *flags)
{
    for (size_t i = 0; i < count; i++) {
        if (values[i] != 0 && values[i] != 1)
            return false;
        flags[i] = values[i] == 1;
    }
    return true;
}

gpuq_status files_save_table(const struct cli *cli, const char *const *names,
                             const double *const *columns, size_t column_count, size_t rows,
                             gpuq_error *err)
{
    gpuq_column *table = calloc(column_count, sizeof *table);
    int64_t *flags = calloc(rows + 1, sizeof *flags);
    gpuq_status status;
    if (table && flags) {
        for (size_t i = 0; i < column_count; i++)
            table[i] = (gpuq_column){.name = names[i], .reals = columns[i]};
        size_t last = column_count - 1;
        if (copy_flags(columns[last], rows, flags))
            table[last] = (gpuq_column){.name = names[last], .integers = flags};
        status = save(cli, table, column_count, &(uint64_t){rows}, 1, err);
    } else {
        status = error_no_memory(err, "writing a table");
    }
    free(table);
    free(flags);
    return status;
}

/* ---- Reductions: a column for each formula, after the keys or edges that they share ---- */

enum {
    MOST_LEADING_COLUMNS = 2
};

static bool same_list(const void *a, const void *b, size_t count)
{
    return count == 0 || (!a && !b) || (a && b && memcmp(a, b, count * sizeof(uint64_t)) == 0);
}

static bool have_same_rows(const gpuq_result *a, const gpuq_result *b)
{
    return a->kind == b->kind && a->count == b->count && a->dims == b->dims &&
           same_list(a->shape, b->shape, a->dims) && same_list(a->keys, b->keys, a->count) &&
           same_list(a->edges, b->edges, a->count + 1);
}

static gpuq_column column_of(const char *formula, const gpuq_result *result)
{
    gpuq_column column = {.name = formula, .integers = result->integers, .digits = result->digits};
    if (!column.integers && !column.digits)
        column.reals = result->values;
    return column;
}

gpuq_status files_save_reduction(const struct cli *cli, const char *const *formulas,
                                 const gpuq_reduction *reduction, gpuq_error *err)
{
    const gpuq_result *first = reduction->results[0];
    for (size_t i = 1; i < reduction->count; i++)
        if (!have_same_rows(first, reduction->results[i]))
            return error_set(err, GPUQ_ERR_INVALID,
                             "-o writes one table, and '%s' and '%s' do not have the same rows: "
                             "ask for them apart",
                             formulas[0], formulas[i]);
    gpuq_column *columns = calloc(MOST_LEADING_COLUMNS + reduction->count, sizeof *columns);
    if (!columns)
        return error_no_memory(err, "writing a table");

    size_t count = 0;
    if (first->kind == GPUQ_KEYED)
        columns[count++] = (gpuq_column){.name = "key", .integers = first->keys};
    if (first->kind == GPUQ_HISTOGRAM) {
        columns[count++] = (gpuq_column){.name = "lower", .reals = first->edges};
        columns[count++] = (gpuq_column){.name = "upper", .reals = first->edges + 1};
    }
    for (size_t i = 0; i < reduction->count; i++)
        columns[count++] = column_of(formulas[i], reduction->results[i]);

    uint64_t rows = first->count;
    gpuq_status status = first->kind == GPUQ_SHAPED
                             ? save(cli, columns, count, first->shape, first->dims, err)
                             : save(cli, columns, count, &rows, first->kind != GPUQ_SCALAR, err);
    free(columns);
    return status;
}
