/* One step of a formula in wide numbers, as wide.c and wide_log.c share it. */
#ifndef GPUQ_FORMULA_EVAL_WIDE_STEP_H
#define GPUQ_FORMULA_EVAL_WIDE_STEP_H

#include "daemon/formula/eval/evaluate.h"
#include "daemon/formula/eval/wide.h"
#include "daemon/quadrature/inner_task.cuh"

struct wide_point {
    const double *x;
    long double offset;
    bool snaps;
    const struct expr_table *tables;
    bool drops_lost_terms, has_dropped;
    bool has_left_range;       /* that of long doubles */
    bool fails_on_lost_digits; /* as when a denominator has cancelled to zero */
};

struct wide wide_load(const struct expr_node *leaf, double value, const struct wide_point *point);
struct wide wide_operate(const struct expr_node *step, const struct wide *a, const struct wide *b,
                         const struct wide *c, struct wide_point *point);

struct wide wide_of_integral(struct inner_result result, struct wide_point *point);

/* The function of that name, of one argument. */
struct wide wide_call_named(const char *name, struct wide x);

/* The root's value where steps on the way are beyond the range of long doubles. NaN if that cannot
 * be had. */
struct wide wide_through_logarithms(struct evaluator *evaluator, expr_id root,
                                    struct wide_point *point);

#endif
