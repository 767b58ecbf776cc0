/* Complex arithmetic on `real`, inside special functions. */
#ifndef GPUQ_FORMULA_FUNCTIONS_MATHS_COMPLEX_CUH
#define GPUQ_FORMULA_FUNCTIONS_MATHS_COMPLEX_CUH

#include "daemon/formula/functions/maths_real.cuh"

struct real_complex {
    real re, im;
};

REAL_INLINED struct real_complex complex_of(real re, real im)
{
    struct real_complex z = {re, im};
    return z;
}

REAL_INLINED struct real_complex complex_choose(mask m, struct real_complex if_set,
                                                struct real_complex if_clear)
{
    return complex_of(choose(m, if_set.re, if_clear.re), choose(m, if_set.im, if_clear.im));
}

REAL_INLINED struct real_complex complex_add(struct real_complex a, struct real_complex b)
{
    return complex_of(a.re + b.re, a.im + b.im);
}

REAL_INLINED struct real_complex complex_scale(struct real_complex z, real factor)
{
    return complex_of(z.re * factor, z.im * factor);
}

REAL_INLINED struct real_complex complex_multiply(struct real_complex a, struct real_complex b)
{
    return complex_of(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
}

/* Of a number of any size; 0 of an infinite one. */
REAL_INLINED struct real_complex complex_reciprocal(struct real_complex z)
{
    real size = real_abs(z.re) + real_abs(z.im);
    real scale =
        choose(size > 0x1p300, splat(0x1p-600), choose(size < 0x1p-300, splat(0x1p600), splat(1)));
    z = complex_scale(z, scale);
    struct real_complex inverse =
        complex_scale(complex_of(z.re, -z.im), 1.0 / (z.re * z.re + z.im * z.im));
    return complex_choose(size == NUM_INFINITY, complex_of(splat(0), splat(0)),
                          complex_scale(inverse, scale));
}

#define COMPLEX_POLYNOMIAL(table, z) complex_polynomial(table, TERMS_OF(table), z)

/* Horner's rule, with real coefficients. */
REAL_INLINED struct real_complex complex_polynomial(const num *coefficients, int count,
                                                    struct real_complex z)
{
    struct real_complex sum = complex_of(splat(coefficients[count - 1]), splat(0));
    for (int k = count - 2; k >= 0; k--) {
        sum = complex_multiply(sum, z);
        sum.re += coefficients[k];
    }
    return sum;
}

#endif
