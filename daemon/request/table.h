/* A table for interp, made from two arrays and copied whole to every worker. The jobs of one user
 * that read the same two arrays at the same time share one table. */
#ifndef GPUQ_REQUEST_TABLE_H
#define GPUQ_REQUEST_TABLE_H

#include "daemon/formula/eval/evaluate.h"
#include "daemon/store/array.h"

/* One job's use of a table. It must not move. */
struct table {
    struct buffer *buffer;

    struct job *job;
    struct shared_table *shared;
    struct table *prev, *next;
};

struct table_column {
    const char *name;
    const struct array *array;
};

/* `table` starts zeroed, and is freed by the caller also on failure. The caller holds the arrays
 * until then. */
gpuq_status table_fill(struct job *job, struct table_column xs, struct table_column ys,
                       struct table *table, struct expr_table *on_host, gpuq_error *err);
void table_free(struct table *table);

#endif
