/* Polynomials for the tables of an integrand, block by block, fitted once for all items. A kernel
 * then need not cut at knots that do not matter: see item_tables.cuh. */
#ifndef GPUQ_INTEGRATE_SWEEP_TABLE_BLOCKS_H
#define GPUQ_INTEGRATE_SWEEP_TABLE_BLOCKS_H

#include "daemon/integrate/analysis/analysis.h"
#include "daemon/integrate/sweep/sweep_args.cuh"

struct smooth_tables {
    size_t count; /* 0 unless these are all the tables that vary, and one has many knots */
    expr_id nodes[SWEEP_MAX_TABLES];
};

void smooth_tables_find(const struct integral *integral, struct smooth_tables *out);

/* Of all the tables whose knots are watched. */
size_t count_watched_knots(const struct analysis *analysis);

/* Fills in a layout for each table, and *bytes of blocks, which the caller frees. */
gpuq_status table_blocks_fit(struct job *job, const struct integral *integral,
                             const struct smooth_tables *tables, struct block_layout *layouts,
                             struct table_block_fit **out, size_t *bytes, gpuq_error *err);

/* `integrand` with the variable SWEEP_FIRST_TABLE + i in place of table i. */
expr_id smooth_tables_replace(struct builder *builder, const struct smooth_tables *tables,
                              expr_id integrand);

#endif
