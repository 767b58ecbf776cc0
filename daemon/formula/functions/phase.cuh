/* Large phases and exponents, such as an order times an angle. A function is only as good as their
 * absolute error, so they are twofolds. */
#ifndef GPUQ_FORMULA_FUNCTIONS_PHASE_CUH
#define GPUQ_FORMULA_FUNCTIONS_PHASE_CUH

#include "daemon/formula/functions/maths_twofold.cuh"

struct phasor {
    num cosine, sine;
};

SHARED_FUNCTION struct phasor phasor_of(num cosine, num sine)
{
    struct phasor phasor = {cosine, sine};
    return phasor;
}

NUM_OUTLINED struct phasor phasor_at(num angle)
{
    return phasor_of(cos(angle), sin(angle));
}

SHARED_FUNCTION struct phasor phasor_multiply(struct phasor a, struct phasor b)
{
    return phasor_of(a.cosine * b.cosine - a.sine * b.sine, a.sine * b.cosine + a.cosine * b.sine);
}

SHARED_FUNCTION struct phasor phasor_at_twofold(struct twofold angle)
{
    return phasor_multiply(phasor_at(angle.high), fabs(angle.low) < 0x1p-32
                                                      ? phasor_of(1, angle.low)
                                                      : phasor_at(angle.low));
}

/* Turned by a whole number of right angles. */
SHARED_FUNCTION struct phasor phasor_turn(struct phasor a, num right_angles)
{
    int quadrant = (int)(right_angles - 4 * floor(right_angles / 4));
    a = quadrant & 1 ? phasor_of(-a.sine, a.cosine) : a;
    return quadrant & 2 ? phasor_of(-a.cosine, -a.sine) : a;
}

/* At pi x, for a finite x, with exact zeros. */
SHARED_FUNCTION struct phasor phasor_at_half_turns(num x)
{
    x -= 2 * rint(x / 2);
    num right_angles = rint(2 * x);
    return phasor_turn(phasor_at(NUM_PI * (x - right_angles / 2)), right_angles);
}

/* It leaves the range of nums only if the product does. */
NUM_OUTLINED num times_exp(num factor, struct twofold exponent)
{
    if (fabs(exponent.high) < 4 * NUM_LOG_MAX)
        factor += factor * exponent.low;
    if (fabs(exponent.high) < NUM_LOG_MAX - 2)
        return factor * exp(exponent.high);
    num root = exp(exponent.high / 2);
    return factor * root * root;
}

#define SMALL_TANGENT 0.172 /* just above (sqrt(2) - 1)/(sqrt(2) + 1) */

/* atanh(s) - s if the sign is 1, and atan(s) - s if it is -1, for |s| up to SMALL_TANGENT. So many
 * terms are twofolds that `scale` times the result is still good to a num's epsilon. */
NUM_OUTLINED struct twofold arc_tangent_rest(struct twofold s, num sign, num scale)
{
    struct twofold square = twofold_times(twofold_multiply(s, s), sign);
    num shrink = fabs(square.high), tail = 0;
    int last_twofold = 0;
    num term = scale * shrink * shrink * fabs(s.high);
    for (; term > 0.1 && last_twofold < 12; last_twofold++)
        term *= shrink;
    for (int k = last_twofold + BY_PRECISION(11, 13); k > last_twofold; k--)
        tail = tail * square.high + 1 / (num)(2 * k + 3);
    struct twofold sum = twofold_of(tail, 0);
    for (int k = last_twofold; k >= 0; k--)
        sum = twofold_add(twofold_divide(twofold_of(1, 0), twofold_of(2 * k + 3, 0)),
                          twofold_multiply(sum, square));
    return twofold_multiply(twofold_multiply(square, s), sum);
}

/* Of a positive number, and as exact as `scale` times it needs. */
NUM_OUTLINED struct twofold log_for_scale(struct twofold a, num scale)
{
    int exponent;
    (void)frexp(a.high * NUM(0.7071), &exponent);
    num mantissa = ldexp(a.high, -exponent);
    struct twofold m = twofold_of(mantissa, a.low / a.high * mantissa);
    struct twofold s = twofold_divide(twofold_plus(m, -1), twofold_plus(m, 1));
    s = twofold_add(s, arc_tangent_rest(s, 1, 2 * scale));
    return twofold_add(twofold_times(TWOFOLD_LOG_TWO, exponent), twofold_of(2 * s.high, 2 * s.low));
}

/* atan(k/4), as the nearest double and the rest, from mpmath. */
NUM_TABLE(ATAN_OF_QUARTERS, 0, 0, 0x1.f5b75f92c80ddp-3, 1.069875561873445149378668e-17L,
          0x1.dac670561bb4fp-2, 2.269877745296168656767271e-17L, 0x1.4978fa3269ee1p-1,
          1.583478505144428572595789e-17L, 0x1.921fb54442d18p-1, 3.061616997868382943065165e-17L);

/* atan2(y, x) in the first quadrant, and as exact as `scale` times it needs. */
NUM_OUTLINED struct twofold angle_for_scale(struct twofold y, struct twofold x, num scale)
{
    int is_steep = y.high > x.high;
    struct twofold rise = is_steep ? x : y, run = is_steep ? y : x;
    int k = (int)(4 * rise.high / run.high + 0.5);
    struct twofold s = twofold_divide(twofold_add(rise, twofold_times(run, -0.25 * k)),
                                      twofold_add(run, twofold_times(rise, 0.25 * k)));
    struct twofold angle =
        twofold_add(twofold_ordered_sum(ATAN_OF_QUARTERS[2 * k], ATAN_OF_QUARTERS[2 * k + 1]),
                    twofold_add(s, arc_tangent_rest(s, -1, scale)));
    return is_steep ? twofold_subtract(twofold_times(TWOFOLD_PI, 0.5), angle) : angle;
}

#endif
