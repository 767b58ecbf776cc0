/* Comparisons of single doubles, for host code and kernels alike. The first two give `b` if either
 * is NaN. */
#ifndef GPUQ_DEVICE_DOUBLES_CUH
#define GPUQ_DEVICE_DOUBLES_CUH

#include "daemon/device/frame.cuh"

SHARED_FUNCTION double double_max(double a, double b)
{
    return a > b ? a : b;
}

SHARED_FUNCTION double double_min(double a, double b)
{
    return a < b ? a : b;
}

SHARED_FUNCTION double double_abs(double x)
{
    return x < 0 ? -x : x;
}

#endif
