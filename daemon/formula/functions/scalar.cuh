/* Operations of the language on single doubles, for host code and kernels alike. Host code includes
 * <math.h> first; kernels get this through maths.cuh. */
#ifndef GPUQ_FORMULA_FUNCTIONS_SCALAR_CUH
#define GPUQ_FORMULA_FUNCTIONS_SCALAR_CUH

#include "daemon/device/frame.cuh"

/* With the sign of `b`. */
SHARED_FUNCTION double scalar_modulo(double a, double b)
{
    double rest = fmod(a, b);
    return rest == 0 ? copysign(0.0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

/* The nearest of 0 to count - 1, so that no rounding can take a subscript out of its table. */
SHARED_FUNCTION int scalar_choice(double position, int count)
{
    return position > 0 ? position < count - 1 ? (int)(position + 0.5) : count - 1 : 0;
}

/* How many of the ascending xs are at most x. */
SHARED_FUNCTION i64 scalar_knots_below(double x, const double *xs, i64 count)
{
    i64 below = 0;
    while (count > 0) {
        i64 half = count / 2;
        int is_above = xs[below + half] <= x;
        below += is_above ? half + 1 : 0;
        count = is_above ? count - half - 1 : half;
    }
    return below;
}

/* Where g lies among a table's knots: k + 1/2 is midway from knot k to the next. */
SHARED_FUNCTION double scalar_knot_position(const double *knots, u64 count, double g)
{
    if (!(g >= knots[0]))
        return -0.5;
    if (g >= knots[count - 1])
        return (double)count - 0.5;
    i64 above = scalar_knots_below(g, knots, (i64)count), below = above - 1;
    return (double)below + (g - knots[below]) / (knots[above] - knots[below]);
}

/* Linear between the knots, of which there is at least one, and level outside them. */
SHARED_FUNCTION double scalar_interp(double x, const double *xs, const double *ys, i64 count)
{
    if (x != x)
        return x;
    i64 left = scalar_knots_below(x, xs, count) - 1;
    if (left < 0)
        return ys[0];
    if (left == count - 1 || x == xs[left] || ys[left] == ys[left + 1])
        return ys[left];
    return (ys[left + 1] - ys[left]) / (xs[left + 1] - xs[left]) * (x - xs[left]) + ys[left];
}

#endif
