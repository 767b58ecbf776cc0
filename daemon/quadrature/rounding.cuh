/* Where doubles run out, for host code and kernels alike. */
#ifndef GPUQ_INTEGRATE_PROBLEM_ROUNDING_CUH
#define GPUQ_INTEGRATE_PROBLEM_ROUNDING_CUH

#include "daemon/device/frame.cuh"

/* The most error, beside the integral of |f|, of a value that counts as zero. Tuned: it leaves a
 * formula about four digits to lose. */
#define ZERO_TO_ROUNDING 1e-12

/* No relative tolerance can be met at zero, so this counts as convergence, once more work would not
 * lower the error. */
SHARED_FUNCTION int is_zero_to_rounding(double value, double error, double magnitude)
{
    return value <= error && -value <= error && error <= ZERO_TO_ROUNDING * magnitude;
}

/* Halves the doubles between two of one sign, so that a search by it ends within 64 steps. */
SHARED_FUNCTION double middle_double(double lower, double upper)
{
    union {
        double number;
        u64 bits;
    } a = {(lower < 0 ? -lower : lower) + 0.0}, b = {(upper < 0 ? -upper : upper) + 0.0};
    a.bits = (a.bits + b.bits) / 2;
    return lower < 0 ? -a.number : a.number;
}

#endif
