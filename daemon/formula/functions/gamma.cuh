/* The maths of gamma.c, for host code and kernels. */
#ifndef GPUQ_FORMULA_FUNCTIONS_GAMMA_CUH
#define GPUQ_FORMULA_FUNCTIONS_GAMMA_CUH

#include "daemon/device/frame.cuh"

SHARED_FUNCTION double scalar_lgamma(double x)
{
#ifdef __CUDACC__
    return lgamma(x);
#else
    int sign; /* lgamma itself writes this to a global */
    return lgamma_r(x, &sign);
#endif
}

#ifdef LANES
BY_LANE(gamma, tgamma)
BY_LANE(lgamma, scalar_lgamma)
#endif

#endif
