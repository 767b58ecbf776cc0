/* The maths of airy.c, for host code and kernels. */
#ifndef GPUQ_FORMULA_FUNCTIONS_AIRY_CUH
#define GPUQ_FORMULA_FUNCTIONS_AIRY_CUH

#include "daemon/formula/functions/phase.cuh"

enum {
    AIRY_LAST_NODE = 11 /* derived: beyond it, the least term of the far series is under 1e-21 */
};

struct airy {
    num value, slope;
};

/* Ai, Ai', Bi and Bi' at the whole numbers from -11 to 11, from mpmath. */
NUM_TABLE(AIRY_NODES, -8.75958925570238128997e-3L, -1.02732787366457942146L,
          0.309654767426781886333L, -0.022022995314464466559L, 0.0402412384864431906894L,
          0.996265044132790055905L, -0.314679829643838633162L, 0.119414113399909238278L,
          -0.0221337215473414036742L, -0.975663980926331594713L, 0.324947323455244917919L,
          -0.0574005138436692543927L, -0.0527050503563862026221L, 0.935560938198306551026L,
          -0.33125158075113785997L, -0.15945049781298138935L, 0.18428083525050563728L,
          -0.771008168410126547731L, 0.293762071854414020124L, 0.498244590058113488746L,
          -0.329145173629823105231L, 0.34593548728134289493L, -0.146698376670557037875L,
          -0.812898785105067000425L, 0.350761009024114319788L, 0.327192818554443136795L,
          -0.13836913490160057685L, 0.778411773001899246094L, -0.0702655329492895150991L,
          -0.790628575368581380296L, 0.392234705706999289554L, -0.11667056743834089368L,
          -0.378814293677658074347L, 0.314583769216598813651L, -0.198289626374926543221L,
          -0.675611222685258537668L, 0.227407428201685575992L, 0.618259020741691041406L,
          -0.412302587956398488083L, 0.278795166921169522685L, 0.5355608832923521188L,
          -0.010160567116645209395L, 0.103997389496944611889L, 0.592375626422792350817L,
          0.35502805388781723926L, -0.258819403792806798405L, 0.614926627446000735151L,
          0.448288357353826357915L, 0.135292416312881415524L, -0.159147441296793212788L,
          1.20742359495287125944L, 0.932435933392775632959L, 0.0349241304232743791353L,
          -0.053090384433653631704L, 3.29809499997821471028L, 4.10068204993288988938L,
          6.59113935746071914426e-3L, -0.0119129767059513184738L, 14.0373289637302320317L,
          22.9222149663821701851L, 9.51563851204801873621e-4L, -1.95864095020417890014e-3L,
          83.8470714084681399226L, 161.926683504613401843L, 1.0834442813607441735e-4L,
          -2.47413890868462476e-4L, 657.792044171171182441L, 1435.81908021798251867L,
          9.94769436025288957024e-6L, -2.47652003970349547542e-5L, 6536.44610480986345376L,
          15725.6026219304768394L, 7.49212886399716708077e-7L, -2.00815089473879199117e-6L,
          80327.7907094302470054L, 209552.670873971319506L, 4.69220761609923162565e-8L,
          -1.34143929790678657429e-7L, 1.19958600412445993088e6L, 3.35434231274453887651e6L,
          2.47116843087248984329e-9L, -7.48064138965894641276e-9L, 2.14728688914353490934e7L,
          6.38074897809082138545e7L, 1.10475325528986859336e-10L, -3.52063367673892363662e-10L,
          4.55641153548225141e8L, 1.42923613448286577612e9L, 4.2262758649603595913e-12L,
          -1.41114412466285173355e-11L, 1.13557825304304762851e10L, 3.74001681969269770153e10L);

/* The Taylor series that y'' = x y gives. Where the function is no wave, it starts from the side on
 * which that is smaller, so that no terms cancel. */
