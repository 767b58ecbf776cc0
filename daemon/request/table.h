/* A table for interp, made from two arrays and copied whole to every worker. */
#ifndef GPUQ_REQUEST_TABLE_H
#define GPUQ_REQUEST_TABLE_H

#include "daemon/formula/eval/evaluate.h"
#include "daemon/store/array.h"

struct table {
    double *packed; /* as on a device: the count, xs, then ys */
    struct buffer *buffer;
};

struct table_column {
    const char *name;
    const struct array *array;
};

/* `table` starts zeroed, and is freed by the caller also on failure. */
gpuq_status table_fill(struct job *job, struct table_column xs, struct table_column ys,
                       struct table *table, struct expr_table *on_host, gpuq_error *err);
void table_free(struct table *table);

#endif
