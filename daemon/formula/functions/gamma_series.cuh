/* The series that the gamma function and its kin share. */
#ifndef GPUQ_FORMULA_FUNCTIONS_GAMMA_SERIES_CUH
#define GPUQ_FORMULA_FUNCTIONS_GAMMA_SERIES_CUH

#include "daemon/formula/functions/maths_real.cuh"

#define STIRLING_FROM 10.0 /* derived: the first term that STIRLING leaves out is 1e-20 */
#define LOG_ROOT_TWO_PI NUM(0.918938533204672741780329736)

/* B_2k / (2k (2k - 1)), of DLMF 5.11.1. */
NUM_TABLE(STIRLING, 1.0L / 12, -1.0L / 360, 1.0L / 1260, -1.0L / 1680, 1.0L / 1188,
          -691.0L / 360360, 1.0L / 156, -3617.0L / 122400, 43867.0L / 244188, -174611.0L / 125400);

/* B_2k / (2k)!, from k = 1. */
NUM_TABLE(EULER_MACLAURIN, 0.0833333333333333333333L, -1.38888888888888888889e-3L,
          3.30687830687830687831e-5L, -8.26719576719576719577e-7L, 2.08767569878680989792e-8L,
          -5.28419013868749318485e-10L, 1.33825365306846788328e-11L, -3.38968029632258286683e-13L,
          8.58606205627784456414e-15L, -2.17486869855806187304e-16L, 5.5090028283602295152e-18L,
          -1.39544646858125233407e-19L, 3.53470703962946747169e-21L, -8.9535174270375468504e-23L,
          2.26795245233768306031e-24L, -5.74479066887220244526e-26L);

/* (1/gamma(1 + u) - 1) / (u (1 - u)) from 0 to 1: its Chebyshev series, from mpmath, cut at 4e-19
 * and rewritten in powers of u - 1/2. */
NUM_TABLE(RECIPROCAL_GAMMA, 0.513516668382050295619L, -0.164698105781132405832L,
          -0.0525510685739767524654L, 0.0416156810512086286906L, -6.33683330508114061174e-3L,
          -2.15795326930824421803e-3L, 1.10425808691826319447e-3L, -1.4888730693156149356e-4L,
          -2.58886697657189448893e-5L, 1.38812551990572036637e-5L, -2.13386876716080842988e-6L,
          -6.22007877166805667084e-8L, 8.93939515200060383353e-8L, -1.70395977714107024975e-8L,
          8.38222353589013829073e-10L, 2.78394360548210888892e-10L);

/* log gamma(x) less (x - 1/2) log(x) - x + log(2 pi)/2. */
REAL_INLINED real stirling_rest(real x)
{
    real inverse = 1.0 / x;
    return inverse * REAL_POLYNOMIAL(STIRLING, inverse * inverse);
}

/* 1/gamma(1 + u) - 1 for u from 0 to 1, with all its digits at both ends. */
REAL_INLINED real reciprocal_gamma_rest(real u)
{
    return u * (1.0 - u) * REAL_POLYNOMIAL(RECIPROCAL_GAMMA, u - 0.5);
}

/* x (x - 1) (x - 2) ..., as far as the factors are 1 or more. */
REAL_INLINED real falling_product(real x)
{
    real product = splat(1);
    while (any_lane(x >= 1.0)) {
        product *= choose(x >= 2.0, x * (x - 1.0), choose(x >= 1.0, x, splat(1)));
        x -= 2.0;
    }
    return product;
}

/* 1/k!, enough for exp of a stirling_rest. */
NUM_TABLE(EXPONENTIAL, 1, 1, 1.0L / 2, 1.0L / 6, 1.0L / 24, 1.0L / 120, 1.0L / 720, 1.0L / 5040);

/* A product of two, which are in range for well after it has left. */
struct real_factors {
    real first, second;
};

/* gamma(1 + x) (e/base)^x by Stirling's series. The base is a double and its rest. */
REAL_INLINED struct real_factors stirling_factors(real x, num base, num base_rest)
{
    real ratio = x / base, root = real_pow(ratio, 0.5 * x);
    real lost = real_fma(-ratio, splat(base), x) - ratio * base_rest; /* from the power's log */
    real rest = real_sqrt(2 * NUM_PI * x) * REAL_POLYNOMIAL(EXPONENTIAL, stirling_rest(x) + lost);
    struct real_factors factors = {root, root * rest};
    return factors;
}

#endif
