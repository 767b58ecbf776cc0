/* The maths of polynomial.c, for host code and kernels.
 *
 * Each polynomial comes from its recurrence (DLMF 18.9.i), in a form with no division, which
 * carries along what rounding takes. */
#ifndef GPUQ_FORMULA_FUNCTIONS_POLYNOMIAL_CUH
#define GPUQ_FORMULA_FUNCTIONS_POLYNOMIAL_CUH

#include "daemon/formula/functions/carried.cuh"
#include "daemon/formula/functions/phase.cuh"

enum {
    POLYNOMIAL_MAX_DEGREE = 2000, /* of Hermite's and Laguerre's: the time grows with it */
    LEGENDRE_LARGE_DEGREE = 100,  /* from which Legendre's takes a fixed time */
};

enum polynomial_kind {
    POLYNOMIAL_LEGENDRE,
    POLYNOMIAL_HERMITE,
    POLYNOMIAL_LAGUERRE,
};

/* A run is scaled down by the first whenever it passes it. Derived: with arguments up to the
 * second, no step gains as much. */
#define POLYNOMIAL_RESCALE 0x1p400
#define POLYNOMIAL_FAR 0x1p380

/* For whole n >= 0. The run is of n! times the polynomial, but for Hermite's. */
REAL_INLINED real polynomial_by_recurrence(enum polynomial_kind kind, real n, real alpha, real x)
{
    struct carried before = carried_exact(splat(0)), last = carried_exact(splat(1)),
                   factorial = last;
    struct carried shifted = carried_subtract(carried_exact(alpha), carried_exact(x));
    real result = splat(1), divisor = splat(1), scalings = splat(0), result_scalings = splat(0);
    for (int degree = 0; any_lane(n > (num)degree); degree++) {
        num k = degree;
        struct carried forward = carried_exact(2 * x), back = carried_exact(splat(2 * k));
        if (kind == POLYNOMIAL_LEGENDRE) {
            forward = carried_multiply(carried_exact(splat(2 * k + 1)), carried_exact(x));
            back = carried_exact(splat(k * k));
        } else if (kind == POLYNOMIAL_LAGUERRE) {
            forward = carried_subtract(shifted, carried_exact(splat(-2 * k - 1)));
            back =
                carried_multiply(carried_exact(splat(k)),
                                 carried_subtract(carried_exact(alpha), carried_exact(splat(-k))));
        }
        struct carried next =
            carried_subtract(carried_multiply(forward, last), carried_multiply(back, before));
        before = last;
        last = next;
        if (kind != POLYNOMIAL_HERMITE)
            factorial = carried_multiply(factorial, carried_exact(splat(k + 1)));
        mask is_last = n == k + 1, is_large = real_abs(last.value) > POLYNOMIAL_RESCALE;
        result = choose(is_last, last.value + last.lost, result);
        divisor = choose(is_last, factorial.value + factorial.lost, divisor);
        result_scalings = choose(is_last, scalings, result_scalings);
        if (any_lane(is_large)) {
            real scale = choose(is_large, splat(1 / POLYNOMIAL_RESCALE), splat(1));
            before = carried_scale(before, scale);
            last = carried_scale(last, scale);
            scalings += choose(is_large, splat(1), splat(0));
        }
        if (LANE(factorial.value, 0) > POLYNOMIAL_RESCALE) {
            factorial = carried_scale(factorial, splat(1 / POLYNOMIAL_RESCALE));
            scalings -= 1;
        }
    }
    result /= divisor;
    for (int k = 0; k < BY_PRECISION(6, 80) && any_lane(real_abs(result_scalings) > (num)k); k++)
        result *=
            choose(result_scalings > (num)k, splat(POLYNOMIAL_RESCALE),
                   choose(result_scalings < (num)-k, splat(1 / POLYNOMIAL_RESCALE), splat(1)));
    return result;
}

/* The leading term, for an argument or an alpha beyond POLYNOMIAL_FAR. */
NUM_OUTLINED num polynomial_far_out(enum polynomial_kind kind, num n, num alpha, num x)
{
    num value = 1;
    for (int k = 1; k <= n; k++)
        value *= kind == POLYNOMIAL_LEGENDRE  ? (2 * k - 1) / (num)k * x
                 : kind == POLYNOMIAL_HERMITE ? 2 * x
                                              : (alpha - x) / k;
    return value;
}

/* DLMF 18.5.7, the series in (1 - x)/2. Its terms cancel by at most e^24, which twofolds bear. */
SHARED_FUNCTION num legendre_near_one(num n, num x)
{
    struct twofold term = twofold_of(1, 0), sum = term;
    for (int k = 1; fabs(term.high) > NUM_EPSILON / 1024; k++) {
        struct twofold ratio = twofold_times(twofold_product(n - k + 1, n + k), (x - 1) / 2);
        term = twofold_multiply(term, twofold_divide(ratio, twofold_of(k * k, 0)));
        sum = twofold_add(sum, term);
    }
    return sum.high;
}

