/* A result, or a step towards one: an exact value, an infinity or NaN. */
#ifndef GPUQ_DEVICE_NUMBER_H
#define GPUQ_DEVICE_NUMBER_H

#include "daemon/device/dyadic.h"

#include <math.h>
#include <string.h>

struct number {
    bool is_integer;   /* if not, it stands for the nearest double */
    double not_finite; /* 0 if it is `exact` */
    struct dyadic exact;
};

static inline void number_set_double(struct number *number, double x)
{
    number->is_integer = false;
    number->not_finite = isfinite(x) ? 0 : x;
    dyadic_set_double(&number->exact, isfinite(x) ? x : 0);
}

static inline void number_set_integer(struct number *number, u64 value)
{
    number->is_integer = true;
    number->not_finite = 0;
    dyadic_set(&number->exact, value);
}

static inline void number_copy(struct number *out, const struct number *number)
{
    out->is_integer = number->is_integer;
    out->not_finite = number->not_finite;
    dyadic_copy(&out->exact, &number->exact);
}

static inline bool number_is_finite(const struct number *number)
{
    return number->not_finite == 0;
}

static inline double number_to_double(const struct number *number)
{
    if (!number_is_finite(number))
        return number->not_finite;
    return number->is_integer && !dyadic_sign(&number->exact) ? 0 : dyadic_round(&number->exact);
}

/* What is not finite in a sum that met these. A NaN counts as both. */
static inline double sum_not_finite(bool positive_infinity, bool negative_infinity)
{
    if (positive_infinity)
        return negative_infinity ? NAN : INFINITY;
    return negative_infinity ? -INFINITY : 0;
}

static inline double double_of_bits(u64 bits)
{
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* Undoes order_key of uword.cuh. */
static inline double double_of_key(u64 key)
{
    return double_of_bits(key >> 63 ? key ^ 1ULL << 63 : ~key);
}

#endif
