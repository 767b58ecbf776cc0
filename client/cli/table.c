#include "client/cli/table.h"

#include "proto/formats/dtype.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    GAP = 2,
    LONGEST_CELL = 2048
};

void table_cell(struct printed_table *table, const char *format, ...)
{
    char cell[LONGEST_CELL];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cell, sizeof cell, format, arguments);
    va_end(arguments);
    for (unsigned char *c = (unsigned char *)cell; *c; c++) {
        if (c[0] == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0) /* the C1 controls */
            c[0] = c[1] = '?';
        else if (*c < ' ' || *c == 0x7f)
            *c = *c == '\n' || *c == '\t' ? ' ' : '?';
    }
    text_append(&table->cells, cell, strlen(cell) + 1);
}

void table_headings(struct printed_table *table, const char *const *headings)
{
    for (size_t column = 0; column < table->columns; column++)
        table_cell(table, "%s", headings[column]);
}

void table_double(struct printed_table *table, double value)
{
    char text[GPUQ_NUMBER_CHARS];
    table_cell(table, "%s", gpuq_format_double(value, text));
}

void table_bytes(struct printed_table *table, uint64_t bytes)
{
    table_cell(table, "%s", size_text(bytes).text);
}

static size_t width_of(const char *cell)
{
    size_t width = 0;
    for (; *cell; cell++)
        width += ((unsigned char)*cell & 0xc0) != 0x80;
    return width;
}

static void print_cells(const struct printed_table *table, size_t *widths)
{
    const char *cells = table->cells.data;
    for (size_t at = 0, i = 0; at < table->cells.size; at += strlen(cells + at) + 1, i++) {
        if (widths[i % table->columns] < width_of(cells + at))
            widths[i % table->columns] = width_of(cells + at);
    }
    size_t owed = 0; /* spaces are put off, so that no line ends with any */
    for (size_t at = 0, i = 0; at < table->cells.size; at += strlen(cells + at) + 1, i++) {
        if (cells[at]) {
            printf("%*s%s", (int)owed, "", cells + at);
            owed = 0;
        }
        owed += widths[i % table->columns] - width_of(cells + at) + GAP;
        if ((i + 1) % table->columns == 0) {
            putchar('\n');
            owed = 0;
        }
    }
}

gpuq_status table_print(struct printed_table *table, gpuq_error *err)
{
    size_t *widths = calloc(table->columns, sizeof *widths);
    bool whole = widths && !table->cells.failed;
    if (whole)
        print_cells(table, widths);
    free(widths);
    text_free(&table->cells);
    return whole ? GPUQ_OK : error_no_memory(err, "a table");
}
