/* Wide numbers: a base and a small change to it, both in long double. A point's offset travels
 * through a formula apart from the point, so that 1 - x^2 keeps all its digits at x = 1 - 1e-300.
 * Tens of times slower than doubles. This is the part that functions' descriptors need. */
#ifndef GPUQ_FORMULA_EVAL_WIDE_H
#define GPUQ_FORMULA_EVAL_WIDE_H

#include <float.h>
#include <math.h>
#include <stdbool.h>

_Static_assert(LDBL_MANT_DIG >= 64 && LDBL_MAX_EXP >= 16384,
               "gpuqd needs a long double of 80 or 128 bits, with their range: not a double, nor a "
               "pair of doubles (on POWER, build with -mabi=ieeelongdouble)");

/* The rounding that bounds on noise count on. It is x87's even where a long double has more digits,
 * as the series and steps in functions' wide forms are good for no more. */
#define WIDE_EPSILON 0x1p-63L

/* A base this small beside what it was computed from is a rounded zero. */
#define WIDE_SNAP (8 * (long double)DBL_EPSILON)

/* Either the base is zero, or the change is at most half of it. */
struct wide {
    long double base, change;
    long double noise; /* a rough bound on the error */
};

static inline long double wide_value_of(struct wide a)
{
    return a.base + a.change;
}

static inline struct wide wide_negate(struct wide a)
{
    return (struct wide){-a.base, -a.change, a.noise};
}

static inline struct wide wide_exact(long double value)
{
    return (struct wide){value, 0, 0};
}

/* A rounded value, in which no base can be told from a change. */
static inline struct wide wide_plain(long double value)
{
    return (struct wide){0, value, WIDE_EPSILON * fabsl(value)};
}

struct wide wide_of(long double base, long double change);

/* For `snaps`, see evaluate_wide. */
struct wide wide_add(struct wide a, struct wide b, bool snaps);
struct wide wide_multiply(struct wide a, struct wide b, bool snaps);
struct wide wide_divide(struct wide a, struct wide b, bool snaps);
struct wide wide_floor(struct wide a, bool snaps);

/* Has the sign of a - b. */
long double wide_compare(struct wide a, struct wide b, bool snaps);

/* a * b - near, without the rounding of the product. */
long double wide_product_excess(long double a, long double b, long double near);

/* A function with all but its last argument in place. */
struct wide_call {
    const struct function *function;
    long double arguments[2];
    bool snaps;
};

long double wide_call_at(const struct wide_call *site, long double x);

/* Its value at x, given that at x's base and the change that follows. */
struct wide wide_changed(const struct wide_call *site, struct wide x, long double base,
                         long double change);

/* The same where the change is not worth keeping apart. */
struct wide wide_at_value(const struct wide_call *site, struct wide x);

/* The same by differences, for a function that is smooth at the base. */
struct wide wide_by_slope(const struct wide_call *site, struct wide x);

#endif
