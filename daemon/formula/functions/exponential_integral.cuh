/* The maths of exponential_integral.c, for host code and kernels. */
#ifndef GPUQ_FORMULA_FUNCTIONS_EXPONENTIAL_INTEGRAL_CUH
#define GPUQ_FORMULA_FUNCTIONS_EXPONENTIAL_INTEGRAL_CUH

#include "daemon/formula/functions/phase.cuh"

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
    for (num k = n >= 20 && depth > most ? most : floor(depth); k > 0; k--) {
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
    for (num k = 1; k < n; k++) /* DLMF 8.19.12, which is stable while x <= k */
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
    for (num k = 2; term > NUM_EPSILON / 8 * k * sum; k++) {
        num reciprocal = 1 / k;
        term = term * (x / k) + power * reciprocal;
        power *= zero.high * reciprocal;
        struct twofold next = twofold_sum(sum, term * reciprocal);
        sum = next.high;
        lost += next.low;
    }
    num logarithm = x < 0.2 ? log(x) + NUM(0.987498346645341851844) : log1p(offset / zero.high);
    return logarithm + offset * (sum + lost);
}

NUM_OUTLINED num num_expi(num x)
{
    if (!(x > 0))
        return -num_exp1(-x);
    /* Derived: from here on the least term of DLMF 6.12.2 is under an eighth of epsilon. */
    if (x < BY_PRECISION(42, 50))
        return expi_by_powers(x);
    num term = 1, rest = 0;
    for (num k = 1; term > NUM_EPSILON / 8 && k < x; k++) {
        term *= k / x;
        rest += term;
    }
    return num_is_finite(x) ? times_exp((1 + rest) / x, twofold_of(x, 0)) : x;
}

/* Interpolated with mpmath, to 3e-20: a polynomial at Chebyshev points, a ratio at their
 * powers 2.2. Up to x = 3, with y = x^2: Si is x (1 + y NEAR(y)), and Ci is Euler's constant +
 * log(x) + y NEAR(y). */
NUM_TABLE(SI_NEAR, -0.0555555555555555555555L, 1.66666666666666666569e-3L,
          -2.83446712018140546357e-5L, 3.06192435822057958077e-7L, -2.27746439866985403647e-9L,
          1.23531106402488691067e-11L, -5.09810904253248692604e-14L, 1.6537960544888917563e-16L,
          -4.32633829530912909482e-19L, 9.29447391445175601189e-22L, -1.55878648960466973799e-24L);
NUM_TABLE(CI_NEAR, -0.249999999999999999999L, 0.0104166666666666666415L,
          -2.31481481481481369511e-4L, 3.10019841269821851823e-6L, -2.75573192238131503717e-8L,
          1.73972974809228523657e-10L, -8.19338942232941076752e-13L, 2.98716729133481954669e-15L,
          -8.67652857706025837211e-18L, 2.04842016768104614403e-20L, -3.72451531240866263277e-23L);
/* From there on, with t = 1/x^2: x f and x^2 g of DLMF 6.2.17 and 6.2.18 are each
 * 1 + t ABOVE(t)/BELOW(t). */
NUM_TABLE(AUXILIARY_F_ABOVE, -2.0L, -4941.55760804980916943L, -4.80192952922801612206e6L,
          -2.42004615223910822476e9L, -7.03030498476147017649e11L, -1.23882959384493201248e14L,
          -1.35816062568274600231e16L, -9.35829654549535137457e17L, -4.04901047107095336043e19L,
          -1.08832916295621296674e21L, -1.77925656673068305072e22L, -1.70927632564649089796e23L,
          -9.14050762207562246169e23L, -2.49244680691450662322e24L, -2.96469297802976187665e24L,
          -1.08882551656126468315e24L, -1.61542209436687692083e22L);
