/* J and Y of any real order, for host code and kernels.
 *
 *   order below BESSEL_LARGE_ORDER   Two orders near 0, from Temme's series or Hankel's function,
 *                                    and then the recurrence. Where J falls with the order, it is
 *                                    its power series, or follows from Y by the Wronskian.
 *   order from there on              Debye's expansions, and Olver's around the turning point. */
#ifndef GPUQ_FORMULA_FUNCTIONS_BESSEL_REAL_CUH
#define GPUQ_FORMULA_FUNCTIONS_BESSEL_REAL_CUH

#include "daemon/formula/functions/airy.cuh"
#include "daemon/formula/functions/bessel_series.cuh"

enum {
    BESSEL_LARGE_ORDER = 100
};

/* The solution j J + y Y. The weights go in early, so that only a result can overflow. */
struct cylinder {
    num j, y;
};

SHARED_FUNCTION struct cylinder cylinder_of(num j, num y)
{
    struct cylinder cylinder = {j, y};
    return cylinder;
}

/* ---- Small orders ---- */

/* The last two values of a recurrence. Their low parts hold all that rounding took on the way. */
struct bessel_run {
    struct twofold before, last;
};

/* DLMF 10.6.1: `count` steps up or down from start.upper, which is of the given order. */
NUM_OUTLINED struct bessel_run bessel_recur(struct bessel_pair start, num order, num direction,
                                            int count, num x)
{
    num ratio = 2 / x, ratio_low = fma(-ratio, x, 2) / x;
    struct bessel_run run = {{start.lower, 0}, {start.upper, 0}};
    for (; count > 0 && num_is_finite(run.last.high); count--) {
        struct twofold factor = twofold_product(order, ratio);
        struct twofold product = twofold_product(factor.high, run.last.high);
        struct twofold next = twofold_sum(product.high, -run.before.high);
        next.low += product.low + (factor.low + order * ratio_low) * run.last.high;
        next.low = (next.low - run.before.low) + factor.high * run.last.low;
        run.before = run.last;
        run.last = next;
        order += direction;
    }
    return run;
}

/* At order u + n, from u and u + 1. */
SHARED_FUNCTION num bessel_raise(struct bessel_pair start, num u, int n, num x)
{
    if (n <= 1)
        return n ? start.upper : start.lower;
    struct twofold last = bessel_recur(start, u + 1, 1, n - 1, x).last;
    return num_is_finite(last.low) ? last.high + last.low : last.high;
}

/* J at order u + n > x, over the Wronskian, from Y at u and u + 1 (DLMF 10.5.3). A run down from
 * where J has fallen by the root of epsilon gives the ratio of two orders. */
NUM_OUTLINED num bessel_by_wronskian(struct bessel_pair y_start, num u, int n, num x)
{
    int extra = (int)(BY_PRECISION(3, 3.5) * sqrt(x)) + BY_PRECISION(9, 11);
    struct bessel_run j = bessel_recur(bessel_pair_of(0, 1), u + (n + extra), -1, extra, x);
    struct bessel_run y = bessel_recur(y_start, u + 1, 1, n, x);
    struct twofold wronskian =
        twofold_subtract(twofold_multiply(j.before, y.before), twofold_multiply(j.last, y.last));
    return (j.last.high + j.last.low) / wronskian.high;
}

/* At orders u and u + 1, for |u| <= 1/2 and x >= 2. Hankel's function is K on the imaginary axis,
 * so this is bessel_k_by_miller in complex numbers, where half as much is gained by a step. */
