/* The range of a table's values over a stretch of its knots, in time that grows as the logarithm of
 * the stretch. */
#ifndef GPUQ_FORMULA_TABLES_KNOTS_H
#define GPUQ_FORMULA_TABLES_KNOTS_H

#include "daemon/formula/eval/evaluate.h"

/* The hull of `range` and of the values at the knots from `first` to before `end`. */
struct interval knots_enclose(struct evaluator *evaluator, uint32_t table, size_t first, size_t end,
                              struct interval range);

/* What the evaluator keeps for a table, once a long stretch of it has been enclosed. */
size_t knots_summary_bytes(const struct expr_table *table);

#endif
