/* Exact arithmetic on an integer times a power of two. There is room for the sum of the squares of
 * any doubles times their count; a caller whose values could be longer checks first.
 * A result may be one of the operands. */
#ifndef GPUQ_DEVICE_DYADIC_H
#define GPUQ_DEVICE_DYADIC_H

#include "daemon/device/frame.cuh"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    DYADIC_LIMBS = 80,
    DYADIC_LEAST_POWER = -1074, /* of a double */
};

struct dyadic {
    bool negative; /* zero has a sign too, which only dyadic_round heeds */
    unsigned size; /* neither the first limb nor the last is zero */
    int64_t power;
    u64 limbs[DYADIC_LIMBS];
};

void dyadic_set(struct dyadic *out, u64 value);
void dyadic_set_signed(struct dyadic *out, int64_t value);
void dyadic_set_double(struct dyadic *out, double finite);

/* The sum of digits[i] * 2^(power + i * digit_bits), where the digits are signed. */
void dyadic_set_digits(struct dyadic *out, const u64 *digits, size_t count, unsigned digit_bits,
                       int64_t power);

/* Cheaper than assignment. */
void dyadic_copy(struct dyadic *out, const struct dyadic *a);

/* The least n with |a| < 2^n, for an `a` that is not zero; else 0. */
int64_t dyadic_length(const struct dyadic *a);

/* The 64 bits of |a| from that of 2^position up. */
u64 dyadic_bits(const struct dyadic *a, int64_t position);

/* -1, 0 or 1. */
int dyadic_sign(const struct dyadic *a);
int dyadic_compare(const struct dyadic *a, const struct dyadic *b);

void dyadic_add(struct dyadic *out, const struct dyadic *a, const struct dyadic *b);
void dyadic_subtract(struct dyadic *out, const struct dyadic *a, const struct dyadic *b);
void dyadic_multiply(struct dyadic *out, const struct dyadic *a, const struct dyadic *b);

/* Takes the sign of `b`, which is not zero. */
void dyadic_modulo(struct dyadic *out, const struct dyadic *a, const struct dyadic *b);

/* These keep about 200 bits, and set the last if any were lost. That is enough for a double that is
 * rounded from them, also after a second division or a square root, to be the nearest. */
void dyadic_shorten(struct dyadic *a);
void dyadic_divide(struct dyadic *a, u64 divisor);

/* To the nearest, ties to even; an infinity on overflow. */
double dyadic_round(const struct dyadic *a);
double dyadic_round_sqrt(const struct dyadic *not_negative);

/* For whole numbers. The first says whether it fits; the second gives NULL if out of memory. */
bool dyadic_to_int64(const struct dyadic *a, int64_t *out);
char *dyadic_to_decimal(const struct dyadic *a);

#endif
