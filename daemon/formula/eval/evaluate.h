/* Evaluating formulas on the host, at a point or over a box. The last bits may differ from a
 * kernel's. */
#ifndef GPUQ_FORMULA_EVAL_EVALUATE_H
#define GPUQ_FORMULA_EVAL_EVALUATE_H

#include "daemon/formula/graph/expr.h"

/* The host's copy of a table for interp. On a device it is the count, as a double, xs, then ys. */
struct expr_table {
    size_t count;
    const double *xs, *ys;
};

struct expr_env {
    const double *parameters;
    const struct expr_table *tables;
    const double *reduced; /* the values of EXPR_REDUCE nodes, by node number; or NULL */
};

/* Encloses all the values that are not NaN; lower > upper if there are none. */
struct interval {
    double lower, upper;
    bool may_be_nan;
};

/* The value of one node from EXPR_NEGATE to EXPR_CALL, given those of its operands. */
double expr_apply(const struct expr_node *node, double a, double b, double c);

/* One formula made ready for many evaluations, by one thread at a time. */
struct expr_program;

gpuq_status expr_program_create(const struct expr_graph *graph, expr_id root,
                                struct expr_program **out, gpuq_error *err);
void expr_program_destroy(struct expr_program *program);

double expr_evaluate(struct expr_program *program, const double *x, const struct expr_env *env);

/* Interval arithmetic, up to rounding in the last bits. A zero at one end of an interval is taken
 * to have the sign of the rest, so that 1/[0, 1] is [1, inf]. */
struct interval expr_enclose(struct expr_program *program, const struct interval *x,
                             const struct expr_env *env);

/* For a formula that is evaluated once and has no variables. */
gpuq_status expr_constant(const struct expr_graph *graph, expr_id root, const struct expr_env *env,
                          double *value, gpuq_error *err);

#endif
