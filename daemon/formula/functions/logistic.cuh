/* The maths of logistic.c. */
#ifndef GPUQ_FORMULA_FUNCTIONS_LOGISTIC_CUH
#define GPUQ_FORMULA_FUNCTIONS_LOGISTIC_CUH

#include "daemon/formula/functions/maths_real.cuh"

REAL_FUNCTION real real_expit(real x)
{
    real odds = real_exp(-real_abs(x));
    return choose(x < 0.0, odds, splat(1)) / (1.0 + odds);
}
REAL_UNARY(expit)

/* 2p - 1 is exact where the result is small. Of a tiny p, the odds' reciprocal would overflow. */
REAL_FUNCTION real real_logit(real p)
{
    mask is_tiny = p < 0x1p-70;
    real least = choose(p < 0.5, p, 1.0 - p);
    real size = real_log1p(real_abs(2.0 * p - 1.0) / choose(is_tiny, splat(1), least));
    real value = choose(least < 0.0, splat(NUM_NAN), with_sign_of(size, p - 0.5));
    return any_lane(is_tiny) ? choose(is_tiny, real_log(p), value) : value;
}
REAL_UNARY(logit)

/* The rounding of the difference is made good. */
REAL_FUNCTION real real_logaddexp(real a, real b)
{
    real larger = choose(a < b, b, a), smaller = choose(a < b, a, b);
    real gap = choose(a == b, splat(0), smaller - larger), taken = smaller - gap;
    real rest = (smaller - (gap + taken)) + (taken - larger);
    return larger +
           real_log1p(real_exp(gap) * (1.0 + choose(real_abs(rest) < 1.0, rest, splat(0))));
}
REAL_BINARY(logaddexp)

REAL_FUNCTION real real_xlogy(real x, real y)
{
    return choose((x == 0.0) & (y == y), splat(0), x * real_log(y));
}
REAL_BINARY(xlogy)

#endif
