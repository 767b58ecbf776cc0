/* Finding a table in a text file from its first rows: the delimiter, the number of columns, the
 * header, and where the data starts. */
#ifndef GPUQ_FILES_PLAN_H
#define GPUQ_FILES_PLAN_H

#include "client/lib/files/rows.h"

enum {
    PLAN_MAX_COLUMNS = 1 << 16
};

/* Lines count from 1, and 0 means none. */
struct table_plan {
    struct dialect dialect;
    size_t columns;
    uint64_t title_line; /* the first row that is skipped above the table */
    uint64_t header_line;
    uint64_t alias_line; /* a row or comment that might be the header too, and gives second names */
    uint64_t first_line; /* of the table */
    unsigned heading_rows; /* from there to the data: 0, the header, or that and a row of units */
};

gpuq_status plan_table(struct rows *rows, const gpuq_file_options *options, struct table_plan *plan,
                       gpuq_error *err);

#endif
