#include "daemon/device/exact_sum.h"

#include "daemon/device/exact_digits.cuh"

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>

enum {
    DIGIT_BITS = 32,
    LOWEST_POWER = -1074
};
#define DIGIT_MASK 0xffffffffULL

static void carry_from(u64 *sum, int digit, int last_changed)
{
    for (; digit + 1 < EXACT_DIGITS; digit++) {
        i64 carry = (i64)sum[digit] >> DIGIT_BITS;
        if (!carry && digit >= last_changed)
            return;
        sum[digit + 1] += (u64)carry;
        sum[digit] &= DIGIT_MASK;
    }
}

void exact_sum_carry(u64 *sum)
{
    carry_from(sum, 0, EXACT_DIGITS);
}

void exact_sum_add(u64 *sum, double x)
{
    u64 bits;
    memcpy(&bits, &x, sizeof bits);
    struct exact_pieces pieces = exact_split(bits);
    for (int i = 0; i < 3; i++)
        if (pieces.amounts[i])
            sum[pieces.first_word + i] += (u64)pieces.amounts[i];
    carry_from(sum, pieces.first_word, pieces.first_word + 2);
}

void exact_sum_merge(u64 *sum, const u64 *other)
{
    for (int i = 0; i < EXACT_WORDS; i++)
        sum[i] += other[i];
    exact_sum_carry(sum);
}

/* Sets `digits` to the absolute value, carried, and says whether the sum is negative. */
static bool take_magnitude(const u64 *sum, u64 *digits)
{
    memcpy(digits, sum, EXACT_DIGITS * sizeof *digits);
    exact_sum_carry(digits);
    if ((i64)digits[EXACT_DIGITS - 1] >= 0)
        return false;
    for (int i = 0; i < EXACT_DIGITS; i++)
        digits[i] = -digits[i];
    exact_sum_carry(digits);
    return true;
}

static u64 bit_at(const u64 *digits, int position)
{
    int digit = position / DIGIT_BITS < EXACT_DIGITS ? position / DIGIT_BITS : EXACT_DIGITS - 1;
    int shift = position - digit * DIGIT_BITS;
    return shift < 64 ? digits[digit] >> shift & 1 : 0;
}

static bool any_bit_below(const u64 *digits, int position)
{
    int digit = position / DIGIT_BITS < EXACT_DIGITS ? position / DIGIT_BITS : EXACT_DIGITS - 1;
    int shift = position - digit * DIGIT_BITS;
    for (int i = 0; i < digit; i++)
        if (digits[i])
            return true;
    return (shift < 64 ? digits[digit] & ((1ULL << shift) - 1) : digits[digit]) != 0;
}

static double round_magnitude(const u64 *digits, int power)
{
    int top = EXACT_DIGITS - 1;
    while (top >= 0 && !digits[top])
        top--;
    if (top < 0)
        return 0;
    int length = top * DIGIT_BITS + 64 - __builtin_clzll(digits[top]);

    /* The lowest bit that the double keeps: fewer than 53 where the result is subnormal. */
    int kept = length > DBL_MANT_DIG ? length - DBL_MANT_DIG : 0;
    if (kept < -power)
        kept = -power;
    u64 mantissa = 0;
    for (int position = length - 1; position >= kept; position--)
        mantissa = mantissa << 1 | bit_at(digits, position);
    if (kept > 0 && bit_at(digits, kept - 1) && (mantissa & 1 || any_bit_below(digits, kept - 1)))
        mantissa++;
    return ldexp((double)mantissa, kept + LOWEST_POWER + power);
}

double exact_sum_round_scaled(const u64 *sum, int power)
{
    if (sum[EXACT_NANS] || (sum[EXACT_POSITIVE_INFINITIES] && sum[EXACT_NEGATIVE_INFINITIES]))
        return NAN;
    if (sum[EXACT_POSITIVE_INFINITIES] || sum[EXACT_NEGATIVE_INFINITIES])
        return sum[EXACT_POSITIVE_INFINITIES] ? INFINITY : -INFINITY;
    u64 digits[EXACT_DIGITS];
    bool negative = take_magnitude(sum, digits);
    double magnitude = round_magnitude(digits, power);
    return negative ? -magnitude : magnitude;
}

double exact_sum_round(const u64 *sum)
{
    return exact_sum_round_scaled(sum, 0);
}
