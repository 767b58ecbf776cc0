/* Numbers of twice a num's precision, as unevaluated sums (Dekker 1971), for exponents and phases
 * whose rounding a function would magnify. Operands and results must be finite. */
#ifndef GPUQ_FORMULA_FUNCTIONS_MATHS_TWOFOLD_CUH
#define GPUQ_FORMULA_FUNCTIONS_MATHS_TWOFOLD_CUH

#include "daemon/formula/functions/maths_num.cuh"

struct twofold {
    num high, low;
};

SHARED_FUNCTION struct twofold twofold_of(num high, num low)
{
    struct twofold x = {high, low};
    return x;
}

/* A constant, from its nearest double and the rest. */
#define TWOFOLD(high, low) twofold_ordered_sum(high, NUM(low))
#define TWOFOLD_PI TWOFOLD(0x1.921fb54442d18p+1, 1.22464679914735317722606593e-16)
#define TWOFOLD_LOG_TWO TWOFOLD(0x1.62e42fefa39efp-1, 2.31904681384629961549485546e-17)

/* Exact, if |a| >= |b|. */
SHARED_FUNCTION struct twofold twofold_ordered_sum(num a, num b)
{
    num sum = a + b;
    return twofold_of(sum, b - (sum - a));
}

/* Exact. */
SHARED_FUNCTION struct twofold twofold_sum(num a, num b)
{
    num sum = a + b, b_taken = sum - a;
    return twofold_of(sum, (a - (sum - b_taken)) + (b - b_taken));
}

/* Exact. */
SHARED_FUNCTION struct twofold twofold_product(num a, num b)
{
#ifdef LANES
    num product = fma(a, b, 0.0); /* which no compiler fuses into a later addition */
#else
    num product = a * b;
#endif
    return twofold_of(product, fma(a, b, -product));
}

SHARED_FUNCTION struct twofold twofold_negate(struct twofold a)
{
    return twofold_of(-a.high, -a.low);
}

SHARED_FUNCTION struct twofold twofold_add(struct twofold a, struct twofold b)
{
    struct twofold sum = twofold_sum(a.high, b.high);
    return twofold_ordered_sum(sum.high, sum.low + (a.low + b.low));
}

SHARED_FUNCTION struct twofold twofold_subtract(struct twofold a, struct twofold b)
{
    return twofold_add(a, twofold_negate(b));
}

SHARED_FUNCTION struct twofold twofold_plus(struct twofold a, num b)
{
    struct twofold sum = twofold_sum(a.high, b);
    return twofold_ordered_sum(sum.high, sum.low + a.low);
}

SHARED_FUNCTION struct twofold twofold_multiply(struct twofold a, struct twofold b)
{
    struct twofold product = twofold_product(a.high, b.high);
    return twofold_ordered_sum(product.high, product.low + (a.high * b.low + a.low * b.high));
}

SHARED_FUNCTION struct twofold twofold_times(struct twofold a, num b)
{
    struct twofold product = twofold_product(a.high, b);
    return twofold_ordered_sum(product.high, product.low + a.low * b);
}

SHARED_FUNCTION struct twofold twofold_divide(struct twofold a, struct twofold b)
{
    num quotient = a.high / b.high;
    num rest = fma(-quotient, b.high, a.high) + (a.low - quotient * b.low);
    return twofold_ordered_sum(quotient, rest / b.high);
}

/* Of a positive number. */
SHARED_FUNCTION struct twofold twofold_sqrt(struct twofold a)
{
    num root = sqrt(a.high);
    return twofold_ordered_sum(root, (fma(-root, root, a.high) + a.low) / (2 * root));
}

/* Rounded to a num. */
SHARED_FUNCTION num twofold_exp(struct twofold a)
{
    num power = exp(a.high);
    return fabs(a.high) < 2 * NUM_LOG_MAX && power < NUM_INFINITY ? power + power * a.low : power;
}

NUM_TABLE(ODD_RECIPROCALS_FROM_5, 1.0L / 5, 1.0L / 7, 1.0L / 9, 1.0L / 11, 1.0L / 13, 1.0L / 15,
          1.0L / 17, 1.0L / 19, 1.0L / 21, 1.0L / 23, 1.0L / 25, 1.0L / 27, 1.0L / 29, 1.0L / 31);

/* atanh(s) - s for |s| up to 0.172, to 6 bits more than a num has. */
SHARED_FUNCTION struct twofold twofold_atanh_rest(struct twofold s)
{
    struct twofold square = twofold_multiply(s, s);
    num rest = square.high * POLYNOMIAL(ODD_RECIPROCALS_FROM_5, square.high);
    struct twofold third = TWOFOLD(0x1.5555555555555p-2, 1.85037170770859423403938611e-17);
    return twofold_multiply(twofold_multiply(square, s), twofold_plus(third, rest));
}

/* Of a positive number, to 12 bits more than a num has: log(m) = 2 atanh((m - 1)/(m + 1)). */
NUM_OUTLINED struct twofold twofold_log(struct twofold a)
{
    int exponent;
    num mantissa = frexp(a.high, &exponent);
    int is_small = mantissa < 0.7071;
    exponent -= is_small;
    mantissa *= 1 + is_small;
    num low = a.low / a.high * mantissa;
    struct twofold s =
        twofold_divide(twofold_sum(mantissa - 1, low), twofold_plus(twofold_sum(mantissa, 1), low));
    s = twofold_add(s, twofold_atanh_rest(s));
    return twofold_add(twofold_times(TWOFOLD_LOG_TWO, exponent), twofold_of(2 * s.high, 2 * s.low));
}

#endif
