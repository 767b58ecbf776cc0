/* The maths of bessel.c, for host code and kernels. */
#ifndef GPUQ_FORMULA_FUNCTIONS_BESSEL_CUH
#define GPUQ_FORMULA_FUNCTIONS_BESSEL_CUH

#include "daemon/device/frame.cuh"

enum {
    BESSEL_MAX_ORDER = 1000 /* the time grows with it */
};

SHARED_FUNCTION int bessel_is_order(double n)
{
    return fabs(n) <= (int)BESSEL_MAX_ORDER && n == (int)n;
}

/* What takes a function from order |n| to order n, or NaN if n is no order. */
SHARED_FUNCTION double bessel_order_sign(double n)
{
    return !bessel_is_order(n) ? sqrt(-1.0) : n < 0 && (int)n % 2 ? -1 : 1;
}

/* DLMF 10.2.2, for x^2 < n + 1, where each term is under a quarter of the last. The libraries'
 * recurrences divide by x, and CUDA's gives NaN at and near zero. */
SHARED_FUNCTION double bessel_series(int n, double x)
{
    double sum = 1;
    for (int k = 12; k > 0; k--)
        sum = 1 - sum * (0.25 * x * x / (k * (n + k)));
    for (int k = 1; k <= n; k++)
        sum *= 0.5 * x / k;
    return sum;
}

SHARED_FUNCTION double scalar_jn(double order, double x)
{
    int n = bessel_is_order(order) ? (int)fabs(order) : 0;
    double value = n == 0 ? j0(x) : n == 1 ? j1(x) : x * x < n + 1 ? bessel_series(n, x) : jn(n, x);
    return bessel_order_sign(order) * value;
}

SHARED_FUNCTION double scalar_yn(double order, double x)
{
    int n = bessel_is_order(order) ? (int)fabs(order) : 0;
    double value = n == 0 ? y0(x) : n == 1 ? y1(x) : yn(n, x);
    if (value != value && x >= 0) /* the recurrence has overflowed */
        value = log(0.0);
    return bessel_order_sign(order) * value;
}

#ifdef LANES
BINARY_BY_LANE(jn, scalar_jn)
BINARY_BY_LANE(yn, scalar_yn)
#endif

#endif
