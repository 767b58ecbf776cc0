/* Lets a host file include the kernels' code of this folder, in the narrowest vectors that the
 * compiler's target has a kernel.cuh for. */
#ifndef GPUQ_QUADRATURE_ON_HOST_H
#define GPUQ_QUADRATURE_ON_HOST_H

#include <math.h>

#if defined(__AVX512F__)
#define LANES 8
#elif defined(__AVX2__)
#define LANES 4
#else
#define LANES 2
#endif
#define TEAM 1

#include "daemon/device/kernel.cuh"

DEVICE real real_exp(real x)
{
    return LANEWISE(exp(x[lane]));
}

DEVICE real real_log(real x)
{
    return LANEWISE(log(x[lane]));
}

#endif
