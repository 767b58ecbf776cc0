/* The range of a table, or of a derivative of it, over a box. A cell is one piece of the table. */
#ifndef GPUQ_FORMULA_TABLES_CELLS_H
#define GPUQ_FORMULA_TABLES_CELLS_H

#include "daemon/formula/eval/evaluate.h"

/* The room for a table's `ranges`, by its knots along each axis; 1 for an axis that it lacks. */
size_t cells_range_count(size_t along, size_t across);

/* Fills them in, for a table that is otherwise complete. */
void cells_summarize(struct expr_table *table, struct interval *ranges, struct pacer *pacer);

/* For any EXPR_INTERP but interp's own values. The intervals are not empty. */
struct interval cells_enclose(struct evaluator *evaluator, const struct expr_node *step,
                              struct interval a, struct interval b);

#endif
