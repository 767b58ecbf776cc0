/* Counts, exact sums, and exact sums of squares.
 *
 * Sums hold a batch's values back and try them all on their pairs, in straight code whose additions
 * overlap. If that fails, the batch goes to the digits instead. So does the pair as it was, and it
 * starts afresh, which lets it follow terms that grow or shrink. */
#ifndef GPUQ_REDUCE_TALLY_SUMS_CUH
#define GPUQ_REDUCE_TALLY_SUMS_CUH

#include "daemon/reduce/tally.cuh"

/* After the generated code, which sets EXACT_COPIES for the compiled form. The interpreted one
 * takes one copy, at the start of the same room. */
#include "daemon/device/exact.cuh"

struct count_tally {
    uword count;
};

DEVICE void count_begin(struct count_tally *tally, struct tally_site site)
{
    tally->count = uword_splat(0);
}

DEVICE void count_add(struct count_tally *tally, struct tally_site site, const struct value *value)
{
    tally->count += uword_choose(value_counts(value, site.flags), uword_splat(1), uword_splat(0));
}

DEVICE void count_end(struct count_tally *tally, struct tally_site site)
{
    publish_total(site.sums, tally->count);
}

/* A warp that acts as one is no slower, and cannot drift apart. */
DEVICE mask whole_warp(mask failed)
{
#if WARP > 1
    return __any_sync(~0U, failed);
#else
    return failed;
#endif
}

DEVICE void spill_where(mask lanes, u64 *digits, real x)
{
    FOR_LANES (lane)
        if (LANE(lanes, lane))
            exact_spill(digits, LANE(x, lane));
}

DEVICE void start_afresh(mask lanes, struct exact *sum, struct exact before)
{
    spill_where(lanes, sum->digits, before.high);
    spill_where(lanes, sum->digits, before.low);
    sum->high = choose(lanes, splat(0), sum->high);
    sum->low = choose(lanes, splat(0), sum->low);
}

struct sum_tally {
    struct exact sum;
    real held[HELD_ITEMS * MAX_PARTS];
};

DEVICE void sum_begin(struct sum_tally *tally, struct tally_site site)
{
    tally->sum = exact_begin(site.scratch);
}

DEVICE void sum_add(struct sum_tally *tally, struct tally_site site, const struct value *value)
{
    UNROLL
    for (int i = 0; i < site.parts; i++)
        tally->held[value->item * site.parts + i] = choose(value->kept, value->parts[i], splat(0));
    if (value->item < HELD_ITEMS - 1)
        return;

    const int count = HELD_ITEMS * site.parts;
    struct exact before = tally->sum;
    mask failed = no_lanes();
    UNROLL
    for (int i = 0; i < count; i++)
        failed |= exact_try(&tally->sum, tally->held[i]);
    failed = whole_warp(failed);
    if (!any_lane(failed))
        return;
    start_afresh(failed, &tally->sum, before);
    UNROLL
    for (int i = 0; i < count; i++)
        spill_where(failed, site.scratch, tally->held[i]);
}

DEVICE void sum_end(struct sum_tally *tally, struct tally_site site)
{
    exact_end(&tally->sum, site.sums);
}

/* A product is exactly its rounded value plus an error that FMA gives, unless it overflows or the
 * error underflows. Values for which that could happen are scaled and summed apart. */
struct squares_tally {
    struct exact rounded, errors; /* on the same digits */
    real held[HELD_ITEMS];
};

#define USUAL_LEAST 0x1p-480
#define USUAL_LIMIT 0x1p480

OUTLINED void spill_square(u64 *digits, double x)
{
    double size = x < 0 ? -x : x;
    int sum = size < USUAL_LEAST ? SQUARES_TINY : size < USUAL_LIMIT ? SQUARES_USUAL : SQUARES_HUGE;
    int power = sum == SQUARES_TINY ? SQUARES_SCALE : sum == SQUARES_HUGE ? -SQUARES_SCALE : 0;
    real scaled = splat(x * bits_double((u64)(1023 + power) << 52)), square = scaled * scaled;
    digits += sum * EXACT_TEAM_WORDS;
    exact_spill(digits, LANE(square, 0));
    if (LANE(is_finite(square), 0))
        exact_spill(digits, LANE(real_fma(scaled, scaled, -square), 0));
}

DEVICE void squares_begin(struct squares_tally *tally, struct tally_site site)
{
    exact_begin(site.scratch + SQUARES_TINY * EXACT_TEAM_WORDS);
    exact_begin(site.scratch + SQUARES_HUGE * EXACT_TEAM_WORDS);
    tally->rounded = tally->errors = exact_begin(site.scratch + SQUARES_USUAL * EXACT_TEAM_WORDS);
}

DEVICE void add_wide_square(struct squares_tally *tally, int parts, const struct value *value)
{
    UNROLL
    for (int i = 0; i < parts; i++) {
        real part = choose(value->kept, value->parts[i], splat(0));
        UNROLL
        for (int j = 0; j < parts; j++)
            if (j >= i) {
                real factor = j == i ? part : 2 * part, product = factor * value->parts[j];
                exact_add(&tally->rounded, product);
                exact_add(&tally->errors, real_fma(factor, value->parts[j], -product));
            }
    }
}

DEVICE void squares_add(struct squares_tally *tally, struct tally_site site,
                        const struct value *value)
{
    if (site.parts > 1) {
        add_wide_square(tally, site.parts, value);
        return;
    }
    tally->held[value->item] = choose(value->kept, value->rounded, splat(0));
    if (value->item < HELD_ITEMS - 1)
        return;

    struct exact rounded = tally->rounded, errors = tally->errors;
    mask failed = no_lanes();
    UNROLL
    for (int i = 0; i < HELD_ITEMS; i++) {
        real x = tally->held[i], square = x * x;
        failed |= ((real_abs(x) < USUAL_LEAST) & (x != 0)) | exact_try(&tally->rounded, square) |
                  exact_try(&tally->errors, real_fma(x, x, -square));
    }
    failed = whole_warp(failed);
    if (!any_lane(failed))
        return;
    start_afresh(failed, &tally->rounded, rounded);
    start_afresh(failed, &tally->errors, errors);
    UNROLL
    for (int i = 0; i < HELD_ITEMS; i++)
        FOR_LANES (lane)
            if (LANE(failed, lane))
                spill_square(site.scratch, LANE(tally->held[i], lane));
}

DEVICE void squares_end(struct squares_tally *tally, struct tally_site site)
{
    exact_empty(&tally->rounded);
    exact_empty(&tally->errors);
    NO_UNROLL
    for (int sum = 0; sum < SQUARES_SUMS; sum++)
        exact_publish(site.scratch + sum * EXACT_TEAM_WORDS, site.sums + sum * EXACT_WORDS);
}

#endif
