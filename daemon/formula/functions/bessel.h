/* What the descriptors of the Bessel functions, and of other waves of changing height, share. */
#ifndef GPUQ_FORMULA_FUNCTIONS_BESSEL_H
#define GPUQ_FORMULA_FUNCTIONS_BESSEL_H

#include "daemon/formula/functions/functions.h"

enum {
    ANY_ORDER = 1000000000 /* the max_order of a function whose time does not grow with it */
};

/* Formulas that go before a log_size. With a = |v| and r the root of v^2 + x^2 or v^2 - x^2, they
 * define the logarithms of the sizes of I or J, and of K or pi/2 Y. These are Debye's expansions to
 * their second terms, scaled to be exact as x goes to 0: where a double cannot hold the function,
 * either x is that small or the order is large. */
#define BESSEL_LOGS(order, root)                                                                   \
    "a = abs(" order "); r = " root "; p = a/r;"                                                   \
    "shape = a*log(abs(x)/2) + (r - a) - a*log((a + r)/(2*a)) + (p*(3 - 5*p^2) + 2)/(24*a);"       \
    "first = shape - lgamma(a + 1) + log(p)/2; second = lgamma(a) - shape + log(p/4)/2;"

/* A rough bound on the slope of a Bessel function's logarithm in its order. */
#define BESSEL_ORDER_SLOPE "log1p(2*(abs(v) + 1)/(abs(x) + 1e-300))"

// clang-format off
/* For an order that varies: most of what it does to a function of x near 1 happens near 0. */
#define STEEP_ORDER {"v", FEATURE_STEEP, FEATURE_SMOOTH}
// clang-format on

extern const struct function_family bessel_real_family, bessel_modified_family,
    bessel_first_orders_family, airy_family, exponential_integral_family, elliptic_family,
    polynomial_family;

static inline bool is_one_whole_number(struct interval a)
{
    return a.lower == a.upper && a.lower == rint(a.lower);
}

/* Those from `least` up. The rest give NaN, which the result notes. */
static inline struct interval whole_numbers_in(struct interval a, double least)
{
    return (struct interval){fmax(ceil(a.lower), least), floor(a.upper),
                             !is_one_whole_number(a) || a.lower < least};
}

/* Over a box in which the function is at most `height` in size, and its gradient at most `slope`.
 */
struct interval enclose_wave(const struct function *function, const struct interval *arguments,
                             double height, double slope);

/* The two kinds of one Bessel function. A spherical one has the phase of an order higher by 1/2,
 * and falls faster by that power. */
struct bessel_kinds {
    long double (*first)(long double, long double), (*second)(long double, long double);
    long double shift;
};

struct wide bessel_wave_beside(const struct wide_call *site, struct wide x,
                               struct bessel_kinds kinds);

/* These are in bessel_wide.c, as they reach into the maths. */
struct wide airy_beside(const struct wide_call *site, struct wide x);
struct wide sine_integral_beside(const struct wide_call *site, struct wide x);
int airy_beyond_range(const struct wide_call *site, struct wide x, struct wide *log);
int exponential_integral_beyond_range(const struct wide_call *site, struct wide x,
                                      struct wide *log);

/* For beyond_range: of a function that is `factor` times the exponential of `exponent`. */
static inline int as_sign_and_log(long double factor, struct wide exponent, struct wide *log)
{
    if (!isnormal(factor))
        return 0;
    if (exponent.base == 0) /* a base keeps its digits in a sum */
        exponent = (struct wide){exponent.change, 0, exponent.noise};
    long double size = logl(fabsl(factor));
    *log = wide_add(exponent, (struct wide){size, 0, WIDE_EPSILON * (8 + fabsl(size))}, false);
    return factor > 0 ? 1 : -1;
}

#endif
