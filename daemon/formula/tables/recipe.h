/* Making a table from its columns, in time and memory in proportion to their size. */
#ifndef GPUQ_FORMULA_TABLES_RECIPE_H
#define GPUQ_FORMULA_TABLES_RECIPE_H

#include "daemon/formula/tables/arrays.h"

struct table_kind {
    const char *name;
    uint8_t axes, degree;
    bool keeps_shape; /* it is monotonic between knots: pchip */
};

/* NULL past the last. */
const struct table_kind *table_kind_at(size_t number);

/* The knots along each axis, and then the values. */
struct table_recipe {
    const struct table_kind *kind;
    expr_id columns[MAX_TABLE_AXES + 1]; /* formulas of arrays; any after the last is EXPR_NONE */
    struct expr_array forms[MAX_TABLE_AXES + 1];
};

gpuq_status table_check_shapes(const struct table_recipe *recipe, gpuq_error *err);

size_t table_block_bytes(const struct table_recipe *recipe);
size_t table_scratch_bytes(const struct table_recipe *recipe);

/* Says where in `memory` the caller is to put each column, in C order. */
void table_lay_out(const struct table_recipe *recipe, void *memory, double **columns,
                   struct table_block *block);

/* Checks the columns, turns descending axes around, and works out the rest. */
gpuq_status table_complete(const struct table_recipe *recipe, double *const *columns,
                           struct pacer *pacer, struct table_block *block, gpuq_error *err);

/* The same for a plain array, which is complete once it has its elements. */
size_t array_block_bytes(size_t count);
double *array_lay_out(size_t count, void *memory, struct table_block *block);

#endif