NUM_TABLE(AUXILIARY_F_BELOW, 1, 2482.77880402490458471L, 2.43039811026230691609e6L,
          1.23831421307325282402e9L, 3.6554831489594745045e11L, 6.59269979271298692873e13L,
          7.47143544876247901245e15L, 5.39445311536574010788e17L, 2.49079273539184317267e19L,
          7.32131186892860257351e20L, 1.35229726329955182078e22L, 1.53412144948345046075e23L,
          1.03090471803249058922e24L, 3.87768024266778574147e24L, 7.44761323784508785284e24L,
          6.19357632755602217807e24L, 1.53335942194837244497e24L);
NUM_TABLE(AUXILIARY_G_ABOVE, -6.0L, -17865.5156886985777656L, -2.11743817699724037141e7L,
          -1.31844920680295813085e10L, -4.79858627525389754704e12L, -1.07563535030080500561e15L,
          -1.5257015517364924152e17L, -1.38658036637017025719e19L, -8.09356548087742150883e20L,
          -3.0166697577780067731e22L, -7.08108952439242173022e23L, -1.02289084858665667943e25L,
          -8.77612279849593762315e25L, -4.23541094580969604586e26L, -1.05368475255721011112e27L,
          -1.15691729349788835411e27L, -3.94985208427111995855e26L, -1.71582682331059392825e24L);
NUM_TABLE(AUXILIARY_G_BELOW, 1, 2997.5859481164296276L, 3.58817534729106254494e6L,
          2.26672135942100033021e9L, 8.4225938030382072123e11L, 1.94411808389635427855e14L,
          2.87252104381214171521e16L, 2.76115528092448175321e18L, 1.73869216096539002404e20L,
          7.17027194478328560408e21L, 1.92311729420267773504e23L, 3.30736375654033330328e24L,
          3.56417585900664865495e25L, 2.32332856763921925252e26L, 8.67819741151464336358e26L,
          1.70289974944849191244e27L, 1.5037139330568349011e27L, 4.20242996067520294979e26L);

#define SINE_INTEGRAL_FAR 3

/* -Ci(x) and pi/2 - Si(x), from SINE_INTEGRAL_FAR on, where `wave` is at x. */
SHARED_FUNCTION struct phasor sine_integral_tails(num x, struct phasor wave)
{
    num reciprocal = 1 / x, t = reciprocal * reciprocal;
    num f = t * POLYNOMIAL(AUXILIARY_F_ABOVE, t) / POLYNOMIAL(AUXILIARY_F_BELOW, t);
    num g = t * POLYNOMIAL(AUXILIARY_G_ABOVE, t) / POLYNOMIAL(AUXILIARY_G_BELOW, t);
    return phasor_multiply(phasor_of(t + t * g, reciprocal + reciprocal * f), wave);
}

SHARED_FUNCTION num num_si(num x)
{
    num size = fabs(x);
    if (!(size > SINE_INTEGRAL_FAR))
        return x + x * (x * x * POLYNOMIAL(SI_NEAR, x * x));
    num tail = num_is_finite(x) ? sine_integral_tails(size, phasor_at(size)).sine : 0;
    return copysign(NUM_PI / 2 - tail, x);
}

/* pi/2 - Si(x), with all its digits far out. */
SHARED_FUNCTION num num_si_tail(num x)
{
    if (x > SINE_INTEGRAL_FAR && num_is_finite(x))
        return sine_integral_tails(x, phasor_at(x)).sine;
    return NUM_PI / 2 - num_si(x);
}

/* Of a negative x, the real part. */
SHARED_FUNCTION num num_ci(num x)
{
    num size = fabs(x);
    if (!(size > SINE_INTEGRAL_FAR))
        return (NUM_EULER + x * x * POLYNOMIAL(CI_NEAR, x * x)) + log(size);
    return num_is_finite(x) ? -sine_integral_tails(size, phasor_at(size)).cosine : 0;
}

NUM_BINARY(expn)
NUM_UNARY(exp1)
NUM_UNARY(expi)
NUM_UNARY(si)
NUM_UNARY(si_tail)
NUM_UNARY(ci)

#endif
