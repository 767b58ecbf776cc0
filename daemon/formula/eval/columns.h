/* Formulas of one variable in doubles, at many points in one walk. */
#ifndef GPUQ_FORMULA_EVAL_COLUMNS_H
#define GPUQ_FORMULA_EVAL_COLUMNS_H

#include "daemon/formula/eval/evaluate.h"

enum {
    COLUMN_POINTS = 24 /* in one walk: a panel's samples, in whole vectors */
};

struct column_program;

size_t columns_bytes(const struct column_program *program); /* takes NULL */

/* Free it with columns_free. */
gpuq_status columns_prepare(const struct expr_graph *graph, const expr_id *roots, size_t count,
                            struct column_program **out, gpuq_error *err);
void columns_free(struct column_program *program);

/* Of one point, in additions. It is infinite, and the program must not be run, if the formulas have
 * an inner integral in another, or integers that doubles cannot hold. */
double columns_cost(const struct column_program *program);
bool columns_are_mostly_integrals(const struct column_program *program); /* by cost */

/* Sets out[i * roots + k] to root k at x[i]. That is no part of the evaluator's `work`. */
gpuq_status columns_evaluate(struct evaluator *evaluator, const struct column_program *program,
                             const double *x, size_t count, double *out, gpuq_error *err);

#endif
