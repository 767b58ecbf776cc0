/* The arithmetic behind precise.h: numbers held as a base and a change to it. */
#ifndef GPUQ_FORMULA_EVAL_PAIR_H
#define GPUQ_FORMULA_EVAL_PAIR_H

#include "daemon/formula/functions/functions.h"

#include <stdbool.h>

/* Either the base is zero, or the change is at most half of it. */
struct pair {
    long double base, change;
    long double noise; /* a rough bound on the error */
};

static inline long double pair_value(struct pair a)
{
    return a.base + a.change;
}

static inline struct pair pair_negate(struct pair a)
{
    return (struct pair){-a.base, -a.change, a.noise};
}

static inline struct pair pair_exact(long double value)
{
    return (struct pair){value, 0, 0};
}

struct pair pair_of(long double base, long double change);

/* For `snaps`, see precise_evaluate. */
struct pair pair_add(struct pair a, struct pair b, bool snaps);
struct pair pair_multiply(struct pair a, struct pair b);
struct pair pair_divide(struct pair a, struct pair b);
struct pair pair_power(struct pair a, struct pair b);
struct pair pair_modulo(struct pair a, struct pair b, bool snaps);

/* The value of a - b, for comparing them. */
long double pair_compare(struct pair a, struct pair b, bool snaps);

/* `b` is ignored by a function of one argument. */
struct pair pair_call(enum expr_function function, struct pair a, struct pair b, bool snaps);

#endif
