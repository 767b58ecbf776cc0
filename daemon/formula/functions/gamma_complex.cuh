/* The maths of gamma_complex.c: log gamma and its derivatives at a + ib. */
#ifndef GPUQ_FORMULA_FUNCTIONS_GAMMA_COMPLEX_CUH
#define GPUQ_FORMULA_FUNCTIONS_GAMMA_COMPLEX_CUH

#include "daemon/formula/functions/gamma_series.cuh"
#include "daemon/formula/functions/maths_complex.cuh"

enum {
    POLYGAMMA_MAX_ORDER = 16 /* so many times can log gamma be differentiated, and once more */
};

/* log gamma(2 + u)/u: 1 - Euler's constant, and then (-1)^k (zeta(k) - 1)/k, of DLMF 5.7.3. */
NUM_TABLE(LOG_GAMMA_AT_TWO, 0.422784335098467139393L, 0.322467033424113218236L,
          -0.0673523010531980951332L, 0.020580808427784547879L, -7.38555102867398526627e-3L,
          2.89051033074152328575e-3L, -1.19275391170326097711e-3L, 5.09669524743042422336e-4L,
          -2.23154758453579379761e-4L, 9.94575127818085337146e-5L, -4.49262367381331417002e-5L,
          2.05072127756706915532e-5L, -9.43948827526839590399e-6L, 4.37486678990748780418e-6L,
          -2.03921575380136623678e-6L, 9.55141213040741983286e-7L, -4.49246919876456604329e-7L,
          2.12071848055546658692e-7L, -1.00432248239680996087e-7L, 4.76981016936398056576e-8L,
          -2.27110946089431649103e-8L, 1.08386592148969540911e-8L, -5.18347504197004665512e-9L,
          2.48367454380247831719e-9L, -1.19214014058609120744e-9L, 5.73136724167886201333e-10L,
          -2.75952288512423314518e-10L, 1.33047643742444894815e-10L, -6.42296456383810002208e-11L,
          3.10442477473222727624e-11L, -1.50213840807541421709e-11L, 7.2759744802390796625e-12L,
          -3.52774247657591508362e-12L, 1.7119917905596179086e-12L, -8.3153858414202848198e-13L,
          4.04220052528944006554e-13L, -1.96647563109661649041e-13L, 9.57363038783855576378e-14L,
          -4.66407602642837422458e-14L);
#define LOG_GAMMA_DISC 0.49 /* derived: the |u|^2 at which the table's last term is 1e-19 */

/* Around its zeros at 1 and 2. */
REAL_INLINED struct real_complex loggamma_by_taylor(real a, real b)
{
    mask is_first = a < 1.5;
    struct real_complex u = complex_of(a - choose(is_first, splat(1), splat(2)), b);
    struct real_complex value = complex_multiply(u, COMPLEX_POLYNOMIAL(LOG_GAMMA_AT_TWO, u));
    real log_size = 0.5 * real_log1p(u.re * (2.0 + u.re) + b * b);
    return complex_choose(is_first, complex_of(value.re - log_size, value.im - real_atan2(b, a)),
                          value);
}

/* For a and b from 0 up: the recurrence out to `reach`, and Stirling's series there. Sizes are
 * divided by `reach` before their logarithms are taken, which keeps those from cancelling. */
REAL_INLINED struct real_complex loggamma_by_stirling(real a, real b)
{
    const num reach = BY_PRECISION(8, 16), log_two = NUM(0.693147180559945309417232121);
    const num log_reach = BY_PRECISION(3, 4) * log_two;
    mask is_tiny = a + b < 0x1p-900;
    struct real_complex product = complex_of(choose(is_tiny, splat(0x1p100), splat(1)), splat(0));
    real steps = splat(0), turns = splat(0), far = a;
    for (mask is_near; any_lane(is_near = far * far + b * b < reach * reach);) {
        struct real_complex next =
            complex_scale(complex_multiply(product, complex_of(far, b)), splat(1 / reach));
        turns += choose(is_near & (product.im >= 0.0) & (next.im < 0.0), splat(1), splat(0));
        product = complex_choose(is_near, next, product);
        steps += choose(is_near, splat(1), splat(0));
        far = a + steps;
    }
    real size = real_hypot(far / reach, b / reach), log_size = real_log(size);
    real angle = real_atan2(b, far), lost = a - (far - steps);
    struct real_complex inverse = complex_reciprocal(complex_of(far, b));
    struct real_complex rest =
        complex_multiply(inverse, COMPLEX_POLYNOMIAL(STIRLING, complex_multiply(inverse, inverse)));
    real log_product = real_log(real_hypot(product.re, product.im)) -
                       choose(is_tiny, splat(100 * log_two), splat(0));
    real product_angle = real_atan2(product.im, product.re) + 2 * NUM_PI * turns;
    real re = ((-log_product - steps) + ((far - 0.5) * log_size - b * angle)) +
              ((a - 0.5) * (log_reach - 1) + (LOG_ROOT_TWO_PI - 0.5 + (rest.re + lost * log_size)));
    return complex_of(re, ((far - 0.5) * angle - product_angle) +
                              (b * (log_size + (log_reach - 1)) + rest.im));
}

/* Left of the imaginary axis, by reflection, with log sin(pi z) on the branch that is analytic
 * above the real axis: log(1 - exp(2 pi i z)) - i pi (z - 1/2) - log(2). */
