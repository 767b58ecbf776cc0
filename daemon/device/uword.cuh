/* `uword`: an unsigned 64-bit integer in each lane, with C's operators. */
#ifndef GPUQ_DEVICE_UWORD_CUH
#define GPUQ_DEVICE_UWORD_CUH

#include "daemon/device/kernel.cuh"

#ifdef __CUDACC__

typedef u64 uword;

#define real_bits double_bits
#define bits_real bits_double

DEVICE uword uword_splat(u64 value)
{
    return value;
}

DEVICE uword uword_choose(mask m, uword if_set, uword if_clear)
{
    return m ? if_set : if_clear;
}

#else

typedef u64 uword __attribute__((vector_size(8 * LANES)));

#define real_bits(x) ((uword)(x))
#define bits_real(bits) ((real)(bits))

DEVICE uword uword_splat(u64 value)
{
    return (uword){0} + value;
}

DEVICE uword uword_choose(mask m, uword if_set, uword if_clear)
{
    return ((uword)m & if_set) | (~(uword)m & if_clear);
}

#endif

#define SIGN_BIT (1ULL << 63)

DEVICE uword uword_max(uword a, uword b)
{
    return uword_choose(a > b, a, b);
}

/* All ones where the top bit is set. */
DEVICE uword sign_spread(uword bits)
{
    return -(bits >> 63);
}

/* For a signed integer of up to 51 bits: one addition, where a conversion is slow or absent. */
DEVICE real small_integer_real(uword value)
{
    return bits_real(value + double_bits(0x1.8p52)) - 0x1.8p52;
}

/* Keys are in the order of their values, with -0 below 0 and NaNs beyond the infinities. */
DEVICE uword order_key(real x)
{
    uword bits = real_bits(x);
    return bits ^ (sign_spread(bits) | SIGN_BIT);
}

/* These give every thread of the warp the same. The whole warp calls them. */
DEVICE u64 warp_total(uword value)
{
    u64 total = 0;
    FOR_LANES (lane)
        total += LANE(value, lane);
    UNROLL
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        total += warp_exchange(total, distance);
    return total;
}

DEVICE u64 warp_greatest(uword value)
{
    u64 greatest = 0;
    FOR_LANES (lane)
        greatest = LANE(value, lane) > greatest ? LANE(value, lane) : greatest;
    UNROLL
    for (int distance = WARP / 2; distance > 0; distance /= 2) {
        u64 other = warp_exchange(greatest, distance);
        greatest = other > greatest ? other : greatest;
    }
    return greatest;
}

/* The same for the team, over one result of each warp. */
DEVICE u64 team_fold(u64 of_my_warp, int takes_greatest)
{
    TEAM_SHARED u64 of_warp[TEAM / WARP];
    team_sync();
    if (team_rank() % WARP == 0)
        of_warp[team_rank() / WARP] = of_my_warp;
    team_sync();
    u64 folded = of_warp[0];
    for (int warp = 1; warp < TEAM / WARP; warp++) {
        u64 other = of_warp[warp];
        folded = !takes_greatest ? folded + other : other > folded ? other : folded;
    }
    return folded;
}

DEVICE u64 team_greatest(uword value)
{
    return team_fold(warp_greatest(value), 1);
}

/* These bring all the team's lanes into one of the launch's words. */
DEVICE void publish_total(u64 *word, uword value)
{
    u64 total = team_fold(warp_total(value), 0);
    if (team_rank() == 0 && total)
        atomic_add(word, total);
}

DEVICE void publish_greatest(u64 *word, uword value)
{
    u64 greatest = team_greatest(value);
    if (team_rank() == 0 && greatest)
        atomic_max(word, greatest);
}

#endif
