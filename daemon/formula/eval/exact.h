/* Exact arithmetic on integers, to thousands of bits. All else is done in doubles. */
#ifndef GPUQ_FORMULA_EVAL_EXACT_H
#define GPUQ_FORMULA_EVAL_EXACT_H

#include "daemon/formula/graph/graph.h"

/* The value of an operation on numbers. False unless that is an integer that fits. */
bool exact_fold(const struct expr_node *node, const struct expr_node *a, const struct expr_node *b,
                struct int128 *out);

#endif
