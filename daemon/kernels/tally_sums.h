/* Counts, exact sums, and exact sums of squares.
 *
 * Sums hold a batch's values back and try them all the short way, in straight code whose additions
 * overlap. Only if that fails do they go back and add them one by one. */
#ifndef GPUQ_KERNELS_TALLY_SUMS_H
#define GPUQ_KERNELS_TALLY_SUMS_H

#include "tally.h"

#include "exact.h" /* after the generated code, which sets EXACT_COPIES */

struct count_tally {
    uword count;
};

DEVICE void count_begin(struct count_tally *tally, struct site site)
{
    tally->count = uword_splat(0);
}

DEVICE void count_add(struct count_tally *tally, struct site site, const struct value *value)
{
    tally->count += uword_choose(value_counts(value, site.flags), uword_splat(1), uword_splat(0));
}

DEVICE void count_end(struct count_tally *tally, struct site site)
{
    publish_total(site.sums, tally->count);
}

/* Takes the first of a list. Moving the rest up keeps them in registers where a loop would not. */
DEVICE real take_first(real *list, int size)
{
    real first = list[0];
    UNROLL
    for (int i = 0; i + 1 < size; i++)
        list[i] = list[i + 1];
    return first;
}

struct sum_tally {
    struct exact sum;
    real held[ITEMS * MAX_PARTS];
};

DEVICE void sum_begin(struct sum_tally *tally, struct site site)
{
    tally->sum = exact_begin(site.scratch);
}

DEVICE void sum_add(struct sum_tally *tally, struct site site, const struct value *value)
{
    UNROLL
    for (int i = 0; i < site.parts; i++)
        tally->held[value->item * site.parts + i] = choose(value->kept, value->parts[i], splat(0));
    if (value->item < ITEMS - 1)
        return;

    const int count = ITEMS * site.parts;
    struct exact before = tally->sum;
    mask failed = no_lanes();
    UNROLL
    for (int i = 0; i < count; i++)
        failed |= exact_try(&tally->sum, tally->held[i]);
    if (!any_lane(failed))
        return;
    tally->sum = before;
    NO_UNROLL
    for (int i = 0; i < count; i++)
        exact_add(&tally->sum, take_first(tally->held, count));
}

DEVICE void sum_end(struct sum_tally *tally, struct site site)
{
    exact_end(&tally->sum, site.sums);
}

/* A product is exactly its rounded value plus an error that FMA gives, unless it overflows or the
 * error underflows. The few values for which that could happen are scaled and summed apart. */
struct squares_tally {
    struct exact rounded, errors; /* on the same digits */
    real held[ITEMS];
};

#define USUAL_LEAST 0x1p-480
#define USUAL_LIMIT 0x1p480

OUTLINED void spill_scaled_square(u64 *digits, double x)
{
    int is_small = x > -1 && x < 1;
    double scale = bits_double((u64)(1023 + (is_small ? SQUARES_SCALE : -SQUARES_SCALE)) << 52);
    real scaled = splat(x * scale), square = scaled * scaled;
    digits += (is_small ? SQUARES_TINY : SQUARES_HUGE) * EXACT_TEAM_WORDS;
    exact_spill(digits, LANE(square, 0));
    if (LANE(is_finite(square), 0))
        exact_spill(digits, LANE(real_fma(scaled, scaled, -square), 0));
}

DEVICE void squares_begin(struct squares_tally *tally, struct site site)
{
    exact_begin(site.scratch + SQUARES_TINY * EXACT_TEAM_WORDS);
    exact_begin(site.scratch + SQUARES_HUGE * EXACT_TEAM_WORDS);
    tally->rounded = tally->errors = exact_begin(site.scratch + SQUARES_USUAL * EXACT_TEAM_WORDS);
}

DEVICE void add_product(struct squares_tally *tally, real a, real b)
{
    real product = a * b;
    exact_add(&tally->rounded, product);
    exact_add(&tally->errors, real_fma(a, b, -product));
}

DEVICE mask is_tiny(real x)
{
    return (real_abs(x) < USUAL_LEAST) & (x != 0);
}

DEVICE void add_square(struct squares_tally *tally, real x)
{
    mask unusual = mask_not(real_abs(x) < USUAL_LIMIT) | is_tiny(x);
    if (any_lane(unusual))
        FOR_LANES (lane)
            if (LANE(unusual, lane))
                spill_scaled_square(tally->rounded.digits, LANE(x, lane));
    x = choose(unusual, splat(0), x);
    add_product(tally, x, x);
}

DEVICE void add_wide_square(struct squares_tally *tally, int parts, const struct value *value)
{
    UNROLL
    for (int i = 0; i < parts; i++) {
        real part = choose(value->kept, value->parts[i], splat(0));
        UNROLL
        for (int j = 0; j < parts; j++)
            if (j >= i)
                add_product(tally, j == i ? part : 2 * part, value->parts[j]);
    }
}

DEVICE void squares_add(struct squares_tally *tally, struct site site, const struct value *value)
{
    if (site.parts > 1) {
        add_wide_square(tally, site.parts, value);
        return;
    }
    tally->held[value->item] = choose(value->kept, value->rounded, splat(0));
    if (value->item < ITEMS - 1)
        return;

    struct exact rounded = tally->rounded, errors = tally->errors;
    mask failed = no_lanes();
    UNROLL
    for (int i = 0; i < ITEMS; i++) {
        real x = tally->held[i], square = x * x;
        failed |= is_tiny(x) | exact_try(&tally->rounded, square) |
                  exact_try(&tally->errors, real_fma(x, x, -square));
    }
    if (!any_lane(failed))
        return;
    tally->rounded = rounded;
    tally->errors = errors;
    NO_UNROLL
    for (int i = 0; i < ITEMS; i++)
        add_square(tally, take_first(tally->held, ITEMS));
}

DEVICE void squares_end(struct squares_tally *tally, struct site site)
{
    exact_empty(&tally->rounded);
    exact_empty(&tally->errors);
    NO_UNROLL
    for (int sum = 0; sum < SQUARES_SUMS; sum++)
        exact_publish(site.scratch + sum * EXACT_TEAM_WORDS, site.sums + sum * EXACT_WORDS);
}

#endif