NUM_OUTLINED struct bessel_pair bessel_by_miller(num u, num x, struct cylinder weights)
{
    num z = x < 1e20 ? x : 1e20; /* the sum is 1 from there on, and must not overflow */
    num re = 1, im = 0, last_re = 0, last_im = 0, sum_re = 1, sum_im = 0;
    for (int k = (int)(BY_PRECISION(326, 470) / x) + BY_PRECISION(5, 7); k > 1; k--) {
        num scale = k / ((k - 0.5) * (k - 0.5) - u * u);
        num along = 2 * k * scale, across = 2 * z * scale, back = (k + 1) * scale;
        num next_re = along * re + (across * im - back * last_re);
        num next_im = along * im - (across * re + back * last_im);
        last_re = re, last_im = im;
        re = next_re, im = next_im;
        sum_re += re, sum_im += im;
    }
    num first_re = 2 * (re + z * im - last_re), first_im = 2 * (im - z * re - last_im);
    num scale = (0.5 - u) * (0.5 + u) / (first_re * first_re + first_im * first_im);
    struct phasor over_first = phasor_of(first_re * scale, -first_im * scale);
    struct phasor rest = phasor_multiply(phasor_of(sum_re, sum_im), over_first);
    struct phasor ratio = phasor_multiply(phasor_of(re, im), over_first);

    /* The real part of h is the solution. 1/(1 + rest) goes in as a small change. */
    num norm = 1 + (rest.cosine * (2 + rest.cosine) + rest.sine * rest.sine);
    struct phasor change =
        phasor_of(-(rest.cosine + (rest.cosine * rest.cosine + rest.sine * rest.sine)) / norm,
                  -rest.sine / norm);
    struct phasor h = phasor_multiply(
        phasor_at(x), phasor_at_twofold(twofold_multiply(TWOFOLD_PI, twofold_sum(-0.25, -u / 2))));
    change = phasor_multiply(h, change);
    h = phasor_multiply(phasor_of(h.cosine + change.cosine, h.sine + change.sine),
                        phasor_of(weights.j, -weights.y));
    num height = NUM(0.797884560802865355880) / sqrt(x); /* the root of 2/pi */
    num upper = h.sine + (h.cosine * (u + 0.5 - ratio.cosine) + h.sine * ratio.sine) / x;
    return bessel_pair_of(height * h.cosine, height * upper);
}

/* Derived: the terms of the series for J then add up to at most e times its size or its height. */
SHARED_FUNCTION int bessel_suits_powers(num v, num x)
{
    return x <= 2 || x * x <= 2 * (v + 1);
}

SHARED_FUNCTION num bessel_of_small_order(num v, num x, struct cylinder weights)
{
    num whole = rint(v), u = v - whole, j = 0, y = 0;
    int n = (int)whole;
    if (x > 2 && x >= v)
        return bessel_raise(bessel_by_miller(u, x, weights), u, n, x);
    int needs_y = weights.y != 0 || !bessel_suits_powers(v, x);
    struct bessel_pair start = bessel_pair_of(0, 0);
    num y_weight = weights.y != 0 ? weights.y : 1;
    if (needs_y)
        start = x > 2 ? bessel_by_miller(u, x, cylinder_of(0, y_weight))
                      : bessel_by_temme(u, x, -1, y_weight * (-2 / NUM_PI));
    if (weights.y != 0)
        y = bessel_raise(start, u, n, x);
    if (weights.j != 0)
        j = bessel_suits_powers(v, x)
                ? bessel_by_powers(v, x, -1)
                : bessel_by_wronskian(start, u, n, x) * (y_weight * (2 / NUM_PI) / x);
    return weights.j * j + y;
}

/* ---- Large orders ---- */

/* Olver's A_k and B_k (DLMF 10.20.10 and 10.20.11) for |zeta| <= 3/4, interpolated at Chebyshev
 * points with mpmath, each to 3e-20 of the result at order 100. A_4 is a constant to that. */
NUM_TABLE(OLVER_A1, -4.44444444444444455709e-3L, -1.46370746350089209971e-3L,
          7.0641727242085313049e-4L, 6.72887606028838683199e-4L, 1.54002767111104859341e-4L,
          -5.76630137027291608558e-5L, -4.98865197570892714783e-5L, -1.04296575701468445741e-5L,
          3.87520580803065972796e-6L, 3.14937238234121924959e-6L, 6.28491664608025038146e-7L,
          -2.33934832814739150485e-7L, -1.8338236676781857472e-7L, -3.35395574516509661567e-8L,
          1.41996759764475700642e-8L, 8.14482686688288165503e-9L, 7.79906912678690152773e-10L);
NUM_TABLE(OLVER_A2, 6.93735541354834371735e-4L, 3.68660785706044144498e-4L,
          -2.69863303833678072394e-4L, -3.51334895700470460129e-4L, -1.04474301221613473558e-4L,
          5.24044611328167585105e-5L, 5.53063468036932386813e-5L, 1.39537503709548985348e-5L,
          -6.32543494806226914041e-6L, -6.06071056326772680591e-6L, -1.31004707071789589702e-6L,
          7.28220486949128606748e-7L, 4.28705304106000307018e-7L);
NUM_TABLE(OLVER_A3, -3.54226809666991547356e-4L, -2.47901730842624596751e-4L,
          2.34963384835213693883e-4L, 3.77597849228049027841e-4L, 1.27859723654453641418e-4L,
          -8.8722657666463172109e-5L, -8.18731112937868619497e-5L, -1.28400523172718170294e-5L);
