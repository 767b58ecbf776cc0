/* The maths of exponential_integral.c, for host code and kernels. */
#ifndef GPUQ_FORMULA_FUNCTIONS_EXPONENTIAL_INTEGRAL_CUH
#define GPUQ_FORMULA_FUNCTIONS_EXPONENTIAL_INTEGRAL_CUH

#include "daemon/formula/functions/phase.cuh"
#include "daemon/formula/functions/sine_integral.cuh"

/* DLMF 6.6.2, for 0 <= x <= 1. The constant and the first term cancel exactly. */
SHARED_FUNCTION num exp1_by_powers(num x)
{
    num rest = 0;
    NUM_UNROLL
    for (int k = BY_PRECISION(18, 21); k > 1; k--)
        rest = (rest + 1) * (x * ((num)(1 - k) / (k * k)));
    struct twofold euler = TWOFOLD(0x1.2788cfc6fb619p-1, -4.94291515243064510e-18);
    return ((x - euler.high) + x * rest) - (euler.low + log(x));
}

/* e^x E_n(x), by the even part of the continued fraction DLMF 8.19.17, from the bottom up and with
 * one division. The depth was fitted to what mpmath needs. */
SHARED_FUNCTION num expn_by_fraction(num n, num x)
{
    num depth = BY_PRECISION(100, 140) / x + BY_PRECISION(11, 15), most = BY_PRECISION(48, 76);
    num scale = 1 / (x + n), above = 1, below = 0;
    for (int k = (int)(n >= 20 && depth > most ? most : depth); k > 0; k--) {
        num next = (1 + 2 * k * scale) * above - (k + 1) * scale * ((n + k) * scale) * below;
        below = above;
        above = next;
    }
    return 1 / (x + n * (1 - scale * below / above));
}

NUM_OUTLINED num num_expn(num n, num x)
{
    if (!(n >= 0 && n == rint(n) && x >= 0))
        return NUM_NAN;
    if (x == 0)
        return n > 1 ? 1 / (n - 1) : NUM_INFINITY;
    if (!num_is_finite(x + n))
        return 0;
    if (n == 0)
        return exp(-x) / x;
    if (x > 1 || n >= 20)
        return exp(-x) * expn_by_fraction(n, x);
    num value = exp1_by_powers(x), decay = n > 1 ? exp(-x) : 0;
    for (int k = 1; k < n; k++) /* DLMF 8.19.12, which is stable while x <= k */
        value = (decay - x * value) / k;
    return value;
}

SHARED_FUNCTION num num_exp1(num x)
{
    return num_expn(1, x);
}

/* DLMF 6.6.1, less the same at the zero r of Ei, so that both parts have the sign of x - r. */
SHARED_FUNCTION num expi_by_powers(num x)
{
    struct twofold zero = TWOFOLD(0x1.7d72952b4b5fcp-2, 1.314018341438602820092804e-17);
    num offset = (x - zero.high) - zero.low;
    /* The term is (x^k - r^k) / ((x - r) k!), and `power` is r^k/k!. */
    num term = 1, power = zero.high, sum = 1, lost = 0;
    for (int k = 2; term > NUM_EPSILON / 8 * k * sum; k++) {
        num reciprocal = 1 / (num)k;
        term = term * (x / k) + power * reciprocal;
        power *= zero.high * reciprocal;
        struct twofold next = twofold_sum(sum, term * reciprocal);
        sum = next.high;
        lost += next.low;
    }
    num logarithm = x < 0.2 ? log(x) + NUM(0.987498346645341851844) : log1p(offset / zero.high);
    return logarithm + offset * (sum + lost);
}

/* Derived: from here on the least term of the series below is under an eighth of epsilon. */
#define EXPI_FAR BY_PRECISION(42, 50)

/* e^-x Ei(x), from EXPI_FAR on in size: DLMF 6.12.2. */
SHARED_FUNCTION num expi_scaled(num x)
{
    num term = 1, rest = 0;
    for (int k = 1; fabs(term) > NUM_EPSILON / 8 && k < fabs(x); k++) {
        term *= k / x;
        rest += term;
    }
    return (1 + rest) / x;
}

NUM_OUTLINED num num_expi(num x)
{
    if (!(x > 0))
        return -num_exp1(-x);
    if (x < EXPI_FAR)
        return expi_by_powers(x);
    return num_is_finite(x) ? times_exp(expi_scaled(x), twofold_of(x, 0)) : x;
}

NUM_BINARY(expn)
NUM_UNARY(exp1)
NUM_UNARY(expi)

#endif
