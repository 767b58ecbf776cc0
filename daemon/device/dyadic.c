#include "daemon/device/dyadic.h"

#include "daemon/device/exact_digits.cuh"

#include <assert.h>
#include <float.h>
#include <math.h>
#include <string.h>

typedef unsigned __int128 u128;

enum {
    LIMB_BITS = 64,
    SHORT_LIMBS = 5, /* the first may hold a single bit, and a division takes up to another */
};

static void trim(struct dyadic *a)
{
    while (a->size && !a->limbs[a->size - 1])
        a->size--;
    unsigned zeros = 0;
    while (zeros < a->size && !a->limbs[zeros])
        zeros++;
    a->size -= zeros;
    a->power = a->size ? a->power + (int64_t)zeros * LIMB_BITS : 0;
    if (zeros)
        memmove(a->limbs, a->limbs + zeros, a->size * sizeof *a->limbs);
}

static void set_scaled(struct dyadic *out, bool negative, u64 size, int64_t power)
{
    out->negative = negative;
    out->size = size != 0;
    out->power = size ? power : 0;
    out->limbs[0] = size;
}

void dyadic_set(struct dyadic *out, u64 value)
{
    set_scaled(out, false, value, 0);
}

void dyadic_set_signed(struct dyadic *out, int64_t value)
{
    set_scaled(out, value < 0, value < 0 ? -(u64)value : (u64)value, 0);
}

void dyadic_set_double(struct dyadic *out, double finite)
{
    u64 bits;
    memcpy(&bits, &finite, sizeof bits);
    struct exact_mantissa mantissa = exact_unpack(bits);
    set_scaled(out, bits >> 63, mantissa.size, mantissa.position + DYADIC_LEAST_POWER);
}

void dyadic_set_digits(struct dyadic *out, const u64 *digits, size_t count, unsigned digit_bits,
                       int64_t power)
{
    __int128 carry = 0;
    for (size_t i = 0; i < count; i++)
        carry = (carry + (i64)digits[i]) >> digit_bits;
    out->negative = carry < 0;
    out->power = power;
    out->size = (unsigned)(count * digit_bits / LIMB_BITS + 3);
    assert(out->size <= DYADIC_LIMBS);
    memset(out->limbs, 0, out->size * sizeof *out->limbs);

    carry = 0;
    for (size_t i = 0; i < count || carry; i++, carry >>= digit_bits) {
        if (i < count)
            carry += out->negative ? -(__int128)(i64)digits[i] : (i64)digits[i];
        size_t position = i * digit_bits;
        u128 digit = (u128)((u64)carry & ((1ULL << digit_bits) - 1)) << position % LIMB_BITS;
        out->limbs[position / LIMB_BITS] |= (u64)digit;
        out->limbs[position / LIMB_BITS + 1] |= (u64)(digit >> LIMB_BITS);
    }
    trim(out);
}

void dyadic_copy(struct dyadic *out, const struct dyadic *a)
{
    memmove(out, a, offsetof(struct dyadic, limbs) + a->size * sizeof *a->limbs);
}

int64_t dyadic_length(const struct dyadic *a)
{
    if (!a->size)
        return 0;
    return a->power + (int64_t)a->size * LIMB_BITS - __builtin_clzll(a->limbs[a->size - 1]);
}

static u64 limb_at(const struct dyadic *a, int64_t index)
{
    return index >= 0 && index < a->size ? a->limbs[index] : 0;
}

u64 dyadic_bits(const struct dyadic *a, int64_t position)
{
    int64_t offset = position - a->power, shift = offset & (LIMB_BITS - 1);
    int64_t index = (offset - shift) / LIMB_BITS;
    return (u64)(((u128)limb_at(a, index + 1) << LIMB_BITS | limb_at(a, index)) >> shift);
}

static bool any_bit_below(const struct dyadic *a, int64_t position)
{
    return a->size && a->power + __builtin_ctzll(a->limbs[0]) < position;
}

int dyadic_sign(const struct dyadic *a)
{
    return !a->size ? 0 : a->negative ? -1 : 1;
}

static void add_signed(struct dyadic *out, const struct dyadic *a, const struct dyadic *b,
                       bool b_negative)
{
    if (!a->size || !b->size) {
        bool negative = a->size ? a->negative : b->size && b_negative;
        dyadic_copy(out, a->size ? a : b);
        out->negative = negative;
        return;
    }
    struct dyadic sum;
    int64_t length = dyadic_length(a) > dyadic_length(b) ? dyadic_length(a) : dyadic_length(b);
    sum.power = a->power < b->power ? a->power : b->power;
    sum.size = (unsigned)((length - sum.power) / LIMB_BITS + 1);
    assert(sum.size <= DYADIC_LIMBS);

    __int128 carry = 0;
    for (unsigned i = 0; i < sum.size; i++, carry >>= LIMB_BITS) {
        int64_t position = sum.power + (int64_t)i * LIMB_BITS;
        __int128 other = dyadic_bits(b, position);
        carry += dyadic_bits(a, position) + (a->negative == b_negative ? other : -other);
        sum.limbs[i] = (u64)carry;
    }
    bool b_is_larger = carry < 0;
    carry = 0;
    for (unsigned i = 0; b_is_larger && i < sum.size; i++, carry >>= LIMB_BITS) {
        carry -= sum.limbs[i];
        sum.limbs[i] = (u64)carry;
    }
    trim(&sum);
    sum.negative = sum.size && a->negative != b_is_larger;
    dyadic_copy(out, &sum);
}

void dyadic_add(struct dyadic *out, const struct dyadic *a, const struct dyadic *b)
{
    add_signed(out, a, b, b->negative);
}