NUM_TABLE(OLVER_B0, 0.0179988721413553309244L, 8.8888888888889062504e-3L,
          1.62568716268357534133e-3L, -3.6428486522176287084e-4L, -3.02060448999407823464e-4L,
          -5.84435724875670392051e-5L, 1.67698709257997229097e-5L, 1.30164016872700196578e-5L,
          2.44681008098959724938e-6L, -7.72629566942715658178e-7L, -5.79028244264860706174e-7L,
          -1.06898550996453140331e-7L, 3.52430611946947462312e-8L, 2.6034848833392738088e-8L,
          4.74882937651475736377e-9L, -1.73361647888064243043e-9L, -1.1813870233154835947e-9L,
          -8.65976315019031658527e-11L, 8.87127913524231241267e-11L);
NUM_TABLE(OLVER_B1, -1.49282953215025931117e-3L, -1.39406307976090202326e-3L,
          -3.82095411762121694756e-4L, 1.69092145129232385975e-4L, 1.70985268404593864244e-4L,
          4.10561564121871905041e-5L, -1.70653455350822059727e-5L, -1.5506339656378031262e-5L,
          -3.42738559883454110164e-6L, 1.38162934312012214183e-6L, 1.19128807927481559887e-6L,
          2.36131715369782748084e-7L, -1.18688585266668473627e-7L, -6.60802178604082258427e-8L);
NUM_TABLE(OLVER_B2, 5.52212769499895775788e-4L, 7.1104860614821652457e-4L,
          2.52887512180829057534e-4L, -1.51489634133916282134e-4L, -1.86540720937473227518e-4L,
          -5.37407291093278085237e-5L, 2.9368202391089241595e-5L, 2.92749943856399381665e-5L,
          3.17747412649792373268e-6L, -4.19943774571534720084e-6L);
NUM_TABLE(OLVER_B3, -4.74617488227090402626e-4L, -7.64729767087822336415e-4L,
          -3.1781579592131725155e-4L, 2.89783991635262730645e-4L, 2.88100042680880473423e-4L);
#define OLVER_A4 NUM(0.00037821)

/* DLMF 10.20.4 and 10.20.5. `root` is that of |v^2 - x^2|, and `reach` is Debye's exponent. */
SHARED_FUNCTION num bessel_by_olver(num v, num x, num root, struct twofold reach,
                                    struct cylinder weights)
{
    num cube_root = cbrt(v), step = 1 / (v * v);
    cube_root += (v / (cube_root * cube_root) - cube_root) / 3;
    num height = NUM(1.25992104989487316477) / cube_root; /* the cube root of 2 */
    struct twofold t = twofold_of(0, 0);
    if (x != v) {
        struct twofold cube = twofold_times(reach, 1.5);
        num guess = cbrt(cube.high);
        num miss = twofold_subtract(cube, twofold_times(twofold_product(guess, guess), guess)).high;
        t = twofold_ordered_sum(guess, miss / (3 * guess * guess));
        height = sqrt(2 * t.high / root);
        t = twofold_multiply(t, x < v ? t : twofold_negate(t));
    }
    num zeta = t.high / (cube_root * cube_root);
    num a = POLYNOMIAL(OLVER_A3, zeta) + step * OLVER_A4;
    a = step * (POLYNOMIAL(OLVER_A1, zeta) + step * (POLYNOMIAL(OLVER_A2, zeta) + step * a));
    num b = POLYNOMIAL(OLVER_B2, zeta) + step * POLYNOMIAL(OLVER_B3, zeta);
    b = (POLYNOMIAL(OLVER_B0, zeta) + step * (POLYNOMIAL(OLVER_B1, zeta) + step * b)) / v /
        cube_root;
    num sum = 0;
    for (int is_bi = 0; is_bi < 2; is_bi++) {
        num weight = is_bi ? -weights.y : weights.j;
        if (weight != 0) {
            struct airy airy = airy_of(t, is_bi);
            sum += weight * (airy.value + (airy.value * a + airy.slope * b));
        }
    }
    return height * sum;
}

/* DLMF 10.19.6, where `wave` is at the phase. */
SHARED_FUNCTION num bessel_debye_wave(num v, num root, num reach, struct phasor wave,
                                      struct cylinder weights)
{
    struct debye_sums sums = debye_sums_of(-(v / root) * (v / root), root, -1, reach);
    num j = wave.cosine * sums.even + wave.sine * sums.odd;
    num y = wave.sine * sums.even - wave.cosine * sums.odd;
    return (weights.j * j + weights.y * y) * (NUM(0.797884560802865355880) / sqrt(root));
}

/* From x = 2 v on. The phase is x, which the library reduces exactly, and a rest that is no larger
 * than the order. */
