/* A request's arrays and tables as formulas read them, through EXPR_ELEMENT and EXPR_INTERP: their
 * values in each kind of number. tables.cuh has the same for kernels. */
#ifndef GPUQ_FORMULA_TABLES_TABLES_H
#define GPUQ_FORMULA_TABLES_TABLES_H

#include "daemon/formula/eval/interval.h"
#include "daemon/formula/eval/wide.h"
#include "daemon/formula/graph/graph.h"

/* The host's copy. On a device it is the count, as a double, any xs, and then the ys. */
struct expr_table {
    size_t count;
    const double *xs, *ys; /* an array has no xs */
};

struct evaluator;

static inline double table_element(const struct expr_table *table, double position)
{
    return position >= 0 && position < (double)table->count ? table->ys[(size_t)position] : NAN;
}

/* For EXPR_INTERP, in additions. */
double table_cost(const struct expr_node *node);

/* The name of the function of tables.cuh that computes an EXPR_INTERP from its operands and the
 * table. */
const char *table_kernel_function(const struct expr_node *node);

/* As the language spells it. */
const char *table_function_name(const struct expr_node *node);

double table_value(const struct expr_table *tables, const struct expr_node *step, double a,
                   double b);

/* These two take an EXPR_ELEMENT as well. The intervals are not empty. */
struct interval table_enclose(struct evaluator *evaluator, const struct expr_node *step,
                              struct interval a, struct interval b);
struct wide table_wide(const struct expr_table *tables, const struct expr_node *step, struct wide a,
                       struct wide b, bool snaps);

#endif
