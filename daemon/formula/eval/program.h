/* What evaluating at a point and over a box have in common. Private to this folder. */
#ifndef GPUQ_FORMULA_EVAL_PROGRAM_H
#define GPUQ_FORMULA_EVAL_PROGRAM_H

#include "daemon/formula/eval/evaluate.h"
#include "daemon/formula/graph/schedule.h"

struct expr_program {
    const struct expr_graph *graph;
    struct schedule schedule;
    expr_id result;
    /* By step number. Each has an entry before the first, which absent operands read. */
    double *values;
    struct interval *ranges;
};

/* The leaf that an EXPR_PICK step chooses with this subscript. */
struct expr_node program_picked(const struct expr_program *program, const struct expr_node *step,
                                double subscript);

/* Of a number, a parameter or a reducer. */
double fixed_leaf_value(const struct expr_node *leaf, const struct expr_env *env);

#endif