SHARED_FUNCTION num bessel_far_beyond_order(num v, num x, struct cylinder weights)
{
    struct twofold sine = twofold_divide(twofold_of(v, 0), twofold_of(x, 0));
    struct twofold cosine =
        twofold_sqrt(twofold_plus(twofold_negate(twofold_multiply(sine, sine)), 1));
    struct twofold rest = twofold_subtract(angle_for_scale(sine, cosine, v),
                                           twofold_divide(sine, twofold_plus(cosine, 1)));
    struct twofold lag = twofold_multiply(TWOFOLD_PI, twofold_sum(2 * rint(v / 4) - v / 2, -0.25));
    struct phasor wave =
        phasor_multiply(phasor_at(x), phasor_at_twofold(twofold_add(twofold_times(rest, v), lag)));
    return bessel_debye_wave(v, x * cosine.high, x - NUM_PI / 2 * v + v * rest.high, wave, weights);
}

NUM_OUTLINED num bessel_of_large_order(num v, num x, struct cylinder weights)
{
    if (x >= 2 * v)
        return bessel_far_beyond_order(v, x, weights);
    /* With z = x/v, s is the root of |1 - z^2|; `reach` is v times its arc tangent, less itself. */
    num sign = x < v ? 1 : -1, scale = v < BESSEL_HUGE ? v : BESSEL_HUGE;
    struct twofold order = twofold_of(v, 0), s = twofold_of(0, 0), reach = s;
    struct twofold z = x / v < 1 / BESSEL_HUGE ? twofold_of(1 / BESSEL_HUGE, 0)
                                               : twofold_divide(twofold_of(x, 0), order);
    if (x != v) {
        struct twofold gap = twofold_divide(twofold_sum(sign * v, -sign * x), order);
        s = twofold_sqrt(twofold_multiply(gap, twofold_plus(z, 1)));
        reach =
            s.high < SMALL_TANGENT
                ? arc_tangent_rest(s, sign, v)
                : twofold_subtract(x < v ? log_for_scale(twofold_divide(twofold_plus(s, 1), z), v)
                                         : angle_for_scale(s, twofold_of(1, 0), v),
                                   s);
        reach = twofold_times(reach, sign * scale);
    }
    num root = scale * s.high;
    if (reach.high < DEBYE_REACH)
        return bessel_by_olver(v, x, root, reach, weights);
    if (x > v)
        return bessel_debye_wave(
            scale, root, reach.high,
            phasor_at_twofold(twofold_add(reach, twofold_times(TWOFOLD_PI, -0.25))), weights);
    /* DLMF 10.19.3. However small x is, Stirling's series is still in it. */
    struct debye_sums sums =
        debye_sums_of(1 / (s.high * s.high), root, 1, reach.high < 3 * v ? reach.high : 3 * v);
    num height = NUM(0.797884560802865355880) / sqrt(root), sum = 0;
    if (weights.j != 0)
        sum = times_exp(weights.j * (height / 2) * (sums.even + sums.odd), twofold_negate(reach));
    if (weights.y != 0)
        sum -= times_exp(weights.y * height * (sums.even - sums.odd), reach);
    return sum;
}

/* ---- The functions ---- */

NUM_OUTLINED num bessel_cylinder(num v, num x, int is_y)
{
    if (v != v || !(x >= 0))
        return NUM_NAN;
    if (!num_is_finite(v))
        return v < 0 || !num_is_finite(x) ? NUM_NAN : is_y ? -NUM_INFINITY : 0;
    if (!num_is_finite(x))
        return 0;
    struct cylinder weights = cylinder_of(!is_y, is_y);
    if (v < 0) { /* DLMF 10.4.7 and 10.4.8 */
        v = -v;
        struct phasor turn = phasor_at_half_turns(v);
        weights = is_y ? cylinder_of(turn.sine, turn.cosine) : cylinder_of(turn.cosine, -turn.sine);
    }
    if (x == 0)
        return weights.y != 0 ? weights.y * -NUM_INFINITY : v == 0;
    return v < (int)BESSEL_LARGE_ORDER ? bessel_of_small_order(v, x, weights)
                                       : bessel_of_large_order(v, x, weights);
}

SHARED_FUNCTION num num_jv(num v, num x)
{
    return x < 0 && is_whole(v) ? parity_sign(v) * bessel_cylinder(v, -x, 0)
                                : bessel_cylinder(v, x, 0);
}

SHARED_FUNCTION num num_yv(num v, num x)
{
    return bessel_cylinder(v, x, 1);
}

NUM_BINARY(jv)
NUM_BINARY(yv)

#endif
