/* maths.cuh for CUDA, where a `real` is one double. */
#ifndef GPUQ_FORMULA_FUNCTIONS_MATHS_CUDA_CUH
#define GPUQ_FORMULA_FUNCTIONS_MATHS_CUDA_CUH

#define BY_LANE(name, function)                                                                    \
    COSTLY real real_##name(real x)                                                                \
    {                                                                                              \
        return function(x);                                                                        \
    }

#define BINARY_BY_LANE(name, function)                                                             \
    COSTLY real real_##name(real a, real b)                                                        \
    {                                                                                              \
        return function(a, b);                                                                     \
    }

#define TERNARY_BY_LANE(name, function)                                                            \
    COSTLY real real_##name(real a, real b, real c)                                                \
    {                                                                                              \
        return function(a, b, c);                                                                  \
    }

#define CORE_UNARY BY_LANE
#define CORE_BINARY BINARY_BY_LANE
#define LIBM_UNARY BY_LANE
#define LIBM_BINARY BINARY_BY_LANE

#define real_round rint

#endif
