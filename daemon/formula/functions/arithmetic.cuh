/* Kernel maths for arithmetic.c. Every kernel has floor and round. */
#ifndef GPUQ_FORMULA_FUNCTIONS_ARITHMETIC_CUH
#define GPUQ_FORMULA_FUNCTIONS_ARITHMETIC_CUH

DEVICE real real_ceil(real x)
{
    return -real_floor(-x);
}

DEVICE real real_sign(real x)
{
    return choose(is_nan(x), x, real_truth(x > 0.0) - real_truth(x < 0.0));
}

#endif
