/* Inner integrals on the host. A kind of number that stands for points runs the kernels' own loop
 * over its samples. What that cannot settle is put to the evaluator's `hear_appeal`. */
#ifndef GPUQ_FORMULA_EVAL_INTEGRAL_H
#define GPUQ_FORMULA_EVAL_INTEGRAL_H

#include "daemon/formula/eval/walk.h"
#include "daemon/quadrature/inner_task.cuh"

/* How a kind of number goes to doubles and comes back. */
struct number_bridge {
    double (*to_double)(const void *number);
    void (*from_result)(void *out, struct inner_result result, void *point);
    bool is_wide; /* it has more range than doubles, and keeps small offsets */
};

bool walk_quadrature(const struct integral_walk *walk, const struct number_bridge *bridge);

struct inner_task walk_inner_task(const struct integral_walk *walk, double lower, double upper);

/* The place in a sample of what this step watches, and its value there. */
static inline int watched_place(const struct expr_node *watch)
{
    return 1 + (int)watch->number;
}
double watched_value(const struct evaluator *evaluator, const struct expr_node *watch, double g);

/* Takes the body's steps once, at the value that the opening has. */
bool walk_integral_body(const struct integral_walk *walk, const struct number_kind *kind);

struct inner_appeal {
    expr_id integral;
    double lower, upper, rtol;
    struct quadrature_walk *walk;

    /* As the loop left them. Whoever hears the appeal puts in what it finds, and must leave the
     * evaluator alone. The failure counts unless the tolerance is met. */
    struct inner_result result;
    struct inner_failure failure;
    double work; /* that it took, in additions */
};

/* The present value of a node that the body takes from outside. False if it is NaN, or too large
 * for a double. */
bool appeal_captured_value(const struct inner_appeal *appeal, expr_id node, double *value);

#endif
