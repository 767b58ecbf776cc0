/* The spherical Bessel functions, for host code and kernels. They are those of the orders n + 1/2,
 * which start from sines and cosines at n = -1 and 0 (DLMF 10.49). */
#ifndef GPUQ_FORMULA_FUNCTIONS_BESSEL_SPHERICAL_CUH
#define GPUQ_FORMULA_FUNCTIONS_BESSEL_SPHERICAL_CUH

#include "daemon/formula/functions/bessel_real.cuh"
#include "daemon/formula/functions/carried.cuh"

/* For x >= 0, wherever the recurrence upwards does not serve. */
NUM_OUTLINED num spherical_otherwise(num n, num x, int is_y)
{
    if (!(n >= 0 && is_whole(n) && x == x))
        return NUM_NAN;
    if (x == 0 || !num_is_finite(n))
        return is_y ? -NUM_INFINITY : n == 0;
    if (!num_is_finite(x))
        return 0;
    if (n >= (int)BESSEL_LARGE_ORDER) {
        num weight = NUM(1.25331413731550025121) / sqrt(x); /* the root of pi/2 */
        return bessel_of_large_order(n + 0.5, x,
                                     is_y ? cylinder_of(0, weight) : cylinder_of(weight, 0));
    }
    if (is_y) /* which has overflowed */
        return -NUM_INFINITY;
    if (x * x <= 2 * n + 3)
        return bessel_half_power(x, n) *
               (bessel_power_sum(n + 0.5, x, -1) / bessel_rising(0.5, (int)n));
    struct phasor wave = phasor_at(x);
    return bessel_by_wronskian(bessel_pair_of(wave.sine, -wave.cosine), -0.5, (int)n + 1, x) / x;
}

REAL_INLINED real spherical(real n, real x, int is_y)
{
    real size = real_abs(x), reciprocal = 1.0 / size, sine = real_sin(size),
         cosine = real_cos(size);
    mask recurs = (n >= 0.0) & (n < (num)(int)BESSEL_LARGE_ORDER) & (n == real_floor(n)) &
                  (size >= (is_y ? splat(0) : n));
    real order = choose(recurs, n, splat(-1));
    struct carried ratio =
        carried_of(reciprocal, real_fma(-reciprocal, size, splat(1)) * reciprocal);
    struct carried before = carried_exact(is_y ? sine : cosine),
                   last = carried_exact(is_y ? -cosine : sine);
    real value = choose(order == 0.0, last.value, splat(NUM_NAN));
    for (int k = 1; any_lane(order >= (num)k); k++) { /* DLMF 10.51.1 */
        struct carried factor = carried_multiply(carried_exact(splat(2 * k - 1)), ratio);
        struct carried next = carried_subtract(carried_multiply(factor, last), before);
        before = last;
        last = next;
        value = choose(order == (num)k, last.value + last.lost, value);
    }
    value /= size;
    if (any_lane(value != value)) {
        FOR_LANES (lane)
            if (LANE(value, lane) != LANE(value, lane))
                LANE(value, lane) = spherical_otherwise(LANE(n, lane), LANE(size, lane), is_y);
    }
    real half = 0.5 * (n + (num)is_y);
    return choose((x < 0.0) & (half != real_floor(half)), -value, value);
}

REAL_OUTLINED real real_spherical_jn(real n, real x)
{
    return spherical(n, x, 0);
}
REAL_BINARY(spherical_jn)

REAL_OUTLINED real real_spherical_yn(real n, real x)
{
    return spherical(n, x, 1);
}
REAL_BINARY(spherical_yn)

#endif
