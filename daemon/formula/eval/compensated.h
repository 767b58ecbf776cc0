/* Compensated numbers: what doubles give, with what they lost on the way. Arithmetic keeps about 32
 * digits, and functions 19. This is for constants, which may cancel as 1 - 2r + r^2 does. */
#ifndef GPUQ_FORMULA_EVAL_COMPENSATED_H
#define GPUQ_FORMULA_EVAL_COMPENSATED_H

#include "daemon/formula/eval/evaluate.h"

struct compensated {
    double value;
    double residue; /* the true value less that */
    double doubt;   /* a bound on the error of their sum */
};

/* Of an EXPR_NUMBER. */
static inline struct compensated compensated_of(const struct expr_node *number)
{
    return (struct compensated){number->number, number->residue, number->doubt};
}

/* A double that is the rounding of a decimal of up to 15 digits stands for that decimal. */
struct compensated compensated_decimal(double value);

/* The same number, with the double nearest to it as its value. */
struct compensated compensated_settled(struct compensated a);

/* For the nodes that real_apply takes. */
struct compensated compensated_apply(const struct expr_node *node,
                                     const struct compensated operands[3],
                                     const struct expr_table *tables);

/* For a formula without variables. */
struct compensated evaluate_compensated(struct evaluator *evaluator, expr_id root);

#endif
