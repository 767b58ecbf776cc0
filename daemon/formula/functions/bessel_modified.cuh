/* The maths of bessel_modified.c, for host code and kernels: I and K of any real order.
 *
 * Debye's expansions hold wherever hypot(v, x) is large. Elsewhere I is its power series, and K
 * comes by the recurrence from two orders near 0. A `scaling` of 1 or -1 asks for the function
 * times exp(scaling x). */
#ifndef GPUQ_FORMULA_FUNCTIONS_BESSEL_MODIFIED_CUH
#define GPUQ_FORMULA_FUNCTIONS_BESSEL_MODIFIED_CUH

#include "daemon/formula/functions/bessel_first_orders.cuh"
#include "daemon/formula/functions/bessel_series.cuh"

/* `weight` times I if the sign is 1, and times K if it is -1: DLMF 10.41.3 and 10.41.4. */
NUM_OUTLINED num bessel_modified_by_debye(num v, num x, num sign, num weight, num scaling)
{
    struct twofold exponent; /* v eta + sign scaling x */
    num root;
    if (v < x / 256) {
        /* The series of v eta - x in v/x, which would cancel below. */
        struct twofold t = twofold_divide(twofold_of(v, 0), twofold_of(x, 0));
        num t2 = t.high * t.high,
            rest = t2 * (1 / (num)24 - t2 * (1 / (num)80 - t2 * (5 / (num)896)));
        exponent = twofold_multiply(twofold_times(t, v), twofold_ordered_sum(-0.5, rest));
        exponent =
            twofold_plus(exponent, (1 + sign * scaling) * (x < BESSEL_HUGE ? x : BESSEL_HUGE));
        root = x + x * (t2 / (1 + sqrt(1 + t2)));
    } else {
        num scale = v < BESSEL_HUGE ? v : BESSEL_HUGE;
        struct twofold z = x / v < 1 / BESSEL_HUGE
                               ? twofold_of(1 / BESSEL_HUGE, 0)
                               : twofold_divide(twofold_of(x, 0), twofold_of(v, 0));
        struct twofold s = twofold_sqrt(twofold_plus(twofold_multiply(z, z), 1));
        exponent = twofold_subtract(twofold_add(s, twofold_times(z, sign * scaling)),
                                    log_for_scale(twofold_divide(twofold_plus(s, 1), z), v));
        exponent = twofold_times(exponent, scale);
        root = scale * s.high;
    }
    struct debye_sums sums = debye_sums_of((v / root) * (v / root), root, 1, root);
    /* The roots of 1/(2 pi) and pi/2. */
    num height =
        (sign > 0 ? NUM(0.398942280401432677940) : NUM(1.25331413731550025121)) / sqrt(root);
    return times_exp(weight * height * (sums.even + sign * sums.odd),
                     sign > 0 ? exponent : twofold_negate(exponent));
}

/* `weight` times e^x K at orders u and u + 1, for |u| <= 1/2 and x >= 1, by Miller's algorithm for
 * the confluent functions U(u + 1/2 + k, 2u + 1, 2x) (Temme, J. Comput. Phys. 19). Each is taken
 * with its coefficient in the sum that normalises them. The depth was fitted to what mpmath needs.
 */
SHARED_FUNCTION struct bessel_pair bessel_k_by_miller(num u, num x, num weight)
{
    num z = x < 1e20 ? x : 1e20; /* the sum is 1 from there on, and must not overflow */
    num term = 1, last = 0, sum = 1;
    for (int k = (int)(BY_PRECISION(172, 245) / x) + BY_PRECISION(8, 10); k > 1; k--) {
        num scale = k / ((k - 0.5) * (k - 0.5) - u * u);
        num next = 2 * (k + z) * scale * term - (k + 1) * scale * last;
        last = term;
        term = next;
        sum += term;
    }
    num over_first = (0.5 - u) * (0.5 + u) / (2 * ((1 + z) * term - last));
    num lower = weight * NUM(1.25331413731550025121) / (sqrt(x) * (1 + sum * over_first));
    return bessel_pair_of(lower, lower + lower * ((u + 0.5 - term * over_first) / x));
}

