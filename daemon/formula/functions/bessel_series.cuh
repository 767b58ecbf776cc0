/* The expansions that the ordinary and the modified Bessel functions share. A `sign` is -1 for the
 * first and 1 for the second. */
#ifndef GPUQ_FORMULA_FUNCTIONS_BESSEL_SERIES_CUH
#define GPUQ_FORMULA_FUNCTIONS_BESSEL_SERIES_CUH

#include "daemon/formula/functions/phase.cuh"

/* Orders and arguments are cut to this where they only multiply an exponent or a phase that is
 * beyond all meaning already, and ratios to its reciprocal, so that twofolds stay finite. */
#define BESSEL_HUGE 1e300

/* Two neighbouring orders of one function. */
struct bessel_pair {
    num lower, upper;
};

SHARED_FUNCTION struct bessel_pair bessel_pair_of(num lower, num upper)
{
    struct bessel_pair pair = {lower, upper};
    return pair;
}

SHARED_FUNCTION int is_whole(num x)
{
    return x == rint(x);
}

/* (-1)^n */
SHARED_FUNCTION num parity_sign(num n)
{
    return is_whole(n / 2) ? 1 : -1;
}

/* 1/gamma(1 + u) is EVEN(u^2) + u ODD(u^2) for |u| <= 1/2, interpolated at Chebyshev points with
 * mpmath to 1e-20. */
NUM_TABLE(RECIPROCAL_GAMMA_EVEN, 1.0L, -0.655878071520253882966L, 0.166538611382291691078L,
          -9.62197152788525621035e-3L, -1.16516759168852590233e-3L, 1.28050280414671989604e-4L,
          -1.25048005653128007413e-6L, -2.05687160580057462354e-7L, 5.11665643280230372514e-9L);
NUM_TABLE(RECIPROCAL_GAMMA_ODD, 0.577215664901532860607L, -0.0420026350340952356865L,
          -0.0421977345555443199562L, 7.21894324666241057529e-3L, -2.1524167410079872093e-4L,
          -2.01348549439497067232e-5L, 1.13302833541265101962e-6L, 6.11175797836761315438e-9L,
          -1.17214497395544318409e-9L);

/* (x/2)^v, also where halving x would round it. */
NUM_OUTLINED num bessel_half_power(num x, num v)
{
    return x > 1e-300 ? pow(x / 2, v) : pow(x, v) * exp2(-v);
}

/* (u + 1)(u + 2)...(u + n) */
SHARED_FUNCTION num bessel_rising(num u, int n)
{
    num product = 1, lost = 0;
    for (int k = 1; k <= n; k++) {
        struct twofold next = twofold_product(product, u + k);
        product = next.high;
        lost = lost * (u + k) + next.low;
    }
    return product + lost;
}

/* The sum of (sign x^2/4)^k / (k! (v + 1)...(v + k)), with the rounding of x^2 made good. */
NUM_OUTLINED num bessel_power_sum(num v, num x, num sign)
{
    struct twofold square = twofold_product(sign * x / 2, x / 2);
    num term = 1, sum = 1, lost = 0, slope = 0;
    for (int k = 1; fabs(term) > NUM_EPSILON / 8 * fabs(sum) && k < 100; k++) {
        num reduced = term / (k * v + k * k);
        term *= square.high / (k * v + k * k);
        struct twofold next = twofold_sum(sum, term);
        sum = next.high;
        lost += next.low;
        slope += k * reduced;
    }
    return sum + (lost + slope * square.low);
}

/* J or I, for 0 <= v <= 100: DLMF 10.2.2 and 10.25.2. */
NUM_OUTLINED num bessel_by_powers(num v, num x, num sign)
{
    num n = rint(v), u = v - n;
    num reciprocal_gamma =
        POLYNOMIAL(RECIPROCAL_GAMMA_EVEN, u * u) + u * POLYNOMIAL(RECIPROCAL_GAMMA_ODD, u * u);
    return bessel_half_power(x, v) *
           (bessel_power_sum(v, x, sign) * reciprocal_gamma / bessel_rising(u, (int)n));
}

/* `weight` times K, or -pi/2 Y, of orders u and u + 1, for |u| <= 1/2 and 0 < x <= 2. These are
 * Temme's series (J. Comput. Phys. 19 and 21), in which nothing cancels as u nears 0. */