void dyadic_subtract(struct dyadic *out, const struct dyadic *a, const struct dyadic *b)
{
    add_signed(out, a, b, !b->negative);
}

int dyadic_compare(const struct dyadic *a, const struct dyadic *b)
{
    struct dyadic difference;
    dyadic_subtract(&difference, a, b);
    return dyadic_sign(&difference);
}

void dyadic_multiply(struct dyadic *out, const struct dyadic *a, const struct dyadic *b)
{
    struct dyadic product;
    product.negative = a->negative != b->negative;
    product.power = a->power + b->power;
    product.size = a->size + b->size;
    assert(product.size <= DYADIC_LIMBS);
    memset(product.limbs, 0, product.size * sizeof *product.limbs);
    for (unsigned i = 0; i < a->size; i++) {
        u128 carry = 0;
        for (unsigned j = 0; j < b->size; j++, carry >>= LIMB_BITS) {
            carry += (u128)a->limbs[i] * b->limbs[j] + product.limbs[i + j];
            product.limbs[i + j] = (u64)carry;
        }
        product.limbs[i + b->size] = (u64)carry;
    }
    trim(&product);
    dyadic_copy(out, &product);
}

void dyadic_modulo(struct dyadic *out, const struct dyadic *a, const struct dyadic *b)
{
    struct dyadic rest, multiple;
    dyadic_copy(&rest, a);
    dyadic_copy(&multiple, b);
    rest.negative = multiple.negative = false;
    for (int64_t shift = dyadic_length(a) - dyadic_length(b); shift >= 0; shift--) {
        multiple.power = b->power + shift;
        if (dyadic_compare(&rest, &multiple) >= 0)
            dyadic_subtract(&rest, &rest, &multiple);
    }
    rest.negative = rest.size && a->negative;
    if (rest.size && a->negative != b->negative)
        dyadic_add(&rest, &rest, b);
    dyadic_copy(out, &rest);
}

/* Gives it exactly SHORT_LIMBS limbs, of which the lowest may be zero. */
static void resize_short(struct dyadic *a)
{
    u64 limbs[SHORT_LIMBS];
    int64_t dropped = (int64_t)a->size - SHORT_LIMBS;
    for (int i = 0; i < SHORT_LIMBS; i++)
        limbs[i] = limb_at(a, dropped + i);
    limbs[0] |= dropped > 0;
    memcpy(a->limbs, limbs, sizeof limbs);
    a->size = SHORT_LIMBS;
    a->power += dropped * LIMB_BITS;
}

void dyadic_shorten(struct dyadic *a)
{
    resize_short(a);
    trim(a);
}

/* Divides the limbs in place, and gives the remainder. */
static u64 divide_limbs(u64 *limbs, unsigned size, u64 divisor)
{
    u64 rest = 0;
    for (unsigned i = size; i-- > 0;) {
        u128 dividend = (u128)rest << LIMB_BITS | limbs[i];
        limbs[i] = (u64)(dividend / divisor);
        rest = (u64)dividend - limbs[i] * divisor;
    }
    return rest;
}

void dyadic_divide(struct dyadic *a, u64 divisor)
{
    resize_short(a);
    bool is_inexact = divide_limbs(a->limbs, a->size, divisor) != 0;
    a->limbs[0] |= is_inexact;
    trim(a);
}

double dyadic_round(const struct dyadic *a)
{
    int64_t length = dyadic_length(a), last = length - DBL_MANT_DIG;
    if (length > DBL_MAX_EXP)
        return a->negative ? -INFINITY : INFINITY;
    if (last < DYADIC_LEAST_POWER)
        last = DYADIC_LEAST_POWER;
    u64 with_half = dyadic_bits(a, last - 1), mantissa = with_half >> 1;
    if (with_half & 1 && (mantissa & 1 || any_bit_below(a, last - 1)))
        mantissa++;
    double size = ldexp((double)mantissa, (int)last);
    return a->negative ? -size : size;
}

double dyadic_round_sqrt(const struct dyadic *not_negative)
{
    int64_t power = (dyadic_length(not_negative) - 124) & ~(int64_t)1;
    u128 top = (u128)dyadic_bits(not_negative, power + LIMB_BITS) << LIMB_BITS |
               dyadic_bits(not_negative, power);
    u64 root = 0;
    for (u64 bit = 1ULL << 62; bit; bit >>= 1)
        if ((u128)(root | bit) * (root | bit) <= top)
            root |= bit;
    root |= (u128)root * root != top || any_bit_below(not_negative, power);
    struct dyadic result;
    set_scaled(&result, false, root, power / 2);
    return dyadic_round(&result);
}

bool dyadic_to_int64(const struct dyadic *a, int64_t *out)
{
    u64 size = dyadic_bits(a, 0);
    if (dyadic_length(a) > LIMB_BITS || size > (u64)INT64_MAX + a->negative)
        return false;
    *out = (int64_t)(a->negative ? -size : size);
    return true;
}

char *dyadic_to_decimal(const struct dyadic *a)
{
    u64 limbs[DYADIC_LIMBS];
    unsigned size = (unsigned)(dyadic_length(a) / LIMB_BITS + 1);
    assert(size <= DYADIC_LIMBS);
    for (unsigned i = 0; i < size; i++)
        limbs[i] = dyadic_bits(a, (int64_t)i * LIMB_BITS);

    char text[DYADIC_LIMBS * 20], *first = text + sizeof text;
    *--first = '\0';
    while (size) {
        *--first = (char)('0' + divide_limbs(limbs, size, 10));
        while (size && !limbs[size - 1])
            size--;
    }
    if (dyadic_sign(a) < 0)
        *--first = '-';
    return strdup(first);
}
