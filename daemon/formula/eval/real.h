/* The operations on doubles, which define the language: the other kinds of number follow them. */
#ifndef GPUQ_FORMULA_EVAL_REAL_H
#define GPUQ_FORMULA_EVAL_REAL_H

#include "daemon/formula/eval/evaluate.h"

/* For a node from EXPR_NEGATE to EXPR_ELEMENT. Only the last two need `tables`. */
double real_apply(const struct expr_node *node, double a, double b, double c,
                  const struct expr_table *tables);

#endif
