/* The maths of zeta.c. */
#ifndef GPUQ_FORMULA_FUNCTIONS_ZETA_CUH
#define GPUQ_FORMULA_FUNCTIONS_ZETA_CUH

#include "daemon/formula/functions/gamma_series.cuh"

/* zeta(s) - 1/(s - 1) from -1/2 to 17/2: its Chebyshev series, from mpmath, cut at 1e-19 and
 * rewritten in powers of s - 4. */
NUM_TABLE(ZETA_LESS_POLE, 0.748989900377804858169L, 0.0421998452149857312385L,
          -4.50795635309670590698e-3L, 2.38870697125450473331e-4L, 1.00824135698823951137e-5L,
          -3.28004523061868948731e-6L, 3.03720452784868530991e-7L, -1.00482678178641121638e-8L,
          -9.94854165518233948367e-10L, 1.72950329098227217901e-10L, -1.24257029314590074631e-11L,
          3.29404682598242822109e-13L, 3.08440856596443893763e-14L, -4.6488205030226163065e-15L,
          3.1104661555577338874e-16L, -9.71876232515381582289e-18L, -3.46434509219597540948e-19L,
          6.85298264600023925876e-20L, -4.88114975819904584417e-21L, 1.95618705360557249708e-22L,
          -1.15024636337577117723e-24L, -5.44948075353930745476e-25L, 5.15603247903108258704e-26L,
          -2.0190782802485987194e-27L);

/* B_2k / (2k + 1)!, from k = 1. */
NUM_TABLE(DILOGARITHM, 0.0277777777777777777778L, -2.77777777777777777778e-4L,
          4.72411186696900982615e-6L, -9.18577307466196355085e-8L, 1.8978869988970999072e-9L,
          -4.06476164514422552681e-11L, 8.92169102045645255522e-13L, -1.99392958607210756872e-14L,
          4.51898002961991819165e-16L, -1.03565176121812470145e-17L, 2.39521862102618674574e-19L,
          -5.58178587432500933628e-21L, 1.30915075541832128581e-22L, -3.08741980242674029324e-24L);

/* zeta(s) - 1 from s = 2 up: eight terms, from the powers of four primes, and the rest by Euler and
 * Maclaurin (DLMF 25.2.9). */
REAL_OUTLINED real real_zeta_less_one(real power)
{
    real s = choose(power > 200.0, splat(200), power), two = real_pow(splat(2), -power);
    real three = real_exp(s * -NUM(1.098612288668109691395));
    real five = real_exp(s * -NUM(1.609437912434100374601)),
         seven = real_exp(s * -NUM(1.945910149055313305105));
    real series = splat(0);
    for (int k = 9; k > 0; k--)
        series = series * (NUM(0.01) * (s + (num)(2 * k - 1)) * (s + (num)(2 * k))) +
                 EULER_MACLAURIN[k - 1];
    real rest = two * five * (10.0 / (s - 1.0) + 0.5 + NUM(0.1) * s * series);
    rest = three + (two * (two + three + two * two) + (five + (seven + three * three + rest)));
    return choose(power < 2.0, splat(NUM_NAN), choose(power > 200.0, two, two + rest));
}
REAL_UNARY(zeta_less_one)

/* zeta(1 + x) from x = -3/2 up. */
REAL_INLINED real zeta_past_pole(real x, real s)
{
    real value = 1.0 / x + REAL_POLYNOMIAL(ZETA_LESS_POLE, s - 4.0);
    return any_lane(s > 8.5)
               ? choose(s > 8.5, 1.0 + real_zeta_less_one(choose(s > 8.5, s, splat(9))), value)
               : value;
}

/* gamma(1 + x)/(2 pi)^x times a factor, which may keep it from overflowing. */
REAL_INLINED real zeta_growth(real x, real factor)
{
    mask is_large = x >= STIRLING_FROM;
    real small = choose(is_large, splat(1), x);
    real power =
        real_pow(splat(0x1.921fb54442d18p+2), small) * (1.0 + small * NUM(3.8981718325193755e-17));
    real value = factor * falling_product(small) /
                 (power * (1.0 + reciprocal_gamma_rest(small - real_floor(small))));
    if (!any_lane(is_large))
        return value;
    real y = choose(is_large, choose(x > 2500.0, splat(2500), x), splat(20));
    struct real_factors large =
        stirling_factors(y, 0x1.114580b45d475p+4, -NUM(1.354763058100484823899e-15));
    return choose(is_large, choose(factor == 0.0, splat(0), factor * large.first * large.second),
                  value);
}

/* Below -1/2, by reflection: DLMF 25.4.2. */
REAL_OUTLINED real real_zeta(real s)
{
    mask is_left = s < -0.5;
    real value = zeta_past_pole(choose(is_left, -s, s - 1.0), choose(is_left, 1.0 - s, s));
    if (!any_lane(is_left))
        return value;
    real x = choose(is_left, -s, splat(1));
    return choose(is_left, zeta_growth(x, real_sin_pi(-0.5 * x) * value / NUM_PI) + 0.0, value);
}
REAL_UNARY(zeta)

/* The dilogarithm of 1 - exp(-u), for |u| up to log(4): DLMF 25.12.2 under the series of
 * u/(exp(u) - 1). */
REAL_INLINED real dilogarithm_by_log(real u)
{
    return u + u * u * (u * REAL_POLYNOMIAL(DILOGARITHM, u * u) - 0.25);
}

/* The dilogarithm of 1 - x. Below 1/4 and above 4, by DLMF 25.12.6 and 25.12.3. */
REAL_OUTLINED real real_spence(real x)
{
    mask is_outer = (x < 0.25) | (x > 4.0);
    real log_x = real_log(x);
    if (!any_lane(is_outer))
        return dilogarithm_by_log(0.0 - log_x);
    real small = choose(x > 4.0, 1.0 / x, x),
         u = choose(is_outer, -real_log1p(-small), 0.0 - log_x);
    real series = dilogarithm_by_log(u), cross = choose(small == 0.0, small, u * real_abs(log_x));
    real outer = NUM(1.64493406684822643647241517) - (cross + series);
    return choose(is_outer, choose(x > 4.0, -0.5 * log_x * log_x - outer, outer), series);
}
REAL_UNARY(spence)

#endif
