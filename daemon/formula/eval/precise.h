/* Evaluating a formula on the host where doubles fail: close beside a singular point, and where
 * a step on the way overflows, underflows or cancels. Tens of times slower than a kernel.
 *
 * Every value is a base plus a small change, in long double. The point's first coordinate is
 * x[0] + offset, and the offset travels through the formula apart from x[0], so that 1 - x^2 keeps
 * all its digits at x = 1 - 1e-300. */
#ifndef GPUQ_FORMULA_EVAL_PRECISE_H
#define GPUQ_FORMULA_EVAL_PRECISE_H

#include "daemon/formula/eval/evaluate.h"

struct precise_value {
    long double value;
    long double change; /* the part of it that the offset made, if that is small */
    long double noise;  /* a rough bound on its error */
    bool is_lost;       /* cancellation has left under three digits */
    bool out_of_range;  /* it is zero or not finite, and some step overflowed or underflowed */
};

/* For one thread at a time. */
struct precise;

gpuq_status precise_create(const struct expr_graph *graph, expr_id root, struct precise **out,
                           gpuq_error *err);
void precise_destroy(struct precise *precise);

/* With `snaps`, x is taken for the exact point that it is the rounding of: whatever is zero there
 * but for rounding, such as cos(x) at the double nearest pi/2, has a base of exactly zero. */
struct precise_value precise_evaluate(struct precise *precise, const double *x, long double offset,
                                      bool snaps, const struct expr_env *env);

#endif
