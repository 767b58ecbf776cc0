/* Functions of doubles that the C library lacks or gives in an unusable form, for host code and
 * kernels alike. Host code includes <math.h> first; kernels get this through maths.cuh. */
#ifndef GPUQ_FORMULA_FUNCTIONS_SPECIAL_CUH
#define GPUQ_FORMULA_FUNCTIONS_SPECIAL_CUH

#include "daemon/device/frame.cuh"

enum {
    SPECIAL_MAX_ORDER = 1000 /* of jn and yn, whose time grows with it */
};

/* With the sign of `b`. */
SHARED_FUNCTION double special_modulo(double a, double b)
{
    double rest = fmod(a, b);
    return rest == 0 ? copysign(0.0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

/* The nearest of 0 to count - 1, so that no rounding can take a subscript out of its table. */
SHARED_FUNCTION int special_choice(double position, int count)
{
    return position > 0 ? position < count - 1 ? (int)(position + 0.5) : count - 1 : 0;
}

/* How many of the ascending xs are at most x. */
SHARED_FUNCTION i64 special_knots_below(double x, const double *xs, i64 count)
{
    i64 below = 0;
    while (count > 0) {
        i64 half = count / 2;
        int is_above = xs[below + half] <= x;
        below += is_above ? half + 1 : 0;
        count = is_above ? count - half - 1 : half;
    }
    return below;
}

/* Linear between the knots, of which there is at least one, and level outside them. */
SHARED_FUNCTION double special_interp(double x, const double *xs, const double *ys, i64 count)
{
    if (x != x)
        return x;
    i64 left = special_knots_below(x, xs, count) - 1;
    if (left < 0)
        return ys[0];
    if (left == count - 1 || x == xs[left] || ys[left] == ys[left + 1])
        return ys[left];
    return (ys[left + 1] - ys[left]) / (xs[left + 1] - xs[left]) * (x - xs[left]) + ys[left];
}

SHARED_FUNCTION int special_is_order(double n)
{
    return fabs(n) <= (int)SPECIAL_MAX_ORDER && n == (int)n;
}

/* What takes a Bessel function from order |n| to order n, or NaN if n is no order. */
SHARED_FUNCTION double special_order_sign(double n)
{
    return !special_is_order(n) ? sqrt(-1.0) : n < 0 && (int)n % 2 ? -1 : 1;
}

SHARED_FUNCTION double special_jn(double n, double x)
{
    return special_order_sign(n) * jn(special_is_order(n) ? (int)fabs(n) : 0, x);
}

SHARED_FUNCTION double special_yn(double n, double x)
{
    return special_order_sign(n) * yn(special_is_order(n) ? (int)fabs(n) : 0, x);
}

#ifndef __CUDACC__ /* CUDA has its own of the rest */

#define SPECIAL_ROOT_HALF 0x1.6a09e667f3bcdp-1
#define SPECIAL_ROOT_HALF_REST (-0x1.bdd3413b26456p-55)
#define SPECIAL_ROOT_PI 1.7724538509055160273
#define SPECIAL_ROOT_TWO_PI 2.5066282746310005024

/* lgamma itself writes to a global. */
SHARED_FUNCTION double special_lgamma(double x)
{
    int sign;
    return lgamma_r(x, &sign);
}

/* exp(x^2) erfc(x): directly, with the rounding of x^2 made good, until erfc nears underflow; then
 * by the asymptotic series, the sum of (2k-1)!! / (-2 x^2)^k, over x sqrt(pi). */
SHARED_FUNCTION double special_erfcx(double x)
{
    double square = x * x;
    if (x < 25) {
        double rounding = x > -27 ? fma(x, x, -square) : 0;
        return exp(square) * erfc(x) * (1 + rounding);
    }
    double series = 1;
    for (int k = 8; k > 0; k--)
        series = 1 - series * (k - 0.5) / square;
    return series / SPECIAL_ROOT_PI / x;
}

/* In the lower tail erfc magnifies the rounding of its argument t by 2 t^2; that is made good. */
SHARED_FUNCTION double special_normcdf(double x)
{
    double t = -x * SPECIAL_ROOT_HALF;
    if (!(t > 1 && t < 28))
        return 0.5 * erfc(t);
    double rounding = fma(-x, SPECIAL_ROOT_HALF, -t) - x * SPECIAL_ROOT_HALF_REST;
    return 0.5 * erfc(t) * (1 - 2 * t * rounding);
}

/* Halley's step towards normcdf(x) = p, given Newton's: (normcdf(x) - p) / density(x). */
SHARED_FUNCTION double special_halley_step(double x, double newton_step)
{
    return x - newton_step / (1 + 0.5 * x * newton_step);
}

/* For p up to 1/4, from the rational guess of Abramowitz and Stegun 26.2.23, good to 4.5e-4. The
 * residual is scaled so that nothing underflows. */
SHARED_FUNCTION double special_norminv_tail(double p)
{
    double log_p = log(p), t = sqrt(-2 * log_p);
    if (p == 0)
        return log_p;
    double x = (2.515517 + t * (0.802853 + t * 0.010328)) /
                   (1 + t * (1.432788 + t * (0.189269 + t * 0.001308))) -
               t;
    for (int i = 0; i < 2; i++) {
        double scaled = 0.5 * special_erfcx(-x * SPECIAL_ROOT_HALF) - exp(log_p + 0.5 * x * x);
        x = special_halley_step(x, SPECIAL_ROOT_TWO_PI * scaled);
    }
    return x;
}

SHARED_FUNCTION double special_norminv(double p)
{
    double offset = p - 0.5;
    if (!(fabs(offset) < 0.25))
        return offset < 0 ? special_norminv_tail(p) : -special_norminv_tail(1 - p);
    double x = SPECIAL_ROOT_TWO_PI * offset;
    x += x * x * x / 6;
    for (int i = 0; i < 2; i++) {
        double residual = 0.5 * erf(x * SPECIAL_ROOT_HALF) - offset;
        x = special_halley_step(x, SPECIAL_ROOT_TWO_PI * residual * exp(0.5 * x * x));
    }
    return x;
}

#endif
#endif