NUM_OUTLINED struct bessel_pair bessel_by_temme(num u, num x, num sign, num weight)
{
    num even = POLYNOMIAL(RECIPROCAL_GAMMA_EVEN, u * u);
    num odd = POLYNOMIAL(RECIPROCAL_GAMMA_ODD, u * u);
    num falling = bessel_half_power(x, u), rising = 1 / falling;
    num logarithm = x > 1e-300 ? -log(x / 2) : NUM(0.693147180559945309417) - log(x);
    num exponent = u * logarithm, sinh_over_u = (rising - falling) / (2 * u);
    if (fabs(exponent) < 1) {
        num rest = 0;
        NUM_UNROLL
        for (int k = 10; k > 0; k--)
            rest = (1 + rest) * (exponent * exponent * (1 / (num)(2 * k * (2 * k + 1))));
        sinh_over_u = logarithm + logarithm * rest;
    }
    num f = (sinh_over_u * even - (rising + falling) / 2 * odd) / (even * even - u * u * odd * odd);
    num p = rising / (2 * (even + u * odd)), q = falling / (2 * (even - u * odd));
    num sine = sign < 0 ? phasor_at(NUM_PI / 2 * u).sine : 0;
    num share = sine == 0 ? 0 : 2 * sine * (sine / u);
    num step = sign * x * x / 4, lower = f + share * q, upper = p, lower_rest = 0, upper_rest = 0;
    num size = 1;
    for (int k = 1; size > NUM_EPSILON / 64; k++) {
        num ratio = step / (k * ((k - u) * (k + u)));
        f = (k * f + p + q) * ratio;
        p *= (k + u) * ratio;
        q *= (k - u) * ratio;
        lower_rest += f + share * q;
        upper_rest += p - k * (f + share * q);
        size *= fabs(ratio) * k;
    }
    return bessel_pair_of(weight * (lower + lower_rest), 2 * weight * (upper + upper_rest) / x);
}

/* Debye's U_k(p)/p^k as polynomials in p^2, for k from 1 to 16: DLMF 10.41.9, in exact fractions.
 */
