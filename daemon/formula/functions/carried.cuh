/* Arithmetic on `real` that carries its rounding along, for recurrences. Unlike a twofold, a result
 * is not normalised, which keeps the chain of dependent steps as short as the plain one. */
#ifndef GPUQ_FORMULA_FUNCTIONS_CARRIED_CUH
#define GPUQ_FORMULA_FUNCTIONS_CARRIED_CUH

#include "daemon/formula/functions/maths_real.cuh"

struct carried {
    real value, lost;
};

REAL_INLINED struct carried carried_of(real value, real lost)
{
    struct carried x = {value, lost};
    return x;
}

REAL_INLINED struct carried carried_exact(real value)
{
    return carried_of(value, splat(0));
}

REAL_INLINED struct carried carried_multiply(struct carried a, struct carried b)
{
    real product = a.value * b.value;
    return carried_of(product,
                      real_fma(a.value, b.value, -product) + a.lost * b.value + a.value * b.lost);
}

REAL_INLINED struct carried carried_subtract(struct carried a, struct carried b)
{
    real difference = a.value - b.value, taken = a.value - difference;
    return carried_of(difference,
                      ((a.value - (difference + taken)) + (taken - b.value) - b.lost) + a.lost);
}

REAL_INLINED struct carried carried_scale(struct carried a, real power_of_two)
{
    return carried_of(a.value * power_of_two, a.lost * power_of_two);
}

#endif
