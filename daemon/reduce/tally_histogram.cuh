/* Histograms. Scaling gives a value's bin unless it lies within rounding of an edge. Then comparing
 * with the edges, which the host works out in the same way, decides. */
#ifndef GPUQ_REDUCE_TALLY_HISTOGRAM_CUH
#define GPUQ_REDUCE_TALLY_HISTOGRAM_CUH

#include "daemon/reduce/tally.cuh"

struct histogram_tally {
    double first_edge, last_bin;
    double per_unit, per_step;
};

DEVICE void histogram_begin(struct histogram_tally *tally, struct tally_site site)
{
    const struct histogram_setting *setting = &site.setting->histogram;
    tally->first_edge = HISTOGRAM_EDGE(setting, 0);
    tally->last_bin = setting->bins - 1;
    tally->per_unit = 1 / setting->unit;
    tally->per_step = 1 / setting->step;
    if (setting->in_scratch)
        clear_counts(site.scratch, HISTOGRAM_FIRST_BIN + setting->bins);
}

DEVICE mask lies_below(const struct value *value, real edge)
{
    return value->part_count > 1 ? value_less(value, edge) < 0 : value->rounded < edge;
}

DEVICE mask lies_above(const struct value *value, real edge)
{
    return value->part_count > 1 ? value_less(value, edge) > 0 : value->rounded > edge;
}

/* For the lanes that are `inside`. */
DEVICE real find_bin(const struct histogram_tally *tally, const struct histogram_setting *setting,
                     const struct value *value, mask inside)
{
    const double rounder = 0x1.8p52;
    real guess = (value->rounded * tally->per_unit - setting->origin) * tally->per_step;
    real bin = ((guess - 0.5) + rounder) - rounder;
    for (;;) {
        mask too_high = lies_below(value, HISTOGRAM_EDGE(setting, bin)) | (bin > tally->last_bin);
        mask too_low =
            mask_not(lies_below(value, HISTOGRAM_EDGE(setting, bin + 1))) & (bin < tally->last_bin);
        if (!any_lane(inside & (too_high | too_low)))
            return bin;
        bin += choose(too_high, splat(-1), choose(too_low, splat(1), splat(0)));
    }
}

DEVICE uword find_counter(const struct histogram_tally *tally,
                          const struct histogram_setting *setting, const struct value *value)
{
    mask below = lies_below(value, splat(tally->first_edge));
    mask above = lies_above(value, splat(setting->last_edge));
    mask is_nan = value->rounded != value->rounded;
    real bin = find_bin(tally, setting, value, mask_not(below | above | is_nan));
    uword counter = real_bits(bin + (0x1p52 + HISTOGRAM_FIRST_BIN));
    counter = uword_choose(below, uword_splat(HISTOGRAM_BELOW), counter);
    counter = uword_choose(above, uword_splat(HISTOGRAM_ABOVE), counter);
    return uword_choose(is_nan, uword_splat(HISTOGRAM_NANS), counter);
}

DEVICE void histogram_add(struct histogram_tally *tally, struct tally_site site,
                          const struct value *value)
{
    const struct histogram_setting *setting = &site.setting->histogram;
    /* In fixed point; whatever lies outside, or is NaN, comes out too large. */
    const double anchor = (double)(1ULL << (52 - BIN_FRACTION_BITS));
    uword place = real_bits((value->rounded - setting->origin) * tally->per_step + anchor) -
                  double_bits(anchor);
    uword fraction = (place + setting->doubt) & ((1 << BIN_FRACTION_BITS) - 1);
    mask in_doubt =
        (place >= (u64)setting->bins << BIN_FRACTION_BITS) | (fraction < 2 * setting->doubt);
    uword counter = (place >> BIN_FRACTION_BITS) + HISTOGRAM_FIRST_BIN;
    if (any_lane(in_doubt & value->kept))
        counter = find_counter(tally, setting, value);
    FOR_LANES (lane) {
        if (!LANE(value->kept, lane))
            continue;
        if (setting->in_scratch)
            team_add_half((half_word *)site.scratch + (u32)LANE(counter, lane), 1);
        else
            atomic_add(site.sums + (u32)LANE(counter, lane), 1);
    }
}

DEVICE void histogram_end(struct histogram_tally *tally, struct tally_site site)
{
    const struct histogram_setting *setting = &site.setting->histogram;
    if (setting->in_scratch)
        publish_counts(site.scratch, HISTOGRAM_FIRST_BIN + setting->bins, site.sums);
}

#endif