NUM_TABLE(DEBYE_POLYNOMIALS, 0.125L, -0.208333333333333333333L, 0.0703125L,
          -0.401041666666666666667L, 0.334201388888888888889L, 0.0732421875L, -0.8912109375L,
          1.84646267361111111111L, -1.02581259645061728395L, 0.112152099609375L, -2.3640869140625L,
          8.78912353515625L, -11.2070026162229938272L, 4.66958442342624742798L,
          0.227108001708984375L, -7.36879435947963169643L, 42.5349987453884548611L,
          -91.8182415432400173611L, 84.6362176746007346322L, -28.2120725582002448774L,
          0.572501420974731445313L, -26.4914304869515555246L, 218.190511744211590479L,
          -699.579627376132541233L, 1059.99045252799987793L, -765.252468141181642299L,
          212.570130039217122861L, 1.72772750258445739746L, -108.0909197883946555L,
          1200.90291321635246277L, -5305.64697861340310838L, 11655.3933368645332478L,
          -13586.5500064341374386L, 8061.7221817373093845L, -1919.45766231840699631L,
          6.07404200127348303795L, -493.915304773088012423L, 7109.51430248936372144L,
          -41192.6549688975512981L, 122200.464983017459788L, -203400.177280415534278L,
          192547.001232531532359L, -96980.5983886375134886L, 20204.2913309661486435L,
          24.3805296995560638607L, -2499.83048181120962413L, 45218.7689813627262733L,
          -331645.172484563577832L, 1.26836527332162478163e6L, -2.81356322658653411071e6L,
          3.7632712976564039964e6L, -2.99801591853810675009e6L, 1.31176361466297720068e6L,
          -242919.187900551333459L, 110.017140269246738171L, -13886.089753717040532L,
          308186.40461266239848L, -2.78561812808645468896e6L, 1.32887671664218183294e7L,
          -3.75671766607633513082e7L, 6.63445122747290266648e7L, -7.41051482115326577483e7L,
          5.09526024926646422064e7L, -1.97068191184322269268e7L, 3.28446985307203782114e6L,
          551.335896122020585608L, -84005.4336030240852887L, 2.24376817792244942923e6L,
          -2.44740627257387284678e7L, 1.42062907797533095186e8L, -4.95889784275030309255e8L,
          1.10684281682301446826e9L, -1.62108055210833707525e9L, 1.55359689957058005616e9L,
          -9.39462359681578402546e8L, 3.2557307418576574902e8L, -4.93292536645099619728e7L,
          3038.09051092238426861L, -549842.327572288687135L, 1.73951075539781645381e7L,
          -2.25105661889415277804e8L, 1.55927986487925751335e9L, -6.56329379261928433204e9L,
          1.79542137311556000802e10L, -3.30265997498007231401e10L, 4.12801855797539739551e10L,
          -3.46320433881587779229e10L, 1.86882075092958249224e10L, -5.86648149205184722761e9L,
          8.14789096118312114946e8L, 18257.7554742931746912L, -3.87183344257261262063e6L,
          1.43157876718888981291e8L, -2.16716498322379509352e9L, 1.76347306068349693832e10L,
          -8.78670721780232656766e10L, 2.87900649906150588723e11L, -6.45364869245376503281e11L,
          1.00815810686538209477e12L, -1.09837515608122330683e12L, 8.19218669548577328641e11L,
          -3.99096175224466497955e11L, 1.14498237732025809953e11L, -1.46792612476956166606e10L,
          118838.426256783253124L, -2.91883881222208134034e7L, 1.24700929351271032483e9L,
          -2.18229277575292237294e10L, 2.05914503232410015689e11L, -1.19655288019618159897e12L,
          4.6127257808491319668e12L, -1.23204913055982871598e13L, 2.33483640445818409377e13L,
          -3.16670885847851584026e13L, 3.05651255199353206117e13L, -2.05168994109344373908e13L,
          9.10934118523989895591e12L, -2.40629790002850396109e12L, 2.86464035717679042987e11L,
          832859.304016289298976L, -2.34557963522251524776e8L, 1.14657548994482371569e10L,
          -2.29619372968246468166e11L, 2.48500092803408532365e12L, -1.66348247248924805187e13L,
          7.43731229086791449411e13L, -2.32604831188939925232e14L, 5.23054882578444655579e14L,
          -8.57461032982895051396e14L, 1.02695519608276248881e15L, -8.89496939881026441813e14L,
          5.42739664987659722702e14L, -2.21349638702525195966e14L, 5.41775107551060490049e13L,
          -6.01972341723400544499e12L, 6.25295149343479700247e6L, -2.00164692819177633153e9L,
          1.10997405139179012794e11L, -2.52155847491285462131e12L, 3.10074364728964614172e13L,
          -2.36652530451649251682e14L, 1.21267580425034741653e15L, -4.37932583836401543778e15L,
          1.14867069784497521097e16L, -2.22682251339111425622e16L, 3.21382752685862412e16L,
          -3.44472260064851446978e16L, 2.7054711306197081241e16L, -1.51298263224576811808e16L,
          5.70578215902367080962e15L, -1.3010127235496994268e15L, 1.35522158703093690292e14L);

/* The expansions below are good to a num where their `reach` is at least this. Derived: the k-th
 * term is about gamma(k) / (pi (2 reach)^k). */
#define DEBYE_REACH BY_PRECISION(28, 41)

struct debye_sums {
    num even, odd;
};

/* Of U_k(p)/(p root)^k, with p^2 = `square`. If the sign is -1, the terms of each alternate. */
NUM_OUTLINED struct debye_sums debye_sums_of(num square, num root, num sign, num reach)
{
    int last = reach > BY_PRECISION(1700, 6500) ? 4
               : reach > BY_PRECISION(103, 221) ? 8
               : reach > BY_PRECISION(41, 70)   ? 12
                                                : 16;
    num step = sign / (root * root), even = 0, odd = 0;
    NUM_UNROLL
    for (int k = 16; k > 0; k -= 2) {
        if (k <= last) {
            const num *row = DEBYE_POLYNOMIALS + k * (k + 1) / 2 - 1;
            even = (even + num_polynomial(row, k + 1, square)) * step;
            odd = odd * step + num_polynomial(row - k, k, square);
        }
    }
    struct debye_sums sums = {1 + even, odd / root};
    return sums;
}

#endif
