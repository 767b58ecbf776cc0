/* Inner integrals in a walk over intervals. Each returns false if the evaluator has failed. */
#ifndef GPUQ_FORMULA_EVAL_INTERVAL_INTEGRAL_H
#define GPUQ_FORMULA_EVAL_INTERVAL_INTEGRAL_H

#include "daemon/formula/eval/integral.h"

/* Sets the closing step's value. */
bool enclose_integral(const struct integral_walk *walk);

/* Only takes the body's steps, for an observer: at each finite limit, and at a point between. */
bool visit_integral(const struct integral_walk *walk);

#endif
