/* Complex arithmetic on `real`, inside special functions. */
#ifndef GPUQ_FORMULA_FUNCTIONS_MATHS_COMPLEX_CUH
#define GPUQ_FORMULA_FUNCTIONS_MATHS_COMPLEX_CUH

#include "daemon/formula/functions/maths_real.cuh"

struct real_pair {
    real re, im;
};

REAL_INLINED struct real_pair pair_of(real re, real im)
{
    struct real_pair z = {re, im};
    return z;
}

REAL_INLINED struct real_pair pair_choose(mask m, struct real_pair if_set,
                                          struct real_pair if_clear)
{
    return pair_of(choose(m, if_set.re, if_clear.re), choose(m, if_set.im, if_clear.im));
}

REAL_INLINED struct real_pair pair_add(struct real_pair a, struct real_pair b)
{
    return pair_of(a.re + b.re, a.im + b.im);
}

REAL_INLINED struct real_pair pair_scale(struct real_pair z, real factor)
{
    return pair_of(z.re * factor, z.im * factor);
}

REAL_INLINED struct real_pair pair_multiply(struct real_pair a, struct real_pair b)
{
    return pair_of(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
}

/* Of a number of any size; 0 of an infinite one. */
REAL_INLINED struct real_pair pair_reciprocal(struct real_pair z)
{
    real size = real_abs(z.re) + real_abs(z.im);
    real scale =
        choose(size > 0x1p300, splat(0x1p-600), choose(size < 0x1p-300, splat(0x1p600), splat(1)));
    z = pair_scale(z, scale);
    struct real_pair inverse = pair_scale(pair_of(z.re, -z.im), 1.0 / (z.re * z.re + z.im * z.im));
    return pair_choose(size == NUM_INFINITY, pair_of(splat(0), splat(0)),
                       pair_scale(inverse, scale));
}

#define PAIR_POLYNOMIAL(table, z) pair_polynomial(table, TERMS_OF(table), z)

/* Horner's rule, with real coefficients. */
REAL_INLINED struct real_pair pair_polynomial(const num *coefficients, int count,
                                              struct real_pair z)
{
    struct real_pair sum = pair_of(splat(coefficients[count - 1]), splat(0));
    for (int k = count - 2; k >= 0; k--) {
        sum = pair_multiply(sum, z);
        sum.re += coefficients[k];
    }
    return sum;
}

#endif
