#include "client/cli/results.h"

#include "client/cli/json.h"
#include "client/cli/table.h"
#include "client/cli/terminal.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

enum {
    NARROWEST_BAR = 10,
    HISTOGRAM_TEXT_WIDTH = 56
};

static const char *entry_text(const gpuq_result *result, size_t i, char text[GPUQ_NUMBER_CHARS])
{
    if (result->digits)
        return result->digits[i];
    if (!result->integers)
        return gpuq_format_double(result->values[i], text);
    (void)snprintf(text, GPUQ_NUMBER_CHARS, "%" PRId64, result->integers[i]);
    return text;
}

static void put_entry(const char *key, const gpuq_result *result, size_t i)
{
    char text[GPUQ_NUMBER_CHARS];
    if (result->is_integer)
        json_put_digits(key, entry_text(result, i, text));
    else
        json_put_double(key, result->values[i]);
}

static void put_lists(const gpuq_result *result)
{
    json_open_list("value");
    for (size_t i = 0; i < result->count; i++)
        put_entry(NULL, result, i);
    json_close_list();
    if (result->kind == GPUQ_KEYED) {
        json_open_list("keys");
        for (size_t i = 0; i < result->count; i++)
            json_put_signed(NULL, result->keys[i]);
        json_close_list();
    } else if (result->kind == GPUQ_HISTOGRAM) {
        json_put_doubles("edges", result->edges, result->count + 1);
    }
}

void result_put_json(const gpuq_result *result, bool with_entries)
{
    if (result->kind == GPUQ_SCALAR)
        put_entry("value", result, 0);
    else if (with_entries)
        put_lists(result);
    if (result->kind == GPUQ_SHAPED) {
        json_put_shape("shape", result->shape, result->dims);
    } else if (result->kind == GPUQ_HISTOGRAM) {
        json_put_unsigned("below", result->below);
        json_put_unsigned("above", result->above);
        json_put_unsigned("nan", result->nans);
    }
}

static void print_rows(const gpuq_result *result)
{
    uint64_t row_length = result->dims > 1 ? result->shape[result->dims - 1] : 1;
    for (size_t i = 0; i < result->count; i++) {
        char text[GPUQ_NUMBER_CHARS];
        fputs(entry_text(result, i, text), stdout);
        putchar((i + 1) % row_length ? '\t' : '\n');
    }
}

static gpuq_status print_keyed(const gpuq_result *result, gpuq_error *err)
{
    struct printed_table table = {.columns = 2};
    table_headings(&table, (const char *[]){"key", "value"});
    for (size_t i = 0; i < result->count; i++) {
        char text[GPUQ_NUMBER_CHARS];
        table_cell(&table, "%" PRId64, result->keys[i]);
        table_cell(&table, "%s", entry_text(result, i, text));
    }
    return table_print(&table, err);
}

static void add_outside(struct printed_table *table, const char *name, uint64_t count)
{
    if (!count)
        return;
    table_cell(table, "%s", name);
    table_cell(table, "-");
    table_cell(table, "%" PRIu64, count);
    table_cell(table, "%s", "");
}

static gpuq_status print_histogram(const gpuq_result *result, gpuq_error *err)
{
    int width = terminal_width(STDOUT_FILENO);
    int bar_width = width ? (int)fmax(width - HISTOGRAM_TEXT_WIDTH, NARROWEST_BAR) : 0;
    double tallest = 1;
    for (size_t i = 0; i < result->count; i++)
        tallest = fmax(tallest, result->values[i]);

    struct printed_table table = {.columns = 4};
    table_headings(&table, (const char *[]){"from", "to", "count", ""});
    for (size_t i = 0; i < result->count; i++) {
        char text[GPUQ_NUMBER_CHARS];
        table_double(&table, result->edges[i]);
        table_double(&table, result->edges[i + 1]);
        table_cell(&table, "%s", entry_text(result, i, text));
        table_cell(&table, "%s", terminal_bar(result->values[i] / tallest, bar_width).text);
    }
    add_outside(&table, "below", result->below);
    add_outside(&table, "above", result->above);
    add_outside(&table, "nan", result->nans);
    return table_print(&table, err);
}

gpuq_status result_print(const gpuq_result *result, gpuq_error *err)
{
    if (result->kind == GPUQ_KEYED)
        return print_keyed(result, err);
    if (result->kind == GPUQ_HISTOGRAM)
        return print_histogram(result, err);
    print_rows(result);
    return GPUQ_OK;
}