SHARED_FUNCTION struct airy airy_from_node(num x, int is_bi)
{
    num node = x < 0.25 ? rint(x) : is_bi ? floor(x) : ceil(x), h = x - node;
    const num *at = AIRY_NODES + 4 * ((int)node + AIRY_LAST_NODE) + 2 * is_bi;
    /* The terms from the second on, over h^2. */
    num before = node * at[0] / 2, last = (node * at[1] + at[0]) * h / 6;
    num near = node * h * h, far = h * h * h, next = (near * before + h * h * at[1]) / 12;
    num rest = 0, slope_rest = 0, first = before + last, first_slope = 2 * before + 3 * last;
    NUM_UNROLL
    for (int k = 4; k < BY_PRECISION(30, 34); k++) {
        rest += next;
        slope_rest += k * next;
        num term = (near * last + far * before) * (1 / (num)(k * (k + 1)));
        before = last;
        last = next;
        next = term;
    }
    struct airy y = {at[0] + h * (at[1] + h * (first + rest)),
                     at[1] + h * (first_slope + slope_rest)};
    return y;
}

/* DLMF 9.7.5 to 9.7.12. Scaled, it is without its exponential. */
SHARED_FUNCTION struct airy airy_far(struct twofold x, int is_bi, int is_scaled)
{
    int is_wave = x.high < 0;
    num size = fabs(x.high), fourth_root = sqrt(sqrt(size));
    /* The cut keeps it finite, far beyond where a phase has any digits left. */
    struct twofold cut = size > 1e200 ? twofold_of(1e200, 0) : is_wave ? twofold_negate(x) : x;
    struct twofold zeta =
        twofold_divide(twofold_multiply(cut, twofold_sqrt(cut)), twofold_of(1.5, 0));
    num step = 1 / zeta.high, term = 1, u_even = 0, u_odd = 0, v_even = 0, v_odd = 0;
    for (int k = 1; fabs(term) > NUM_EPSILON / 8 && k < 50; k += 2) {
        term *= (6 * k - 5) * (6 * k - 1) / (num)(72 * k) * step;
        u_odd += term;
        v_odd -= term * ((6 * k + 1) / (num)(6 * k - 1));
        term *= (6 * k + 1) * (6 * k + 5) / (num)(72 * (k + 1)) * (is_wave ? -step : step);
        u_even += term;
        v_even -= term * ((6 * k + 7) / (num)(6 * k + 5));
    }
    struct airy y;
    if (is_wave) {
        struct phasor wave =
            phasor_at_twofold(twofold_add(zeta, twofold_times(TWOFOLD_PI, is_bi ? 0.25 : -0.25)));
        y.value = (wave.cosine + (wave.cosine * u_even + wave.sine * u_odd)) /
                  (NUM_ROOT_PI * fourth_root);
        y.slope =
            (wave.sine + (wave.sine * v_even - wave.cosine * v_odd)) * (fourth_root / NUM_ROOT_PI);
    } else {
        num sign = is_bi ? 1 : -1, divisor = is_bi ? NUM_ROOT_PI : 2 * NUM_ROOT_PI;
        zeta = twofold_times(zeta, is_scaled ? 0 : sign);
        y.value = times_exp((1 + (u_even + sign * u_odd)) / (divisor * fourth_root), zeta);
        y.slope = times_exp((sign + (sign * v_even + v_odd)) * fourth_root / divisor, zeta);
    }
    return y;
}

NUM_OUTLINED struct airy airy_of(struct twofold x, int is_bi)
{
    if (fabs(x.high) <= (int)AIRY_LAST_NODE) {
        struct airy y = airy_from_node(x.high, is_bi);
        struct airy moved = {y.value + x.low * y.slope, y.slope + x.low * x.high * y.value};
        return moved;
    }
    if (num_is_finite(x.high))
        return airy_far(x, is_bi, 0);
    num limit = x.high > 0 ? is_bi ? NUM_INFINITY : 0 : x.high < 0 ? 0 : NUM_NAN;
    struct airy y = {limit, x.high < 0 ? NUM_NAN : limit};
    return y;
}

SHARED_FUNCTION num num_airy_ai(num x)
{
    return airy_of(twofold_of(x, 0), 0).value;
}

SHARED_FUNCTION num num_airy_bi(num x)
{
    return airy_of(twofold_of(x, 0), 1).value;
}

SHARED_FUNCTION num num_airy_ai_slope(num x)
{
    return airy_of(twofold_of(x, 0), 0).slope;
}

SHARED_FUNCTION num num_airy_bi_slope(num x)
{
    return airy_of(twofold_of(x, 0), 1).slope;
}

NUM_UNARY(airy_ai)
NUM_UNARY(airy_bi)
NUM_UNARY(airy_ai_slope)
NUM_UNARY(airy_bi_slope)

#endif