/* sqrt(N) gamma(N + 1/4)/gamma(N + 3/4) as a series in 1/N^2, from DLMF 5.11.8. */
NUM_TABLE(LEGENDRE_GAMMA_RATIO, 1, -1.0 / 64, 21.0 / 8192, -671.0 / 524288, 180323.0 / 134217728);

/* For x >= 0, by Stieltjes' series in powers of 1/(2 sin(theta)), where x = cos(theta). Beyond 1
 * the angle is imaginary. */
NUM_OUTLINED num legendre_of_large_degree(num n, num x)
{
    if (x > 1e100)
        return NUM_INFINITY;
    if (n * n * fabs((1 - x) * (1 + x)) < 24 * 24) /* derived: the least term is then too large */
        return legendre_near_one(n, x);
    struct twofold sine =
        twofold_multiply(twofold_sum(1, x), x < 1 ? twofold_sum(1, -x) : twofold_sum(x, -1));
    sine = twofold_sqrt(sine);
    num cotangent = x / sine.high, middle = n + 0.75;
    struct phasor step = x < 1 ? phasor_of(0.5, -cotangent / 2) : phasor_of((1 + cotangent) / 2, 0);
    struct phasor term = phasor_of(1, 0), rest = phasor_of(0, 0);
    for (int k = 1; fabs(term.cosine) + fabs(term.sine) > NUM_EPSILON / 16 && k < 50; k++) {
        num ratio = (k - 0.5) * (k - 0.5) / (k * (n + k + 0.5));
        term = phasor_multiply(term, phasor_of(ratio * step.cosine, ratio * step.sine));
        rest = phasor_of(rest.cosine + term.cosine, rest.sine + term.sine);
    }
    num height = POLYNOMIAL(LEGENDRE_GAMMA_RATIO, 1 / (middle * middle)) /
                 sqrt(NUM_PI / 2 * middle * sine.high);
    if (x > 1)
        return times_exp(height / 2 * (1 + rest.cosine),
                         twofold_times(log_for_scale(twofold_plus(sine, x), n), n + 0.5));
    /* The phase is taken from x = 0, so that an odd polynomial keeps its digits there. */
    struct twofold angle = twofold_times(angle_for_scale(twofold_of(x, 0), sine, n), -(n + 0.5));
    struct phasor wave = phasor_turn(phasor_at_twofold(angle), n);
    return height * (wave.cosine + phasor_multiply(wave, rest).cosine);
}

/* What the recurrence is not for. */
NUM_OUTLINED num polynomial_otherwise(enum polynomial_kind kind, num n, num alpha, num x)
{
    if (n != rint(n) || x != x || !(alpha > -1))
        return NUM_NAN;
    if (n < 0)
        return kind == POLYNOMIAL_LAGUERRE ? 0 : NUM_NAN;
    if (kind == POLYNOMIAL_LEGENDRE && n >= (int)LEGENDRE_LARGE_DEGREE && n < 0x1p51)
        return (x < 0 && n / 2 != rint(n / 2) ? -1 : 1) * legendre_of_large_degree(n, fabs(x));
    return n <= (int)POLYNOMIAL_MAX_DEGREE ? polynomial_far_out(kind, n, alpha, x) : NUM_NAN;
}

REAL_INLINED real polynomial_of(enum polynomial_kind kind, real n, real alpha, real x)
{
    num most =
        kind == POLYNOMIAL_LEGENDRE ? (int)LEGENDRE_LARGE_DEGREE - 1 : (int)POLYNOMIAL_MAX_DEGREE;
    mask recurs = (n >= 0.0) & (n <= most) & (n == real_floor(n)) & (alpha > -1.0) &
                  (real_abs(x) + alpha < POLYNOMIAL_FAR);
    real degree = choose(recurs, n, splat(-1));
    real value = polynomial_by_recurrence(kind, degree, alpha, x);
    if (any_lane(degree < 0.0)) {
        FOR_LANES (lane)
            if (LANE(degree, lane) < 0)
                LANE(value, lane) =
                    polynomial_otherwise(kind, LANE(n, lane), LANE(alpha, lane), LANE(x, lane));
    }
    return value;
}

REAL_OUTLINED real real_eval_legendre(real n, real x)
{
    return polynomial_of(POLYNOMIAL_LEGENDRE, choose(n < 0.0, -1 - n, n), splat(0), x);
}

REAL_OUTLINED real real_eval_hermite(real n, real x)
{
    return polynomial_of(POLYNOMIAL_HERMITE, n, splat(0), x);
}

REAL_OUTLINED real real_eval_genlaguerre(real n, real alpha, real x)
{
    return polynomial_of(POLYNOMIAL_LAGUERRE, n, alpha, x);
}

REAL_BINARY(eval_legendre)
REAL_BINARY(eval_hermite)
REAL_TERNARY(eval_genlaguerre)

#endif
