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

gpuq_status files_save_table(const struct cli *cli, gpuq_table_options table, gpuq_error *err)
{
    table.path = option_value(cli, OPTION_OUTPUT);
    table.format = format_of(table.path);
    return gpuq_write_table(&table, err);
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
    bool is_shaped = first->kind == GPUQ_SHAPED;
    gpuq_table_options table =
        GPUQ_TABLE_OPTIONS(.dims = is_shaped ? (uint32_t)first->dims : first->kind != GPUQ_SCALAR,
                           .shape = is_shaped ? first->shape : &rows, .columns = columns,
                           .column_count = count);
    gpuq_status status = files_save_table(cli, table, err);
    free(columns);
    return status;
}