/* `weight` times K, for a finite v >= 0 and a finite x > 0. */
NUM_OUTLINED num bessel_k(num v, num x, num weight, num scaling)
{
    if (v >= DEBYE_REACH)
        return bessel_modified_by_debye(v, x, -1, weight, scaling);
    num n = rint(v), u = v - n;
    int is_scaled = x > 1;
    struct bessel_pair pair;
    if (u == 0 && x > 1e-300)
        pair = bessel_pair_of(n == 1 ? 0 : weight * bessel_k_first(0, x, is_scaled),
                              n == 0 ? 0 : weight * bessel_k_first(1, x, is_scaled));
    else
        pair = is_scaled ? bessel_k_by_miller(u, x, weight) : bessel_by_temme(u, x, 1, weight);
    for (int k = 1; k < n; k++) /* DLMF 10.29.1 */
        pair = bessel_pair_of(pair.upper, pair.lower + 2 * (u + k) / x * pair.upper);
    num value = n == 0 ? pair.lower : pair.upper;
    if (scaling == is_scaled || !num_is_finite(value))
        return value;
    return times_exp(value, twofold_of((scaling - is_scaled) * x, 0));
}

NUM_OUTLINED num bessel_i(num v, num x, num scaling)
{
    num size = fabs(x), order = fabs(v), value;
    if (v != v || x != x || (x < 0 && !is_whole(v)))
        return NUM_NAN;
    if (!num_is_finite(v))
        return v > 0 && num_is_finite(x) ? 0 : NUM_NAN;
    if (!num_is_finite(x))
        value = scaling == 0 ? size : 0;
    else if (x == 0)
        value = v == 0;
    else if (v == 0 || order == 1)
        value =
            v == 0 ? bessel_i_first(0, size, scaling != 0) : bessel_i_first(1, size, scaling != 0);
    else if (v * v + x * x >= DEBYE_REACH * DEBYE_REACH)
        value = bessel_modified_by_debye(order, size, 1, 1, scaling);
    else
        value = bessel_by_powers(order, size, 1) * (scaling == 0 ? 1 : exp(-size));
    if (v < 0 && !is_whole(v) && num_is_finite(x)) { /* DLMF 10.27.2 */
        num weight = 2 / NUM_PI * phasor_at_half_turns(order).sine;
        value += x == 0 ? weight * NUM_INFINITY : bessel_k(order, x, weight, scaling);
    }
    return x < 0 ? parity_sign(v) * value : value;
}

SHARED_FUNCTION num bessel_k_anywhere(num v, num x, num scaling)
{
    if (v != v || !(x >= 0))
        return NUM_NAN;
    if (!num_is_finite(x))
        return num_is_finite(v) ? 0 : NUM_NAN;
    return x == 0 || !num_is_finite(v) ? NUM_INFINITY : bessel_k(fabs(v), x, 1, scaling);
}

SHARED_FUNCTION num num_iv(num v, num x)
{
    return bessel_i(v, x, 0);
}

SHARED_FUNCTION num num_ive(num v, num x)
{
    return bessel_i(v, x, -1);
}

SHARED_FUNCTION num num_kv(num v, num x)
{
    return bessel_k_anywhere(v, x, 0);
}

SHARED_FUNCTION num num_kve(num v, num x)
{
    return bessel_k_anywhere(v, x, 1);
}

SHARED_FUNCTION num num_kn(num n, num x)
{
    return is_whole(n) ? num_kv(n, x) : NUM_NAN;
}

NUM_BINARY(iv)
NUM_BINARY(ive)
NUM_BINARY(kv)
NUM_BINARY(kve)
NUM_BINARY(kn)

#endif
