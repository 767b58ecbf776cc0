/* What points.cu is called with. */
#ifndef GPUQ_INTEGRATE_ADAPTIVE_POINTS_ARGS_CUH
#define GPUQ_INTEGRATE_ADAPTIVE_POINTS_ARGS_CUH

#include "daemon/device/frame.cuh"

struct points_args {
    u32 list, roots; /* which of the kernel's lists of formulas, and its length */
};

#endif
