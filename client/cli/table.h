/* Aligned columns on standard output. */
#ifndef GPUQ_CLI_TABLE_H
#define GPUQ_CLI_TABLE_H

#include "proto/common/text.h"

/* Start from {.columns = N}, and add the cells row by row, the headings first. */
struct printed_table {
    size_t columns;
    struct text cells;
};

/* Control characters are shown as '?', since some cells hold other users' text. */
PRINTF_LIKE(2, 3) void table_cell(struct printed_table *table, const char *format, ...);
void table_headings(struct printed_table *table, const char *const *headings);
void table_double(struct printed_table *table, double value);
void table_bytes(struct printed_table *table, uint64_t bytes); /* as in "1.5 GiB" */

/* Frees the table too. */
gpuq_status table_print(struct printed_table *table, gpuq_error *err);

#endif
