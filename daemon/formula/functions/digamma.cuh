/* The maths of digamma.c. */
#ifndef GPUQ_FORMULA_FUNCTIONS_DIGAMMA_CUH
#define GPUQ_FORMULA_FUNCTIONS_DIGAMMA_CUH

#include "daemon/formula/functions/gamma_series.cuh"
#include "daemon/formula/functions/maths_twofold.cuh"

/* B_2k / 2k, of DLMF 5.11.2. */
NUM_TABLE(DIGAMMA_FAR, 1.0L / 12, -1.0L / 120, 1.0L / 252, -1.0L / 240, 1.0L / 132, -691.0L / 32760,
          1.0L / 12, -3617.0L / 8160, 43867.0L / 14364, -174611.0L / 6600);

/* x digamma(x) / (x - its zero) from 1 to 2: its Chebyshev series, from mpmath, cut at 1e-19 and
 * rewritten in powers of x - 3/2. */
NUM_TABLE(DIGAMMA_NEAR, 1.42658381404774931957L, 0.315614744109642136882L,
          -0.0628136949202801284465L, 0.017935099659910570324L, -5.921836374544919226e-3L,
          2.10552454536985004533e-3L, -7.80882364240786242447e-4L, 2.97138677402762318445e-4L,
          -1.14924183257933840756e-4L, 4.49254510724222104421e-5L, -1.76874189604497167818e-5L,
          6.99719532149317145143e-6L, -2.77733495102146988114e-6L, 1.10581156188969647559e-6L,
          -4.40708888120154206789e-7L, 1.72552801356596920408e-7L, -6.87313281346243981509e-8L,
          3.39635985961342545399e-8L, -1.37118583594634072738e-8L);

/* Below STIRLING_FROM, by the recurrence to between 1 and 2: DLMF 5.5.2. */
REAL_INLINED real digamma_of_positive(real x)
{
    mask is_near = x < STIRLING_FROM;
    real value = splat(0);
    if (any_lane(mask_not(is_near))) {
        real inverse = 1.0 / x, square = inverse * inverse;
        value = real_log(x) - (0.5 * inverse + square * REAL_POLYNOMIAL(DIGAMMA_FAR, square));
    }
    if (!any_lane(is_near))
        return value;
    real above = choose(x < 1.0, splat(-1), splat(0)), below = choose(x < 1.0, x, splat(1));
    real y = choose(is_near, x - 1.0, splat(0));
    while (any_lane(y >= 1.0)) {
        above = choose(y >= 1.0, above * y + below, above);
        below = choose(y >= 1.0, below * y, below);
        y -= 1.0;
    }
    real u = x - real_floor(x);
    real from_zero = (u - (0x1.762d86356be3fp+0 - 1)) - NUM(9.549995429965697715184199e-17);
    real near = from_zero * REAL_POLYNOMIAL(DIGAMMA_NEAR, u - 0.5) / (1.0 + u);
    return choose(is_near, near + above / below, value);
}

/* 1 - t/(3 - 4t/(5 - 9t/...)), which is s/atanh(s) for t = s^2; or without the squares, s cot(s):
 * DLMF 4.39.3 and 4.25.1. To a twofold's precision, for s up to 1/3 and pi/2. */
NUM_OUTLINED struct twofold digamma_fraction(struct twofold s, int has_squares)
{
    struct twofold square = twofold_multiply(s, s), value = twofold_of(45, 0);
    for (int k = 22; k > 0; k--) {
        struct twofold above = twofold_times(square, has_squares ? -k * k : -1);
        value = twofold_plus(twofold_divide(above, value), 2 * k - 1);
    }
    return value;
}

/* The reflection formula in twofolds, for where its terms cancel. */
NUM_OUTLINED num digamma_near_negative_zero(num x)
{
    struct twofold one = twofold_of(1, 0), y = twofold_sum(1, -x),
                   turn = twofold_of(x - rint(x), 0);
    struct twofold sum =
        twofold_divide(digamma_fraction(twofold_multiply(TWOFOLD_PI, turn), 0), turn);
    for (; y.high < 40; y = twofold_plus(y, 1))
        sum = twofold_add(sum, twofold_divide(one, y));
    struct twofold inverse = twofold_divide(one, y), square = twofold_multiply(inverse, inverse);
    struct twofold series = twofold_of(num_polynomial(DIGAMMA_FAR + 4, 6, square.high), 0);
    for (int k = 3; k >= 0; k--) /* whose coefficients are reciprocals of whole numbers */
        series = twofold_add(twofold_multiply(series, square),
                             twofold_divide(one, twofold_of(rint(1 / DIGAMMA_FAR[k]), 0)));
    sum = twofold_add(sum,
                      twofold_add(twofold_times(inverse, 0.5), twofold_multiply(series, square)));
    int exponent;
    (void)frexp(y.high, &exponent);
    num scale = ldexp(1.0, exponent);
    struct twofold s = twofold_divide(twofold_plus(y, -scale), twofold_plus(y, scale));
    struct twofold log_y = twofold_add(twofold_times(TWOFOLD_LOG_TWO, exponent),
                                       twofold_divide(twofold_times(s, 2), digamma_fraction(s, 1)));
    return twofold_subtract(log_y, sum).high;
}

/* Of a negative x, by reflection: DLMF 5.5.4. */
REAL_OUTLINED real real_digamma(real x)
{
    mask is_negative = x < 0.0;
    real direct = digamma_of_positive(choose(is_negative, 1.0 - x, x));
    if (!any_lane(is_negative))
        return direct;
    real turn = x - real_round(x);
    real cotangent = real_sin(NUM_PI * (0.5 - real_abs(turn))) / real_sin(NUM_PI * turn);
    real value = choose(turn == 0.0, splat(NUM_NAN), direct - NUM_PI * cotangent);
    mask cancels = is_negative & (real_abs(value) < 0.25 * real_abs(direct) + 0.125);
    if (any_lane(cancels))
        FOR_LANES (lane)
            if (LANE(cancels, lane))
                LANE(value, lane) = digamma_near_negative_zero(LANE(x, lane));
    return choose(is_negative, value, direct);
}
REAL_UNARY(digamma)

#endif