REAL_OUTLINED struct real_complex complex_loggamma(real a, real signed_b)
{
    mask is_left = a < 0.0;
    real b = real_abs(signed_b), right = choose(is_left, 1.0 - a, a);
    real from_zero = real_abs(right - 1.5) - 0.5;
    mask is_by_zero = (from_zero * from_zero + b * b < LOG_GAMMA_DISC) & (right > 0.55);
    struct real_complex value = loggamma_by_stirling(right, b);
    if (any_lane(is_by_zero))
        value = complex_choose(is_by_zero, loggamma_by_taylor(right, b), value);
    if (any_lane(is_left)) {
        real angle = NUM_PI * (a - real_round(a)), sine = real_sin(angle);
        real fall = real_expm1(-2 * NUM_PI * b), twice = 2.0 * (1.0 + fall) * sine;
        real re = twice * sine - fall, im = -twice * real_cos(angle);
        struct real_complex left = {(2 * LOG_ROOT_TWO_PI - real_log(real_hypot(re, im))) -
                                        NUM_PI * b - value.re,
                                    (NUM_PI * (a - 0.5) - real_atan2(im, re)) + value.im};
        value = complex_choose(is_left, left, value);
    }
    mask is_pole = (b == 0.0) & (a <= 0.0) & (a == real_round(a));
    return complex_choose(is_pole, complex_of(splat(NUM_INFINITY), splat(NUM_NAN)),
                          complex_of(value.re, value.im * with_sign_of(splat(1), signed_b)));
}

REAL_INLINED real real_loggamma_real(real a, real b)
{
    return complex_loggamma(a, b).re;
}
REAL_BINARY(loggamma_real)

REAL_INLINED real real_loggamma_imag(real a, real b)
{
    return complex_loggamma(a, b).im;
}
REAL_BINARY(loggamma_imag)

REAL_INLINED struct real_complex complex_power(struct real_complex z, real n)
{
    struct real_complex power = complex_of(splat(1), splat(0));
    for (int k = 0; any_lane(n > (num)k); k++)
        power = complex_choose(n > (num)k, complex_multiply(power, z), power);
    return power;
}

/* Hurwitz's zeta(n + 1, a + ib) for a from 0 up, or -digamma for n = 0: DLMF 25.11.43. */
REAL_OUTLINED struct real_complex complex_hurwitz(real n, real a, real b)
{
    struct real_complex sum = complex_of(splat(0), splat(0));
    real reach = n + BY_PRECISION(9.0, 12.0);
    for (mask is_near; any_lane(is_near = a * a + b * b < reach * reach);) {
        sum = complex_choose(
            is_near, complex_add(sum, complex_power(complex_reciprocal(complex_of(a, b)), n + 1.0)),
            sum);
        a = choose(is_near, a + 1.0, a);
    }
    struct real_complex inverse = complex_reciprocal(complex_of(a, b)),
                        square = complex_multiply(inverse, inverse);
    struct real_complex series = complex_of(splat(0), splat(0));
    for (int k = TERMS_OF(EULER_MACLAURIN); k > 0; k--) {
        series = complex_scale(complex_multiply(series, square),
                               (n + (num)(2 * k)) * (n + (num)(2 * k + 1)));
        series.re += EULER_MACLAURIN[k - 1];
    }
    series = complex_scale(complex_multiply(series, inverse), n + 1.0);
    series = complex_multiply(complex_of(series.re + 0.5, series.im), inverse);
    struct real_complex lead =
        complex_choose(n > 0.0, complex_of(1.0 / n, splat(0)),
                       complex_of(-real_log(real_hypot(a, b)), -real_atan2(b, a)));
    return complex_add(sum, complex_multiply(complex_add(lead, series), complex_power(inverse, n)));
}

/* The terms of its sum that lie left of the imaginary axis are a difference of two such sums. */
REAL_OUTLINED struct real_complex complex_polygamma(real order, real a, real b)
{
    mask is_order = (order >= 0.0) & (order <= (num)POLYGAMMA_MAX_ORDER), is_left = a < 0.0;
    real n = choose(is_order, order, splat(0)), whole = choose(is_left, real_floor(a), splat(0));
    real sign = choose(2.0 * real_floor(0.5 * n) == n, splat(-1), splat(1));
    struct real_complex sum = complex_hurwitz(n, a - whole, b);
    if (any_lane(is_left)) {
        struct real_complex near = complex_hurwitz(n, real_abs((1.0 + whole) - a), -b);
        struct real_complex far = complex_hurwitz(n, real_abs(1.0 - a), -b);
        struct real_complex left = complex_of(near.re - far.re, near.im - far.im);
        sum = complex_choose(is_left, complex_add(sum, complex_scale(left, sign)), sum);
    }
    return complex_scale(sum, choose(is_order, sign * falling_product(n), splat(NUM_NAN)));
}

REAL_INLINED real real_polygamma_real(real n, real a, real b)
{
    return complex_polygamma(n, a, b).re;
}
REAL_TERNARY(polygamma_real)

REAL_INLINED real real_polygamma_imag(real n, real a, real b)
{
    return complex_polygamma(n, a, b).im;
}
REAL_TERNARY(polygamma_imag)

/* Complex products have no infinities, so those at and beside the poles are put in here. */
REAL_INLINED real real_polygamma(real n, real x)
{
    real value = complex_polygamma(n, x, splat(0)).re, turn = x - real_round(x);
    mask is_even = 2.0 * real_floor(0.5 * n) == n;
    real infinite = with_sign_of(splat(NUM_INFINITY), choose(is_even, -turn, splat(1)));
    mask overflows = (value != value) & (turn == turn) & (n <= (num)POLYGAMMA_MAX_ORDER);
    return choose(overflows, infinite, value);
}
REAL_BINARY(polygamma)

#endif
