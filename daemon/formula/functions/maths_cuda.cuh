/* maths.cuh for CUDA, whose own library has nearly everything. */
#ifndef GPUQ_FORMULA_FUNCTIONS_MATHS_CUDA_CUH
#define GPUQ_FORMULA_FUNCTIONS_MATHS_CUDA_CUH

#define UNARY(name, function)                                                                      \
    COSTLY real real_##name(real x)                                                                \
    {                                                                                              \
        return function(x);                                                                        \
    }

#define BINARY(name)                                                                               \
    COSTLY real real_##name(real a, real b)                                                        \
    {                                                                                              \
        return name(a, b);                                                                         \
    }

UNARY(sin, sin)
UNARY(cos, cos)
UNARY(tan, tan)
UNARY(asin, asin)
UNARY(acos, acos)
UNARY(atan, atan)
UNARY(sinh, sinh)
UNARY(cosh, cosh)
UNARY(tanh, tanh)
UNARY(asinh, asinh)
UNARY(acosh, acosh)
UNARY(atanh, atanh)
UNARY(exp, exp)
UNARY(expm1, expm1)
UNARY(log, log)
UNARY(log1p, log1p)
UNARY(log2, log2)
UNARY(log10, log10)
UNARY(cbrt, cbrt)
UNARY(erf, erf)
UNARY(erfc, erfc)
UNARY(erfcx, erfcx)
UNARY(gamma, tgamma)
UNARY(lgamma, lgamma)
UNARY(j0, j0)
UNARY(j1, j1)
UNARY(y0, y0)
UNARY(y1, y1)
UNARY(normcdf, normcdf)
UNARY(norminv, normcdfinv)
BINARY(atan2)
BINARY(hypot)
BINARY(pow)

#undef UNARY
#undef BINARY

#define real_round rint

#endif
