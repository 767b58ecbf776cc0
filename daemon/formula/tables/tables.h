/* A request's arrays and tables as formulas read them, through EXPR_ELEMENT and EXPR_INTERP: their
 * values in each kind of number. tables.cuh has the same for kernels. */
#ifndef GPUQ_FORMULA_TABLES_TABLES_H
#define GPUQ_FORMULA_TABLES_TABLES_H

#include "daemon/formula/eval/interval.h"
#include "daemon/formula/eval/wide.h"
#include "daemon/formula/graph/graph.h"
#include "daemon/formula/tables/pieces.cuh"

enum {
    MAX_TABLE_AXES = 2
};

/* The host's copy. A table of two axes takes two, of which the second has only its knots. On a
 * device it is the count, as a double, and the knots of each axis that it has; and then the ys. */
struct expr_table {
    size_t count;
    const double *xs, *ys; /* an array has no xs; a table's ys are the layers of a piece_grid */
    const struct table_kind *kind;
    const expr_id *formulas;       /* of its columns: see table_recipe */
    const struct interval *ranges; /* see cells.c; arrays and interp have none */
    double least_step;             /* between knots that differ */
};

/* An array or a table in one block of memory, and the part of that which each slot has on a device.
 */
struct table_block {
    struct expr_table tables[MAX_TABLE_AXES];
    const double *parts[MAX_TABLE_AXES];
    size_t part_bytes[MAX_TABLE_AXES];
};

static inline struct piece_grid table_grid(const struct expr_table *table, unsigned axes)
{
    return (struct piece_grid){table->xs, axes == 2 ? table[1].xs : NULL, table->ys,
                               (i64)table->count, axes == 2 ? (i64)table[1].count : 1};
}

struct builder;
struct evaluator;

static inline double table_element(const struct expr_table *table, double position)
{
    return position >= 0 && position < (double)table->count ? table->ys[(size_t)position] : NAN;
}

/* For EXPR_INTERP, in additions. */
double table_cost(const struct expr_node *node);

/* As the language spells it. */
const char *table_function_name(const struct expr_node *node);

/* Whether the knots or values of an EXPR_INTERP were worked out from this parameter or tag. Sets
 * the builder's status if memory runs out. */
bool table_depends_on(struct builder *builder, const struct expr_table *tables,
                      const struct expr_node *node, expr_id leaf);

/* A bound on the rounding of an EXPR_INTERP at exact operands, in the same slot and operands. */
expr_id table_build_rounding(struct builder *builder, const struct expr_node *node);

double table_value(const struct expr_table *tables, const struct expr_node *step, double a,
                   double b);

/* These two take an EXPR_ELEMENT as well. The intervals are not empty. */
struct interval table_enclose(struct evaluator *evaluator, const struct expr_node *step,
                              struct interval a, struct interval b);
struct wide table_wide(const struct expr_table *tables, const struct expr_node *step, struct wide a,
                       struct wide b, bool snaps);

#endif
