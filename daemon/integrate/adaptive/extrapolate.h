/* The limit of a sequence whose distance from it is a sum of geometric sequences. */
#ifndef GPUQ_INTEGRATE_ADAPTIVE_EXTRAPOLATE_H
#define GPUQ_INTEGRATE_ADAPTIVE_EXTRAPOLATE_H

#include <stdbool.h>
#include <stddef.h>

enum {
    EXTRAPOLATE_MAX_TERMS = 32
};

typedef long double extrapolated;

#include "daemon/quadrature/extrapolate.cuh"

#endif
