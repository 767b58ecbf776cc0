/* Products. Exponents are added as integers. Mantissas are multiplied as pairs of doubles (Dekker,
 * 1971), in an order that the index alone decides: along each lane, then across a tile's lanes.
 * The host multiplies the tiles. */
#ifndef GPUQ_REDUCE_TALLY_PRODUCT_CUH
#define GPUQ_REDUCE_TALLY_PRODUCT_CUH

#include "daemon/reduce/tally.cuh"

struct double_double {
    real high, low;
};

struct product_tally {
    struct double_double mantissa;
    uword exponent;
    uword seen; /* a bit for each kind of factor */
};

DEVICE struct double_double pair_of(real high, real low)
{
    struct double_double pair = {high, low};
    return pair;
}

DEVICE struct double_double pair_multiply(struct double_double a, struct double_double b)
{
    real product = a.high * b.high;
    real error = real_fma(a.high, b.high, -product) + (a.high * b.low + a.low * b.high);
    real high = product + error;
    return pair_of(high, error - (high - product));
}

/* Brings a normal number's size into [2, 4), which takes a scale that is normal too. */
DEVICE struct double_double take_exponent(struct double_double pair, uword *exponent)
{
    uword field = real_bits(pair.high) >> 52 & 0x7ff;
    real scale = bits_real((0x7ff - field) << 52);
    *exponent += field - 1024;
    return pair_of(pair.high * scale, pair.low * scale);
}

DEVICE void product_begin(struct product_tally *tally, struct tally_site site)
{
    tally->mantissa = pair_of(splat(1), splat(0));
    tally->exponent = tally->seen = uword_splat(0);
}

DEVICE void product_add(struct product_tally *tally, struct tally_site site,
                        const struct value *value)
{
    const uword none = uword_splat(0);
    real x = choose(value->kept, value->rounded, splat(1));
    real excess = choose(value->kept, value_less(value, x), splat(0));
    mask special = mask_not(real_abs(x) >= 0x1p-1022) | mask_not(is_finite(x));
    if (any_lane(special)) {
        tally->seen |=
            uword_choose(x == 0, uword_splat(1 << FACTOR_ZERO), none) |
            uword_choose(real_abs(x) == REAL_INFINITY, uword_splat(1 << FACTOR_INFINITY), none) |
            uword_choose(x != x, uword_splat(1 << FACTOR_NAN), none);
        mask subnormal = special & is_finite(x) & (x != 0);
        real sign = bits_real((real_bits(x) & SIGN_BIT) | double_bits(1));
        tally->exponent -= uword_choose(subnormal, uword_splat(64), none);
        x = choose(subnormal, x * 0x1p64, choose(special, sign, x));
    }
    struct double_double factor = pair_of(x, site.parts > 1 ? excess : splat(0));
    factor = take_exponent(factor, &tally->exponent);
    tally->mantissa = take_exponent(pair_multiply(tally->mantissa, factor), &tally->exponent);
}

/* The whole team calls it. A team's mantissas are too few to overflow. */
DEVICE void product_end_tile(struct product_tally *tally, double *output)
{
    TEAM_SHARED struct double_double of_warp[TEAM / WARP];
    struct double_double product = pair_of(splat(1), splat(0)), own = tally->mantissa;
    tally->mantissa = product;
    FOR_LANES (lane)
        product = pair_multiply(product,
                                pair_of(splat(LANE(own.high, lane)), splat(LANE(own.low, lane))));
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        product = pair_multiply(product, pair_of(warp_exchange(product.high, distance),
                                                 warp_exchange(product.low, distance)));
    team_sync();
    if (team_rank() % WARP == 0)
        of_warp[team_rank() / WARP] = product;
    team_sync();
    if (team_rank() != 0)
        return;
    for (int warp = 1; warp < TEAM / WARP; warp++)
        product = pair_multiply(product, of_warp[warp]);
    output[0] = LANE(product.high, 0);
    output[1] = LANE(product.low, 0);
}

DEVICE void product_end(struct product_tally *tally, struct tally_site site)
{
    publish_total(site.sums, tally->exponent);
    for (int kind = 0; kind < FACTOR_KINDS; kind++)
        publish_greatest(site.maxima + kind, tally->seen >> kind & 1);
}

#endif
