/* The maths of bessel.c, for host code and kernels. */
#ifndef GPUQ_FORMULA_FUNCTIONS_BESSEL_CUH
#define GPUQ_FORMULA_FUNCTIONS_BESSEL_CUH

#include "daemon/device/frame.cuh"

enum {
    BESSEL_MAX_ORDER = 1000 /* the time grows with it */
};

SHARED_FUNCTION int bessel_is_order(double n)
{
    return fabs(n) <= (int)BESSEL_MAX_ORDER && n == (int)n;
}

/* What takes a function from order |n| to order n, or NaN if n is no order. */
SHARED_FUNCTION double bessel_order_sign(double n)
{
    return !bessel_is_order(n) ? sqrt(-1.0) : n < 0 && (int)n % 2 ? -1 : 1;
}

/* DLMF 10.2.2, for x^2 < n + 1, where each term is under a quarter of the last. The libraries'
 * recurrences divide by x, and CUDA's gives NaN at and near zero. */
SHARED_FUNCTION double bessel_series(int n, double x)
{
    double sum = 1;
    for (int k = 12; k > 0; k--)
        sum = 1 - sum * (0.25 * x * x / (k * (n + k)));
    for (int k = 1; k <= n; k++)
        sum *= 0.5 * x / k;
    return sum;
}

/* DLMF 10.17.3 and 10.17.4 for order 0 or 1, from x = 8 on, where CUDA's own are good to only
 * 5e-12. P and Q x/8 are interpolated in (8/x)^2 at 13 Chebyshev points, with mpmath. */
SHARED_FUNCTION double bessel_far(int n, int is_second_kind, double x)
{
    const double p0[] = {1.3219700423350835e-10,
                         -1.0029066979633945e-09,
                         3.589369421372812e-09,
                         -8.31251965044764e-09,
                         1.4845549354895297e-08,
                         -2.4185615179408813e-08,
                         4.339314718568921e-08,
                         -1.0229475399421496e-07,
                         3.620184781129259e-07,
                         -2.183917728558513e-06,
                         2.738088361130017e-05,
                         -0.0010986328124985556,
                         1.0};
    const double q0[] = {-1.3477937580357612e-10, 1.011031238186147e-09,   -3.555524278992273e-09,
                         8.000995612956512e-09,   -1.3609419519258223e-08, 2.0428537127580895e-08,
                         -3.228985891642277e-08,  6.399781418673288e-08,   -1.8162398074592788e-07,
                         8.238425985656106e-07,   -6.9307860941428686e-06, 0.00014305114745934768,
                         -0.015624999999999995};
    const double p1[] = {-1.4038395089577798e-10,
                         1.0657770307911482e-09,
                         -3.818735305533677e-09,
                         8.860855361799285e-09,
                         -1.5879522872690333e-08,
                         2.6030250382020736e-08,
                         -4.719167778074151e-08,
                         1.1307073738668152e-07,
                         -4.102893385438351e-07,
                         2.5809939131965017e-06,
                         -3.520399323335166e-05,
                         0.001831054687498473,
                         1.0};
    const double q1[] = {1.4280722112309597e-10, -1.071914270433146e-09, 3.773309315230924e-09,
                         -8.504914198988601e-09, 1.4507979244604333e-08, -2.1888377038312212e-08,
                         3.489697880824557e-08,  -7.010042468690825e-08, 2.0299308556246271e-07,
                         -9.5058781859599e-07,   8.470960796899506e-06,  -0.00020027160644363478,
                         0.04687499999999999};
    double ratio = 8 / x, p = 0, q = 0;
    for (int k = 0; k < 13; k++) {
        p = p * (ratio * ratio) + (n ? p1[k] : p0[k]);
        q = q * (ratio * ratio) + (n ? q1[k] : q0[k]);
    }
    if (ratio == 0)
        return 0;
    /* The cosine and sine of the phase, times sqrt(2), with no rounded pi in it. */
    double sum = sin(x) + cos(x), difference = sin(x) - cos(x);
    double cosine = n ? difference : sum, sine = n ? -sum : difference;
    q *= ratio;
    return (is_second_kind ? p * sine + q * cosine : p * cosine - q * sine) *
           (0.56418958354775628695 / sqrt(x));
}

SHARED_FUNCTION double bessel_first_orders(int n, int is_second_kind, double x)
{
    if (x >= 8)
        return bessel_far(n, is_second_kind, x);
    return is_second_kind ? n ? y1(x) : y0(x) : n ? j1(x) : j0(x);
}

/* DLMF 10.6.1, which is stable upwards for the second kind, and for the first while n < x. */
SHARED_FUNCTION double bessel_upwards(int n, int is_second_kind, double x)
{
    double value = bessel_first_orders(n > 0, is_second_kind, x);
    double before = n > 1 ? bessel_first_orders(0, is_second_kind, x) : 0;
    for (int k = 1; k < n; k++) {
        double next = 2 * k / x * value - before;
        before = value;
        value = next;
    }
    return value;
}

/* J_n / J_m for m <= x, by the same downwards (DLMF 10.10.1), from far enough up to be forgotten.
 */
SHARED_FUNCTION double bessel_fall(int n, int m, double x)
{
    double ratio = 0, fall = 1;
    for (int k = n + 16 + (int)(3 * sqrt((double)n)); k > m; k--) {
        ratio = x / (2 * k - x * ratio);
        fall *= k <= n ? ratio : 1;
    }
    return fall;
}

SHARED_FUNCTION double scalar_jn(double order, double x)
{
    int n = bessel_is_order(order) ? (int)fabs(order) : 0;
    double size = fabs(x), sign = bessel_order_sign(order);
    if (n > 1 && x * x < n + 1)
        return sign * bessel_series(n, x);
    int m = n > 1 && size < n ? (int)size : n;
    double value = bessel_upwards(m, 0, size) * (m < n ? bessel_fall(n, m, size) : 1);
    return sign * (n % 2 ? copysign(1.0, x) * value : value);
}

SHARED_FUNCTION double scalar_yn(double order, double x)
{
    double value = bessel_upwards(bessel_is_order(order) ? (int)fabs(order) : 0, 1, x);
    if (value != value && x >= 0) /* the recurrence has overflowed */
        value = log(0.0);
    return bessel_order_sign(order) * value;
}

#ifdef LANES
BINARY_BY_LANE(jn, scalar_jn)
BINARY_BY_LANE(yn, scalar_yn)
#endif

#endif
