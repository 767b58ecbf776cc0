/* Counts, exact sums, and exact sums of squares. */
#ifndef GPUQ_KERNELS_TALLY_SUMS_H
#define GPUQ_KERNELS_TALLY_SUMS_H

#include "exact.h"
#include "tally.h"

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

struct sum_tally {
    struct exact sum;
};

DEVICE void sum_begin(struct sum_tally *tally, struct site site)
{
    tally->sum = exact_begin(site.scratch);
}

DEVICE void sum_add(struct sum_tally *tally, struct site site, const struct value *value)
{
    UNROLL
    for (int i = 0; i < site.parts; i++)
        exact_add(&tally->sum, choose(value->kept, value->parts[i], splat(0)));
}

DEVICE void sum_end(struct sum_tally *tally, struct site site)
{
    exact_end(&tally->sum, site.sums);
}

/* A product is exactly its rounded value plus an error that FMA gives, unless it overflows or the
 * error underflows. The few values for which that could happen are scaled and summed apart. */
struct squares_tally {
    struct exact rounded, errors; /* on the same digits */
};

#define USUAL_LEAST 0x1p-480
#define USUAL_LIMIT 0x1p480

OUTLINED void spill_scaled_square(u64 *digits, double x)
{
    int is_tiny = x > -1 && x < 1;
    double scale = bits_double((u64)(1023 + (is_tiny ? SQUARES_SCALE : -SQUARES_SCALE)) << 52);
    real scaled = splat(x * scale), square = scaled * scaled;
    digits += (is_tiny ? SQUARES_TINY : SQUARES_HUGE) * EXACT_WORDS;
    exact_spill(digits, LANE(square, 0));
    if (LANE(is_finite(square), 0))
        exact_spill(digits, LANE(real_fma(scaled, scaled, -square), 0));
}

DEVICE void squares_begin(struct squares_tally *tally, struct site site)
{
    exact_begin(site.scratch + SQUARES_TINY * EXACT_WORDS);
    exact_begin(site.scratch + SQUARES_HUGE * EXACT_WORDS);
    tally->rounded = tally->errors = exact_begin(site.scratch + SQUARES_USUAL * EXACT_WORDS);
}

DEVICE void add_product(struct squares_tally *tally, real a, real b)
{
    real product = a * b;
    exact_add(&tally->rounded, product);
    exact_add(&tally->errors, real_fma(a, b, -product));
}

DEVICE void squares_add(struct squares_tally *tally, struct site site, const struct value *value)
{
    if (site.parts > 1) {
        UNROLL
        for (int i = 0; i < site.parts; i++) {
            real part = choose(value->kept, value->parts[i], splat(0));
            UNROLL
            for (int j = i; j < site.parts; j++)
                add_product(tally, j == i ? part : 2 * part, value->parts[j]);
        }
        return;
    }
    real x = choose(value->kept, value->rounded, splat(0));
    mask unusual = mask_not(real_abs(x) < USUAL_LIMIT) | ((real_abs(x) < USUAL_LEAST) & (x != 0));
    if (any_lane(unusual)) {
        FOR_LANES (lane)
            if (LANE(unusual, lane))
                spill_scaled_square(site.scratch, LANE(x, lane));
        x = choose(unusual, splat(0), x);
    }
    add_product(tally, x, x);
}

DEVICE void squares_end(struct squares_tally *tally, struct site site)
{
    exact_empty(&tally->rounded);
    exact_empty(&tally->errors);
    NO_UNROLL
    for (int sum = 0; sum < SQUARES_SUMS; sum++)
        exact_publish(site.scratch + sum * EXACT_WORDS, site.sums + sum * EXACT_WORDS);
}

#endif
